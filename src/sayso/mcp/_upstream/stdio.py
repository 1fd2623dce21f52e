"""A server that is a child process, and speaks MCP on its standard streams."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from typing import Any, Self, cast

from sayso._core.errors import InvalidInput
from sayso._gate.running.waiting import warn
from sayso._system.programs import command_for
from sayso._system.settings import holds_password
from sayso.mcp._wire import jsonrpc
from sayso.mcp._wire.jsonrpc import Lines, Packet

from .base import NotSent, Upstream, read_packet

if sys.platform == "win32":
    from sayso._system.windows import Job

# A server that uses Sayso itself may get these variables. The others are credentials, or lead to
# them.
_SHARED = ("SAYSO_URL", "SAYSO_POLICY", "SAYSO_PROJECT", "SAYSO_AGENT", "SAYSO_PUBLIC_URL")
_CHUNK = 1 << 16  # what a pipe holds; a larger buffer is mapped anew for each read
_STEP = 0.6  # Python's client signals the gateway two seconds after closing its input
# This script kills the server once its own input closes. That happens when the gateway ends, even
# if the gateway is killed and can't stop the server itself.
_WATCH = 'read _; sleep 1; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'


class StdioServer(Upstream, asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        super().__init__()
        self._lines = Lines()
        self._exited = asyncio.Event()
        self._is_broken = False
        self._watcher: subprocess.Popen[bytes] | None = None

    @classmethod
    async def start(cls, command: list[str]) -> Self:
        loop = asyncio.get_running_loop()
        options: dict[str, Any] = {
            "stderr": None,
            "env": _environment(),
            "start_new_session": True,  # so that its own children can be ended with it
        }
        try:
            if isinstance(words := command_for(command), str):
                process, server = await loop.subprocess_shell(cls, words, **options)
            else:
                process, server = await loop.subprocess_exec(cls, *words, **options)
        except OSError as error:
            raise InvalidInput(
                f"The MCP server {command[0]!r} can't be started: {error.strerror}. "
                "Check the command after --."
            ) from None
        server.attach(process)
        return server

    def attach(self, process: asyncio.SubprocessTransport) -> None:
        self._process = process
        if sys.platform == "win32":
            self._job = Job(process.get_pid())
        else:
            self._watcher = _watch(process.get_pid())
        self._stdin = cast(asyncio.WriteTransport, process.get_pipe_transport(0))
        self._stdout = cast(asyncio.ReadTransport, process.get_pipe_transport(1))
        self._stdout.set_protocol(_Reader(self, self._stdout.get_protocol()))
        self._stdout.max_size = _CHUNK  # type: ignore[attr-defined]
        self.pause(True)  # until someone listens

    def send(self, packet: Packet, schema: Any = None) -> None:
        if self.ended.done():
            self.fail(packet, NotSent(self.ended.result()))
        elif self._stdin.is_closing() or self._stdin.get_write_buffer_size() > jsonrpc.MAX_LINE:
            self.fail(packet, NotSent("the MCP server has exited, or reads no more"))
        else:
            self._stdin.write(packet.line)

    def pause(self, is_paused: bool) -> None:
        (self._stdout.pause_reading if is_paused else self._stdout.resume_reading)()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        for line in self._lines.feed(data):
            if line is None:
                why = f"the MCP server sent a message of over {jsonrpc.MAX_LINE >> 20} MB"
                warn(f"Stopping, as {why}.")
                self._is_broken = True
                self._end(why)
            elif not self.ended.done() and (packet := read_packet(line)):
                self._receive(packet)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.pipe_data_received(fd, b"\n")
            self._end("the MCP server exited")

    def process_exited(self) -> None:
        self._exited.set()
        # A process that it left behind may keep its output open.
        asyncio.get_running_loop().call_later(1, self._end, "the MCP server exited")

    async def stop(self) -> int:
        """Close the server's input, and then signal it if it does not exit."""
        self._stdin.close()
        for force in (False, True):
            await self._await_exit()
            with contextlib.suppress(OSError):
                if sys.platform == "win32":
                    self._job.close()
                else:
                    os.killpg(self._process.get_pid(), signal.SIGKILL if force else signal.SIGTERM)
        await self._await_exit()
        self._process.close()
        if self._watcher:
            with self._watcher:
                self._watcher.kill()
        return self._process.get_returncode() or int(self._is_broken)

    async def _await_exit(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), _STEP)


def _watch(group: int) -> "subprocess.Popen[bytes] | None":
    try:
        return subprocess.Popen(
            ["/bin/sh", "-c", _WATCH, str(group)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.environ.get("PATH", os.defpath)},
            start_new_session=True,
        )
    except OSError:  # there is no shell
        return None


def _environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("SAYSO_") or (name in _SHARED and not holds_password(value))
    }


class _Reader(asyncio.Protocol):
    """Passes on the server's output at once. asyncio's reader would wait a turn of the loop."""

    def __init__(self, server: StdioServer, usual: asyncio.BaseProtocol) -> None:
        self._server, self._usual = server, usual

    def data_received(self, data: bytes) -> None:
        self._server.pipe_data_received(1, data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._usual.connection_lost(exc)
