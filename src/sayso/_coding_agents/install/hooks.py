"""Sayso's hooks in a coding agent's settings."""

import math
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sayso._coding_agents.base import HOSTS, Step
from sayso._coding_agents.hook import DEFAULT_WAIT, GRACE
from sayso._core.durations import seconds
from sayso._core.errors import InvalidInput
from sayso._system.settings import env

from .jsonc import Document, Where
from .launch import Launch, after_program, program, values_of

_WAIT = "540"
_STARTING = 18  # seconds for a busy machine to start the process
# Every host takes 2 as a no, and most other failures as a yes.
_OR_BLOCK = " || exit 2"
_OR_BLOCK_IN_POWERSHELL = "; if ($LASTEXITCODE -ne 0) { exit 2 }"  # it would turn a 2 into 1
_QUOTED = "'((?:[^']|'')*)'"
_STATUS = "Sayso: checking, or waiting for approval (sayso watch)"


class Settings(NamedTuple):
    folder: str
    variable: str  # that moves the user's own folder
    own_file: str
    project_file: str
    afterwards: str


SETTINGS = {
    "claude-code": Settings(
        ".claude",
        "CLAUDE_CONFIG_DIR",
        "settings.json",
        "settings.local.json",
        "Start Claude Code again.",
    ),
    "codex": Settings(
        ".codex",
        "CODEX_HOME",
        "hooks.json",
        "hooks.json",
        "Codex SKIPS new and changed hooks until you trust them: start it and enter /hooks.",
    ),
    "gemini": Settings(
        ".gemini",
        "GEMINI_CLI_HOME",
        "settings.json",
        "settings.json",
        "Start Gemini CLI again. It goes on showing its own prompts, after Sayso's.",
    ),
}


def settings_file(host: str, *, project: bool) -> Path:
    settings = SETTINGS[host]
    if project:
        return Path.cwd() / settings.folder / settings.project_file
    if not (moved := env(settings.variable)):
        return Path.home() / settings.folder / settings.own_file
    # Gemini's variable stands for the home folder, and the others' for the folder in it.
    return Path(moved, settings.folder if host == "gemini" else "", settings.own_file).absolute()


def add_hooks(document: Document, host: str, launch: Launch, *, prompts_only: bool = False) -> None:
    found = dict(our_hooks(document, host))
    flags = launch.flags(next(iter(found.values()), None), wait=_WAIT)
    for event, step in HOSTS[host].events.items():
        places = [where for where in found if where[1] == event]
        hook = _hook(host, step, flags)
        if not (prompts_only and step in (Step.BEFORE, Step.SKILL)):
            if not places:
                document.append(("hooks", event), {"hooks": [hook]})
            else:
                first = places.pop(0)
                for key, value in hook.items():
                    document.set((*first, key), value)
        for where in reversed(places):
            _remove(document, where)


def remove_hooks(document: Document, host: str) -> None:
    for where in reversed(dict(our_hooks(document, host))):
        _remove(document, where)


def _hook(host: str, step: Step, flags: list[str]) -> dict[str, Any]:
    decides = step is not Step.AFTER
    command = _joined([*program(), "hook", host, *flags], host, decides=decides)
    wait = seconds((values_of(flags, "--wait") or [str(DEFAULT_WAIT)])[-1], "--wait", zero=True)
    timeout = math.ceil((wait if decides else 0) + GRACE + _STARTING)
    hook = {"type": "command", "command": command, "timeout": timeout}
    if host == "gemini":
        return hook | {"name": "sayso", "timeout": timeout * 1000}
    if decides:
        hook["statusMessage"] = _STATUS
    if decides and host == "claude-code":
        hook["onFailure"] = "block"
    return hook


def _joined(words: list[str], host: str, *, decides: bool) -> str:
    """For the shell in which this host runs its hooks."""
    if sys.platform == "win32" and host != "claude-code":  # PowerShell
        # It takes curly quotes for straight ones.
        quoted = ("'{}'".format(re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word)) for word in words)
        return " ".join(["&", *quoted]) + _OR_BLOCK_IN_POWERSHELL * decides
    return shlex.join(words) + _OR_BLOCK * decides


def our_hooks(document: Document, host: str) -> Iterator[tuple[Where, list[str]]]:
    """Where each of Sayso's hooks is, and its flags."""
    events = document.get(("hooks",))
    if not isinstance(events, dict | None):
        raise InvalidInput(f'{document.name}: "hooks" must be an object. Mend the file first.')
    for event in HOSTS[host].events:
        groups = (events or {}).get(event)
        if not isinstance(groups, list | None):
            raise InvalidInput(f"{document.name}: {event} must be a list. Mend the file first.")
        for number, group in enumerate(groups or ()):
            hooks = group.get("hooks") if isinstance(group, dict) else None
            for index, hook in enumerate(hooks if isinstance(hooks, list) else ()):
                words = after_program(words_of(hook)) or []
                if words[:2] == ["hook", host]:
                    yield ("hooks", event, number, "hooks", index), words[2:]


def words_of(hook: Any) -> list[str]:
    try:
        command = hook["command"].removesuffix(_OR_BLOCK).removesuffix(_OR_BLOCK_IN_POWERSHELL)
        if command.startswith("& '"):  # PowerShell doubles a quote
            return [re.sub("(['\u2018-\u201b])\\1", r"\1", w) for w in re.findall(_QUOTED, command)]
        return shlex.split(command)
    except (AttributeError, LookupError, TypeError, ValueError):
        return []


def _remove(document: Document, where: Where) -> None:
    """With the group, the event and "hooks" itself, where it was all that they held."""
    for inner, outer in ((5, 3), (3, 2), (2, 1)):
        if len(document.get(where[: inner - 1])) > 1:
            break
        where = where[:outer]
    document.remove(where)
