"""Whether each coding agent will really run Sayso's hooks, going by all of its settings files."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sayso._coding_agents import AGENTS
from sayso._coding_agents.base import (
    HookPhase,
    InstallableAgent,
    Installation,
    InstalledHook,
    project_folders,
)
from sayso._coding_agents.jsonc import Document, Where
from sayso._core.errors import InvalidInput
from sayso._ledger.maintenance.doctor import Check, failed, ok, warning
from sayso._undo import copies

from .files import read_document
from .hooks import our_hooks, words_of
from .launch import values_of


def checks() -> Iterator[Check]:
    """One check for each agent that is set up on this machine or in this project."""
    for agent in AGENTS.values():
        if agent.is_here() or any(path.exists() for path in agent.hook_files()):
            yield check(agent)


def storage_checks() -> Iterator[Check]:
    """How much the undo copies take, and for how long coding agents' calls are kept."""
    flags = []
    for agent in AGENTS.values():
        for path in agent.hook_files():
            with suppress(InvalidInput):
                flags += [words for _, words in our_hooks(read_document(path), agent)]
    if sizes := copies.sizes():
        yield ok("undo", f"copies for {len(sizes):,} edits, {sum(sizes) / 1e6:,.1f} MB")
    if kept := {each for words in flags for each in values_of(words, "--keep")} - {"forever"}:
        yield ok("keep", f"coding agents' calls are deleted after {' or '.join(sorted(kept))}")
    elif flags:
        yield ok("keep", "calls are kept forever. To limit that: sayso hook install --keep 90d")


def check(agent: InstallableAgent) -> Check:
    found = []
    for path in agent.hook_files():
        try:
            document = read_document(path)
            if any(our_hooks(document, agent)):
                found.append(_check_file(agent, path, document))
        except InvalidInput as error:
            found.append(warning("hooks", f"{agent.title} may not be gated. {error}"))
    absent = f"{agent.title} is NOT gated. To gate it: sayso hook install {agent.name}"
    if len(files := gating_files(agent)) > 1 and not agent.merges_copies:
        twice = f"{agent.title} checks each call twice, by {files[0]} and {files[1]}."
        return failed("hooks", f"{twice} Run: sayso hook uninstall {agent.name} --file {files[1]}")
    # The agent runs the hooks of every file, so one that works is enough.
    ranks = ("ok", "failed", "warning")
    return min(found, key=lambda each: ranks.index(each.status), default=warning("hooks", absent))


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
    files = []
    for path in agent.hook_files():
        with suppress(InvalidInput):
            document = read_document(path)
            phases = {agent.events[str(where[1])] for where, _ in our_hooks(document, agent)}
            if HookPhase.BEFORE in phases and _check_file(agent, path, document).status != "failed":
                files.append(path)
    return files


def obstacles(agent: InstallableAgent, path: Path, document: Document) -> list[str]:
    """Why the agent would not run the hooks in `document`, which is the file at `path`."""
    installation = _installation(agent, path, document)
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


def _check_file(agent: InstallableAgent, path: Path, document: Document) -> Check:
    title, hooks = agent.title, dict(our_hooks(document, agent))
    if problems := obstacles(agent, path, document):
        return failed("hooks", "\n".join(problems))
    again = f"Run: sayso hook install {agent.name} --file {path}"
    for where, flags in hooks.items():
        program = words_of(document.get(where))[0]
        needed = [*values_of(flags, "--policy"), *values_of(flags, "--token-file")]
        gone = [file for file in needed if Path(file).is_absolute() and not Path(file).exists()]
        if gone or (Path(program).is_absolute() and not shutil.which(program)):
            what = gone[0] if gone else program
            return failed("hooks", f"{title}'s hook can't work, as {what} is gone. {again}")
    if advice := agent.awaits_trust(_installation(agent, path, document)):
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


def _installation(agent: InstallableAgent, path: Path, document: Document) -> Installation:
    settings = {}
    for file in agent.hook_files():
        with suppress(InvalidInput):  # The agent takes no setting from a file that it can't read.
            settings[file] = read_document(file).get(())
    hooks = [_installed(document, where) for where, _ in our_hooks(document, agent)]
    return Installation(path, document.text, hooks, settings | {path: document.get(())})


def _installed(document: Document, where: Where) -> InstalledHook:
    event, number, entry = str(where[1]), int(where[2]), document.get(where[:3])
    if inside := where[3:]:
        return InstalledHook(event, number, int(inside[-1]), entry)
    return InstalledHook(event, number, 0, {"matcher": entry.get("matcher"), "hooks": [entry]})
