"""What an operator and an auditor reach without the inbox: metrics, readiness, logs and keys."""

import asyncio
import hmac
import logging
import time
from datetime import UTC, datetime

from fastapi import APIRouter, FastAPI, Request
from prometheus_client.exposition import choose_encoder
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sayso._contract.bodies import API
from sayso._core.errors import InvalidInput, LedgerError, PolicyError
from sayso._ledger.access import ADMINS
from sayso._ledger.local import LocalLedger
from sayso._ledger.maintenance.stats import check_writable
from sayso._system import logs
from sayso._system.settings import env
from sayso.server._api.openapi import documented
from sayso.server._auth.caller import caller_with
from sayso.server.replies import error_reply, json_reply
from sayso.server.state import state_of

from .metrics import Metrics, tenant_registry

_READY_WITHIN = 2.0
_PROBE_EVERY = 0.5
_SHORTEST_TOKEN = 16
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_PROBES = ("/metrics", "/health", "/ready")
_log = logging.getLogger("sayso.http")
_as_admin = caller_with(ADMINS)

router = APIRouter(tags=["Operations"])


def install(app: FastAPI) -> None:
    """Add the monitoring routes and middleware. Call this last, so that it wraps all the rest."""
    token = (env("SAYSO_METRICS_TOKEN") or "").strip()
    if token and len(token) < _SHORTEST_TOKEN:
        raise InvalidInput(f"SAYSO_METRICS_TOKEN must have {_SHORTEST_TOKEN} characters or more.")
    database = app.state.shared.ledger.database
    app.state.metrics = metrics = Metrics(database)
    app.state.metrics_token = token
    app.state.probe = None
    database.observers += [metrics.count_changes, logs.log_changes]
    app.include_router(router)
    app.add_middleware(_RequestLog, metrics=metrics)


@router.get("/metrics", include_in_schema=False)
async def get_metrics(request: Request) -> Response:
    """Metrics, for an admin or `SAYSO_METRICS_TOKEN`, which works while the ledger is down."""
    state = request.app.state
    registry = state.metrics.registry
    sent = request.headers.get("authorization", "").partition(" ")[2].encode()
    if not (state.metrics_token and hmac.compare_digest(sent, state.metrics_token.encode())):
        caller = await _as_admin(request)
        if caller.tenant:
            registry = tenant_registry(caller.ledger.database)
    encode, media_type = choose_encoder(request.headers.get("accept", ""))
    return Response(await run_in_threadpool(encode, registry), media_type=media_type)


@router.get("/.well-known/jwks.json", include_in_schema=False)
def get_jwks(request: Request) -> Response:
    return json_reply(state_of(request).ledger.public_keys())


@router.get(f"{API}/ready", **documented(dict[str, str], public=True))
async def ready(request: Request) -> Response:
    """200 if this replica can take calls, else 503. The server's log has the details."""
    state, shared = request.app.state, state_of(request)
    if not shared.feed.is_open:
        return error_reply(503, "not_ready", "The server is stopping.")
    # Anyone may call this, so callers share one probe and can't exhaust threads or connections.
    if state.probe is None or (state.probe.done() and time.monotonic() > state.probe_again_at):
        state.probe_again_at = time.monotonic() + _PROBE_EVERY
        state.probe = asyncio.create_task(run_in_threadpool(_obstacle, shared.ledger))
    probe = state.probe
    await asyncio.wait([probe], timeout=_READY_WITHIN)
    obstacle = probe.result() if probe.done() else "The ledger does not answer."
    if obstacle:
        return error_reply(503, "not_ready", obstacle)
    return json_reply({"status": "ready", "time": datetime.now(UTC)})


def _obstacle(ledger: LocalLedger) -> str | None:
    try:
        ledger.policy_source.current()
        check_writable(ledger.database)
    except (LedgerError, PolicyError) as error:
        _log.warning("Not ready: %s", error)
        return f"The {'policy' if isinstance(error, PolicyError) else 'ledger'} can't be used."
    return None


class _RequestLog:
    """Counts and logs requests by route pattern, because a real URL may hold a sign-in code."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, has_answered = time.perf_counter(), False

        async def send_and_note(message: Message) -> None:
            nonlocal has_answered
            if message["type"] == "http.response.start":
                has_answered = True
                self._note(scope, message["status"], time.perf_counter() - began)
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        except Exception:
            if not has_answered:
                self._note(scope, 500, time.perf_counter() - began)
            raise

    def _note(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", None) or "other"
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.count_request(method, route, status, seconds)
        level = logging.DEBUG if route.endswith(_PROBES) and status == 200 else logging.INFO
        if _log.isEnabledFor(level):
            fields = {
                "method": method,
                "route": route,
                "status": status,
                "milliseconds": round(seconds * 1000, 1),
                "client": (scope.get("client") or [None])[0],
            }
            _log.log(level, "%s %s %d", method, route, status, extra={"fields": fields})
