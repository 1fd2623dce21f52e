"""`sayso mcp install` and `sayso mcp uninstall`."""

import functools
import sys
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sayso._coding_agents.install import (
    mcp_clients,
    mcp_entries,
    server_status,
)
from sayso._coding_agents.install.files import (
    FileChange,
    change_of,
    read_document,
    undoing,
)
from sayso._coding_agents.install.launch import Launch
from sayso._coding_agents.jsonc import Document, Where
from sayso._coding_agents.registry import AGENTS
from sayso._core.errors import InvalidInput, NotFound, suggest
from sayso._policy.file.source import PolicySource
from sayso._policy.file.starter import starter_policy
from sayso._system.text import listed
from sayso.cli._display.file_changes import offer
from sayso.cli.command import Flag, command, repeated, wait

from .install_flags import CHANGE_FLAGS, EACH, LAUNCH_FLAGS, given_file, launch_of, targets
from .mcp_login import missing_sign_in

_CLIENTS = Flag(
    "targets",
    nargs="*",
    metavar="CLIENT",
    help=f"{listed(mcp_clients.CLIENTS, 'or')} {EACH}",
)
_SERVERS = repeated("--server", "NAME", "only this server; may be repeated (default: all)")


@command(
    "mcp install",
    "put the gateway in front of the servers in a client's configuration",
    _CLIENTS,
    *CHANGE_FLAGS,
    _SERVERS,
    *LAUNCH_FLAGS,
    wait('how long to hold a call before answering "pending" (default: 45)'),
    json=False,
)
def install_mcp(options: Namespace) -> int:
    launch, notes, seen = launch_of(options), list[str](), set[str]()

    def wrap(client: str | None, document: Document) -> None:
        for where in _chosen(document, options.server, seen):
            name, entry = str(where[-1]), document.get(where)
            if problem := _obstacle(name, entry, options):
                notes.append(f"{name} is NOT gated: {problem}.")
            else:
                mcp_entries.wrap(document, where, launch, client)

    try:
        files = _client_files(options)
    except NotFound as error:
        raise NotFound("\n".join([str(error), *server_status.ungated_elsewhere(())])) from None
    changes = []
    for path, client in files.items():
        if not options.targets and server_status.is_hooked(client, path):
            seen.update(str(where[-1]) for where in mcp_clients.servers(read_document(path)))
            notes.append(f"{path} stays as it is, since hooks already gate its servers.")
        else:
            changes.append(change_of(path, "mcp", functools.partial(wrap, client)))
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
    *CHANGE_FLAGS,
    _SERVERS,
    url=False,
    json=False,
)
def uninstall_mcp(options: Namespace) -> int:
    seen: set[str] = set()

    def unwrap(document: Document) -> None:
        for where in _chosen(document, options.server, seen):
            mcp_entries.unwrap(document, where)

    # With --server, don't restore a backup: that would also unwrap the other servers.
    files, change = _client_files(options), change_of if options.server else undoing
    changes = [change(path, "mcp", unwrap) for path in files]
    _check_servers(options.server, seen, files)
    return offer(changes, [], ["Start the client again."], options)


def _obstacle(name: str, entry: Any, options: Namespace) -> str | None:
    """Why the server would not work behind the gateway. Such an entry is left as it is."""
    if mcp_entries.is_wrapped(entry) or not (remote := mcp_entries.remote_of(entry)):
        return mcp_entries.obstacle(entry)
    may_ask = sys.stdin.isatty() and not (options.yes or options.dry_run)
    return missing_sign_in(name, remote, may_ask=may_ask)


def _starter(launch: Launch) -> list[FileChange]:
    """The change that writes the starter policy, if one is wanted and there is no policy yet."""
    if not launch.uses_policy:
        return []
    if launch.policy.exists():
        PolicySource(launch.policy).current()  # raise now, or it would stop every tool
        return []
    return [FileChange(launch.policy, b"", starter_policy().encode())]


def _client_files(options: Namespace) -> dict[Path, str | None]:
    for name in set(options.targets) & (AGENTS.keys() - mcp_clients.CLIENTS):
        raise InvalidInput(f"Its hooks gate its MCP servers too. Run: sayso hook install {name}")

    def path_of(client: str) -> Path | None:
        return given_file(options) or mcp_clients.config_file(client, project=options.project)

    files: dict[Path, str | None] = {}
    if (given := given_file(options)) and not options.targets:
        files[given] = None
    else:
        for client in targets(options.targets, mcp_clients.CLIENTS, lambda c: _exists(path_of(c))):
            if (path := path_of(client)) is None:
                raise InvalidInput(f"{client} has no configuration by project. Omit --project.")
            files[path] = client
    for path in files:
        if not path.exists():
            raise NotFound(f"There is no {path}. Name the client's configuration with --file.")
    return files


def _exists(path: Path | None) -> bool:
    return path is not None and path.exists()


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
