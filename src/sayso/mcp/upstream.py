"""The real server: a child process that speaks MCP on its standard streams."""

import asyncio
import contextlib
import itertools
import os
import shutil
import signal
from collections.abc import AsyncIterator
from typing import NamedTuple, Self

from .._core.errors import InvalidInput
from .._gate.notice import warn
from .._service.ids import new_id
from .._terminal import visible
from . import wire


class Gone(Exception):
    """The server exited."""


class Reply(NamedTuple):
    line: bytes
    message: wire.Message


class Upstream:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout
        self._expected: dict[wire.Id, asyncio.Future[Reply]] = {}
        self._own_prefix = f"sayso-{new_id()[:8]}-"
        self._own_ids = itertools.count(1)
        self.is_gone = False

    @classmethod
    async def start(cls, command: list[str]) -> Self:
        try:
            process = await asyncio.create_subprocess_exec(
                shutil.which(command[0]) or command[0],
                *command[1:],
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                limit=wire.MAX_LINE,
                env={name: value for name, value in os.environ.items() if name != "SAYSO_TOKEN"},
                start_new_session=True,  # so that its own children can be ended with it
            )
        except OSError as error:
            raise InvalidInput(
                f"The MCP server {command[0]!r} can't be started: {error.strerror}. "
                "Check the command after --."
            ) from None
        return cls(process)

    async def send(self, line: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line)
            with contextlib.suppress(ConnectionError):  # the reader will find that it has gone
                await self._stdin.drain()

    async def exchange(self, request_id: wire.Id, line: bytes) -> Reply:
        """Send a request, and keep its reply from being relayed."""
        if self.is_gone:
            raise Gone
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._expected[request_id] = reply
        try:
            await self.send(line)
            return await reply
        finally:
            self._expected.pop(request_id, None)

    def new_id(self) -> str:
        return f"{self._own_prefix}{next(self._own_ids)}"

    async def request(self, method: str, params: wire.Message) -> wire.Message:
        """A request of the gateway's own."""
        request_id = self.new_id()
        request = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        return (await self.exchange(request_id, wire.encode(request))).message

    async def messages(self) -> AsyncIterator[Reply]:
        """All that the server says, but for the replies that the gateway waits for."""
        try:
            while line := await self._read_line():
                message = wire.read_leniently(line)
                if not isinstance(message, dict):
                    if text := line[:200].decode(errors="replace").strip():
                        warn(f"The MCP server printed something that is not MCP: {visible(text)}")
                elif not self._is_ours(Reply(line, message)):
                    yield Reply(line, message)
        finally:
            self.is_gone = True
            for reply in self._expected.values():
                if not reply.done():
                    reply.set_exception(Gone())

    async def _read_line(self) -> bytes:
        try:
            line = await self._stdout.readline()
        except ValueError:
            warn(f"The MCP server sent a message of over {wire.MAX_LINE >> 20} MB. Stopping it.")
            return b""
        return line if not line or line.endswith(b"\n") else line + b"\n"

    def _is_ours(self, reply: Reply) -> bool:
        request_id = None if "method" in reply.message else wire.id_of(reply.message)
        if request_id is None:
            return False
        expected = self._expected.get(request_id)
        if expected and not expected.done():
            expected.set_result(reply)
        return bool(expected) or str(request_id).startswith(self._own_prefix)

    async def stop(self) -> int:
        """Close its input, and insist if need be. Returns its exit status."""
        self._stdin.close()
        for force in (False, True):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), 0.7)
            with contextlib.suppress(OSError):
                if os.name == "posix":
                    os.killpg(self._process.pid, signal.SIGKILL if force else signal.SIGTERM)
                else:
                    self._process.kill()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), 0.7)
        return self._process.returncode or 0
