"""OAuth through the official MCP SDK, which does discovery, registration, PKCE and refresh."""

import asyncio
import collections
import contextlib
import functools
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator

import httpx2
import msgspec
from mcp.client import oauth as sdk

from sayso._core.errors import InvalidInput
from sayso._core.values import truncate
from sayso._system.files import replace_file
from sayso._system.network import may_use_proxy
from sayso._system.terminal import visible

from .base import NotSent, SignInNeeded
from .sign_ins import Registration, folder_of, registration_file

_SHORTEST_HIDDEN_TOKEN = 8  # a shorter one could be part of any text


class SignIn:
    """One server's tokens. The SDK keeps them on disk, where all processes share them."""

    def __init__(self, url: str, registration: Registration | None) -> None:
        self._url = url
        self._host = httpx2.URL(url).netloc.decode()  # the rest may be a credential
        self._folder = folder_of(url)
        self._file = registration_file(url)
        self._registration = registration
        self._tokens: sdk.Tokens | None = None  # saves reading the disk for each message
        self._in_browser: asyncio.Task[None] | None = None
        self.used_tokens: collections.deque[bytes] = collections.deque(maxlen=4)

    async def token(self) -> str | None:
        """A fresh access token, or None if nobody is signed in."""
        if self._tokens is None or self._tokens.expires_soon:
            with self._explained():
                if not self._file.exists() or not await self._auth().get_tokens():
                    return None
                return await self._keep(await self._auth().get_access_token())
        return self._tokens.access_token

    async def renew(self, rejected: str, response: httpx2.Response) -> bool:
        """Replace a token that the server has refused. False if the refusal is not about OAuth."""
        if not (challenge := sdk.Challenge.from_response(response, self._url)):
            return False
        self._tokens = None
        with self._explained(challenge):
            auth = self._auth()
            await self._keep(
                await auth.get_access_token(rejected_token=rejected, challenge=challenge)
            )
        return True

    async def issuer(self) -> str:
        """The authorization server that the MCP server names."""
        with self._explained():
            return (await self._auth().discover()).authorization_server.issuer

    async def login(self, challenge: sdk.Challenge | None = None, timeout: float = 300) -> None:
        """Sign in through the browser. Earlier tokens stay if that fails."""
        with self._explained():
            await sdk.authorize_in_browser(
                self._auth(), challenge, open_url=self._open_browser, timeout=timeout
            )
        replace_file(self._file, msgspec.json.encode(self._settings()))
        self._tokens = None

    async def logout(self) -> bool:
        """Delete the tokens, and return whether the server has also revoked them."""
        try:
            return await self._auth().delete_tokens()
        except (sdk.OAuthError, InvalidInput):
            return False
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    async def _keep(self, token: str) -> str:
        self._tokens = await self._auth().get_tokens()
        if len(token) >= _SHORTEST_HIDDEN_TOKEN and token.encode() not in self.used_tokens:
            self.used_tokens.append(token.encode())
        return token

    async def _share_login(self, challenge: sdk.Challenge | None) -> None:
        """One browser tab serves all requests, and stays usable after they stop waiting."""
        if self._in_browser is None or self._in_browser.done():
            self._in_browser = asyncio.create_task(self.login(challenge))
            # If no request waits any more, asyncio would log the error as never retrieved.
            self._in_browser.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.shield(self._in_browser)

    async def _open_browser(self, address: str) -> None:
        print(f"To sign in to {self._host}, open {address}", file=sys.stderr, flush=True)
        # Some browsers block until they are closed.
        threading.Thread(target=_run_browser, args=[address], daemon=True).start()

    def _settings(self) -> Registration:
        """Read the file each time, so that a running gateway follows a new `sayso mcp login`."""
        if self._registration:
            return self._registration
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=Registration)
        except (FileNotFoundError, msgspec.DecodeError):
            return Registration()

    def _auth(self) -> sdk.UserAuth:
        return self._app.auth(self._url, user_id="local")

    @functools.cached_property
    def _app(self) -> sdk.OAuthApp:
        async def settings(_: sdk.AuthContext) -> sdk.ServerSettings:
            return _server_settings(self._settings())

        _server_settings(self._settings())  # the SDK would hide what is wrong with them
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        trusts_proxy = may_use_proxy(httpx2.URL(self._url).host)
        return sdk.OAuthApp(
            "Sayso",
            store=sdk.FileOAuthStore(self._folder, encryption_key=None),
            server_settings=settings,
            http_client_factory=lambda: httpx2.AsyncClient(trust_env=trusts_proxy),
        )

    @contextlib.contextmanager
    def _explained(self, challenge: sdk.Challenge | None = None) -> Iterator[None]:
        """Turn the SDK's errors into messages that say what to do. They never hold a token."""
        failed = f"signing in to {self._host} failed"
        try:
            yield
        except sdk.AuthorizationRequiredError as error:
            needs = "more permissions" if error.reason == "insufficient_scope" else "a sign-in"
            problem = f"the MCP server at {self._host} needs {needs}. Run `sayso mcp login` for it"
            raise SignInNeeded(problem, lambda: self._share_login(challenge)) from None
        except sdk.PreRegistrationRequiredError as error:
            raise NotSent(
                f"{failed}: it takes only clients that you register yourself, at "
                f"{_shown(error.issuer)}. Then run `sayso mcp login` with --client-id and "
                "--redirect-uri, or give the server a token with --header-env"
            ) from None
        except sdk.OAuthError as error:
            why = {
                "access_denied": "it was refused in the browser",
                "expired": "nobody finished it in time",
            }.get(error.reason, _shown(str(error)))
            hint = "If the server takes a key, give it with --header-env"
            if isinstance(error, sdk.AuthorizationFailedError | sdk.OAuthUnavailableError):
                hint = "Try again"
            raise NotSent(f"{failed}: {why}. {hint}") from None


def _run_browser(address: str) -> None:
    """A browser must not inherit standard output, which may be the client's connection."""
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-I", "-m", "webbrowser", "-t", address]
    subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


def _server_settings(given: Registration) -> sdk.ServerSettings:
    client = None
    if given.client_id and given.issuer:
        client = sdk.RegisteredClient(
            issuer=given.issuer, client_id=given.client_id, client_secret=given.client_secret
        )
    try:
        return sdk.ServerSettings(
            client=client,
            issuer=given.issuer,
            scopes=given.scopes,
            resource=given.resource,
            redirect_uri=given.redirect_uri,
            allow_fixed_redirect_uri=bool(given.redirect_uri),
        )
    except (ValueError, sdk.OAuthError) as error:
        raise InvalidInput(f"These sign-in settings can't be used: {error}") from None


def _shown(text: str) -> str:
    return visible(truncate(text, 300)).rstrip(".")
