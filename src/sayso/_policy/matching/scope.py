"""The keys of a rule that say which commands, paths and effects it is about.

A call is taken apart: into the commands of its chain, or else the files that it names. To be
allowed, every part needs a rule and must be beyond doubt. One part is enough for a deny or an ask.
"""

import functools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from sayso._core.errors import InvalidInput, suggest
from sayso._core.known_tools import command_names
from sayso._core.model.call import Effect
from sayso._core.model.targets import DOES, Action, Does, Targets, Touch
from sayso._core.values import Arguments, truncate
from sayso._policy.conditions import TooLong, Unevaluable
from sayso._policy.fields import texts
from sayso._policy.shell.reader import read_script
from sayso._policy.shell.script import TOO_LONG, Script
from sayso._policy.spelling import Flaw, flaw_in

from .command_paths import script_of
from .commands import CommandPattern, CommandVariants, unknown_word_in
from .credentials import is_credential_file
from .find_paths import basis_of, find_targets
from .globs import has_wildcard
from .paths import CREDENTIALS, OWN_FILES, PathPattern, check_pattern, path_patterns
from .workspace import ELSEWHERE, machine_mark

KEYS = ("command", "path", "does")

_UNRESOLVED = "its paths have not been resolved where it runs"
_NOT_PLAIN = "the command is not plain: {}"


class NotPlain(Unevaluable):
    """An allow's `command` can't match this line, though Sayso has read it and other rules may."""


class Parts:
    """A call taken apart: into the commands of its line, or else into the files that it names."""

    def __init__(self, arguments: Arguments, targets: Targets | None) -> None:
        self.arguments, self.given = arguments, targets
        self.is_resolved = targets is not None and targets.basis == basis_of(arguments)
        self.is_command = bool(command_names(arguments)) and not (targets and targets.is_patch)
        self.script = Script(())
        if self.is_command:
            self.script = script_of(arguments, targets)
        self.argvs = [command.argv for command in self.script.commands]
        self.unread = self.script.unread and _NOT_PLAIN.format(self.script.unread)

    @functools.cached_property
    def targets(self) -> Targets:
        given = self.given
        if given and self.is_resolved and len(self.argvs) in (0, len(given.touches)):
            return given
        self.is_resolved = False
        tool = "apply_patch" if given and given.is_patch else ""
        return find_targets(tool, self.arguments, ELSEWHERE)

    @functools.cached_property
    def variants(self) -> list[CommandVariants]:
        """For each command, the others that it may come down to, as `sudo rm` does to `rm`."""
        return [CommandVariants(each.argv, each.aliases) for each in self.script.commands]

    def action(self, at: int) -> Action:
        if len(actions := self.targets.actions) == len(self.argvs):
            return actions[at]
        text = truncate(self.script.commands[at].text, 300)
        return Action(text=text, does="unknown", why="its effects were not found where it runs")

    def count(self) -> int:
        return len(self.argvs if self.is_command else self.targets.touches)

    def doubt_about(self, touch: Touch) -> str | None:
        return touch.doubt if self.is_resolved else _UNRESOLVED

    def is_too_long(self, *, for_paths: bool) -> bool:
        doubts = [each.doubt for each in self.variants]
        doubts += [touch.doubt for touch in self.targets.touches] if for_paths else []
        return TOO_LONG in doubts


