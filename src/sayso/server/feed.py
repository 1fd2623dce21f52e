"""The journal as server-sent events. It is read once, however many streams are open."""

import asyncio
import contextlib
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool

from sayso._core.errors import Error
from sayso._core.wording.summary import summary_of
from sayso._gate.flow import Signal
from sayso._ledger.events import Commit
from sayso._ledger.local import LocalLedger
from sayso._system.stopping import is_server_stopping

from .replies import encode

_PAGE = 100
_PAGE_BYTES = 4 * 1024 * 1024
_KEPT_FRAMES = 2000
_KEPT_BYTES = 16 * 1024 * 1024
_SWEEP = 1.0
Whose = tuple[str | None, str | None]  # a tenant and an agent; None stands for any


class Frame(NamedTuple):
    """One commit's events, encoded for the stream."""

    position: int
    agent: str
    events: bytes
    audience: frozenset[str] | None = None  # who may see it; None means everyone
    tenant: str | None = None


class Feed:
    def __init__(self, ledger: LocalLedger) -> None:
        self._ledger = ledger
        self.is_open = True
        self._reader: asyncio.Task[None] | None = None
        self._listeners: dict[Signal, Whose] = {}
        self._recent: list[Frame] = []  # every frame after the position `_start`
        self._recent_bytes = 0
        self._start: int | None = None

    def close(self) -> None:
        """End all streams, so that a server that is stopping need not wait for them."""
        self.is_open = False
        self._wake(None)

    def cursor(self) -> int:
        return self._ledger.events.cursor()

    @contextlib.contextmanager
    def following(self, tenant: str | None, agent: str | None) -> Iterator[Signal]:
        """A signal that is set when there are new frames of this tenant and agent."""
        signal = Signal()
        self._listeners[signal] = (tenant, agent)
        self._reader = self._reader or asyncio.create_task(self._keep_reading())
        try:
            yield signal
        finally:
            del self._listeners[signal]
            if not self._listeners:
                self._reader.cancel()
                self._reader, self._start, self._recent = None, None, []
                self._recent_bytes = 0

    async def after(self, position: int) -> list[Frame]:
        """The next frames. A reader that is behind the buffer reads from the ledger instead."""
        if self._start is None or position < self._start:
            return await run_in_threadpool(self._read, position)
        first = bisect_right(self._recent, position, key=lambda frame: frame.position)
        return self._recent[first : first + _PAGE]

    async def _keep_reading(self) -> None:
        signal, loop, swept_at = Signal(), asyncio.get_running_loop(), 0.0
        with self._ledger.subscribe(None, signal.notify):
            while True:
                if is_server_stopping():
                    self.close()
                frames = []
                with contextlib.suppress(Error):  # after a ledger error, the next turn retries
                    if self._start is None:
                        self._start = await run_in_threadpool(self.cursor)
                        self._wake(None)
                    last = self._recent[-1].position if self._recent else self._start
                    frames = await run_in_threadpool(self._read, last)
                    self._keep(frames)
                    if loop.time() - swept_at > _SWEEP:  # expiries and escalations are events too
                        swept_at = loop.time()
                        await run_in_threadpool(self._ledger.events.pass_time)
                if len(frames) < 2:
                    await signal.await_(_SWEEP)

    def _keep(self, frames: list[Frame]) -> None:
        if not frames:
            return
        self._recent += frames
        self._recent_bytes += sum(len(frame.events) for frame in frames)
        while len(self._recent) > _KEPT_FRAMES or self._recent_bytes > _KEPT_BYTES:
            oldest = self._recent.pop(0)
            self._start = oldest.position
            self._recent_bytes -= len(oldest.events)
        self._wake({(t, a) for f in frames for t in (f.tenant, None) for a in (f.agent, None)})

    def _wake(self, changed: set[Whose] | None) -> None:
        for signal, whose in self._listeners.items():
            if changed is None or whose in changed:
                signal.notify()

    def _read(self, position: int) -> list[Frame]:
        frames, size = [], 0
        with contextlib.closing(self._ledger.events.after(position, _PAGE)) as commits:
            for commit in commits:
                frames.append(_frame(commit))
                if (size := size + len(frames[-1].events)) > _PAGE_BYTES:
                    break
        return frames


def _frame(commit: Commit) -> Frame:
    if (call := commit.call) is None:
        return Frame(commit.position, "", b"")
    change = {
        "id": call.id,
        "tenant": call.tenant,
        "chatId": call.chat_id,
        "agent": call.agent,
        "name": call.name,
        "summary": summary_of(call),
        "state": commit.events[-1]["state"],
        "events": [{"type": event["type"], "at": event["at"]} for event in commit.events],
    }
    text = b"".join(_event(b"request", request) for request in commit.requests)
    text += b"id: %d\n%s" % (commit.position, _event(b"call", change))
    return Frame(commit.position, call.agent, text, commit.audience, call.tenant)


def _event(name: bytes, data: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name, encode(data))
