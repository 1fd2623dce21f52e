"""Held calls as MCP tasks, for clients that would rather poll than wait.

A task's id names its call, so it outlives the gateway. Each poll is a return for the call:
an approved call whose client has stopped polling does not run.
"""

import asyncio
import contextlib
from collections import OrderedDict

from sayso._core.errors import Error, InvalidInput, NotFound
from sayso._core.model.call import Call
from sayso._gate.flow import aquery
from sayso._system.ids import new_id
from sayso.mcp._upstream.base import NoAnswer
from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

from . import server_tasks
from .calls import GatedCall
from .client_state import ClientState
from .task import ENDED, POLL, PREFIX, Task, call_id_of

EXTENSION = f"{jsonrpc.META}tasks"
METHODS = frozenset({"tasks/get", "tasks/result", "tasks/update", "tasks/cancel"})

_MOST_KEPT = 200  # the rest are found again in the ledger


class Tasks:
    def __init__(self, client_state: ClientState) -> None:
        self._client_state = client_state
        self._tasks: OrderedDict[str, Task] = OrderedDict()
        self.are_advertised = False  # by the gateway, on the server's behalf

    def is_expected(self, request: Packet) -> bool:
        """Whether the client asked for a task, and will read no other reply."""
        is_declared = self.are_advertised or self._client_state.server_has_tasks
        return is_declared and isinstance(request.at("params", "task"), dict)

    def are_welcome(self, request: Packet) -> bool:
        if jsonrpc.is_stateless(request):
            return self._client_state.peer.capability(request, "extensions", EXTENSION) is not None
        return self.is_expected(request)

    def takes_over(self, request: Packet, *, was_asked: bool) -> bool:
        """Whether a call that starts now is to be the gateway's task, and not the server's."""
        if was_asked:
            return self.are_welcome(request)
        return self.is_expected(request) and not server_tasks.are_offered(
            self._client_state, request
        )

    def adopt(self, call: GatedCall, call_id: str | None) -> Task:
        task_id = f"{PREFIX}{call_id or ''}-{new_id()[:8]}"
        task = self._keep(task_id, call.caller.request, call.caller.place)
        task.call, call.caller = call, task
        return task

    def owns(self, request: Packet) -> bool:
        task_id = request.at("params", "taskId")
        return isinstance(task_id, str) and task_id.startswith(PREFIX)

    def states(self) -> list[jsonrpc.Message]:
        return [task.state() for task in self._tasks.values()]

    def stands_for(self, server_id: object) -> str | None:
        return next((t.id for t in self._tasks.values() if t.server_id == server_id), None)

    def let_go(self) -> bool:
        """End all waiting for input. Returns whether any call is still at work."""
        for task in self._tasks.values():
            if task.answers and not task.answers.done():
                task.answers.set_result(None)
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
        await self._advance(task, POLL / 4)
        reply = jsonrpc.result(request, task.state())
        if not jsonrpc.is_stateless(request):
            return reply
        if task.reply and task.status != "cancelled":
            member = "result" if task.status == "completed" else "error"
            return edit.graft(reply, ("result", member), task.reply, member)
        return edit.put(reply, ("result", "inputRequests"), task.inputs) if task.inputs else reply

    async def _result(self, task: Task, request: Packet) -> Packet:
        await self._advance(task, POLL)
        while task.status not in ENDED:
            await asyncio.sleep(0 if task.work else POLL / 2)
            await self._advance(task, POLL)
        if task.reply is None or task.status == "cancelled":
            raise InvalidInput("The task was cancelled, so it has no result.")
        reply = edit.with_id(task.reply, request.id)
        related = ("result", "_meta", f"{jsonrpc.META}related-task")
        return edit.put(reply, related, {"taskId": task.id}) if reply.at("result") else reply

    async def _update(self, task: Task, request: Packet) -> Packet:
        if task.server_id:
            return await self._pass_on(task, request)
        answers = request.at("params", "inputResponses")
        if task.answers and not task.answers.done() and isinstance(answers, dict):
            task.answers.set_result(answers)
        return jsonrpc.result(request, {})

    async def _cancel(self, task: Task, request: Packet) -> Packet:
        """Like any cancel, it ends the waiting and decides nothing."""
        is_stateless = jsonrpc.is_stateless(request)
        if task.status in ENDED and not is_stateless:
            raise InvalidInput(f"The task is already {task.status}.")
        task.change("cancelled", None)
        if task.answers and not task.answers.done():
            task.answers.set_result(None)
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

    async def _advance(self, task: Task, patience: float) -> None:
        if task.status not in ENDED and not task.work:
            call = await aquery(self._client_state.ledger.calls.get, call_id_of(task.id))
            if task.status not in ENDED and not task.work:
                task.resume(call)
        if task.work:
            await asyncio.wait([task.work], timeout=patience)

    async def _find(self, request: Packet, place: str) -> Task:
        task_id, settings = request.at("params", "taskId"), self._client_state.settings
        if task_id not in self._tasks and (call_id := call_id_of(task_id)):
            with contextlib.suppress(NotFound, InvalidInput):
                call = await aquery(self._client_state.ledger.calls.get, call_id)
                ours = (place, settings.server, settings.scope.user, settings.scope.chat)
                is_ours = (call.place, call.server, call.user, call.chat_id) == ours
                if is_ours and settings.runtime.owns(call) and task_id not in self._tasks:
                    self._keep(task_id, _remade(call, request), place)
        if task_id not in self._tasks or self._tasks[task_id].place != place:
            raise NotFound("There is no such task.")
        return self._tasks[task_id]

    def _keep(self, task_id: str, request: Packet, place: str) -> Task:
        if len(self._tasks) >= _MOST_KEPT:
            idle = [task for task in self._tasks.values() if not task.work]
            for task in sorted(idle, key=lambda task: task.status not in ENDED)[:1]:
                del self._tasks[task.id]
        task = self._tasks[task_id] = Task(self._client_state, task_id, request, place)
        return task


def _remade(call: Call, poll: Packet) -> Packet:
    """The request behind a task of an earlier gateway. Its arguments come from the ledger."""
    meta = jsonrpc.protocol_meta(poll)
    params = {"name": call.name} | ({"_meta": meta} if meta else {"task": {}})
    return jsonrpc.packet(id=poll.id, method="tools/call", params=params)
