"""The ASGI app behind the browser module: its files, a chat's cards, and a page's runs."""

import asyncio
import contextlib
import functools
import json
import logging
import re
import time
from collections.abc import Awaitable, Callable, Iterable
from importlib import resources

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from sayso._card.answers import describe_draft
from sayso._card.scripts import card_script
from sayso._core.durations import Duration, seconds
from sayso._core.errors import Error, Forbidden, InvalidInput, LedgerError, NotFound, PolicyError
from sayso._core.model.call import Request as Asked
from sayso._core.model.call import RequestState, State
from sayso._core.values import hash_text
from sayso._gate.flow import Signal, aquery
from sayso._gate.gate import Gate, runtime_of
from sayso._system.stopping import server_stopping
from sayso.protocols._turns.chat import Chat, Decider
from sayso.protocols._turns.notices import notices_of
from sayso.protocols._turns.running import ApprovedCallRunner, waits_for_server
from sayso.protocols._turns.toolbox import runs_in_page
from sayso.protocols._validation import Json, identifier, member, objects

from .cards import card, card_html, typed_fields, vote_of
from .http import Refused, error_response, json_response, read_json
from .page_runs import PageRun
from .tokens import ChatTokens

_FILES = {
    "sayso.js": "text/javascript",
    "runs.js": "text/javascript",
    "cards.js": "text/javascript",
    "sayso.d.ts": "text/plain",
}
_COMMANDS = {
    "claim": PageRun.claim,
    "ask": PageRun.ask,
    "step": PageRun.step,
    "finish": PageRun.finish,
    "leave": PageRun.leave,
}
_ORIGIN = re.compile(r"https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d+)?")
_LONGEST_POLL = 20.0
_POLL_PAUSE = 0.05  # a busy ledger wakes every poll at every commit
_MOST_WATCHED = 256

Handler = Callable[[Request], Awaitable[Response]]


class BrowserApp:
    """An ASGI app that serves `sayso.js` and the routes that it calls. Mount it in your app.

    `origins` lists the origin of every page that may use it, including your own. `secret` signs its
    tokens, and you must set one if several processes serve the app. `decider` is the same as for
    `resume`.
    """

    def __init__(
        self,
        gate: Gate,
        *,
        origins: Iterable[str],
        secret: str | bytes | None = None,
        decider: Decider = None,
    ) -> None:
        self._origins = [origins] if isinstance(origins, str) else list(origins)
        for origin in self._origins or [""]:
            if not isinstance(origin, str) or not _ORIGIN.fullmatch(origin):
                raise InvalidInput(
                    f"origins must list each page's origin, like 'https://app.example.com', in "
                    f"lower case and with no path or wildcard, not {origin!r}."
                )
        self._gate = gate
        self._decider = decider
        self._approved_calls = ApprovedCallRunner()
        self._tokens = ChatTokens(secret, runtime_of(gate).agent)
        post = functools.partial(self._route, method="POST")
        self._router = Router(
            [
                post("/sync", self._sync),
                post("/requests/{id}/decision", self._decide),
                post("/requests/{id}/draft", self._draft),
                post("/calls/{id}/{command}", self._command),
                self._route("/{file}", _file, method="GET"),
            ]
        )

    def token(
        self, *, chat: str, user: str, tenant: str | None = None, expires: Duration = 900
    ) -> str:
        """Make a token with which a page can act as this user in this one chat.

        Call it only after you have signed the user in.
        """
        lifetime = seconds(expires, "expires")
        named = Chat(self._gate, chat, user, None, tenant)
        return self._tokens.make(named.id, named.user, named.scope.tenant, lifetime)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    def _route(self, path: str, handler: Handler, *, method: str) -> Route:
        async def endpoint(request: Request) -> Response:
            origin = request.headers.get("origin")
            if origin is not None and origin not in self._origins:
                problem = f"The origin {origin[:200]} is not allowed. Add it to origins=[...]."
                return error_response(Forbidden(problem))
            try:
                is_preflight = request.method == "OPTIONS"
                response = Response(status_code=204) if is_preflight else await handler(request)
            except Error as error:
                if isinstance(error, LedgerError | PolicyError):
                    logging.getLogger("sayso").error("A page's request failed: %s", error)
                response = error_response(error)
            except ClientDisconnect:
                response = Response(status_code=400)
            response.headers["vary"] = "origin"
            if origin:
                response.headers["access-control-allow-origin"] = origin
                response.headers["access-control-allow-headers"] = "authorization, content-type"
                response.headers["access-control-max-age"] = "600"
            return response

        return Route(path, endpoint, methods=[method, "OPTIONS"])

    def _chat(self, request: Request) -> Chat:
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if (named := self._tokens.read(token)) is None:
            raise Refused(401, "unauthorized", "The chat token is not valid, or has expired.")
        chat, user, tenant = named
        return Chat(self._gate, chat, user, self._decider, tenant)

    async def _decide(self, request: Request) -> Response:
        chat, body = self._chat(request), await read_json(request)
        asked = await aquery(chat.request, request.path_params["id"])
        decided = await aquery(chat.decide, asked, vote_of(body, asked))
        return json_response({"id": decided.id, "state": decided.state})

    async def _draft(self, request: Request) -> Response:
        chat, body = self._chat(request), await read_json(request)
        asked = await aquery(chat.request, request.path_params["id"])
        call = await aquery(chat.call, asked.call_id)
        return json_response(await aquery(describe_draft, asked, call, typed_fields(body)))

    async def _command(self, request: Request) -> Response:
        chat, body = self._chat(request), await read_json(request)
        if (command := _COMMANDS.get(request.path_params["command"])) is None:
            raise NotFound("There is no such command.")
        run = await aquery(PageRun, chat, request.path_params["id"], body)
        return json_response(await aquery(command, run))

    async def _sync(self, request: Request) -> Response:
        """Answer a page's long poll.

        The poll also renews the page's leases, because browsers throttle the timers of a hidden
        tab.
        """
        chat, body = self._chat(request), await read_json(request)
        runs, shown = (list(objects(body.get(name, []), name)) for name in ("runs", "shown"))
        if len(runs) + len(shown) > _MOST_WATCHED * 2:
            raise InvalidInput(f"Watch at most {_MOST_WATCHED} runs and requests each.")
        seen = member(body, "seen", str, "", optional=True)
        held = {identifier(run, "callId", where): run for run, where in runs}
        shown_ids = [identifier(each, "id", where) for each, where in shown]
        leave_at = time.monotonic() + min(_LONGEST_POLL, chat.runtime.leases.lease / 3)
        signal, read_run = Signal(), PageRun.renew
        gone = asyncio.ensure_future(request.receive())  # after the body, only a disconnect comes
        ending = asyncio.create_task(
            asyncio.wait([gone, server_stopping()], return_when=asyncio.FIRST_COMPLETED)
        )
        ending.add_done_callback(lambda _: signal.notify())
        try:
            with chat.ledger.subscribe(None, signal.notify):
                while True:
                    view, pending = await aquery(_view, chat, held, shown_ids, read_run)
                    self._approved_calls.schedule(chat, view["approved"])
                    if view["seen"] != seen or time.monotonic() >= leave_at or ending.done():
                        if view["seen"] != seen:
                            view["cards"] = await aquery(_cards, pending, chat.user)
                        return json_response(view)
                    read_run = PageRun.status
                    await asyncio.sleep(_POLL_PAUSE)
                    await signal.await_(max(0.0, leave_at - time.monotonic()))
        finally:
            gone.cancel()
            ending.cancel()


