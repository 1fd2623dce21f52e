"""Serving the gateway on this process's standard streams."""

import asyncio
import concurrent.futures
import contextlib
import os
import re
import signal
import threading
from collections.abc import AsyncIterator
from pathlib import Path

from .._core.values import hash_text, label
from .._gate.notice import warn
from .._gate.session import Scope, Session
from .._terminal import visible
from . import wire
from .calls import Route
from .catalog import Catalog
from .gateway import Gateway
from .two_phase import Phases
from .upstream import Upstream

_LAUNCHERS = re.compile(r"(npx|bunx|uvx?|pipx|node|bun|deno|python[\d.]*|docker|run|env)(\.\w+)?")
_GENERIC = {"index", "main", "__main__", "cli", "dist", "build", "src", "bin", "lib", ".", ".."}


async def serve(
    session: Session,
    command: list[str],
    *,
    name: str | None,
    scope: Scope,
    secret: tuple[str, ...],
    wait: float,
) -> int:
    server = label(name or server_name(command), "--name")

    def report_rules(tools: list[str]) -> None:
        for warning in session.service.rule_warnings(server, tools, complete=True):
            warn(visible(warning))

    upstream = await Upstream.start(command)
    # An approval for one server must not be spent on another that has the same tools.
    place = hash_text(ascii([command, Path.cwd()]))[:32]
    catalog = Catalog(upstream, server, secret, report_rules)
    route = Route(session, upstream, catalog, scope, place, wait, Phases())
    with concurrent.futures.ThreadPoolExecutor(1) as writer:
        loop = asyncio.get_running_loop()
        gateway = Gateway(route, lambda line: loop.run_in_executor(writer, _write, line))
        client = asyncio.create_task(gateway.relay_client(_read_lines()))
        server_side = asyncio.create_task(gateway.relay_server())
        for stop in (signal.SIGINT, signal.SIGTERM):
            with contextlib.suppress(NotImplementedError):
                loop.add_signal_handler(stop, client.cancel)
        await asyncio.wait([client, server_side], return_when=asyncio.FIRST_COMPLETED)
        server_left_first = not client.done()
        client.cancel()
        await gateway.close()
        status = await upstream.stop()
        server_side.cancel()
        for ended in await asyncio.gather(client, server_side, return_exceptions=True):
            if isinstance(ended, Exception):
                raise ended
    if server_left_first and status:
        warn(f"The MCP server {visible(server)} exited with status {status}.")
        return 1
    return 0


def server_name(command: list[str]) -> str:
    """A name from the operator's command. The server's own word would let it pick its rules."""
    for word in command:
        parts = re.split(r"[/\\]", word)
        if word.startswith("-") or "=" in word or _LAUNCHERS.fullmatch(parts[-1]):
            continue
        for part in reversed(parts):
            name = re.sub(r"(?<=.)@.*|\.([cm]?js|ts|py|exe|cmd)$", "", part)
            if name and name not in _GENERIC:
                return name[:100]
    return "mcp"


def _write(line: bytes) -> None:
    rest = memoryview(line)
    with contextlib.suppress(BrokenPipeError):  # its input closes next
        while rest:
            rest = rest[os.write(1, rest) :]


async def _read_lines() -> AsyncIterator[bytes]:
    """Read on a thread, which works for pipes, files and terminals on every system."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue()
    room = threading.Semaphore(16)

    def read() -> None:
        with contextlib.suppress(RuntimeError), open(0, "rb", closefd=False) as stream:
            while room.acquire():
                line = rest = stream.readline(wire.MAX_LINE + 1)
                while len(line) > wire.MAX_LINE and rest and not rest.endswith(b"\n"):
                    rest = stream.readline(1 << 20)  # skip what is left of a line that is refused
                loop.call_soon_threadsafe(lines.put_nowait, line)
                if not line:
                    return

    threading.Thread(target=read, name="sayso-stdin", daemon=True).start()
    while line := await lines.get():
        room.release()
        yield line
