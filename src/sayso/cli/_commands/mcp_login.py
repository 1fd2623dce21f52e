"""`sayso mcp login` and `sayso mcp logout`: signing the gateway in to a remote MCP server."""

import asyncio
import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from sayso._coding_agents.install import mcp_clients, mcp_entries
from sayso._coding_agents.install.files import read_document
from sayso._coding_agents.install.remote_entries import Remote
from sayso._core.errors import Error, InvalidInput, NotFound, suggest
from sayso._system.settings import env
from sayso._system.terminal import visible
from sayso.cli._display.prompts import confirm
from sayso.cli.command import Flag, command, repeated, wait
from sayso.mcp._upstream.base import NotSent
from sayso.mcp._upstream.sign_ins import Registration, is_known

_SIGN_IN_SECONDS = 300.0
_SERVER = Flag("server", help="the server's URL, or its name in a client's configuration")
# Clients write a variable as ${NAME}, ${NAME:-default} or ${env:NAME}.
_PLACEHOLDER = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


@command(
    "mcp login",
    "sign the gateway in to a remote server, with OAuth",
    _SERVER,
    repeated("--scope", "SCOPE", "ask for this scope; may be repeated (default: the server's)"),
    Flag("--client-id", metavar="ID", help="for a server where you register the client yourself"),
    Flag("--client-secret-env", metavar="VARIABLE", help="holds that client's secret"),
    Flag("--issuer", metavar="URL", help="the authorization server that the client belongs to"),
    Flag(
        "--redirect-uri",
        metavar="URL",
        help="where the browser returns to, such as http://localhost:8976/callback",
    ),
    wait("how long to wait for the sign-in (default: 300)", _SIGN_IN_SECONDS),
    url=False,
    json=False,
)
def login(options: Namespace) -> int:
    remote = _find(options.server)
    if options.client_secret_env and not env(options.client_secret_env):
        raise InvalidInput("The variable that --client-secret-env names is not set.")
    asked = {
        "client_id": options.client_id,
        "client_secret": options.client_secret_env and env(options.client_secret_env),
        "issuer": options.issuer,
        "redirect_uri": options.redirect_uri,
        "scopes": [scope for each in options.scope for scope in each.replace(",", " ").split()],
    }
    settings = (remote.oauth or {}) | {key: value for key, value in asked.items() if value}
    _sign_in(remote._replace(oauth=settings), options.wait)
    print("Signed in. To put the gateway in front of this server, run: sayso mcp install")
    return 0


@command("mcp logout", "delete the gateway's tokens for a server", _SERVER, url=False, json=False)
def logout(options: Namespace) -> int:
    from sayso.mcp._upstream.credentials import sign_in_for

    url = _url_of(_find(options.server))
    if not is_known(url):
        raise NotFound("The gateway is not signed in to that server.")
    if asyncio.run(sign_in_for(url).logout()):
        print("Signed out. The server has revoked the tokens.")
    else:
        print("Signed out here. The server did not revoke the tokens, so end them in its settings.")
    return 0


def missing_sign_in(name: str, remote: Remote, *, may_ask: bool) -> str | None:
    """Why a server would not work behind the gateway yet. With `may_ask`, offer to sign in."""
    from sayso.mcp._upstream.probe import wants_sign_in

    try:
        url = _url_of(remote)
    except InvalidInput:  # only the client can fill the URL in, so the gateway signs in later
        return None
    if is_known(url) or (remote.has_credentials and not remote.oauth):
        return None
    if not (remote.oauth or wants_sign_in(url)):
        return None
    if may_ask and confirm(f"{visible(name)} needs a sign-in. Sign in now, in your browser?"):
        try:
            _sign_in(remote, _SIGN_IN_SECONDS)
        except Error as error:
            return str(error).rstrip(".")
        return None
    return f"it needs a sign-in. Run `sayso mcp login {name}`, and then this command again"


def _sign_in(remote: Remote, timeout: float) -> None:
    from sayso.mcp._upstream.credentials import sign_in_for

    url, settings = _url_of(remote), remote.oauth or {}
    given = {key: _filled_in(value) for key, value in settings.items() if value}
    try:
        registration = msgspec.convert(given, Registration)
    except msgspec.ValidationError:
        raise InvalidInput("The server's OAuth settings must be texts.") from None
    try:
        if registration.client_id and not registration.issuer:
            issuer = asyncio.run(sign_in_for(url, Registration()).issuer())
            if registration.client_secret:
                _check_issuer(issuer)
            registration = msgspec.structs.replace(registration, issuer=issuer)
        asyncio.run(sign_in_for(url, registration if given else None).login(timeout=timeout))
    except NotSent as problem:
        raise Error(f"{str(problem)[0].upper()}{str(problem)[1:]}.") from None


def _check_issuer(issuer: str) -> None:
    """The server names its own issuer, so a person must agree before a secret is sent there."""
    question = f"Is {visible(issuer)} where you registered this client?"
    if not (sys.stdin.isatty() and confirm(question)):
        raise InvalidInput(f"{question} If so, add it with --issuer. It will get the secret.")


def _find(server: str) -> Remote:
    entries = list(_configured())
    if "://" in server:
        same = (remote for _, remote in entries if remote.url == server.strip())
        return next(same, Remote(server, has_credentials=False, oauth=None))
    found = [remote for name, remote in entries if name == server]
    if not found:
        names = {name for name, _ in entries}
        hint = suggest(server, names) if names else ""
        raise NotFound(f"No client lists a remote server {server!r}. Give its URL. {hint}".strip())
    if len({remote.url for remote in found}) > 1:
        raise InvalidInput(f"Several servers are named {server!r}. Give the URL of one.")
    return found[0]


def _configured() -> Iterator[tuple[str, Remote]]:
    for path in mcp_clients.all_files():
        with suppress(InvalidInput):
            document = read_document(path)
            for where in mcp_clients.servers(document):
                if remote := mcp_entries.remote_of(document.get(where)):
                    yield str(where[-1]), remote


def _url_of(remote: Remote) -> str:
    from sayso.mcp._upstream.connection import checked_url

    return str(checked_url(_filled_in(remote.url)))


def _filled_in(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = _PLACEHOLDER.sub(lambda found: os.environ.get(found[1], found[2] or found[0]), value)
    if "${" in text:
        raise InvalidInput("Its entry has a ${...} that is not set here. Set it, or give the URL.")
    return text
