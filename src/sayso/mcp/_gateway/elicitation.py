"""Showing a waiting request to the person at the client, as a link or as a form."""

import asyncio
import json
from collections import OrderedDict

from sayso._core.errors import Error
from sayso._core.model.call import Call, Request, RequestState
from sayso._core.model.commands import read_vote
from sayso._core.model.previews import Details, DiffPreview, TextPreview, read_preview
from sayso._core.wording.sent_back import change_of, note_of
from sayso._gate.flow import aquery, run_async
from sayso._gate.running.waiting import announce, next_change, warn
from sayso._system.ids import new_id
from sayso._system.settings import os_user
from sayso._system.terminal import visible
from sayso.mcp._upstream.base import Background
from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

from .peer import Peer
from .settings import Settings

_STATE = "sayso-invitation-"
_KEY = "sayso"
_MOST_KEPT = 1000
_LONGEST_QUESTION = 3000
_VERDICTS = {"deny": "deny", "approve": "approve", "send back": "revise"}
_FORM = {
    "type": "object",
    "properties": {
        "verdict": {"type": "string", "title": "Your answer", "enum": list(_VERDICTS)},
        "reason": {"type": "string", "title": "Reason (needed to send back)"},
    },
    "required": ["verdict"],
}


class Elicitations:
    """Offers each request to the client once, however often its call is retried."""

    def __init__(self, settings: Settings, peer: Peer, background: Background) -> None:
        self._settings, self._peer, self._background = settings, peer, background
        # Each request that was offered, with the `requestState` of its form if that is open.
        self._seen: OrderedDict[str, str | None] = OrderedDict()

    def offer(self, call: Call, asking: Packet, *, may_reply: bool = True) -> Packet | None:
        """Offer a call's request.

        A stateless client can be asked only in a reply, so for such a client this returns the reply
        to send.
        """
        request = call.request
        if request is None or request.state is not RequestState.PENDING or request.id in self._seen:
            return None
        self._seen[request.id] = None
        if len(self._seen) > _MOST_KEPT:
            self._seen.popitem(last=False)
        announce(request, self._settings.runtime.url)
        if (params := self._elicitation(request, asking)) is None:
            return None
        if not jsonrpc.is_stateless(asking):
            self._background.spawn(self._elicit(call, request, params, asking.id))
            return None
        if not may_reply or asking.at("params").keys() & {"requestState", "inputResponses"}:
            return None
        state = _STATE + new_id()
        self._seen[request.id] = None if "url" in params else state
        inputs = {_KEY: {"method": "elicitation/create", "params": params}}
        return jsonrpc.result(
            asking, {"resultType": "input_required", "inputRequests": inputs, "requestState": state}
        )

    def without_answer(self, asking: Packet) -> Packet:
        """The call as it was before the client added its answer to Sayso's elicitation."""
        state = asking.at("params", "requestState")
        if not (isinstance(state, str) and state.startswith(_STATE)):
            return asking
        for member in ("requestState", "inputResponses"):
            asking = edit.drop(asking, ("params", member))
        return asking

    async def take_answer(self, asking: Packet) -> None:
        if (state := asking.at("params", "requestState")) is None:
            return
        if request_id := next((key for key, each in self._seen.items() if each == state), None):
            self._seen[request_id] = None
            await self._decide(request_id, asking.at("params", "inputResponses", _KEY))

    def _elicitation(self, request: Request, asking: Packet) -> jsonrpc.Message | None:
        modes = self._peer.capability(asking, "elicitation")
        if not isinstance(modes, dict):
            return None
        has_forms = "form" in modes or "url" not in modes
        if self._settings.answers_in_client and has_forms and (question := _question(request)):
            return {"message": question, "requestedSchema": _FORM}
        if "url" in modes and (link := self._settings.link_to(request)):
            message = f"This waits for approval: {visible(request.summary)}"
            named = {} if jsonrpc.is_stateless(asking) else {"elicitationId": request.id}
            return {"mode": "url", "message": message, "url": link, **named}
        return None

    async def _elicit(
        self, call: Call, request: Request, params: jsonrpc.Message, about: jsonrpc.Id | None
    ) -> None:
        """Show an elicitation until its request is answered, even after the hold has ended."""

        async def ask() -> None:
            reply = await self._peer.ask("elicitation/create", params, about)
            if "url" not in params:
                await asyncio.shield(self._decide(request.id, reply.at("result")))

        asking = self._background.spawn(ask())
        try:
            while call.request and (call.request.id, call.request.state) == (request.id, "pending"):
                call = await run_async(next_change(self._settings.runtime.ledger, call, None))
        except Error:
            return
        asking.cancel()
        if "url" in params:
            done = {"elicitationId": request.id}
            self._peer.notify("notifications/elicitation/complete", done, about)

    async def _decide(self, request_id: str, answer: object) -> None:
        """Record a filled-in form. Nothing else counts, since clients also answer by themselves."""
        verdict, reason = (jsonrpc.dig(answer, "content", name) for name in ("verdict", "reason"))
        if jsonrpc.dig(answer, "action") != "accept" or verdict not in tuple(_VERDICTS):
            return
        vote = read_vote(
            _VERDICTS[verdict], by=os_user(), reason=reason, authentication="mcp-client"
        )
        try:
            await aquery(self._settings.runtime.ledger.requests.decide, request_id, vote)
        except Error as error:
            warn(f"The answer given in the client does not count: {visible(str(error))}")


def _question(request: Request) -> str | None:
    """A form's text, with everything that a yes covers. None if a dialog can't show it all."""
    lines = [f"Run {request.name} on {request.server}?", *request.changes, request.message or ""]
    if request.sent_back:
        lines += [note_of(request.sent_back), change_of(request.sent_back)]
    for name, value in request.arguments.items():
        lines.append(f"{name} = {json.dumps(value, ensure_ascii=False)}")
    if request.details:
        if (previewed := _preview_lines(request.details)) is None:
            return None
        lines += previewed
    text = "\n".join(visible(line) for line in lines if line)
    return text if len(text) <= _LONGEST_QUESTION else None


def _preview_lines(details: Details) -> list[str] | None:
    """A preview as lines of text, or None if it can't be shown in full."""
    preview = read_preview(details)
    if isinstance(preview, TextPreview) and not preview.cut:
        return preview.text.split("\n")
    if not isinstance(preview, DiffPreview) or preview.cut or any(f.cut for f in preview.files):
        return None
    parts = (f"{file.change} {file.name}\n{file.note}\n{file.hunks}" for file in preview.files)
    return "\n".join(parts).split("\n")
