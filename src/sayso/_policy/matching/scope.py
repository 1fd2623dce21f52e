"""The keys of a rule that say which commands and paths it is about.

A call is taken apart: into the commands of its chain, or else the files that it names. To be
allowed, every part needs a rule and must be beyond doubt. One part is enough for a deny or an ask.
"""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

from sayso._core.known_tools import BEYOND_THE_COMMAND, command_names
from sayso._core.model.call import Effect
from sayso._core.model.targets import Targets, Touch
from sayso._core.values import Arguments, truncate
from sayso._policy.conditions import TooLong, Unevaluable
from sayso._policy.fields import texts
from sayso._policy.spelling import Flaw, flaw_in

from .commands import Argv, CommandPattern, CommandVariants
from .find_paths import basis_of, find_targets
from .globs import has_wildcard
from .paths import CREDENTIALS, OWN_FILES, PathPattern, check_pattern, path_patterns
from .shell import TOO_LONG, read_script
from .workspace import ELSEWHERE

KEYS = ("command", "path")

_UNRESOLVED = "its paths have not been resolved where it runs"


class Parts:
    def __init__(self, arguments: Arguments, targets: Targets | None) -> None:
        self.arguments, self.given = arguments, targets
        self.is_resolved = targets is not None and targets.basis == basis_of(arguments)
        self.argvs: list[Argv] = []
        self.redirected: list[Argv] = []
        self.doubt: str | None = None
        names = [] if targets and targets.is_patch else command_names(arguments)
        self.is_command = bool(names)
        self.is_cut = False
        if names:
            script = read_script(arguments[names[0]])
            self.argvs = [command.argv for command in script.commands]
            self.redirected = [command.redirected for command in script.commands]
            self.is_cut = script.doubt == TOO_LONG
            doubt = "it is given twice" if len(names) > 1 else script.doubt
            if targets and not targets.is_posix and isinstance(arguments[names[0]], str):
                doubt = "it is for PowerShell or cmd.exe, which Sayso can't read"
            for name in BEYOND_THE_COMMAND:
                if (value := arguments.get(name)) and value is not True:
                    doubt = doubt or f"the argument {name} can change what it does"
            self.doubt = doubt and f"the command is not plain: {doubt}"

    @functools.cached_property
    def targets(self) -> Targets:
        given = self.given
        if given and self.is_resolved and len(self.argvs) in (0, len(given.touches)):
            return given
        self.is_resolved = False
        tool = "apply_patch" if given and given.is_patch else ""
        return find_targets(tool, self.arguments, ELSEWHERE)

    @functools.cached_property
    def disguises(self) -> list[CommandVariants]:
        return [CommandVariants(argv) for argv in self.argvs]

    def count(self) -> int:
        return len(self.argvs if self.is_command else self.targets.touches)

    def doubt_about(self, touch: Touch) -> str | None:
        return touch.doubt if self.is_resolved else _UNRESOLVED

    def is_too_long(self, *, for_paths: bool) -> bool:
        doubts = [each.doubt for each in self.disguises]
        doubts += [touch.doubt for touch in self.targets.touches] if for_paths else []
        return self.is_cut or TOO_LONG in doubts


class RuleScope(NamedTuple):
    effect: Effect
    tools: tuple[str, ...]  # the rule's globs
    commands: tuple[CommandPattern, ...]
    paths: tuple[PathPattern, ...]
    flaws: tuple[Flaw, ...] = ()

    def matches(self, arguments: Arguments, targets: Targets | None) -> bool:
        """Raises `Unevaluable` when it can't tell."""
        parts = parts_of(arguments, targets)
        if self.commands and not parts.is_command:
            if self.tools and not (targets and targets.is_patch):
                raise Unevaluable("the call has no command")
            return False
        if self.effect == "allow":
            return 0 < len(self.covered(parts)) == parts.count()
        doubts = [parts.doubt]
        for at in range(parts.count()):
            try:
                if self._catches(parts, at):
                    return True
            except Unevaluable as problem:
                doubts.append(str(problem))
        if parts.is_too_long(for_paths=bool(self.paths)):
            raise TooLong(TOO_LONG)
        for doubt in filter(None, doubts):
            raise Unevaluable(doubt)
        if self.tools and not parts.count() and not any(map(has_wildcard, self.tools)):
            raise Unevaluable("no argument is named as a path, such as path or file_path")
        return False

    def covered(self, parts: Parts) -> set[int]:
        """The parts that this rule allows. A path alone says nothing of what a command does."""
        if parts.is_command != bool(self.commands):
            return set()
        if parts.doubt:
            raise Unevaluable(parts.doubt)
        return {
            at
            for at in range(parts.count())
            if (not self.commands or any(each.matches(parts.argvs[at]) for each in self.commands))
            and (not self.paths or self._encloses(parts, parts.targets.touches[at]))
        }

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
        doubt = None
        if self.commands:
            disguises = parts.disguises[at]
            pairs = [(each, form) for each in self.commands for form in disguises.forms]
            if not any(pattern.matches(form) for pattern, form in pairs):
                if disguises.doubt:
                    doubt = f"the command that it hands to a shell is not plain: {disguises.doubt}"
                elif any(pattern.may_match(form) for pattern, form in pairs):
                    doubt = "the command would match but for some words or their spelling"
                elif not (doubt := self._flaw_about("command", parts.argvs[at])):
                    return False
        if self.paths and not self._touches(parts, at):
            return False
        if doubt:
            raise Unevaluable(doubt)
        return True

    def _touches(self, parts: Parts, at: int) -> bool:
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
        if doubt := parts.doubt_about(touch) or (parts.is_command and parts.disguises[at].doubt):
            raise Unevaluable(doubt)
        for tree in touch.trees:
            if any(pattern.may_lie_in(tree, targets) for pattern in self.paths):
                raise Unevaluable(f"the folder {truncate(tree, 200)} may hold a path that it names")
        return False


def allow_together(
    reaches: list[RuleScope], arguments: Arguments, targets: Targets | None
) -> list[int]:
    """Of allow rules that each fall short, the places of those that together cover the call."""
    parts = parts_of(arguments, targets)
    covered = [reach.covered(parts) for reach in reaches]
    if len(set().union(*covered)) < parts.count():
        return []
    return [place for place, some in enumerate(covered) if some]


def shuts_any_file(reach: RuleScope | None, targets: Targets) -> bool:
    """Whether this is a deny of one of the call's files, for whichever tool."""
    if reach is None or reach.effect != "deny" or reach.commands:
        return False
    return any(reach.holds_any((*each.paths, *each.also), targets) for each in targets.touches)


def read_value(key: str, value: object) -> Any:
    patterns = texts(key, value)
    if key == "command":
        return tuple(map(CommandPattern, patterns))
    for pattern in patterns:
        check_pattern(pattern)
    return patterns


def reach_of(values: dict[str, Any]) -> RuleScope | None:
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
    return RuleScope(effect, values.get("tool", ()), commands, paths, tuple(filter(None, flaws)))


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
