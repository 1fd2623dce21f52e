"""The journal as server-sent events. It is read once, however many streams are open."""

import asyncio
import contextlib
import json
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, NamedTuple

from starlette.concurrency import run_in_threadpool

from sayso._contract.views import summary_of
from sayso._core.errors import Error
from sayso._core.model.call import Call, State
from sayso._gate.running.flow import Signal
from sayso._ledger.calls import escalating
from sayso._ledger.local import LocalLedger
from sayso._ledger.tables.audiences import audience_now
from sayso._ledger.tables.calls import DamagedRecord, Transaction
from sayso._ledger.tables.journal import Entry

from .replies import encode, record_of

_PAGE = 100
_PAGE_BYTES = 4 * 1024 * 1024
_KEPT_FRAMES = 2000
_KEPT_BYTES = 16 * 1024 * 1024
_SWEEP = 1.0


class Frame(NamedTuple):
    position: int
    agent: str
    events: bytes
    wake_up: bytes  # for Sayso's own client: the call's id, and its record if it may be claimed
    audience: frozenset[str] | None = None  # the people and groups it is for, if not for all

    @property
    def size(self) -> int:
        return len(self.events) + len(self.wake_up)


class Feed:
    def __init__(self, ledger: LocalLedger) -> None:
        self._ledger = ledger
        self._store = ledger.database.store
        self.is_open = True
        self._pump: asyncio.Task[None] | None = None
        self._listeners: dict[Signal, str | None] = {}
        self._recent: list[Frame] = []  # all that comes after `_start`
        self._recent_bytes = 0
        self._start: int | None = None

    def close(self) -> None:
        """End all streams, so that a server that is stopping need not wait for them."""
        self.is_open = False
        self._ring(None)

    def cursor(self) -> int:
        """Take it before a snapshot. The stream may then repeat a little, but misses nothing."""
        self._store.order_journal()
        with self._store.read() as reading:
            return reading.last_entry()

    @contextlib.contextmanager
    def following(self, agent: str | None) -> Iterator[Signal]:
        bell = Signal()
        self._listeners[bell] = agent
        self._pump = self._pump or asyncio.create_task(self._keep_reading())
        try:
            yield bell
        finally:
            del self._listeners[bell]
            if not self._listeners:
                self._pump.cancel()
                self._pump, self._start, self._recent = None, None, []
                self._recent_bytes = 0

    async def after(self, position: int) -> list[Frame]:
        """A reader that has fallen behind is served from the ledger, and holds no memory."""
        if self._start is None or position < self._start:
            return await run_in_threadpool(self._read, position)
        first = bisect_right(self._recent, position, key=lambda frame: frame.position)
        return self._recent[first : first + _PAGE]

    async def _keep_reading(self) -> None:
        bell, loop, swept_at = Signal(), asyncio.get_running_loop(), 0.0
        with self._ledger.subscribe(None, bell.ring):
            while True:
                frames = []
                with contextlib.suppress(Error):  # the ledger is away; nothing is skipped
                    if self._start is None:
                        self._start = await run_in_threadpool(self.cursor)
                        self._ring(None)
                    last = self._recent[-1].position if self._recent else self._start
                    frames = await run_in_threadpool(self._read, last)
                    self._keep(frames)
                    if loop.time() - swept_at > _SWEEP:  # the passing of time is an event too
                        swept_at = loop.time()
                        await run_in_threadpool(self._sweep)
                if len(frames) < 2:
                    await bell.await_(_SWEEP)

    def _sweep(self) -> None:
        self._ledger.database.sweep()
        escalating.sweep(self._ledger.database)

    def _keep(self, frames: list[Frame]) -> None:
        if not frames:
            return
        self._recent += frames
        self._recent_bytes += sum(frame.size for frame in frames)
        while len(self._recent) > _KEPT_FRAMES or self._recent_bytes > _KEPT_BYTES:
            oldest = self._recent.pop(0)
            self._start = oldest.position
            self._recent_bytes -= oldest.size
        self._ring({frame.agent for frame in frames})

    def _ring(self, agents: set[str] | None) -> None:
        for bell, agent in self._listeners.items():
            if agents is None or agent is None or agent in agents:
                bell.ring()

    def _read(self, position: int) -> list[Frame]:
        self._store.order_journal()
        frames, size = [], 0
        with self._store.read() as reading:
            for entry in reading.entries_after(position, _PAGE):
                try:
                    frames.append(_frame(reading, entry))
                except DamagedRecord:
                    frames.append(Frame(entry.position, "", b"", b""))
                if (size := size + len(frames[-1].events)) > _PAGE_BYTES:
                    break
        return frames


def _frame(reading: Transaction, entry: Entry) -> Frame:
    call = reading.call(entry.call_id)
    if call is None:  # deleted behind our back; `sayso verify` says so
        return Frame(entry.position, "", b"", b"")
    events = [json.loads(text) for text in entry.events]
    text = b""
    for request_id in _requests_in(events, call):
        is_latest = call.request and call.request.id == request_id
        request = call.request if is_latest else reading.request(request_id)
        if request and request.supersedes and events[-1]["type"] == "requested":
            text += _event(b"request", reading.request(request.supersedes))
        text += _event(b"request", request)
    change = {
        "id": call.id,
        "chatId": call.chat_id,
        "agent": call.agent,
        "name": call.name,
        "summary": summary_of(call),
        "state": events[-1]["state"],
        "events": [{"type": event["type"], "at": event["at"]} for event in events],
    }
    text += b"id: %d\n%s" % (entry.position, _event(b"call", change))
    record = (
        b" " + encode(record_of(call)) if call.state is State.APPROVED and not call.steps else b""
    )
    wake_up = b"data: %s%s\n\n" % (call.id.encode(), record)
    audience = audience_now(reading, call.id) if call.ruling.requirements else None
    return Frame(entry.position, call.agent, text, wake_up, audience)


def _requests_in(events: list[dict[str, Any]], call: Call) -> list[str]:
    named = (event["data"].get("decision", event["data"]).get("requestId") for event in events)
    ids = list(dict.fromkeys(filter(None, named)))
    request = call.request
    was_withdrawn = request and not request.decisions and request.state != "pending"
    return ids or ([request.id] if request and was_withdrawn else [])


def _event(name: bytes, data: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name, encode(data))
