"""`sayso hook install` and `sayso mcp install`, and their `uninstall` commands."""

import functools
import sys
from argparse import Namespace
from collections.abc import Callable, Collection
from pathlib import Path

from sayso._coding_agents import AGENTS
from sayso._coding_agents.base import HookPhase, InstallableAgent
from sayso._coding_agents.install import hook_status, hooks, mcp_clients, own_rules, server_status
from sayso._coding_agents.install.files import FileChange, change_of, replacing, undoing
from sayso._coding_agents.install.launch import Launch
from sayso._coding_agents.jsonc import Document, Where
from sayso._core.errors import InvalidInput, NotFound, suggest
from sayso._policy.file.source import PolicySource
from sayso._policy.file.starter import starter_policy
from sayso.cli._display.file_changes import YES_OR_DRY_RUN, offer, print_translations
from sayso.cli._display.output import count
from sayso.cli._display.prompts import confirm
from sayso.cli.command import Flag, OneOf, command, repeated, switch, wait

from .forecast import offer_forecast

_EACH = "(default: each one that is set up here)"
_AGENTS = Flag("targets", nargs="*", metavar="AGENT", help=f"claude-code, codex or gemini {_EACH}")
_CLIENTS = Flag(
    "targets",
    nargs="*",
    metavar="CLIENT",
    help=f"claude-desktop, claude-code, cursor or vscode {_EACH}",
)
_SERVERS = repeated("--server", "NAME", "only this server; may be repeated (default: all)")
_CHANGE_FLAGS = (
    OneOf(
        switch("--project", help="change this folder's file, not your own"),
        Flag("--file", help="change this file"),
    ),
    YES_OR_DRY_RUN,
)
_LAUNCH_FLAGS = (
    Flag(
        "--policy",
        metavar="FILE",
        help="default: $SAYSO_POLICY, else your own; the starter policy is put there if it is new",
    ),
    switch("--no-starter", help="write no starter policy"),
    Flag("--token-file", metavar="FILE", help="holds a server's token for an agent"),
    Flag("--agent", help="the agent's name in rules (default: the program's)"),
)


@command(
    "hook install",
    "add Sayso's hooks to a coding agent's settings",
    _AGENTS,
    *_CHANGE_FLAGS,
    *_LAUNCH_FLAGS,
    wait('how long to hold a call before answering "pending" (default: 540)'),
    switch("--prompts-only", help="answer only what Claude Code or Codex would itself ask you"),
    OneOf(
        switch("--import-rules", help="carry the agent's own rules over, without asking"),
        switch("--no-import", help="don't offer to carry the agent's own rules over"),
    ),
    json=False,
)
def install_hook(options: Namespace) -> int:
    launch, notes, changes = _launch(options), list[str](), []
    files = _settings_files(options)
    for agent, path in files.items():
        if options.prompts_only and not _can_answer_prompts(agent):
            able = [name for name, each in AGENTS.items() if _can_answer_prompts(each)]
            raise InvalidInput(
                f"{agent.title} lets no hook answer its prompts. Name the agents that do "
                f"({', '.join(able)}), or omit --prompts-only."
            )
        edit = functools.partial(
            hooks.add_hooks, agent=agent, launch=launch, prompts_only=options.prompts_only
        )
        change = change_of(path, agent.name, edit)
        changes.append(change)
        notes += hook_status.obstacles(agent, path, change.result())
    if launch.uses_policy:
        changes = _policy_changes(launch, files, options) + changes
    elif options.import_rules:
        raise InvalidInput("--import-rules needs a policy file on this machine, and there is none.")
    afterwards = [agent.after_install for agent in files]
    afterwards.append("Answer requests with `sayso watch`. Undo this with `sayso hook uninstall`.")
    return offer(changes, notes, afterwards, options)


@command(
    "hook uninstall",
    "take Sayso's hooks out of a coding agent's settings",
    _AGENTS,
    *_CHANGE_FLAGS,
    url=False,
    json=False,
)
def uninstall_hook(options: Namespace) -> int:
    changes = [
        undoing(path, agent.name, functools.partial(hooks.remove_hooks, agent=agent))
        for agent, path in _settings_files(options).items()
    ]
    return offer(changes, [], ["The policy and the ledger stay as they are."], options)


@command(
    "mcp install",
    "put the gateway in front of the servers in a client's configuration",
    _CLIENTS,
    *_CHANGE_FLAGS,
    _SERVERS,
    *_LAUNCH_FLAGS,
    wait('how long to hold a call before answering "pending" (default: 45)'),
    json=False,
)
def install_mcp(options: Namespace) -> int:
    launch, notes, seen = _launch(options), list[str](), set[str]()

    def wrap(client: str | None, document: Document) -> None:
        for where in _chosen(document, options.server, seen):
            mcp_clients.wrap(document, where, launch, client, notes)

    try:
        files = _client_files(options)
    except NotFound as error:
        raise NotFound("\n".join([str(error), *server_status.ungated_elsewhere(())])) from None
    changes = [
        change_of(path, "mcp", functools.partial(wrap, client)) for path, client in files.items()
    ]
    others = server_status.ungated_elsewhere(files)
    _check_servers(options.server, seen, files, others)
    notes += others
    afterwards = [
        "Start the client again. A server that you add later needs this command again.",
        "Answer requests with `sayso watch`. Undo this with `sayso mcp uninstall`.",
    ]
    return offer(_starter(launch) + changes, notes, afterwards, options)


