"""The patches that Codex's `apply_patch` takes. Only a hunk that fits exactly is applied."""

import re
from typing import NamedTuple

_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")


class HunkMismatch(Exception):
    """A hunk's lines are not in the file."""


class Hunk(NamedTuple):
    old: list[str]
    new: list[str]
    after: str  # a line to find first
    at_end: bool = False


class Section(NamedTuple):
    action: str
    path: str
    hunks: list[Hunk]
    moved_to: str | None = None


def read_patch(patch: str) -> list[Section]:
    """Parse a patch. An unknown line raises `ValueError`, so that no part goes unshown."""
    sections: list[Section] = []
    for number, line in enumerate(patch.strip().split("\n"), 1):
        is_context = line[:1] == " " and sections and sections[-1].action == "Update"
        marker = "" if is_context else line.strip()
        if marker in ("*** Begin Patch", "*** End Patch"):
            continue
        if header := _HEADER.fullmatch(marker):
            sections.append(Section(header[1], header[2], []))
        elif not sections or not _add_line(sections, line):
            raise ValueError(f"line {number} of the patch can't be read")
    return sections


def _add_line(sections: list[Section], line: str) -> bool:
    hunks = sections[-1].hunks
    if line.startswith("*** Move to: "):
        sections[-1] = sections[-1]._replace(moved_to=line.partition(": ")[2].strip())
    elif line.strip() == "*** End of File" and hunks:
        hunks[-1] = hunks[-1]._replace(at_end=True)
    elif line.startswith("@@"):
        hunks.append(Hunk([], [], line[3:]))
    elif line[:1] in " +-":
        if not hunks:
            hunks.append(Hunk([], [], ""))
        if line[:1] != "+":
            hunks[-1].old.append(line[1:])
        if line[:1] != "-":
            hunks[-1].new.append(line[1:])
    else:
        return False
    return True


def apply_hunks(section: Section, text: str) -> str | None:
    if section.action == "Delete":
        return None
    lines = text.removesuffix("\n").split("\n") if text and section.action == "Update" else []
    done: list[str] = []
    appended: list[str] = []
    start = 0
    for old, new, after, at_end in section.hunks:
        if after:
            start = _find([line.strip() for line in lines], [after.strip()], start) + 1
        if not old:
            appended += new
            continue
        at = _find(lines, old, max(start, len(lines) - len(old)) if at_end else start)
        done += [*lines[:at], *new]
        lines, start = lines[at + len(old) :], 0
    return "".join(f"{line}\n" for line in (*done, *lines, *appended))


def _find(lines: list[str], wanted: list[str], start: int) -> int:
    for at in range(start, len(lines) - len(wanted) + 1):
        if lines[at] == wanted[0] and lines[at : at + len(wanted)] == wanted:
            return at
    raise HunkMismatch
