"""`sayso mcp`: the gateway in front of an MCP server."""

import asyncio
import re
from argparse import Namespace
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from sayso._connect import is_server, ledger_url
from sayso._core.errors import InvalidInput
from sayso._core.values import check_name, hash_text, truncate
from sayso._gate.runtime import GateRuntime, Scope
from sayso._policy.matching.workspace import ELSEWHERE, Workspace, server_workspace
from sayso._system.settings import env, public_url, read_token
from sayso.cli.command import (
    AGENT_FLAGS,
    PROGRAM,
    Flag,
    OneOf,
    command,
    port,
    repeated,
    switch,
    wait,
)
from sayso.mcp._downstream import stdio
from sayso.mcp._gateway.settings import Settings, server_name
from sayso.mcp._upstream.base import Upstream
from sayso.mcp._upstream.stdio import StdioServer

_SHORTEST_TOKEN = 16


class _Server(NamedTuple):
    name: str
    identity: list[object]  # what tells this server from others, for matching retries
    connect: Callable[[], Awaitable[Upstream]]
    workspace: Callable[[list[str]], Workspace]


def _address(text: str) -> tuple[str, int]:
    host, _, digits = text.rpartition(":")
    return host.strip("[]") or "127.0.0.1", port(digits)


def _origin(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][\w+.-]*://[\w.:\[\]-]+/?", text):
        raise InvalidInput(f"it must be like https://app.example.com, not {text!r}.")
    return text.rstrip("/").lower()


@command(
    "mcp",
    "gate the tools of an MCP server",
    wait('how long to hold a call before answering "pending" (default: 45)', 45.0),
    Flag("--name", help="the server's name in rules (default: from its command or host)"),
    repeated("--secret", "NAME", "mask this argument"),
    switch(
        "--answer-in-client",
        help="also ask in the client's own dialog; only for a client that shows it to a person",
    ),
    OneOf(
        Flag("--upstream", metavar="URL", help="a remote server, in place of a command"),
        Flag(
            "--upstream-env",
            metavar="VARIABLE",
            help="the same, with the URL from the environment: for one that holds a credential",
        ),
    ),
    repeated("--header", "'NAME: VALUE'", "send this header to --upstream"),
    repeated(
        "--header-env",
        "NAME=VARIABLE",
        "the same, with its value from the environment: for credentials",
    ),
    Flag("--bearer-env", metavar="VARIABLE", help="send this variable as a bearer token"),
    OneOf(
        Flag("--headers-helper", metavar="COMMAND", help="a command that prints headers as JSON"),
        Flag(
            "--headers-helper-env",
            metavar="VARIABLE",
            help="the same, with the command from the environment",
        ),
    ),
    switch("--sse", help="speak only the older HTTP+SSE transport to --upstream"),
    Flag(
        "--listen",
        type=_address,
        metavar="[HOST:]PORT",
        help="serve Streamable HTTP instead of stdio, to clients that send $SAYSO_MCP_TOKEN "
        "(default host: 127.0.0.1)",
    ),
    repeated("--allow-origin", "ORIGIN", "let pages of this origin call --listen", type=_origin),
    *AGENT_FLAGS,
    Flag("--token-file", metavar="FILE", help="read --token from this file"),
    PROGRAM,
    json=False,
)
def mcp(options: Namespace) -> int:
    if variable := options.upstream_env:
        options.upstream = _variable(variable, "--upstream-env")
    if variable := options.headers_helper_env:
        options.headers_helper = _variable(variable, "--headers-helper-env")
    _check_together(options)
    server = _child(options.command) if options.command else _remote(options)
    listener_token = _listener_token() if options.listen else ""
    token = read_token(options.token_file) if options.token_file else options.token
    with closing(
        GateRuntime(options.url, policy=options.policy, agent=options.agent, token=token)
    ) as runtime:
        settings = Settings(
            runtime=runtime,
            scope=Scope().narrowed(options.user, options.chat, options.tenant),
            connect=server.connect,
            server=check_name(options.name or server.name, "--name"),
            place=hash_text(ascii(server.identity))[:32],
            workspace=server.workspace,
            secret=tuple(sorted(set(options.secret))),
            wait=options.wait,
            inbox=public_url() or _inbox_of(runtime.url),
            answers_in_client=options.answer_in_client,
        )
        if not options.listen:
            return asyncio.run(stdio.serve(settings))
        from sayso.mcp._downstream.listener import serve

        host, number = options.listen
        return asyncio.run(serve(settings, host, number, listener_token, options.allow_origin))


