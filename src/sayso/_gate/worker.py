"""Running an agent's submitted calls, each as soon as it may run."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from sayso._core.errors import Error, Forbidden, LedgerError
from sayso._core.lifecycle.claim import version_of_tool
from sayso._core.model.call import State
from sayso._system.ids import new_id

from .flow import Flow, RunInToolMode, Signal, aquery, query, run_async
from .outcome import Outcome, call_of
from .runtime import GateRuntime
from .tools.tool import Tool

_LOOK = 1.0  # seconds between looks with no news: a lapsed lease makes none
_BREATH = 0.01  # so that a busy ledger's news is heard in batches
_LARGEST_TAKE = 100

_log = logging.getLogger("sayso.worker")


class Worker:
    """Async tools share its event loop, and each call of a sync one gets a thread."""

    def __init__(self, runtime: GateRuntime, concurrency: int) -> None:
        self._runtime = runtime
        self._concurrency = concurrency
        self._workers = runtime.ledger.workers
        self._id = new_id()
        self._signal = Signal()
        self._running: dict[str, asyncio.Task[None]] = {}
        self._heartbeat_at = 0.0
        self._is_cut_off = False
        self.is_draining = False

    def drain(self) -> None:
        """Take no more calls. Safe in a signal handler and from any thread."""
        self.is_draining = True
        self._signal.ring()

    async def run(self, on_ready: Callable[[], object] = lambda: None) -> None:
        """Until it is drained, or its token is refused. It outlasts a ledger that is away."""
        await run_async(self._heartbeat())
        on_ready()
        try:
            with self._runtime.ledger.subscribe(None, self._signal.ring):
                while not self.is_draining:
                    await self._look()
                    await asyncio.sleep(_BREATH)
                    await self._signal.await_(min(_LOOK, self._runtime.leases.lease / 4))
        finally:
            await self._finish()

    async def _look(self) -> None:
        try:
            if time.monotonic() >= self._heartbeat_at:
                await run_async(self._heartbeat())
            room = min(self._concurrency - len(self._running), _LARGEST_TAKE)
            taken = (
                await aquery(self._workers.take, self._runtime.agent, self._id, room)
                if room
                else []
            )
        except LedgerError as error:
            if not self._is_cut_off:
                _log.error("%s Still trying.", error)
            self._is_cut_off = True
            return
        if self._is_cut_off:
            _log.info("The ledger is back.")
        self._is_cut_off = False
        for call_id in taken:
            if call_id not in self._running and not self.is_draining:
                self._running[call_id] = asyncio.create_task(self._work_on(call_id))

    def _heartbeat(self) -> Flow[None]:
        lease, started_at = self._runtime.leases.lease, time.monotonic()
        versions = {name: _version(tool) for name, tool in self._runtime.tools.items()}
        yield from query(self._workers.heartbeat, self._runtime.agent, self._id, versions, lease)
        self._heartbeat_at = started_at + lease / 4

    async def _work_on(self, call_id: str) -> None:
        try:
            outcome = await run_async(self._run_call(call_id))
            fields = {"callId": call_id, "tool": call_of(outcome).name}
            if outcome.state is State.APPROVED:
                _log.warning("%s", outcome.message, extra={"fields": fields})
            else:
                _log.info("Call %s", outcome.state.value, extra={"fields": fields})
        except Error as error:  # if it was not claimed, it is offered again
            _log.error("Call %s: %s", call_id, error)
        except BaseException as error:  # a tool's `sys.exit` must not take the others with it
            _log.error("Call %s was interrupted: %s", call_id, type(error).__name__)
            if isinstance(error, asyncio.CancelledError):
                raise
        finally:
            del self._running[call_id]
            self._signal.ring()

    def _run_call(self, call_id: str) -> Flow[Outcome]:
        call = yield from query(self._runtime.ledger.calls.get, call_id)
        is_async = self._runtime.tools[call.name].is_async
        # A sync tool's guards may block too, so they go to its thread with it.
        outcome: Outcome = yield RunInToolMode(self._runtime.run_submitted(call), is_async)
        return outcome

    async def _finish(self) -> None:
        if self._running:
            _log.info("Draining: waiting for %d running.", len(self._running))
        with contextlib.suppress(LedgerError, Forbidden):  # its place lapses by itself
            await aquery(self._workers.heartbeat, self._runtime.agent, self._id, {}, 1)
        if self._running:
            await asyncio.wait(self._running.values())
        # A result that only this process knows is worth a wait, but not an endless one.
        leases = self._runtime.leases
        give_up = time.monotonic() + leases.lease
        while leases.has_unreported and time.monotonic() < give_up:
            await self._signal.await_(0.1)


def _version(tool: Tool) -> str:
    review = tool.blank_review({})
    return version_of_tool(review.definition, review.schema_hash, review.guards)