def _view(
    chat: Chat, held: dict[str, Json], shown: list[str], read_run: Callable[[PageRun], Json]
) -> tuple[Json, list[Asked]]:
    """Everything that a page shows or acts on. `seen` is a hash by which it detects a change."""
    runs = {}
    for call_id, run in held.items():
        with contextlib.suppress(NotFound):
            runs[call_id] = read_run(PageRun(chat, call_id, run))
    pending = list(filter(chat.owns, chat.ledger.requests.list(chat=chat.id)))[:_MOST_WATCHED]
    approved = chat.calls(State.APPROVED)[::-1]
    ready = [
        {"id": call.id, "name": call.name, "version": call.version}
        for call in approved
        if runs_in_page(call) and call.lease_until is None
    ]
    notices = notices_of(chat, approved)
    view = {
        "requests": [card(each, chat.user) for each in pending],
        "ready": ready,
        "runs": runs,
        "approved": [call.id for call in approved if waits_for_server(call)],
        "notices": notices.texts,
        "paused": notices.paused,
        "dropped": notices.dropped,
    }
    closed = []
    for request_id in set(shown) - {each.id for each in pending}:
        with contextlib.suppress(NotFound):
            request = chat.request(request_id)
            is_decided = request.state in (RequestState.APPROVED, RequestState.DENIED)
            by = request.decisions[-1].by if is_decided else None
            closed.append(
                {
                    "id": request.id,
                    "state": request.state,
                    "by": by,
                    "sentBack": request.is_sent_back,
                }
            )
    return view | {"closed": closed, "seen": hash_text(json.dumps(view))[:32]}, pending


def _cards(pending: list[Asked], user: str) -> dict[str, str]:
    return {each.id: card_html(each, user) for each in pending}


async def _file(request: Request) -> Response:
    name = request.path_params["file"]
    contents = _contents(name) if name in _FILES else card_script(name)
    if contents is None:
        raise NotFound("There is no such file. The module is sayso.js.")
    headers = {"cache-control": "no-cache", "x-content-type-options": "nosniff"}
    return Response(contents, headers=headers, media_type=_FILES.get(name, "text/javascript"))


@functools.cache
def _contents(name: str) -> bytes:
    return resources.files("sayso.protocols").joinpath("static", name).read_bytes()
