"""Putting the server together."""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool

from sayso._connect import connect_database, is_server, ledger_url
from sayso._contract.bodies import API
from sayso._core.errors import InvalidInput
from sayso._notifications.config import load_channels
from sayso._notifications.delivery.sender import Sender
from sayso._policy.file.source import PolicySource

from . import _api, _inbox, errors, slack
from ._auth.middleware import PublicURL, SecurityMiddleware
from ._monitoring import routes as monitoring
from .oidc import OIDC, Provider
from .state import AppState


def create_app(
    url: str | None = None,
    *,
    policy: str | os.PathLike[str] | None = None,
    channels: str | os.PathLike[str] | None = None,
    oidc: OIDC | None = None,
    public_url: str | None = None,
    allowed_hosts: Iterable[str] = (),
    max_pending: int = 1000,
) -> FastAPI:
    """The server for a ledger. Run it with any ASGI server, or mount it in another app.

    It answers to IP addresses, `localhost`, the host of `public_url` and `allowed_hosts`.
    `channels` is the file that says where notices go. `max_pending` is how many requests one agent
    may have waiting.
    """
    app = build_app(url, policy, channels, oidc, public_url, allowed_hosts, max_pending)
    # A mounted app gets no startup event, so start sending notices now.
    if (sender := app.state.shared.sender).is_needed():
        sender.start()
    return app


def build_app(
    url: str | None,
    policy: str | os.PathLike[str] | None,
    channels: str | os.PathLike[str] | None,
    oidc: OIDC | None,
    public_url: str | None,
    allowed_hosts: Iterable[str],
    max_pending: int,
) -> FastAPI:
    """Like `create_app`, but the app sends no notices until a server starts it."""
    public = PublicURL.parse(public_url) if public_url else None
    if is_server(ledger_url(url)):
        raise InvalidInput("A server needs a database, not another server. Set --url or SAYSO_URL.")
    source = PolicySource(policy)
    source.current()  # fail on a broken policy now, and not at the first call
    destinations = load_channels(channels, public_url)
    ledger = connect_database(ledger_url(url), source)
    ledger.database.pending_limit = max_pending
    sender = Sender(ledger, destinations)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await run_in_threadpool(sender.start)
        try:
            yield
        finally:
            await run_in_threadpool(sender.stop)
        ledger.close()

    app = FastAPI(
        title="Sayso",
        version=version("sayso"),
        openapi_url=f"{API}/openapi.json",
        docs_url=None,  # these pages would load scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
    )
    app.state.shared = AppState(ledger, sender, Provider(oidc) if oidc else None, public_url)
    _api.install(app)
    _inbox.install(app)
    app.include_router(slack.router, include_in_schema=False)
    errors.install(app)
    hosts = [allowed_hosts] if isinstance(allowed_hosts, str) else list(allowed_hosts)
    app.add_middleware(SecurityMiddleware, public=public, allowed_hosts=hosts)
    monitoring.install(app)
    return app
