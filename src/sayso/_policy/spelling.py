"""Patterns as people paste them from documents and from other tools' settings.

Where the meaning is plain, a pattern is also read as it was meant. Where it is not, the pattern
has a flaw. A flaw never stops a policy from loading, because ledgers keep old policies and judge
by them. It is reported, and a deny or an ask with one holds every call that it may be about.
"""

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

_DASHES = "\u2010\u2011\u2012\u2013\u2014\u2015\u2212"
_QUOTES = str.maketrans("\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb", '\'\'\'"""""')
_MOST_READINGS = 16
_WRAPPING_TOOLS = ("bash", "shell", "run_shell_command", "read", "grep", "glob", "edit", "write")

PLACEHOLDER = r"(?<!@)\$?\{\{? *(?:args\.)?([A-Za-z_][\w.:]*) *\}\}?"
_VARIABLE = r"\$[A-Z_]{2,}|%[A-Za-z_]{3,}%|<[\w -]+>"
_REGEX = r"\A\^|\$\Z|\\[sdwbSDW.]|\(\?|[\])][+{]|\.\+|\(\.\*"
# Most patterns are this plain, and each hook would otherwise compile every check below.
_USUAL_COMMAND = r"[a-z]+( [-\w*=!\[\]]+)*"
_USUAL_PATH_OR_NAME = r"((?!mcp__)\.?[-\w*/]+|~?(/\.?[-\w*]+)+)(\.\w+)?"
_NOT_FILLED = "holds a variable or a placeholder, which is not filled in. Write the value, or *"
_NOT_GLOB = "looks like a regular expression. Use a glob, where * stands for any text"
_NOT_A_COMMENT = "holds a comment. Move it out of the quotes"
_NOT_LIST = 'is read as one pattern. Use a list, as in ["a", "b"]'

# For each kind of key: what other tools' syntax looks like there, and what to write instead.
_FOREIGN = {
    "name": (
        (f"{PLACEHOLDER}|{_VARIABLE}", _NOT_FILLED),
        (r"[|,;\n]", _NOT_LIST),
        (_REGEX, _NOT_GLOB),
        (r"\Amcp__", "has a prefix that only Claude Code adds. Remove mcp__"),
    ),
    "path": (
        (f"{PLACEHOLDER}|{_VARIABLE}", _NOT_FILLED),
        (r"[|;\n]|,| [.*~/]", _NOT_LIST),
        (" #", _NOT_A_COMMENT),
        (
            r"\A(glob|re|regexp?|path):|\A:[(!/]|:\*\Z",
            "has another tool's marks. Write the path alone",
        ),
        (rf"{_REGEX}|\A\.\*[^/]|\[\[:|[!@+]\(|\{{\w+\.\.|(\A|/)\.\.\.(/|\Z)", _NOT_GLOB),
        (r"[\0-\x1f]", "holds a control character, perhaps from a backslash. Use / in paths"),
        (r"\A[!#]", "starts with a mark that only .gitignore knows. List only what you mean"),
    ),
    "command": (
        (rf"{PLACEHOLDER}|<[\w-]+>|(\A| )\.\.\.( |\Z)", _NOT_FILLED),
        (r"(?<!\\)[|;\n]|&&|\w, |\{[^{}]*,", _NOT_LIST),
        (rf"{_REGEX}|\A\w*\.\*|\.\*-|\A/[^/]* .*/\Z", _NOT_GLOB),
        (" #", _NOT_A_COMMENT),
        (r"\A\w+(\(|:(?![*/]))", "has another tool's marks. Write the command alone"),
        (r"\A-", 'starts with an option. For any program, write it as in "** --force **"'),
        (r"[\0-\x08]", _NOT_GLOB),
    ),
}


class Flaw(NamedTuple):
    key: str
    pattern: str
    problem: str

    def __str__(self) -> str:
        return f"{self.key} {self.pattern!r} {self.problem}"

    def may_mean(self, texts: Iterable[str]) -> bool:
        """Whether any word of the pattern is in one of the texts."""
        bare = re.sub(rf"{PLACEHOLDER}|{_VARIABLE}|\\\w|\[.*?\]", " ", self.pattern)
        words = re.findall(r"[^\W_]{2,}", bare.casefold())
        return not words or any(word in text.casefold() for text in texts for word in words)


def flaw_in(key: str, pattern: str) -> Flaw | None:
    text = readings(pattern)[-1]
    if re.fullmatch(_USUAL_COMMAND if key == "command" else _USUAL_PATH_OR_NAME, text):
        return None
    if key == "command":  # what is in quotes is meant as it stands
        text = re.sub(r"""'[^']*'|"[^"]*"|\$\{?HOME\b\}?""", "x", text)
    elif text in ("$SAYSO", "$CREDENTIALS"):
        return None
    for foreign, problem in _FOREIGN.get(key, _FOREIGN["name"]):
        if re.search(foreign, text):
            return Flaw(key, pattern, problem)
    return None


def readings(pattern: str) -> tuple[str, ...]:
    """The pattern as it was typed, and then without what copying and pasting added."""
    text = _unwrapped(plain(pattern))
    if text.isascii():
        return tuple(dict.fromkeys((pattern, text or pattern)))
    # A word processor turns both - and -- into one long dash.
    first, *rest = re.split(f"[{_DASHES}]", text)
    choices = itertools.islice(itertools.product(("-", "--"), repeat=len(rest)), _MOST_READINGS)
    dashed = (first + "".join(map(str.__add__, dashes, rest)) for dashes in choices)
    return tuple(dict.fromkeys((pattern, *dashed)))


def plain(text: str) -> str:
    """With straight quotes, ordinary spaces and no invisible characters."""
    if text.isascii():
        return text
    import unicodedata

    text = unicodedata.normalize("NFKC", text).translate(_QUOTES)
    is_invisible = lambda c: unicodedata.category(c) == "Cf" or "\ufe00" <= c <= "\ufe0f"  # noqa: E731
    return "".join(itertools.filterfalse(is_invisible, text)).strip()


def with_plain_dashes(text: str) -> str:
    return re.sub(f"[{_DASHES}]", "-", re.sub(rf"(?<![\w-])[{_DASHES}](?=[a-z]{{3}})", "--", text))


def _unwrapped(text: str) -> str:
    """Without quotes around the whole, a shell's prompt, or Claude Code's `Bash(...)`."""
    if text[:1] in ("'", '"', "`") and text.find(text[0], 1) == len(text) - 1:
        text = text[1:-1]
    if text.partition("(")[0].lower() in _WRAPPING_TOOLS and text.endswith(")"):
        text = text.partition("(")[2][:-1]
    return text.removeprefix("$ ").strip()
