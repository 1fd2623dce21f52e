"""The client: its capabilities, its timeout, and the messages that the gateway itself sends it."""

import asyncio
import itertools
import re
from collections.abc import Callable
from typing import Any

from sayso._system.ids import new_id
from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

_TIMED_OUT = re.compile(r"time[d ]*-?out", re.IGNORECASE)
_TICK = 1e-6  # our progress stays below any that the server will report


class Peer:
    def __init__(self, send: Callable[[Packet], None], wait: float) -> None:
        self.send = send
        self.wait = wait
        self.has_timed_out = False
        self.declared: Any = None  # its capabilities, where there was a handshake
        self._prefix = f"sayso-{new_id()[:8]}-"
        self._ids = itertools.count(1)
        self._expected: dict[jsonrpc.Id, asyncio.Future[Packet]] = {}
        self._progress: dict[jsonrpc.Id, float] = {}  # the last that we reported, by token

    def capability(self, request: Packet, *path: str) -> Any:
        if jsonrpc.is_stateless(request):
            return request.at("params", "_meta", jsonrpc.CAPABILITIES, *path)
        return jsonrpc.dig(self.declared, *path)

    def note_timeout(self, notice: Packet, waited: float) -> None:
        """If a cancel was due to a timeout, answer this client sooner from now on."""
        reason = notice.at("params", "reason")
        if isinstance(reason, str) and _TIMED_OUT.search(reason):
            self.has_timed_out = True
            self.wait = min(self.wait, max(waited * 0.7, 0.5))

    async def ask(self, method: str, params: jsonrpc.Message, about: jsonrpc.Id | None) -> Packet:
        request_id = f"{self._prefix}{next(self._ids)}"
        reply: asyncio.Future[Packet] = asyncio.get_running_loop().create_future()
        self._expected[request_id] = reply
        self.send(jsonrpc.packet(id=request_id, method=method, params=params).on_stream_of(about))
        try:
            return await reply
        except asyncio.CancelledError:
            self.notify(jsonrpc.CANCELLED, {"requestId": request_id}, about)
            raise
        finally:
            del self._expected[request_id]

    def notify(self, method: str, params: jsonrpc.Message, about: jsonrpc.Id | None) -> None:
        self.send(jsonrpc.packet(method=method, params=params).on_stream_of(about))

    def takes(self, reply: Packet) -> bool:
        """Take a reply if it answers one of the gateway's own requests. Returns whether it did."""
        if not (isinstance(reply.id, str) and reply.id.startswith(self._prefix)):
            return False
        if (expected := self._expected.get(reply.id)) and not expected.done():
            expected.set_result(reply)
        return True

    def report_progress(self, request: Packet, text: str) -> None:
        if (token := _token_of(request)) is not None:
            progress = self._progress[token] = self._progress.get(token, 0) + _TICK
            params = {"progressToken": token, "progress": progress, "message": text}
            self.notify("notifications/progress", params, request.id)

    def end_progress(self, request: Packet) -> None:
        if self._progress and (token := _token_of(request)) is not None:
            self._progress.pop(token, None)

    def keep_rising(self, notice: Packet) -> Packet:
        """Raise the server's progress above the gateway's own, since MCP says that it must rise."""
        token = jsonrpc.id_of(notice.at("params"), "progressToken")
        progress = notice.at("params", "progress")
        if token is None or token not in self._progress or not isinstance(progress, int | float):
            return notice
        if progress > self._progress[token]:
            return notice
        self._progress[token] += _TICK
        return edit.put(notice, ("params", "progress"), self._progress[token])


def _token_of(request: Packet) -> jsonrpc.Id | None:
    return jsonrpc.id_of(request.at("params", "_meta"), "progressToken")
