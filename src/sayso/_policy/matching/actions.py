"""What each command of a line does where it runs, and the kinds that "always" would remember.

A program's entry says what its words mean. Here the files, the folder and the variables are added.
"""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from sayso._core.model.targets import Action, Does, Kind, Targets, worst
from sayso._core.values import digest, storable, truncate
from sayso._policy.programs import variables
from sayso._policy.programs.names import host_of, sounds_final
from sayso._policy.programs.usage import Usage, usage_of
from sayso._policy.shell.script import Word

from .command_paths import Traced
from .paths import is_steering_file

_LONGEST_TEXT = 300
_LONGEST_KIND = 300  # a person must be able to read all that they say "always" to


def actions_of(traced: list[Traced], unread: str | None, targets: Targets) -> Iterator[Action]:
    set_before: dict[str, Word] = {}
    for each in traced:
        usage, command = each.usage, each.command
        if command.argv == ("export",) and command.assigned:
            usage = usage_of(("export", "NAME"))  # alone, it would print the environment
        does, why = (usage.does, usage.why) if usage else _effect_of_assigning(each)
        settings = _settings(each, usage, set_before) if usage else {}
        if settings and does == "read":
            does, why = "unknown", f"`{next(iter(settings))}` may change what commands do"
        kinds: tuple[Kind, ...] = ()
        if does != "irreversible":
            if obstacle := _obstacle(each, usage, settings, unread, targets):
                does, why = worst((does, obstacle[0])), obstacle[1]
            elif does == "read":
                kinds = (_kind("commands that only read", targets),)
            elif usage and usage.has_kind:
                kinds = _kinds(usage, settings, each.folders, targets)
        if usage is None or usage.title == "read":
            set_before |= dict(command.assigned)
        yield Action(
            text=storable(truncate(command.text, _LONGEST_TEXT)),
            does=does,
            why=storable(why),
            kinds=kinds,
            writes=each.redirected + each.outputs,
        )


def _effect_of_assigning(traced: Traced) -> tuple[Does, str]:
    for name, value in traced.command.assigned:
        is_inherited = variables.loads_code(name) or name in os.environ
        if is_inherited and not variables.is_harmless(name, value.text):
            return "unknown", f"setting `{name}` can change what later commands run"
        if value.is_private:
            return "unknown", f"`{name}` is given a value from the environment"
    return "read", "it only sets a variable" if traced.command.assigned else "it only reads"


def _settings(traced: Traced, usage: Usage, set_before: dict[str, Word]) -> dict[str, Word]:
    """The variables that the line gives this command, apart from the harmless ones."""
    command = traced.command
    given = dict(command.exported) | {name: Word(value) for name, value in usage.variables}
    if usage.does != "read":  # the shell's profile may have exported these
        given = {name: value for name, value in set_before.items() if name.isupper()} | given
    for name, value in command.assigned:
        # `read` may have its own separator, and the names that it reads into are not given to it.
        is_own = usage.title == "read" and not variables.loads_code(name.replace("IFS", "_"))
        given |= {} if is_own else {name: value}
    return {
        name: value
        for name, value in given.items()
        if value.unknown or not variables.is_harmless(name, value.text)
    }


def _obstacle(
    traced: Traced,
    usage: Usage | None,
    settings: dict[str, Word],
    unread: str | None,
    targets: Targets,
) -> tuple[Does, str] | None:
    """Why the command has no kind, and the least that it then counts as doing."""
    touch, title = traced.touch, f"`{usage.title}`" if usage else "it"
    if unread:
        return "unknown", f"Sayso can't be sure what this line runs: {unread}"
    if usage and usage.does == "unknown" and not usage.has_kind:
        return "unknown", usage.why
    if touch.doubt:
        return "unknown", f"Sayso can't tell what {title} reaches: {touch.doubt}"
    for name, value in settings.items():
        if not variables.can_be_in_kind(name, value):
            return "unknown", f"`{name}` can change what {title} runs"
    if usage and (obstacle := _obstacle_in_words(traced, usage)):
        return obstacle
    if written := traced.redirected or (usage and usage.does == "read" and traced.outputs):
        does: Does = "write" if all(map(targets.is_in_project, written)) else "unknown"
        return does, f"{title} writes to {_named(written[0], targets)}"
    if touch.credentials:
        return "read", f"{title} may read secrets in {_named(touch.credentials[0], targets)}"
    for path in (*touch.paths, *touch.folders):
        if not targets.is_in_project(path):
            does = "read" if usage is None or usage.does == "read" else "unknown"
            return does, f"{title} reaches {_named(path, targets)}, outside the project"
    return None


def _obstacle_in_words(traced: Traced, usage: Usage) -> tuple[Does, str] | None:
    title = f"`{usage.title}`"
    for branch in usage.branches:
        is_file = any(os.path.lexists(Path(folder, branch)) for folder in traced.folders)
        if is_file or re.search(r"[:*?[\\]|\A[+./~]|\D\.[A-Za-z]\w{0,3}\Z", branch):
            name = truncate(branch, 80)
            return "unknown", f"{title} is given `{name}`, not a branch, and may discard changes"
    if file := next(filter(is_steering_file, traced.given), None):
        return "run", f"{title} may change {truncate(file, 200)}, which can switch a gate off"
    if not all(map(host_of, usage.urls)):
        return "unknown", f"{title} is given more than a plain web address"
    if usage.does == "unknown" and traced.command.is_fed:
        return "unknown", f"{title} may run or send what it is given as input"
    if usage.does in ("run", "unknown") and (word := next(filter(sounds_final, usage.kind), "")):
        return "unknown", f"going by the name `{truncate(word, 80)}`, it may publish or delete"
    return None


def _kinds(
    usage: Usage, settings: dict[str, Word], folders: tuple[str, ...], targets: Targets
) -> tuple[Kind, ...]:
    from sayso._policy.programs.recipes import hash_behind  # a read does without it

    assigned = [f"{name}={shlex.quote(value.text)}" for name, value in sorted(settings.items())]
    words = f"`{' '.join((*assigned, shlex.join(usage.kind)))}`"
    if hosts := sorted({str(host_of(url)) for url in usage.urls}):
        words += f" from {', '.join(hosts)}"
    if len(words) > _LONGEST_KIND:
        return ()
    if usage.entry.anywhere or hosts:
        return (_kind(words, targets),)
    kinds = []
    for folder in folders:
        project = next((p for p in targets.projects if Path(folder).is_relative_to(p)), folder)
        where = "" if folder == project else f" in {_named(folder, targets)}"
        kinds.append(_kind(words + where, targets, hash_behind(usage, Path(folder), Path(project))))
    return tuple(kinds)


def _kind(words: str, targets: Targets, recipe: str | None = None) -> Kind:
    words = storable(words)
    return Kind(key=digest([targets.projects, words, recipe])[:32], words=words)


def _named(path: str, targets: Targets) -> str:
    for start, short in (*((f"{each}/", "") for each in targets.projects), (targets.home, "~")):
        if path.startswith(start) and (not short or path[len(start) :][:1] in ("", "/")):
            return truncate(short + path.removeprefix(start), 200)
    return truncate(path, 200)
