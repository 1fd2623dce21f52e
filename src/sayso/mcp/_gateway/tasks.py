"""Held calls as MCP tasks, for clients that prefer polling to waiting.

A task's id contains its call's id, so the task survives a restart of the gateway. Only a poll moves
a call forward, so an approved call does not run if its client has stopped polling.
"""

import asyncio
import contextlib
from collections import OrderedDict
from datetime import UTC, datetime
from typing import Any

from sayso._core.errors import Error, InvalidInput, NotFound
from sayso._core.model.call import Call
from sayso._gate.flow import aquery
from sayso._gate.outcome import Outcome, call_of
from sayso._system.ids import ID_LENGTH, new_id
from sayso.mcp._upstream.base import NoAnswer
from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

from . import replies, server_tasks
from .calls import GatedCall
from .client_state import ROUND_TIME, Caller, ClientState

_PREFIX = "sayso-task-"
_POLL = 1.0
_ENDED = ("completed", "failed", "cancelled")

EXTENSION = f"{jsonrpc.META}tasks"
METHODS = frozenset({"tasks/get", "tasks/result", "tasks/update", "tasks/cancel"})

_MOST_KEPT = 200  # the rest are found again in the ledger


class Task(Caller):
    """A client that waits for one call by polling."""

    is_task = True

    def __init__(
        self, client_state: ClientState, task_id: str, request: Packet, place: str
    ) -> None:
        self.id, self.request, self.place = task_id, request, place
        self._client_state = client_state
        self.call: GatedCall | None = None
        self.status = "working"
        self.reply: Packet | None = None
        self.server_id: object = None  # the id of the server's own task for the call
        self.inputs: Any = None
        self._answers: asyncio.Future[Any] | None = None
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
        self._client_state.elicitations.offer(call_of(outcome), self.request, may_reply=False)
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
                self._answers = asyncio.get_running_loop().create_future()
                self.change("input_required", None, missing)
                if not (await asyncio.wait([self._answers], timeout=ROUND_TIME))[0]:
                    return None
                if (answers := self._answers.result()) is None:
                    return None
                given |= {key.removeprefix(mark): answers[key] for key in missing if key in answers}
            self.change("working", None)
        else:
            await asyncio.sleep(_POLL)
        state = question.at("result", "requestState")
        for member, value in (("inputResponses", given), ("requestState", state)):
            path = ("params", member)
            request = edit.drop(request, path) if value is None else edit.put(request, path, value)
        return request

    def server_task(self, update: Packet, state: dict[str, object]) -> None:
        self.server_id = state["taskId"]
        status = "input_required" if state.get("status") == "input_required" else "working"
        self.change(status, state.get("statusMessage"), state.get("inputRequests"))

    def finish(self, reply: Packet, call_id: str | None = None) -> None:
        if call_id is None and _call_id_of(self.id) and not self._has_started:
            # The server or the ledger is unreachable. The approval stays valid for the next poll.
            self.change("working", jsonrpc.text_of(reply.message))
            return
        # A denial is "completed", or clients would report a failure and never read the reason.
        self.change("completed" if "result" in reply.message else "failed", None)
        self.reply = reply

    def give_answers(self, answers: Any) -> None:
        """Hand the client's input to `next_round`, if that waits for it. None ends the wait."""
        if self._answers and not self._answers.done():
            self._answers.set_result(answers)

    def change(self, status: str, text: object, inputs: Any = None) -> None:
        is_new = (status, text, inputs) != (self.status, self._text, self.inputs)
        if is_new and self.status not in _ENDED:
            self.status, self._text, self.inputs, self._updated = status, text, inputs, _now()

    def state(self) -> jsonrpc.Message:
        unit = "Ms" if jsonrpc.is_stateless(self.request) else ""
        return {
            "taskId": self.id,
            "status": self.status,
            "createdAt": self._created,
            "lastUpdatedAt": self._updated,
            f"ttl{unit}": None,
            f"pollInterval{unit}": int(_POLL * 1000),
        } | ({"statusMessage": self._text} if self._text else {})

    def creation(self) -> Packet:
        if jsonrpc.is_stateless(self.request):
            return jsonrpc.result(self.request, {"resultType": "task"} | self.state())
        return jsonrpc.result(self.request, {"task": self.state()})