@command(
    "mcp uninstall",
    "take the gateway out of a client's configuration",
    _CLIENTS,
    *_CHANGE_FLAGS,
    _SERVERS,
    url=False,
    json=False,
)
def uninstall_mcp(options: Namespace) -> int:
    seen: set[str] = set()

    def unwrap(document: Document) -> None:
        for where in _chosen(document, options.server, seen):
            mcp_clients.unwrap(document, where)

    # With --server, don't restore a backup: that would also unwrap the other servers.
    files, change = _client_files(options), change_of if options.server else undoing
    changes = [change(path, "mcp", unwrap) for path in files]
    _check_servers(options.server, seen, files)
    return offer(changes, [], ["Start the client again."], options)


def _can_answer_prompts(agent: InstallableAgent) -> bool:
    return HookPhase.PROMPT in agent.events.values()


def _launch(options: Namespace) -> Launch:
    return Launch(
        url=options.url,
        policy=options.policy,
        token_file=options.token_file,
        agent=options.agent,
        wait=options.wait,
        starter=not options.no_starter,
    )


def _starter(launch: Launch) -> list[FileChange]:
    """The change that writes the starter policy, if one is wanted and there is no policy yet."""
    if not launch.uses_policy:
        return []
    if launch.policy.exists():
        PolicySource(launch.policy).current()  # raise now, or it would stop every tool
        return []
    return [FileChange(launch.policy, b"", starter_policy().encode())]


def _policy_changes(
    launch: Launch, agents: Collection[InstallableAgent], options: Namespace
) -> list[FileChange]:
    """The starter policy and the agents' own rules, with a forecast of their effect on request."""
    before = PolicySource(launch.policy).current().text if launch.policy.exists() else None
    text = starter_policy() if before is None else before
    found = [
        each
        for agent in (() if options.no_import else agents)
        for each in own_rules.translations(agent, options.agent or agent.name, text)
    ]
    print_translations(found)
    rules = [each.rule for each in found if each.rule]
    if rules and _wants_rules(len(rules), options):
        text = "\n\n".join([text.rstrip("\n"), *rules]) + "\n"
    if AGENTS["claude-code"] in agents:
        offer_forecast(text, launch.policy, may_ask=not options.yes)
    return [] if text == before else [replacing(launch.policy, before or "", text)]


def _wants_rules(number: int, options: Namespace) -> bool:
    if options.import_rules:
        return True
    # `--yes` alone never loosens a policy, since a cloned project can bring allow rules with it.
    if options.yes or options.dry_run or not sys.stdin.isatty():
        print(
            f"To add {count(number, 'rule')} to the policy, run this again with --import-rules.\n"
        )
        return False
    return confirm(f"Add {count(number, 'rule')} to Sayso's policy?")


def _settings_files(options: Namespace) -> dict[InstallableAgent, Path]:
    if options.file and len(options.targets) != 1:
        raise InvalidInput(f"With --file, name the one agent it is for: {_or(AGENTS)}.")
    names = _targets(options.targets, AGENTS, lambda name: AGENTS[name].user_folder().is_dir())
    return {
        AGENTS[name]: _given_file(options) or AGENTS[name].settings_file(project=options.project)
        for name in names
    }


def _client_files(options: Namespace) -> dict[Path, str | None]:
    for name in set(options.targets) & (AGENTS.keys() - mcp_clients.CLIENTS):
        raise InvalidInput(f"Its hooks gate its MCP servers too. Run: sayso hook install {name}")

    def path_of(client: str) -> Path | None:
        return _given_file(options) or mcp_clients.config_file(client, project=options.project)

    files: dict[Path, str | None] = {}
    if (given := _given_file(options)) and not options.targets:
        files[given] = None
    else:
        for client in _targets(options.targets, mcp_clients.CLIENTS, lambda c: _exists(path_of(c))):
            if (path := path_of(client)) is None:
                raise InvalidInput(f"{client} has no configuration by project. Omit --project.")
            files[path] = client
    for path in files:
        if not path.exists():
            raise NotFound(f"There is no {path}. Name the client's configuration with --file.")
    return files


def _targets(named: list[str], known: Collection[str], is_here: Callable[[str], bool]) -> list[str]:
    for name in named:
        if name not in known:
            raise InvalidInput(f"Sayso does not know {name!r}. {suggest(name, known)}")
    if found := named or list(filter(is_here, known)):
        return found
    raise NotFound(f"Found no settings of {_or(known)} here. Name one, or its file with --file.")


def _given_file(options: Namespace) -> Path | None:
    return Path(options.file).expanduser().absolute() if options.file else None


def _exists(path: Path | None) -> bool:
    return path is not None and path.exists()


def _or(names: Collection[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} or {last}"


def _chosen(document: Document, names: list[str], seen: set[str]) -> list[Where]:
    """The places of the named servers, or of all. Adds every server's name to `seen`."""
    found = list(mcp_clients.servers(document))
    seen.update(str(where[-1]) for where in found)
    return [where for where in found if not names or where[-1] in names]


def _check_servers(
    names: list[str], seen: set[str], files: Collection[Path], others: Collection[str] = ()
) -> None:
    if not seen:
        problem = f"There are no MCP servers in {', '.join(map(str, files))}."
        raise NotFound("\n".join([problem, *others]))
    for name in names:
        if name not in seen:
            raise NotFound(f"There is no server {name!r}. {suggest(name, seen)}")
