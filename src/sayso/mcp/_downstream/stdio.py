"""Serving the gateway on this process's standard streams."""

import asyncio
import contextlib
import errno
import os
import signal
import stat
import sys
import threading
from collections.abc import Callable

from sayso._gate.running.waiting import warn
from sayso._system.terminal import visible
from sayso.mcp._gateway.gateway import Gateway
from sayso.mcp._gateway.settings import Settings
from sayso.mcp._wire import jsonrpc
from sayso.mcp._wire.jsonrpc import Lines, Packet

_CHUNK = 1 << 16
_BACKLOG = 1 << 20
_FLUSHING_TIME = 1.0


async def serve(settings: Settings) -> int:
    loop, upstream = asyncio.get_running_loop(), await settings.connect()
    output = _Output(upstream.pause)
    gateway = Gateway(settings, upstream, output.write)
    lines, client_left = Lines(), loop.create_future()

    def take(chunk: bytes) -> None:
        for line in lines.feed(chunk or b"\n"):
            try:
                if line is None:
                    raise jsonrpc.too_large()
                if line.strip():
                    gateway.from_client(jsonrpc.read_from_client(line))
            except jsonrpc.Refusal as refusal:
                output.write(refusal.reply)
        if not chunk:
            client_left.set_result(None)

    async def relay() -> None:
        await asyncio.wait([client_left, upstream.ended], return_when=asyncio.FIRST_COMPLETED)
        await gateway.drain()

    _read_input(take)
    relaying = asyncio.create_task(relay())
    on_stop_signal(relaying.cancel)
    await asyncio.wait([relaying])
    server_left = upstream.ended.done()
    status = await gateway.close()
    await output.close()
    if not relaying.cancelled():
        relaying.result()
    if server_left and status:
        warn(f"The MCP server {visible(settings.server)} exited with status {status}.")
        return 1
    return 0


def on_stop_signal(stop: Callable[[], object]) -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        with contextlib.suppress(NotImplementedError, AttributeError):  # on Windows
            asyncio.get_running_loop().add_signal_handler(getattr(signal, name), stop)


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return os.name == "posix" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


def _read_input(take: Callable[[bytes], None]) -> None:
    """Give `take` each chunk, and an empty one at the end."""
    loop = asyncio.get_running_loop()

    def read() -> bytes:
        try:
            return os.read(0, _CHUNK)
        except OSError:  # a terminal that hung up, say
            return b""

    def on_ready() -> None:
        try:
            chunk = os.read(0, _CHUNK)
        except BlockingIOError:
            return
        except OSError:
            chunk = b""
        if not chunk:
            loop.remove_reader(0)
        take(chunk)

    def on_a_thread() -> None:  # slower, but it works for files and terminals, and on Windows
        room, chunk = threading.Semaphore(16), b"-"
        with contextlib.suppress(RuntimeError):
            while chunk and room.acquire():
                loop.call_soon_threadsafe(take, chunk := read())
                loop.call_soon_threadsafe(room.release)

    if _is_pipe(0):
        loop.add_reader(0, on_ready)
    else:
        threading.Thread(target=on_a_thread, name="sayso-stdin", daemon=True).start()


class _Output:
    """Writes to the client without blocking. If the client reads slowly, the server is paused."""

    def __init__(self, pause_server: Callable[[bool], None]) -> None:
        self._pause_server = pause_server
        self._loop = asyncio.get_running_loop()
        self._unsent = bytearray()
        # Standard error must keep blocking, as the server writes to it too.
        self._is_ours = _is_pipe(1) and not os.path.sameopenfile(1, 2)
        if sys.platform != "win32" and self._is_ours:
            os.set_blocking(1, False)

    def write(self, packet: Packet) -> None:
        is_waiting = bool(self._unsent)
        self._unsent += packet.line
        if not is_waiting and not self._flush():
            self._loop.add_writer(1, self._on_ready)
        if len(self._unsent) > _BACKLOG:
            self._pause_server(True)

    async def close(self) -> None:
        left = None
        while self._unsent and len(self._unsent) != left:  # for as long as the client reads
            left = len(self._unsent)
            await asyncio.sleep(_FLUSHING_TIME)
        if sys.platform != "win32" and self._is_ours:
            self._loop.remove_writer(1)
            os.set_blocking(1, True)

    def _on_ready(self) -> None:
        if self._flush():
            self._loop.remove_writer(1)
            self._pause_server(False)

    def _flush(self) -> bool:
        try:
            while self._unsent:
                del self._unsent[: os.write(1, self._unsent)]
        except BlockingIOError:
            return False
        except OSError as error:
            # The client has gone. Windows calls that an invalid argument.
            if not isinstance(error, ConnectionError) and error.errno != errno.EINVAL:
                raise
            self._unsent.clear()
        return True