def _check_together(options: Namespace) -> None:
    if bool(options.command) == bool(options.upstream):
        raise InvalidInput(
            "Name one MCP server: sayso mcp -- COMMAND ..., or sayso mcp --upstream URL."
        )
    has_headers = options.header or options.header_env or options.bearer_env
    if (has_headers or options.headers_helper) and not options.upstream:
        raise InvalidInput("Headers are for --upstream. A command gets the environment instead.")
    if options.sse and not options.upstream:
        raise InvalidInput("--sse is for --upstream.")
    if options.allow_origin and not options.listen:
        raise InvalidInput("--allow-origin is for --listen.")
    if options.answer_in_client and is_server(ledger_url(options.url)):
        raise InvalidInput(
            "--answer-in-client needs a local ledger: on a server, an agent's token can't decide. "
            "Leave it out, and clients get a link to the inbox."
        )


def _child(command: list[str]) -> _Server:
    return _Server(
        server_name(command),
        [command, Path.cwd()],
        lambda: StdioServer.start(command),
        lambda roots: server_workspace(command, roots=roots),
    )


def _remote(options: Namespace) -> _Server:
    from sayso.mcp._upstream.connection import Connection, checked_url
    from sayso.mcp._upstream.credentials import Credentials, HeadersHelper
    from sayso.mcp._upstream.remote import RemoteServer

    url, helper = checked_url(options.upstream), None
    if options.headers_helper:
        helper = HeadersHelper(options.headers_helper, options.name or url.host, url)
    credentials = Credentials(url, _headers(options), helper)
    # A listener's clients may be on other machines, and must not open a browser on this one.
    sign_in_time = None if options.listen else options.wait

    async def connect() -> Upstream:
        connection = Connection(url, credentials)
        return RemoteServer(connection, is_sse=options.sse, sign_in_time=sign_in_time)

    # Leave out values from the environment, so that a retry still matches after they are rotated.
    identity: list[object] = [str(url), options.header, options.header_env]
    identity += filter(None, [options.bearer_env, options.headers_helper])
    return _Server(url.host, identity, connect, lambda _: ELSEWHERE)


def _headers(options: Namespace) -> dict[str, str]:
    """The headers for --upstream. Errors never quote a value, since it may be a credential."""
    from sayso.mcp._upstream.credentials import is_header

    pairs = []
    for text in options.header:
        name, colon, value = text.partition(":")
        if not colon or not is_header(name, ""):
            raise InvalidInput("Write --header as 'Name: value'.")
        pairs.append((name, value.strip()))
    for text in options.header_env:
        name, _, variable = text.partition("=")
        if not variable.isidentifier() or not is_header(name, ""):
            raise InvalidInput(
                "Write --header-env as Name=VARIABLE, with no $ before the variable."
            )
        pairs.append((name, _variable(variable, f"the header {name}")))
    if options.bearer_env:
        pairs.append(("Authorization", f"Bearer {_variable(options.bearer_env, '--bearer-env')}"))
    for name, value in pairs:
        if not is_header(name, value):
            raise InvalidInput(f"The value of the header {name} must be plain ASCII on one line.")
    return dict(pairs)


def _variable(name: str, purpose: str) -> str:
    if not name.isidentifier():  # it may be the credential itself, so don't quote it
        raise InvalidInput(f"For {purpose}, give a variable's name, with no $ before it.")
    if not (value := (env(name) or "").strip()):
        raise InvalidInput(f"The variable {truncate(name, 60)} for {purpose} is not set.")
    return value


def _listener_token() -> str:
    token = (env("SAYSO_MCP_TOKEN") or "").strip()
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise InvalidInput(
            f"--listen needs a token of {_SHORTEST_TOKEN} or more ASCII characters, which clients "
            'then send as a bearer token: export SAYSO_MCP_TOKEN="$(openssl rand -hex 24)"'
        )
    return token


def _inbox_of(ledger: str) -> str | None:
    """The inbox's URL if the ledger is a server, without any user or password."""
    if not is_server(ledger):
        return None
    scheme, _, rest = ledger.rstrip("/").removesuffix("/api/v1").partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"
