"""One held call, as a task that the client polls."""

import asyncio
from datetime import UTC, datetime
from typing import Any

from sayso._core.model.call import Call
from sayso._gate.outcome import Outcome, call_of
from sayso._system.ids import ID_LENGTH, new_id
from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

from . import replies
from .calls import GatedCall
from .client_state import Caller, ClientState

PREFIX = "sayso-task-"
POLL = 1.0
ENDED = ("completed", "failed", "cancelled")

_ROUND_TIME = 600.0


class Task(Caller):
    is_task = True

    def __init__(
        self, client_state: ClientState, task_id: str, request: Packet, place: str
    ) -> None:
        self.id, self.request, self.place, self._client_state = (
            task_id,
            request,
            place,
            client_state,
        )
        self.call: GatedCall | None = None
        self.status = "working"
        self.reply: Packet | None = None
        self.server_id: object = None  # of the server's own task for the call
        self.inputs: Any = None
        self.answers: asyncio.Future[Any] | None = None
        self._text: object = None
        self._is_parked = self._has_started = False
        self._created = self._updated = _now()

    @property
    def is_listening(self) -> bool:
        return self.status != "cancelled" and not self._is_parked

    @property
    def work(self) -> asyncio.Task[None] | None:
        work = self.call.work if self.call else None
        return work if work and not work.done() else None

    def resume(self, call: Call) -> None:
        self._is_parked = False
        self.call = GatedCall(self._client_state, self)
        self.call.start(call)

    async def hold(self, outcome: Outcome) -> None:
        self._is_parked, self._has_started = True, False
        self._client_state.invitations.extend(call_of(outcome), self.request, may_reply=False)
        link = self._client_state.settings.link_to(outcome.request)
        self.change("working", replies.status_of(outcome, link))

    def started(self, call: Call) -> None:
        self._has_started = True
        self.change("working", None)

    async def next_round(self, question: Packet) -> Packet | None:
        request = self.request
        given: dict[str, Any] | None = None
        if inputs := question.at("result", "inputRequests"):
            # Keys must not repeat in a task's life, and the server's may from round to round.
            mark, given = f"{new_id()[:6]}-", {}
            while missing := {mark + key: each for key, each in inputs.items() if key not in given}:
                self.answers = asyncio.get_running_loop().create_future()
                self.change("input_required", None, missing)
                if not (await asyncio.wait([self.answers], timeout=_ROUND_TIME))[0]:
                    return None
                if (answers := self.answers.result()) is None:
                    return None
                given |= {key.removeprefix(mark): answers[key] for key in missing if key in answers}
            self.change("working", None)
        else:
            await asyncio.sleep(POLL)
        state = question.at("result", "requestState")
        for member, value in (("inputResponses", given), ("requestState", state)):
            path = ("params", member)
            request = edit.drop(request, path) if value is None else edit.put(request, path, value)
        return request

    def server_task(self, news: Packet, state: dict[str, object]) -> None:
        self.server_id = state["taskId"]
        status = "input_required" if state.get("status") == "input_required" else "working"
        self.change(status, state.get("statusMessage"), state.get("inputRequests"))

    def finish(self, reply: Packet, call_id: str | None = None) -> None:
        if call_id is None and call_id_of(self.id) and not self._has_started:
            # The server or the ledger is out of reach. The approval keeps, for the next poll.
            self.change("working", jsonrpc.text_of(reply.message))
            return
        # A denial is "completed", or clients would report a failure and never read the reason.
        self.change("completed" if "result" in reply.message else "failed", None)
        self.reply = reply

    def change(self, status: str, text: object, inputs: Any = None) -> None:
        is_new = (status, text, inputs) != (self.status, self._text, self.inputs)
        if is_new and self.status not in ENDED:
            self.status, self._text, self.inputs, self._updated = status, text, inputs, _now()

    def state(self) -> jsonrpc.Message:
        unit = "Ms" if jsonrpc.is_stateless(self.request) else ""
        return {
            "taskId": self.id,
            "status": self.status,
            "createdAt": self._created,
            "lastUpdatedAt": self._updated,
            f"ttl{unit}": None,
            f"pollInterval{unit}": int(POLL * 1000),
        } | ({"statusMessage": self._text} if self._text else {})

    def creation(self) -> Packet:
        if jsonrpc.is_stateless(self.request):
            return jsonrpc.result(self.request, {"resultType": "task"} | self.state())
        return jsonrpc.result(self.request, {"task": self.state()})


def call_id_of(task_id: str) -> str | None:
    call_id = task_id.removeprefix(PREFIX).rpartition("-")[0]
    return call_id if len(call_id) == ID_LENGTH else None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
