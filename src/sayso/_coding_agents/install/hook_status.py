"""Whether each coding agent will really run Sayso's hooks, going by all of its settings files."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sayso._coding_agents.base import (
    HookPhase,
    InstallableAgent,
    Installation,
    InstalledHook,
    project_folders,
)
from sayso._coding_agents.jsonc import Document, Where
from sayso._coding_agents.registry import AGENTS
from sayso._core.errors import InvalidInput
from sayso._ledger.maintenance.doctor import Check, failed, ok, warning

from .files import read_document
from .hooks import our_hooks, words_of
from .launch import values_of


class _HookFile(NamedTuple):
    """A settings file that holds Sayso's hooks, or that can't be read."""

    path: Path
    check: Check
    gates: bool = False  # the agent will run its hook before each tool
    flags: tuple[list[str], ...] = ()  # of each hook


def checks() -> Iterator[Check]:
    """A check for each agent that is set up here, and one of how long their calls are kept."""
    flags: list[list[str]] = []
    for agent in AGENTS.values():
        if agent.is_here() or any(path.exists() for path in agent.hook_files()):
            files = _hook_files(agent)
            flags += (words for file in files for words in file.flags)
            yield _check_agent(agent, files)
    if kept := {each for words in flags for each in values_of(words, "--keep")} - {"forever"}:
        yield ok("keep", f"coding agents' calls are deleted after {' or '.join(sorted(kept))}")
    elif flags:
        yield ok("keep", "calls are kept forever. To limit that: sayso hook install --keep 90d")


def gates_servers_in(agent: InstallableAgent, config: Path, client: str | None) -> bool:
    """Hooks in one project's settings gate only the servers in that project's own files."""
    is_in_project = not {config.parent, config.parent.parent}.isdisjoint(project_folders())
    # VS Code reads none of the places that Copilot's CLI has besides the usual one.
    usual = Path.home() / agent.folder_name
    return any(
        is_in_project
        if agent.is_in_project(path)
        else client != "vscode" or path.is_relative_to(usual)
        for path in gating_files(agent)
    )


def gating_files(agent: InstallableAgent) -> list[Path]:
    """The files with a hook that the agent will run before each tool."""
    return [file.path for file in _hook_files(agent) if file.gates]


def obstacles(agent: InstallableAgent, path: Path, document: Document) -> list[str]:
    """Why the agent would not run the hooks, once `document` is the file at `path`."""
    return _obstacles(agent, _installation(agent, path, document, _read_settings(agent)[0]))


def _read_settings(agent: InstallableAgent) -> tuple[dict[Path, Document], list[_HookFile]]:
    """The agent's files that can be read, and the others, from which it takes no setting."""
    documents, unreadable = {}, []
    for path in agent.hook_files():
        try:
            documents[path] = read_document(path)
        except InvalidInput as error:
            unreadable.append(_unreadable(agent, path, error))
    return documents, unreadable


def _unreadable(agent: InstallableAgent, path: Path, error: InvalidInput) -> _HookFile:
    return _HookFile(path, warning("hooks", f"{agent.title} may not be gated. {error}"))


def _hook_files(agent: InstallableAgent) -> list[_HookFile]:
    documents, files = _read_settings(agent)
    for path, document in documents.items():
        try:
            if hooks := dict(our_hooks(document, agent)):
                installation = _installation(agent, path, document, documents)
                check = _check_file(agent, installation, document)
                phases = {agent.events[hook.event] for hook in installation.hooks}
                gates = HookPhase.BEFORE in phases and check.status != "failed"
                files.append(_HookFile(path, check, gates, tuple(hooks.values())))
        except InvalidInput as error:
            files.append(_unreadable(agent, path, error))
    return files


def _check_agent(agent: InstallableAgent, files: list[_HookFile]) -> Check:
    paths = [file.path for file in files if file.gates]
    if len(paths) > 1 and not agent.merges_copies:
        twice = f"{agent.title} checks each call twice, by {paths[0]} and {paths[1]}."
        return failed("hooks", f"{twice} Run: sayso hook uninstall {agent.name} --file {paths[1]}")
    if not files:
        fix = f"To gate it: sayso hook install {agent.name}"
        return warning("hooks", f"{agent.title} is NOT gated. {fix}")
    # The agent runs the hooks of every file, so one that works is enough.
    ranks = ("ok", "failed", "warning")
    return min((file.check for file in files), key=lambda check: ranks.index(check.status))


def _obstacles(agent: InstallableAgent, installation: Installation) -> list[str]:
    path = installation.path
    found = [f"Nothing is gated in {agent.title}: {why}." for why in agent.obstacles(installation)]
    for event, _, index, group in installation.hooks:
        if agent.events[event] is HookPhase.AFTER:
            continue
        narrowing = [key for key in ("if", "async") if group["hooks"][index].get(key)]
        if group.get("matcher") not in (None, "", "*", ".*"):
            narrowing.insert(0, "matcher")
        found += [
            f'Not every tool is gated in {agent.title}: the {event} hook in {path} has "{key}". '
            "Remove that key."
            for key in narrowing
        ]
    return found


def _check_file(agent: InstallableAgent, installation: Installation, document: Document) -> Check:
    title, path, hooks = agent.title, installation.path, dict(our_hooks(document, agent))
    if problems := _obstacles(agent, installation):
        return failed("hooks", "\n".join(problems))
    again = f"Run: sayso hook install {agent.name} --file {path}"
    for where, flags in hooks.items():
        program = words_of(document.get(where))[0]
        needed = [*values_of(flags, "--policy"), *values_of(flags, "--token-file")]
        gone = [file for file in needed if Path(file).is_absolute() and not Path(file).exists()]
        if gone or (Path(program).is_absolute() and not shutil.which(program)):
            what = gone[0] if gone else program
            return failed("hooks", f"{title}'s hook can't work, as {what} is gone. {again}")
    if advice := agent.awaits_trust(installation):
        return failed(
            "hooks", f"{title} is NOT gated until you trust the hooks in {path}. {advice}"
        )
    missing = [event for event in agent.events if all(where[1] != event for where in hooks)]
    if any(agent.events[event] is HookPhase.BEFORE for event in missing):
        return warning("hooks", f"{title}: only its own prompts are gated, by {path}")
    if missing:
        return warning("hooks", f"{title} has no hook for {', '.join(missing)}. {again}")
    if agent.file_version and document.get(("version",)) is None:
        return warning("hooks", f"{title} may not be gated: {path} is old or was edited. {again}")
    reach = " in this project only" if agent.is_in_project(path) else ""
    return ok("hooks", f"{title} is gated{reach}, by {path}")


def _installation(
    agent: InstallableAgent, path: Path, document: Document, documents: dict[Path, Document]
) -> Installation:
    settings = {file: each.get(()) for file, each in (documents | {path: document}).items()}
    hooks = [_installed(document, where) for where, _ in our_hooks(document, agent)]
    return Installation(path, document.text, hooks, settings)


def _installed(document: Document, where: Where) -> InstalledHook:
    event, number, entry = str(where[1]), int(where[2]), document.get(where[:3])
    if inside := where[3:]:
        return InstalledHook(event, number, int(inside[-1]), entry)
    return InstalledHook(event, number, 0, {"matcher": entry.get("matcher"), "hooks": [entry]})
