"""Matching shell commands. Only what is provably one plain command has an answer."""

import re
import shlex
from fnmatch import fnmatchcase

from .._core.errors import InvalidInput
from .conditions import Unevaluable

# Bare words, and quotes in which no POSIX shell expands anything.
_WORD = r"""(?:[\w@%+=:,./-]|'[ -&(-~]*+'|"[ #%-\[\]-_a-~]*+")++"""
_PLAIN = re.compile(rf" *+{_WORD}(?: ++{_WORD})*+ *+", re.ASCII)
_ASSIGNMENT = re.compile(r"\w+\+?=", re.ASCII)


def plain_argv(command: object) -> list[str]:
    if isinstance(command, str) and _PLAIN.fullmatch(command):
        argv = shlex.split(command)
        if not _ASSIGNMENT.match(argv[0]):
            return argv
    raise Unevaluable("the command is not one plain command")


class CommandPattern:
    """A glob for each word. A last `*` stands for any number of further words."""

    def __init__(self, pattern: str) -> None:
        try:
            self._words = shlex.split(pattern)
        except ValueError as error:
            raise InvalidInput(f"the command can't be split into words: {error}") from None
        self._open_ended = self._words[-1:] == ["*"]
        if self._open_ended:
            self._words.pop()

    def matches(self, argv: list[str]) -> bool:
        if self._open_ended:
            argv = argv[: len(self._words)]
        return len(argv) == len(self._words) and all(map(fnmatchcase, argv, self._words))
