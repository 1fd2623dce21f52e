"""Keeping a `tools/call` request open while its call is held, and replying before it times out."""

import asyncio
import contextlib
import json
import time

from sayso._core.errors import LedgerError
from sayso._core.model.call import Call, State
from sayso._core.values import truncate
from sayso._gate.flow import run_async
from sayso._gate.outcome import Outcome, call_of
from sayso._gate.running.waiting import next_change
from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

from . import replies
from .calls import GatedCall
from .client_state import ROUND_TIME, Caller, ClientState
from .tasks import Tasks

_PROGRESS_EVERY = 1.0


class Holds:
    """All of one client's open `tools/call` requests."""

    def __init__(self, client_state: ClientState, tasks: Tasks) -> None:
        self.client_state, self.tasks = client_state, tasks
        self.open: dict[jsonrpc.Id | None, Hold] = {}
        self.between_rounds: list[Hold] = []
        self._live: set[Hold] = set()

    def begin(self, request: Packet, place: str) -> None:
        own = (hold for hold in self.between_rounds if hold.place == place)
        if not any(hold.take_next_round(request) for hold in own):
            hold = Hold(self, request, place)
            self._live.add(hold)
            hold.call.start().add_done_callback(lambda _: self._end(hold))

    def stop_waiting(self) -> bool:
        """End all waiting for people and for input. Returns whether any call is still active."""
        for hold in list(self._live):
            hold.stop_waiting()
        return bool(self._live)

    def _end(self, hold: "Hold") -> None:
        self._live.discard(hold)
        hold.close()


class Hold(Caller):
    """A client that waits for a call on its open request."""

    def __init__(self, holds: Holds, request: Packet, place: str) -> None:
        self.place = place
        self._holds, self._client_state, self._tasks = holds, holds.client_state, holds.tasks
        self._timer: asyncio.TimerHandle | None = None
        self._pending_reply: Packet | None = None  # the reply to send if the waiting must end
        self._was_asked = False
        self._question: Packet | None = None
        self._next: asyncio.Future[Packet | None] | None = None
        self._open(request)
        self.call = GatedCall(self._client_state, self)

    @property
    def is_listening(self) -> bool:
        return self._is_open

    def cancel(self, notice: Packet | None = None) -> None:
        if notice and self.call.is_held:
            self._client_state.peer.note_timeout(notice, time.monotonic() - self._since)
        self._is_open = False
        if not self.call.is_running:
            self.close()  # a running call keeps its id, as the server may still reply
        self.call.cancel(notice or jsonrpc.packet(method=jsonrpc.CANCELLED, params={}))

    def leave(self) -> None:
        """Handle a broken connection. Unlike a cancel, it lets a running call continue."""
        self._is_open = False
        if not self.call.is_running:
            self.cancel()

    def close(self) -> None:
        self._is_open = False
        if self._timer:
            self._timer.cancel()
        if self._holds.open.get(self.request.id) is self:
            del self._holds.open[self.request.id]
            self._client_state.peer.end_progress(self.request)

    async def hold(self, outcome: Outcome) -> Call | None:
        client_state, call = self._client_state, call_of(outcome)
        if not self._is_open:
            return None
        if self._timer:  # it ran, and is held again
            self._timer.cancel()
        if elicitation := client_state.elicitations.offer(call, self.request):
            self._reply(elicitation)
            return None
        if self._tasks.are_supported(self.request):
            task = self._tasks.adopt(self.call, call.id)
            await task.hold(outcome)
            self._reply(task.creation())
            return None
        link = client_state.settings.link_to(call.request)
        status = replies.status_of(outcome, link)
        self._pending_reply = replies.for_outcome(self.request, outcome, None, link)
        while (
            self._is_open and (left := self._since + client_state.peer.wait - time.monotonic()) > 0
        ):
            client_state.peer.report_progress(self.request, status)
            wants_progress = self.request.at("params", "_meta", "progressToken") is not None
            is_stuck = call.state is State.APPROVED  # it can't run until the policy file is fixed
            pause = min(left, _PROGRESS_EVERY) if wants_progress or is_stuck else left
            with contextlib.suppress(LedgerError):  # keep waiting through an outage
                latest = await run_async(
                    next_change(client_state.ledger, call, time.monotonic() + pause)
                )
                if is_stuck or latest.version != call.version:
                    return latest
        return None

    def started(self, call: Call) -> None:
        self._was_asked = call.request is not None
        if not self._is_open:
            return
        if self._tasks.takes_over(self.request, was_asked=self._was_asked):
            self._become_task(call.id).started(call)
        elif self._pending_reply or (self._was_asked and self._client_state.peer.has_timed_out):
            # The client has little time left, and its timeout would cancel the run midway.
            wait = self._client_state.peer.wait
            left = max(self._since + wait - time.monotonic(), wait / 5)
            text = f"{truncate(call.name, 100)} is approved and is running. {replies.CALL_AGAIN}"
            reply = jsonrpc.text_result(self.request, text)
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_later(
                left, self._reply_unless_ended, reply
            )

    async def next_round(self, question: Packet) -> Packet | None:
        self._question, self._next = question, asyncio.get_running_loop().create_future()
        self._reply(question)
        self._holds.between_rounds.append(self)
        try:
            with contextlib.suppress(TimeoutError):
                return await asyncio.wait_for(self._next, ROUND_TIME)
            return None
        finally:
            self._holds.between_rounds.remove(self)

    def take_next_round(self, request: Packet) -> bool:
        """Take a request if it answers this call's question, and return whether it did."""
        assert self._question
        if (
            not self._next
            or self._next.done()
            or _call_signature(request) != _call_signature(self.request)
        ):
            return False
        if not request.at("params").keys() & {"requestState", "inputResponses"}:
            if self._was_asked:  # a retry, by a client that lost the question
                self._client_state.peer.send(edit.with_id(self._question, request.id))
            return self._was_asked
        if request.at("params", "requestState") != self._question.at("result", "requestState"):
            return False
        self._open(request)
        self._next.set_result(request)
        return True

    def stop_waiting(self) -> None:
        if self._next and not self._next.done():
            self._next.set_result(None)
        if self.call.is_held and self._pending_reply:
            self._reply(self._pending_reply)
            self.cancel()

    def server_task(self, update: Packet, state: dict[str, object]) -> None:
        self._reply(update)  # only the first update is sent; the client then polls the server

    def finish(self, reply: Packet, call_id: str | None = None) -> None:
        if self._is_open and "result" in reply.message and self._tasks.is_expected(self.request):
            self._become_task(call_id).finish(reply, call_id)
        else:
            self._reply(reply)

    def _open(self, request: Packet) -> None:
        self.request, self._since, self._is_open = request, time.monotonic(), True
        self._holds.open[request.id] = self

    def _reply(self, reply: Packet) -> None:
        if self._is_open:
            self.close()
            self._client_state.peer.send(edit.with_id(reply, self.request.id))

    def _reply_unless_ended(self, reply: Packet) -> None:
        # An outcome that has arrived is being marked as delivered, so no retry would get it.
        if not self.call.has_outcome:
            self._reply(reply)

    def _become_task(self, call_id: str | None) -> Caller:
        task = self._tasks.adopt(self.call, call_id)
        self._reply(task.creation())
        return task


def _call_signature(request: Packet) -> str:
    """The tool and arguments by which a later round is matched to its call.

    The round is still sent with the approved arguments.
    """
    arguments = request.at("params", "arguments") or {}
    return json.dumps([request.at("params", "name"), arguments], sort_keys=True)
