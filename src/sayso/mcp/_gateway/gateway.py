"""The relay between a client and a server. It gates `tools/call`, and passes on everything else."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from sayso.mcp._two_phase import is_marked, may_be_marked
from sayso.mcp._upstream.base import NotSent, Upstream
from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

from .capabilities import AMENDED, with_tasks
from .client_state import ClientState
from .holds import Holds
from .settings import Settings
from .tasks import METHODS, Tasks

_CLOSING_TIME = 5.0


class Gateway:
    """Relays one client's messages. Relaying never blocks, so a held call delays nothing else."""

    def __init__(
        self, settings: Settings, upstream: Upstream, to_client: Callable[[Packet], None]
    ) -> None:
        self.upstream = upstream
        self._client_state = client_state = ClientState(settings, upstream, to_client)
        self._to_client = to_client
        self._tasks = Tasks(client_state)
        self._holds = Holds(client_state, self._tasks)
        self._relayed: dict[jsonrpc.Id, Packet] = {}  # requests that await the server's reply
        self._polls: dict[jsonrpc.Id, asyncio.Task[None]] = {}  # requests about Sayso's own tasks
        self._asked_for_roots: jsonrpc.Id | None = None
        upstream.on_message, upstream.on_reset = self._from_server, client_state.catalog.forget
        upstream.pause(False)

    def _awaits_server(self) -> bool:
        return any(each.method != "subscriptions/listen" for each in self._relayed.values())

    def from_client(self, packet: Packet, client: str | None = None) -> None:
        method, request_id = packet.method, packet.id
        place = self._client_state.settings.place_of(client)
        if method is None:
            self._take_reply(packet)
        elif request_id is None:
            self._take_notification(packet)
        elif self._is_taken(request_id):
            raise jsonrpc.id_in_use(request_id)
        elif method == "tools/call":
            self._holds.begin(packet, place)
        elif method in METHODS and self._tasks.owns(packet):
            poll = self._poll(request_id, packet, place)
            self._polls[request_id] = self._client_state.background.spawn(poll)
        else:
            self._relayed[request_id] = packet
            self.upstream.send(packet)
            if method == "tools/list" and packet.at("params", "cursor") is None:
                # The gate must know of every tool that the client learns of.
                self._client_state.catalog.forget()
                self._client_state.background.spawn(self.list_tools(jsonrpc.protocol_meta(packet)))

    def _is_taken(self, request_id: jsonrpc.Id) -> bool:
        return any(request_id in ids for ids in (self._relayed, self._holds.open, self._polls))

    def disconnect(self, request_id: jsonrpc.Id) -> None:
        """Stop waiting on behalf of a request whose connection has broken."""
        if hold := self._holds.open.get(request_id):
            hold.leave()
        elif poll := self._polls.pop(request_id, None):
            poll.cancel()

    async def list_tools(self, meta: jsonrpc.Message) -> None:
        with contextlib.suppress(NotSent):
            await self._client_state.catalog.refresh(meta)

    async def schema_for(self, call: Packet) -> Any:
        await self.list_tools(jsonrpc.protocol_meta(call))
        return jsonrpc.dig(
            self._client_state.catalog.known(call.at("params", "name")), "inputSchema"
        )

    async def drain(self) -> None:
        """Give running work a few seconds to finish after one side has left.

        Held calls stay pending in the ledger.
        """
        ended = self.upstream.ended
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CLOSING_TIME):
                while True:
                    why = ended.result() if ended.done() else None
                    for request_id in (*self._relayed, *self._polls) if why else ():
                        self.disconnect(request_id)
                        self._from_server(
                            jsonrpc.error(request_id, jsonrpc.CONNECTION_CLOSED, f"Sayso: {why}.")
                        )
                    is_busy = self._holds.stop_waiting() | self._tasks.stop_waiting()
                    if not is_busy and not self._awaits_server():
                        return
                    await asyncio.sleep(0.01)

    async def close(self) -> int:
        """Stop the server, and return its exit status."""
        # Do both at once. If the ledger is slow, the client may kill the gateway, and the server
        # must already be stopping by then.
        _, status = await asyncio.gather(
            self._client_state.background.close(), self.upstream.stop()
        )
        return status

    async def _poll(self, request_id: jsonrpc.Id, request: Packet, place: str) -> None:
        reply = await self._tasks.answer(request, place)
        del self._polls[request_id]
        self._to_client(reply)

    def _take_reply(self, reply: Packet) -> None:
        if self._client_state.peer.takes(reply):
            return
        roots = reply.at("result", "roots")
        if reply.id is not None and reply.id == self._asked_for_roots and isinstance(roots, list):
            self._client_state.catalog.workspace = self._client_state.settings.workspace(
                _folders(roots)
            )
        self.upstream.send(reply)

    def _take_notification(self, notice: Packet) -> None:
        if (cancelled := jsonrpc.cancelled_id(notice)) is not None:
            if hold := self._holds.open.get(cancelled):
                hold.cancel(notice)
                return
            if cancelled in self._polls:
                self.disconnect(cancelled)
                return
            self._relayed.pop(cancelled, None)
        self.upstream.send(notice)
        if notice.method == "notifications/initialized" and self._client_state.server_has_tools:
            self._client_state.background.spawn(self.list_tools({}))

    def _from_server(self, packet: Packet) -> None:
        method = packet.method
        if method is None:
            request_id = packet.id
            request = None if request_id is None else self._relayed.pop(request_id, None)
            if request and request.method in AMENDED:
                if request.method == "initialize":
                    self._client_state.note_handshake(request, packet)
                packet = with_tasks(self._client_state, self._tasks, request, packet)
            if may_be_marked(packet.line) and (
                is_marked(packet.at("result")) or is_marked(packet.at("result", "result"))
            ):
                # A late reply or a task's result must not reveal a confirmation token to the
                # client.
                text = "The server asked for a confirmation where Sayso can't hold the call."
                packet = jsonrpc.error(request_id, jsonrpc.INTERNAL_ERROR, text)
        elif method == "notifications/tools/list_changed":
            self._client_state.catalog.forget()
        elif method == "roots/list":
            self._asked_for_roots = packet.id
        elif method in ("notifications/message", "notifications/progress"):
            params = self._client_state.two_phase.scrub(packet.at("params"))
            if params != packet.at("params"):
                packet = edit.put(packet, ("params",), params)
            packet = self._client_state.peer.keep_rising(packet)
        elif method == "notifications/tasks/status":
            if self._tasks.own_id_for(packet.at("params", "taskId") or ""):
                return  # the client knows that task under another id, and polls it
        else:
            related = ("params", "_meta", f"{jsonrpc.META}related-task", "taskId")
            if (server_id := packet.at(*related)) and (own := self._tasks.own_id_for(server_id)):
                packet = edit.put(packet, related, own)
        self._to_client(packet)


def _folders(roots: list[Any]) -> list[str]:
    from urllib.request import url2pathname

    uris = (jsonrpc.dig(root, "uri") for root in roots)
    local = (uri for uri in uris if isinstance(uri, str) and uri.startswith("file:///"))
    return [url2pathname(urlsplit(uri).path) for uri in local]