class RuleScope(NamedTuple):
    """One rule's `command`, `path` and `does` keys, ready to be compared with a call."""

    effect: Effect
    tools: tuple[str, ...]  # the globs of the rule's `tool` key
    commands: tuple[CommandPattern, ...]
    paths: tuple[PathPattern, ...]
    flaws: tuple[Flaw, ...] = ()  # its patterns that look like mistakes
    does: tuple[Does, ...] = ()

    def matches(self, arguments: Arguments, targets: Targets | None) -> bool:
        """Whether the rule applies to this call. Raises `Unevaluable` when it can't tell."""
        parts = parts_of(arguments, targets)
        if (self.commands or self.does) and not parts.is_command:
            if self.tools and not (targets and targets.is_patch):
                raise Unevaluable("the call has no command")
            return False
        if self.effect == "allow":
            if 0 < len(self.covered(parts)) == parts.count():
                return True
            if self.commands and (doubt := parts.script.doubt):
                raise NotPlain(_NOT_PLAIN.format(doubt))
            return False
        doubts = [parts.unread, self._doubt_in_remarks(parts)]
        for at in range(parts.count()):
            try:
                if self._catches(parts, at):
                    return True
            except Unevaluable as problem:
                doubts.append(str(problem))
        if parts.script.unread == TOO_LONG:
            raise (TooLong if self._is_mentioned(parts) else Unevaluable)(TOO_LONG)
        if parts.is_too_long(for_paths=bool(self.paths)):
            raise TooLong(TOO_LONG)
        for doubt in filter(None, doubts):
            raise Unevaluable(doubt)
        if self.tools and not parts.count() and not any(map(has_wildcard, self.tools)):
            raise Unevaluable("no argument is named as a path, such as path or file_path")
        return False

    def covered(self, parts: Parts) -> set[int]:
        """The parts that this rule allows. A path alone says nothing of what a command does."""
        if parts.is_command != bool(self.commands or self.does):
            return set()
        if parts.unread:
            raise Unevaluable(parts.unread)
        return {
            at
            for at in range(parts.count())
            if (not self.commands or self._names(parts, at))
            and (not self.does or parts.action(at).does in self.does)
            and (not self.paths or self._encloses(parts, parts.targets.touches[at]))
        }

    def may_catch(self, parts: Parts, at: int) -> bool:
        """For a deny or an ask: whether this part is a reason for it."""
        try:
            return self._catches(parts, at)
        except Unevaluable:
            return True

    def _names(self, parts: Parts, at: int) -> bool:
        is_plain = not parts.script.commands[at].doubt
        return is_plain and any(each.matches(parts.argvs[at]) for each in self.commands)

    def _doubt_in_remarks(self, parts: Parts) -> str | None:
        """A here-document may be run by what reads it, and not every shell has comments."""
        lines = (tuple(line.split()) for line in parts.script.remarks) if self.commands else ()
        if any(each.matches(line) for line in lines for each in self.commands):
            return "a comment or a here-document holds the command"
        return None

    def _is_mentioned(self, parts: Parts) -> bool:
        """Whether a line that is too long to read has the rule's words anywhere in it."""
        given = (parts.arguments[name] for name in command_names(parts.arguments))
        text = re.sub(r"""['"\\]""", "", " ".join(map(str, given))).lower()
        return (
            not self.commands or any(each.is_mentioned_in(text) for each in self.commands)
        ) and (
            not self.paths or any(each.is_mentioned_in(text, parts.targets) for each in self.paths)
        )

    def _encloses(self, parts: Parts, touch: Touch) -> bool:
        if doubt := parts.doubt_about(touch):
            raise Unevaluable(doubt)
        paths = (*touch.paths, *touch.folders)
        return bool(paths) and all(self.holds_any([path], parts.targets) for path in paths)

    def holds_any(self, paths: Iterable[str], targets: Targets) -> bool:
        sure = [pattern for pattern in self.paths if not pattern.is_guess]
        return any(pattern.matches(path, targets) for path in paths for pattern in sure)

    def _flaw_about(self, key: str, texts: Iterable[str]) -> str | None:
        fitting = (flaw for flaw in self.flaws if flaw.key == key and flaw.may_mean(texts))
        return next((f"its {flaw}" for flaw in fitting), None)

    def _catches(self, parts: Parts, at: int) -> bool:
        """Whether a deny or an ask matches this part. Raises `Unevaluable` if it only may."""
        doubt = None
        if self.does and (action := parts.action(at)).does not in self.does:
            if action.does != "unknown":
                return False
            doubt = action.why
        if self.commands:
            command = parts.script.commands[at]
            variants = parts.variants[at]
            pairs = [(each, form) for each in self.commands for form in variants.forms]
            if not any(pattern.matches(form) for pattern, form in pairs):
                if variants.doubt:
                    doubt = f"the command that it hands to a shell is not plain: {variants.doubt}"
                elif any(pattern.may_match(form) for pattern, form in pairs):
                    doubt = "the command would match but for some words or their spelling"
                elif unknown := unknown_word_in(command):
                    doubt = _NOT_PLAIN.format(unknown)
                elif any(word.glob for word in command.words) and any(
                    pattern.may_match_expanded(form) for pattern, form in pairs
                ):
                    doubt = _NOT_PLAIN.format("the shell may expand a word")
                elif not (doubt := self._flaw_about("command", parts.argvs[at])):
                    return False
        if self.paths and not self._touches(parts, at):
            return False
        if doubt:
            raise Unevaluable(doubt)
        return True

    def _touches(self, parts: Parts, at: int) -> bool:
        """Whether a deny or an ask matches a file of this part. Raises `Unevaluable` if it may."""
        targets = parts.targets
        touch = targets.touches[at]
        named = (*touch.paths, *touch.also)
        if self.holds_any(named, targets):
            return True
        written = {each.text for each in self.paths}
        if CREDENTIALS in written and touch.credentials:
            raise Unevaluable(f"it may read credentials in {truncate(touch.credentials[0], 200)}")
        if parts.is_resolved and targets.is_elsewhere and written <= {OWN_FILES, CREDENTIALS}:
            return False
        if any(
            each.matches(path, targets) for each in self.paths if each.is_guess for path in named
        ):
            raise Unevaluable("its path would match if it started from another folder")
        if flaw := self._flaw_about("path", named):
            raise Unevaluable(flaw)
        if touch.trees and (flaws := [flaw for flaw in self.flaws if flaw.key == "path"]):
            raise Unevaluable(f"its {flaws[0]}")
        if doubt := parts.doubt_about(touch) or (parts.is_command and parts.variants[at].doubt):
            raise Unevaluable(doubt)
        for tree in touch.trees:
            if self._may_lie_in(tree, touch, targets):
                raise Unevaluable(f"the folder {truncate(tree, 200)} may hold a path that it names")
        return False

    def _may_lie_in(self, tree: str, touch: Touch, targets: Targets) -> bool:
        """Whether a folder may hold a path of this rule. A local folder is listed to find out."""
        patterns = [pattern for pattern in self.paths if pattern.may_lie_in(tree, targets)]
        if not (
            patterns and targets.read_on and targets.read_on == machine_mark(targets.projects[0])
        ):
            return bool(patterns)
        try:
            entries = list(Path(tree).iterdir())
        except OSError:
            return True
        for entry in entries:
            path = entry.as_posix()
            if entry.is_dir():
                if any(pattern.may_lie_in(path, targets) for pattern in patterns):
                    return True
            # A search that would read a credential file has it among its credentials.
            elif (touch.credentials or not is_credential_file(path)) and self.holds_any(
                [path], targets
            ):
                return True
        return False


