"""Following a call that the server runs as a task, so that its receipt says how it really ended."""

import asyncio
from typing import Any

from sayso._core.errors import OutcomeUnknown
from sayso.mcp._upstream.base import NoAnswer
from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet, text_of

from .client_state import Caller, ClientState

_MOST_FAILURES = 5


def are_offered(client_state: ClientState, request: Packet) -> bool:
    """Whether the server itself takes this call with `params.task`."""
    entry = client_state.catalog.known(request.at("params", "name"))
    support = jsonrpc.dig(entry, "execution", "taskSupport")
    return client_state.server_has_tasks and support in ("optional", "required")


def created_by(request: Packet, reply: Packet) -> dict[str, Any] | None:
    if jsonrpc.is_stateless(request):
        task = reply.at("result") if reply.at("result", "resultType") == "task" else None
    else:
        task = reply.at("result", "task") if "task" in request.at("params") else None
    return task if isinstance(jsonrpc.dig(task, "taskId"), str) else None


async def follow(
    client_state: ClientState, caller: Caller, update: Packet, state: dict[str, Any]
) -> Packet:
    """Poll the server's task to its end, and return the reply that a plain call would have had."""
    meta, named = jsonrpc.protocol_meta(caller.request), {"taskId": state["taskId"]}
    caller.server_task(update, state)
    failures = 0
    while True:
        try:
            update = await client_state.upstream.request("tasks/get", named, meta)
            if not isinstance(state := update.at("result"), dict):
                raise OutcomeUnknown(f"the server lost its task ({text_of(update.message)})")
            caller.server_task(update, state | named)
            if (status := state.get("status")) == "cancelled":
                raise OutcomeUnknown("it was cancelled while it ran")
            if status in ("completed", "failed") and meta:
                return _inlined(update)
            # Asking for the result is also what makes a server send the task's questions.
            is_asking = status == "input_required" and caller.is_task and not meta
            if status in ("completed", "failed") or is_asking:
                return await client_state.upstream.request("tasks/result", named)
            failures = 0
        except NoAnswer as problem:
            failures += 1
            if failures == _MOST_FAILURES or client_state.upstream.ended.done():
                raise OutcomeUnknown(str(problem)) from None
        await asyncio.sleep(_interval(state))


def _inlined(update: Packet) -> Packet:
    for member in ("result", "error"):
        if isinstance(update.at("result", member), dict):
            return edit.graft(jsonrpc.packet(id=update.id), (member,), update, "result", member)
    raise OutcomeUnknown("the server's task ended without a result")


def _interval(state: dict[str, Any]) -> float:
    given = state.get("pollIntervalMs", state.get("pollInterval"))
    return min(max(given, 100), 30_000) / 1000 if isinstance(given, int | float) else 1.0
