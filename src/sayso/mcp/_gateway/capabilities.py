"""Adding the gateway's own task support to the server's replies, for a client that uses tasks."""

from typing import Any

from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

from .catalog import claims_read_only
from .client_state import TAKES_TASKS, ClientState
from .tasks import EXTENSION, Tasks

AMENDED = frozenset({"initialize", "server/discover", "tools/list", "tasks/list"})

_FIRST_WITH_TASKS = "2025-11-25"


def with_tasks(client_state: ClientState, tasks: Tasks, request: Packet, reply: Packet) -> Packet:
    method = request.method
    if method == "initialize":
        tasks.are_advertised = (
            client_state.server_has_tools
            and jsonrpc.dig(client_state.peer.declared, "tasks") is not None
            and str(reply.at("result", "protocolVersion") or "") >= _FIRST_WITH_TASKS
        )
        if tasks.are_advertised and not client_state.server_has_tasks:
            reply = edit.put(reply, TAKES_TASKS, {})
            return edit.put(reply, ("result", "capabilities", "tasks", "cancel"), {})
    elif method == "server/discover" and tasks.are_supported(request):
        extension = ("result", "capabilities", "extensions", EXTENSION)
        if reply.at("result") and reply.at(*extension) is None:
            return edit.put(reply, extension, {})
    elif method == "tools/list" and tasks.are_advertised:
        if isinstance(tools := reply.at("result", "tools"), list):
            return edit.put(reply, ("result", "tools"), list(map(_taking_tasks, tools)))
    elif method == "tasks/list" and isinstance(listed := reply.at("result", "tasks"), list):
        # Stateless clients share the gateway, and a task's id is all it takes to get its result.
        lists_own = request.at("params", "cursor") is None and not jsonrpc.is_stateless(request)
        own = tasks.states() if lists_own else []
        rest = [each for each in listed if not tasks.own_id_for(jsonrpc.dig(each, "taskId") or "")]
        if own or rest != listed:
            return edit.put(reply, ("result", "tasks"), own + rest)
    return reply


def _taking_tasks(entry: Any) -> Any:
    if not isinstance(entry, dict) or claims_read_only(entry):
        return entry
    execution = entry["execution"] if isinstance(entry.get("execution"), dict) else {}
    if execution.get("taskSupport") == "required":
        return entry
    return entry | {"execution": execution | {"taskSupport": "optional"}}
