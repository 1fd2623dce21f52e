"""Sorting a command's words into its subcommand, options and operands, as its entry describes."""

import re
from collections.abc import Iterator
from typing import Any

from sayso._core.model.targets import worst
from sayso._policy.shell.script import Argv

from .catalog import UNKNOWN, Entry, Role, catalog

_ENDS_OPTIONS = ("script", "command")
_WIDENING = ("descends", "searches", "reads_repository")


class Arguments:
    def __init__(self, name: str, words: Argv) -> None:
        self.name = name  # with its subcommands, as in `git stash pop`
        self.entry = catalog().find(name) or UNKNOWN
        self.subcommands: list[str] = []
        self.marked: list[str] = []  # the options that change what it does
        self.unknown: list[str] = []  # options
        self.refused: list[str] = []
        self.values: list[tuple[str, Role, str]] = []  # each option, its role and its value
        self.late_values: list[str] = []  # of the options that follow an operand
        self.operands: list[str] = []
        self.rest: Argv = ()  # the words for its script, or after `--`
        self.inner: list[Argv] = []  # the commands that it runs
        self._changes: list[dict[str, Any]] = []
        self._read(iter(words))
        self.entry = self._as_changed()

    def roles(self) -> Iterator[tuple[Role | None, str]]:
        """Each operand's role, which is None where the entry expects no operand."""
        for at, operand in enumerate(self.operands):
            yield self._role_at(at), operand

    def _role_at(self, at: int) -> Role | None:
        roles = self.entry.operands
        return roles[min(at, len(roles) - 1)] if roles else None

    def _read(self, words: Iterator[str]) -> None:
        has_options = True
        for word in words:
            if has_options and word == "--":
                has_options = False
                self._note("--")
                if self.entry.passes and self._role_at(len(self.operands)) not in _ENDS_OPTIONS:
                    self.rest = tuple(words)
            elif has_options and word.startswith("-") and word != "-":
                if not self._enter(word):
                    self._read_option(word, words)
            elif not (has_options and self._enter(word)):
                role = self._role_at(len(self.operands))
                if role == "command":
                    self.inner.append((word, *words))
                    return
                if not word and "-i" in self.marked and not self.operands:
                    continue  # BSD's `sed -i ''` takes the suffix for its backup
                self.operands.append(word)
                has_options &= not self.entry.options_first
                if role in ("script", "script name"):
                    self.rest = tuple(words)

    def _enter(self, word: str) -> bool:
        """Go on with a subcommand's entry, if the word is one."""
        name, known = f"{self.name} {word}", catalog()
        if self.operands or " " in word or not known.has(name):
            return False
        # A name such as `gh run` may only be the start of longer ones.
        why = self.entry.why if self.entry.does == "unknown" else ""
        self.name, self.entry = name, known.find(name) or Entry(always=self.entry.always, why=why)
        self.subcommands.append(word)
        return True

    def _read_option(self, word: str, words: Iterator[str]) -> None:
        option, has_value, value = word.partition("=")
        if self.entry.one_dash and option.startswith("--") and not self._knows(option):
            option = option[1:]
        if self._take(option, value if has_value else None, words):
            return
        if word.startswith("--") or self.entry.one_dash:
            self.unknown.append(word)
            return
        for at, letter in enumerate(word[1:], 2):
            option = f"-{letter}"
            takes_value = self._role_of(option) is not None
            if not self._take(option, (word[at:] or None) if takes_value else None, words):
                self.unknown.append(word)
                return
            if takes_value or re.fullmatch(r"\d+%?", word[at:]):  # as in `git diff -U3`
                return

    def _take(self, option: str, value: str | None, words: Iterator[str]) -> bool:
        """Returns whether the entry knows the option."""
        entry, role = self.entry, self._role_of(option)
        if option in entry.refused.split():
            self.refused.append(option)
            if role:  # its value must not be taken for a subcommand
                self.values.append((option, role, next(words, "") if value is None else value))
        elif role == "command":
            self.inner.append(tuple(_up_to_end_of_command(words)))
        elif role:
            if value is None:
                value = next(words, "")
                self.late_values += [value] if self.operands else []
            self.values.append((option, role, value))
            if role == "pair":
                next(words, "")
        elif not (_is_among(option, entry.flags) or self._change_by(option) is not None):
            return False
        self._note(option, value)
        return True

    def _knows(self, option: str) -> bool:
        return bool(self._role_of(option) or _is_among(option, self.entry.flags))

    def _note(self, option: str, value: str | None = None) -> None:
        change = self._change_by(f"{option}={value}")
        if change := self._change_by(option) if change is None else change:
            self._changes.append(change)
            self.marked += [option] if "does" in change or "why" in change else []

    def _role_of(self, option: str) -> Role | None:
        takes = self.entry.takes
        return next((role for role in takes if option in takes[role].split()), None)

    def _change_by(self, option: str) -> dict[str, Any] | None:
        given = self.entry.given
        return next((given[options] for options in given if option in options.split()), None)

    def _as_changed(self) -> Entry:
        keys: dict[str, Any] = {} if self.operands or self.inner else dict(self.entry.bare)
        for change in self._changes:
            keys |= change
        if self.unknown:  # it may be another spelling of any option that widens what is read
            every = self.entry.given.values()
            keys |= {key: True for change in every for key in _WIDENING if change.get(key)}
        if effects := [change for change in self._changes if "does" in change]:
            does = worst(change["does"] for change in effects)
            keys |= next(change for change in effects if change["does"] == does)
        return self.entry.changed(keys)


def _is_among(option: str, flags: str) -> bool:
    name = "-#" if option[1:].isdigit() else option
    return any(
        flag in (name, option) or (flag.endswith("*") and name.startswith(flag[:-1]))
        for flag in flags.split()
    )


def _up_to_end_of_command(words: Iterator[str]) -> Iterator[str]:
    """As `find -exec` reads its command."""
    last = ""
    for word in words:
        if word == ";" or (word, last) == ("+", "{}"):
            return
        yield (last := word)
