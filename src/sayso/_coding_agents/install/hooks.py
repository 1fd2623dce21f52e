"""Adding Sayso's hooks to a coding agent's settings, finding them there, and removing them."""

import math
import re
import shlex
import sys
from collections.abc import Iterator
from typing import Any

from sayso._coding_agents import background
from sayso._coding_agents.base import Command, CommandForm, HookPhase, InstallableAgent
from sayso._coding_agents.jsonc import Document, Where
from sayso._coding_agents.limits import DEFAULT_WAIT, GRACE
from sayso._core.durations import seconds
from sayso._core.errors import InvalidInput

from .launch import Launch, after_program, program, values_of

_WAIT = "540"
_STARTING = 18  # seconds for a busy machine to start the process
# Every agent takes exit status 2 as a no, and most other failures as a yes.
_OR_BLOCK = " || exit 2"
_OR_BLOCK_IN_POWERSHELL = "; if ($LASTEXITCODE -ne 0) { exit 2 }"  # it would turn a 2 into 1
_QUOTED = "'((?:[^']|'')*)'"


def add_hooks(
    document: Document, agent: InstallableAgent, launch: Launch, *, prompts_only: bool = False
) -> None:
    """Give each of the agent's events exactly one hook of Sayso's, keeping the flags it had."""
    found = dict(our_hooks(document, agent))
    flags = launch.flags(next(iter(found.values()), None), wait=_WAIT)
    if agent.file_version and document.get(("version",)) is None:
        document.set(("version",), agent.file_version)
    for event, phase in agent.events.items():
        places = [where for where in found if where[1] == event]
        hook = _hook_entry(agent, phase, flags)
        if not (prompts_only and phase in (HookPhase.BEFORE, HookPhase.SKILL)):
            if not places:
                document.append(("hooks", event), {"hooks": [hook]} if agent.groups_hooks else hook)
            else:
                first = places.pop(0)
                for key, value in hook.items():
                    document.set((*first, key), value)
                if "shell" not in hook and document.get((*first, "shell")):  # from another system
                    document.remove((*first, "shell"))
        for where in reversed(places):
            _remove(document, where)
    if agent.escapes_slashes:
        for where in dict(our_hooks(document, agent)):
            document.escape_slashes((*where, "command"))


def remove_hooks(document: Document, agent: InstallableAgent) -> None:
    for where in reversed(dict(our_hooks(document, agent))):
        _remove(document, where)


def _hook_entry(agent: InstallableAgent, phase: HookPhase, flags: list[str]) -> dict[str, Any]:
    decides = phase is not HookPhase.AFTER
    flags = [flag for flag in flags if flag != background.FLAG]
    words = [*program(), "hook", agent.name, *flags, *(() if decides else [background.FLAG])]
    wait = seconds((values_of(flags, "--wait") or [str(DEFAULT_WAIT)])[-1], "--wait", zero=True)
    timeout = math.ceil((wait if decides else 0) + GRACE + _STARTING)
    return agent.hook_entry(_command(agent, words, decides=decides), timeout, decides=decides)


def _command(agent: InstallableAgent, words: list[str], *, decides: bool) -> Command:
    if agent.command_form is CommandForm.WORDS:
        return words
    if sys.platform == "win32" and agent.hooks_run_in_powershell:
        call, line, or_block = "& ", _join_for_powershell(words), _OR_BLOCK_IN_POWERSHELL
    else:
        call, line, or_block = "", shlex.join(words), _OR_BLOCK
    if agent.command_form is CommandForm.SINGLE:
        return line  # the agent itself adds PowerShell's `&`, and blocks if the hook fails
    return call + line + (or_block if decides else "")


def _join_for_powershell(words: list[str]) -> str:
    # PowerShell takes curly quotes for straight ones, so those are doubled too.
    quoted = ("'{}'".format(re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word)) for word in words)
    return " ".join(quoted)


def our_hooks(document: Document, agent: InstallableAgent) -> Iterator[tuple[Where, list[str]]]:
    """Where each of Sayso's hooks is, and its flags."""
    events = document.get(("hooks",))
    if not isinstance(events, dict | None):
        raise InvalidInput(f'{document.name}: "hooks" must be an object. Mend the file first.')
    for event in agent.events:
        groups = (events or {}).get(event)
        if not isinstance(groups, list | None):
            raise InvalidInput(f"{document.name}: {event} must be a list. Mend the file first.")
        for number, group in enumerate(groups or ()):
            for inside, hook in _hooks_in(group) if agent.groups_hooks else [((), group)]:
                words = after_program(words_of(hook)) or []
                if words[:2] == ["hook", agent.name]:
                    yield ("hooks", event, number, *inside), words[2:]


def _hooks_in(group: Any) -> list[tuple[Where, Any]]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    listed = hooks if isinstance(hooks, list) else ()
    return [(("hooks", index), hook) for index, hook in enumerate(listed)]


def words_of(hook: Any) -> list[str]:
    """The words of a hook's command, or none if the entry has another shape."""
    try:
        if isinstance(hook["command"], list):
            return list(map(str, hook["command"]))
        command = hook["command"].removesuffix(_OR_BLOCK).removesuffix(_OR_BLOCK_IN_POWERSHELL)
        if command.startswith("& '") or " 'hook' " in command:  # PowerShell doubles a quote
            return [re.sub("(['\u2018-\u201b])\\1", r"\1", w) for w in re.findall(_QUOTED, command)]
        return shlex.split(command)
    except (AttributeError, LookupError, TypeError, ValueError):
        return []


def _remove(document: Document, where: Where) -> None:
    """Remove a hook. Its group, its event and "hooks" itself go too if they become empty."""
    # A file without groups keeps its "hooks", since those agents refuse a file that has none.
    for inner, outer in ((5, 3), (3, 2), (2, 1)) if len(where) == 5 else ((3, 2),):
        if len(document.get(where[: inner - 1])) > 1:
            break
        where = where[:outer]
    document.remove(where)