def denies_any_file(scope: RuleScope | None, targets: Targets) -> bool:
    """Whether this is a deny of one of the call's files, for whichever tool."""
    if scope is None or scope.effect != "deny" or scope.commands or scope.does:
        return False
    return any(scope.holds_any((*each.paths, *each.also), targets) for each in targets.touches)


def read_value(key: str, value: object) -> Any:
    patterns = texts(key, value)
    if key == "command":
        return tuple(map(CommandPattern, patterns))
    for pattern in patterns:
        if key == "path":
            check_pattern(pattern)
        elif pattern not in DOES:
            raise InvalidInput(f"does can't be {pattern!r}. {suggest(pattern, DOES)}")
    return patterns


def scope_of(values: dict[str, Any]) -> RuleScope | None:
    if values.keys().isdisjoint(KEYS):
        return None
    effect = values.get("effect", "deny")
    commands, written = values.get("command", ()), values.get("path", ())
    paths = tuple(each for text in written for each in path_patterns(text, wary=effect != "allow"))
    flaws = [flaw_in("path", text) for text in written]
    for each in commands:
        flaws.append(
            flaw_in("command", each.text) or (_not_plain(each) if effect == "allow" else None)
        )
    tools, does = values.get("tool", ()), values.get("does", ())
    return RuleScope(effect, tools, commands, paths, tuple(filter(None, flaws)), does)


def _not_plain(pattern: CommandPattern) -> Flaw | None:
    """Only a plain command is ever allowed, so a pattern for any other allows nothing."""
    words = pattern.readings[-1]
    if "=" in words[0] or any(word[:1] in ("$", ">", "<", "&") for word in words):
        sample = pattern.text.replace("*", "x").replace("$HOME", "~")
        if doubt := read_script(sample).doubt:
            return Flaw("command", pattern.text, f"allows nothing, as {doubt}. Allow a script")
    return None


_latest: list[tuple[Arguments, Parts]] = []


def parts_of(arguments: Arguments, targets: Targets | None) -> Parts:
    """Rule after rule asks about the same call, which is taken apart once."""
    for copy, parts in _latest[:1]:
        if parts.arguments is arguments and parts.given is targets and copy == arguments:
            return parts
    parts = Parts(arguments, targets)
    _latest[:] = [(dict(arguments), parts)]
    return parts
