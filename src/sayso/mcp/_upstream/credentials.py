"""What the gateway shows a remote server: fixed headers, a helper's headers or an OAuth token."""

import asyncio
import json
import os
import subprocess
from typing import TYPE_CHECKING

import httpx2

from sayso._core.errors import InvalidInput
from sayso.mcp._wire.headers import TOKEN

from .base import NotSent
from .sign_ins import Registration, is_known

if TYPE_CHECKING:
    from .oauth import SignIn

_HELPER_SECONDS = 10


def sign_in_for(url: str, registration: Registration | None = None) -> "SignIn":
    """The sign-in for a server, by default with the registration that it last used."""
    try:
        from .oauth import SignIn
    except ImportError:
        raise InvalidInput(
            "Signing in to an MCP server needs Sayso's oauth extra, as in: pip install '.[oauth]'"
        ) from None
    return SignIn(url, registration)


class Credentials:
    """The headers for one server. OAuth is used unless they already hold an `Authorization`."""

    def __init__(
        self, url: httpx2.URL, fixed: dict[str, str], helper: "HeadersHelper | None" = None
    ) -> None:
        self._url = str(url)
        self._fixed = {name.lower(): value for name, value in fixed.items()}
        self._helper = helper
        self._sign_in: SignIn | None = None
        # The OAuth library takes a second to import, so only a server that needs it loads it.
        self._uses_oauth = is_known(self._url)

    async def headers(self) -> dict[str, str]:
        own = await self._own_headers()
        if "authorization" in own or not self._uses_oauth:
            return own
        token = await self._oauth().token()
        return own | {"authorization": f"Bearer {token}"} if token else own

    async def renew(self, sent: dict[str, str], response: httpx2.Response) -> bool:
        """If the server has refused the headers that were sent, try to get better ones."""
        if response.status_code not in (401, 403):
            return False
        if self._helper and await self._helper.renew(sent):
            return True
        is_forbidden = response.status_code == 403 and "www-authenticate" not in response.headers
        if "authorization" in await self._own_headers() or is_forbidden:
            return False
        rejected = sent.get("authorization", "").removeprefix("Bearer ")
        sign_in = self._oauth()
        self._uses_oauth = True
        return await sign_in.renew(rejected, response)

    def hide_in(self, message: bytes) -> bytes:
        """Remove a token that the server repeats, before the ledger or the model can get it."""
        for token in self._sign_in.used_tokens if self._sign_in else ():
            message = message.replace(token, b"(token)")
        return message

    async def _own_headers(self) -> dict[str, str]:
        return self._fixed | await self._helper.headers() if self._helper else self._fixed

    def _oauth(self) -> "SignIn":
        try:
            self._sign_in = self._sign_in or sign_in_for(self._url)
        except InvalidInput as error:
            raise NotSent(f"the server wants credentials. {error}, or use --header-env") from None
        return self._sign_in


class HeadersHelper:
    """A shell command that prints headers as a JSON object, like Claude Code's `headersHelper`."""

    def __init__(self, command: str, server: str, url: httpx2.URL) -> None:
        self._command = command
        self._variables = {
            "CLAUDE_CODE_MCP_SERVER_NAME": server,
            "CLAUDE_CODE_MCP_SERVER_URL": str(url),
        }
        self._headers: dict[str, str] | None = None
        self._running = asyncio.Lock()

    async def headers(self) -> dict[str, str]:
        async with self._running:
            if self._headers is None:
                self._headers = await asyncio.to_thread(self._run)
            return self._headers

    async def renew(self, refused: dict[str, str]) -> bool:
        """Run the command again, and return whether it has given something new."""
        if self._headers is not None and self._headers.items() <= refused.items():
            self._headers = None
        return not (await self.headers()).items() <= refused.items()

    def _run(self) -> dict[str, str]:
        """Errors never quote the command or its output, since either may hold a credential."""
        others = {name: text for name, text in os.environ.items() if not name.startswith("SAYSO_")}
        try:
            done = subprocess.run(
                self._command,
                shell=True,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                env=others | self._variables,
                timeout=_HELPER_SECONDS,
                check=True,
            )
            printed = json.loads(done.stdout)
        except subprocess.TimeoutExpired:
            raise NotSent(f"the headers helper took over {_HELPER_SECONDS} seconds") from None
        except subprocess.CalledProcessError as error:
            raise NotSent(f"the headers helper ended with status {error.returncode}") from None
        except ValueError:
            printed = None
        if not isinstance(printed, dict) or not all(map(is_header, printed, printed.values())):
            raise NotSent('the headers helper must print JSON such as {"Name": "value"}, in ASCII')
        return {name.lower(): value.strip() for name, value in printed.items()}


def is_header(name: str, value: object) -> bool:
    is_text = isinstance(value, str) and value.isascii() and value.strip().isprintable()
    return is_text and TOKEN.fullmatch(name) is not None
