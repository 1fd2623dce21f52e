"""Markdown that GitHub and the site read alike."""

import re


def prose(text):
    """Plain text, in which only `code` is markup."""
    parts = re.split(r"(`[^`]*`)", text or "")
    parts[::2] = [re.sub(r"([*\[])", r"\\\1", part).replace("<", "&lt;") for part in parts[::2]]
    return "".join(parts)


def table(headings, rows):
    lines = [f"| {' | '.join(map(_cell, row))} |" for row in (headings, *rows)]
    lines.insert(1, "|-" * len(headings) + "|")
    return "\n".join(lines) if len(lines) > 2 else ""


def fence(language, text):
    return f"```{language}\n{text}\n```"


def link(heading, text=None):
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{text or heading}](#{anchor})"


def _cell(text):
    return " ".join(text.split()).replace("|", r"\|")