def _call_id_of(task_id: str) -> str | None:
    call_id = task_id.removeprefix(_PREFIX).rpartition("-")[0]
    return call_id if len(call_id) == ID_LENGTH else None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Tasks:
    """One client's tasks, and the answers to its `tasks/*` requests about them."""

    def __init__(self, client_state: ClientState) -> None:
        self._client_state = client_state
        self._tasks: OrderedDict[str, Task] = OrderedDict()
        self.are_advertised = False  # whether the gateway told the client that it has tasks

    def is_expected(self, request: Packet) -> bool:
        """Whether the client asked for a task, and will read no other reply."""
        is_declared = self.are_advertised or self._client_state.server_has_tasks
        return is_declared and isinstance(request.at("params", "task"), dict)

    def are_supported(self, request: Packet) -> bool:
        if jsonrpc.is_stateless(request):
            return self._client_state.peer.capability(request, "extensions", EXTENSION) is not None
        return self.is_expected(request)

    def takes_over(self, request: Packet, *, was_asked: bool) -> bool:
        """Whether the gateway, and not the server, makes the task for a call that starts now."""
        if was_asked:
            return self.are_supported(request)
        return self.is_expected(request) and not server_tasks.are_offered(
            self._client_state, request
        )

    def adopt(self, call: GatedCall, call_id: str | None) -> Task:
        """Make a task that takes the place of a call's open request."""
        task_id = f"{_PREFIX}{call_id or ''}-{new_id()[:8]}"
        task = self._keep(task_id, call.caller.request, call.caller.place)
        task.call, call.caller = call, task
        return task

    def owns(self, request: Packet) -> bool:
        task_id = request.at("params", "taskId")
        return isinstance(task_id, str) and task_id.startswith(_PREFIX)

    def states(self) -> list[jsonrpc.Message]:
        return [task.state() for task in self._tasks.values()]

    def own_id_for(self, server_id: object) -> str | None:
        """The id of the gateway's task that wraps this task of the server, if any."""
        return next((t.id for t in self._tasks.values() if t.server_id == server_id), None)

    def stop_waiting(self) -> bool:
        """End all waiting for input. Returns whether any call is still active."""
        for task in self._tasks.values():
            task.give_answers(None)
        return any(task.work for task in self._tasks.values())

    async def answer(self, request: Packet, place: str) -> Packet:
        try:
            task = await self._find(request, place)
            if request.method == "tasks/get":
                return await self._get(task, request)
            if request.method == "tasks/result":
                return await self._result(task, request)
            if request.method == "tasks/update":
                return await self._update(task, request)
            return await self._cancel(task, request)
        except (NotFound, InvalidInput) as error:
            return jsonrpc.error(request.id, jsonrpc.INVALID_PARAMS, str(error))
        except (Error, NoAnswer) as error:
            return jsonrpc.error(request.id, jsonrpc.INTERNAL_ERROR, f"Sayso: {error}")

    async def _get(self, task: Task, request: Packet) -> Packet:
        await self._advance(task, _POLL / 4)
        reply = jsonrpc.result(request, task.state())
        if not jsonrpc.is_stateless(request):
            return reply
        if task.reply and task.status != "cancelled":
            member = "result" if task.status == "completed" else "error"
            return edit.graft(reply, ("result", member), task.reply, member)
        return edit.put(reply, ("result", "inputRequests"), task.inputs) if task.inputs else reply

    async def _result(self, task: Task, request: Packet) -> Packet:
        await self._advance(task, _POLL)
        while task.status not in _ENDED:
            await asyncio.sleep(0 if task.work else _POLL / 2)
            await self._advance(task, _POLL)
        if task.reply is None or task.status == "cancelled":
            raise InvalidInput("The task was cancelled, so it has no result.")
        reply = edit.with_id(task.reply, request.id)
        related = ("result", "_meta", f"{jsonrpc.META}related-task")
        return edit.put(reply, related, {"taskId": task.id}) if reply.at("result") else reply

    async def _update(self, task: Task, request: Packet) -> Packet:
        if task.server_id:
            return await self._pass_on(task, request)
        if isinstance(answers := request.at("params", "inputResponses"), dict):
            task.give_answers(answers)
        return jsonrpc.result(request, {})

    async def _cancel(self, task: Task, request: Packet) -> Packet:
        """Cancel a task. That ends the waiting, but does not decide the request."""
        is_stateless = jsonrpc.is_stateless(request)
        if task.status in _ENDED and not is_stateless:
            raise InvalidInput(f"The task is already {task.status}.")
        task.change("cancelled", None)
        task.give_answers(None)
        if task.work and task.server_id:
            await self._pass_on(task, request)
        elif task.work and task.call:
            task.call.cancel(jsonrpc.packet(method=jsonrpc.CANCELLED, params={}))
        return jsonrpc.result(request, {} if is_stateless else task.state())

    async def _pass_on(self, task: Task, request: Packet) -> Packet:
        upstream = self._client_state.upstream
        renamed = edit.put(request, ("params", "taskId"), task.server_id)
        reply = await upstream.exchange(edit.with_id(renamed, upstream.new_id()))
        return edit.with_id(reply, request.id)

    async def _advance(self, task: Task, timeout: float) -> None:
        if task.status not in _ENDED and not task.work:
            call = await aquery(self._client_state.ledger.calls.get, _call_id_of(task.id))
            if task.status not in _ENDED and not task.work:
                task.resume(call)
        if task.work:
            await asyncio.wait([task.work], timeout=timeout)

    async def _find(self, request: Packet, place: str) -> Task:
        task_id, settings = request.at("params", "taskId"), self._client_state.settings
        if task_id not in self._tasks and (call_id := _call_id_of(task_id)):
            with contextlib.suppress(NotFound, InvalidInput):
                call = await aquery(self._client_state.ledger.calls.get, call_id)
                ours = (place, settings.server, settings.scope.user, settings.scope.chat)
                is_ours = (call.place, call.server, call.user, call.chat_id) == ours
                is_ours = is_ours and settings.runtime.is_in_tenant(call, settings.scope)
                if is_ours and settings.runtime.owns(call) and task_id not in self._tasks:
                    self._keep(task_id, _request_from_ledger(call, request), place)
        if task_id not in self._tasks or self._tasks[task_id].place != place:
            raise NotFound("There is no such task.")
        return self._tasks[task_id]

    def _keep(self, task_id: str, request: Packet, place: str) -> Task:
        if len(self._tasks) >= _MOST_KEPT:
            idle = [task for task in self._tasks.values() if not task.work]
            for task in sorted(idle, key=lambda task: task.status not in _ENDED)[:1]:
                del self._tasks[task.id]
        task = self._tasks[task_id] = Task(self._client_state, task_id, request, place)
        return task


def _request_from_ledger(call: Call, poll: Packet) -> Packet:
    """Rebuild the request of a task from before a restart. The ledger supplies its arguments."""
    meta = jsonrpc.protocol_meta(poll)
    params = {"name": call.name} | ({"_meta": meta} if meta else {"task": {}})
    return jsonrpc.packet(id=poll.id, method="tools/call", params=params)
