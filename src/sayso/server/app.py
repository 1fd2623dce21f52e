"""Putting the server together."""

import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI
from starlette.staticfiles import StaticFiles

from sayso._connect import connect, is_server, ledger_url
from sayso._contract.bodies import API
from sayso._core.errors import Error, InvalidInput
from sayso._ledger.local import LocalLedger

from . import errors, notifying
from ._api import audit, calls, chats, events, grants, requests, workers
from ._api import people as team
from ._api import policy as learning
from ._api.openapi import describe_api
from ._auth.caller import AppState, known_query
from ._auth.middleware import PublicURL, SecurityMiddleware
from ._auth.oidc import OIDC
from ._inbox import account, actions, admin, notifications, pages, signin, sso
from ._inbox import grants as standing_pages
from ._inbox import policy as learning_pages
from ._monitoring import routes
from .feed import Feed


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
    `channels` is the file that says where notices go. `max_pending` is
    how many requests one agent may have waiting.
    """
    app = build_app(url, policy, channels, oidc, public_url, allowed_hosts, max_pending)
    # An app that is mounted in another is never told that it has started.
    if (sender := notifying.sender_of(app)).in_use():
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
    """As `create_app`, but it sends no notices until a server starts it."""
    public = PublicURL.parse(public_url) if public_url else None
    if is_server(ledger_url(url)):
        raise InvalidInput("A server needs a database, not another server. Set --url or SAYSO_URL.")
    ledger = connect(url, policy=policy)
    assert isinstance(ledger, LocalLedger)
    ledger.database.pending_limit = max_pending

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with notifying.sending(app):
            yield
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
    app.state.channels_file = channels
    app.state.oidc = oidc
    app.state.public_url = public_url
    app.state.site = AppState(ledger, Feed(ledger))
    try:
        notifying.sender_of(app)
    except Error:
        ledger.close()
        raise
    for module in (calls, requests, chats, events, team, grants, learning, audit, workers):
        app.include_router(module.router, prefix=API, dependencies=[Depends(known_query)])
    for module in (
        pages,
        actions,
        signin,
        sso,
        account,
        admin,
        standing_pages,
        learning_pages,
        notifications,
        notifying,
    ):
        app.include_router(module.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "_inbox" / "static"))
    errors.install(app)
    describe_api(app)
    hosts = [allowed_hosts] if isinstance(allowed_hosts, str) else list(allowed_hosts)
    app.add_middleware(SecurityMiddleware, public=public, allowed_hosts=hosts)
    routes.install(app)
    return app
