"""The worker, which runs an agent's approved submitted calls, and goes on with its parked runs."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable

from sayso._contract.parking import TakenRun
from sayso._core.errors import Error, Forbidden, LedgerError, describe
from sayso._core.lifecycle.claim import version_of_tool
from sayso._core.model.call import State
from sayso._system.ids import new_id

from .flow import Flow, RunInToolMode, Signal, aquery, query, run_async
from .outcome import Outcome, call_of
from .runtime import GateRuntime
from .tools.tool import Tool

_POLL_INTERVAL = 1.0  # seconds between polls, needed because a lapsed lease sends no event
_BATCH_DELAY = 0.01  # seconds to wait after a poll, so that a busy ledger's events are batched
_LARGEST_TAKE = 100

_log = logging.getLogger("sayso.worker")


class Worker:
    """Runs async tools and handlers on its event loop, and each sync one on a thread."""

    def __init__(self, runtime: GateRuntime, concurrency: int) -> None:
        self._runtime = runtime
        self._concurrency = concurrency
        self._workers = runtime.ledger.workers
        self._id = new_id()
        self._signal = Signal()
        self._running: dict[str, asyncio.Task[None]] = {}
        self._run_id = new_id()  # under which parked runs are taken next
        self._heartbeat_at = 0.0
        self._is_disconnected = False
        self.is_draining = False

    def drain(self) -> None:
        """Take no more calls. Safe in a signal handler and from any thread."""
        self.is_draining = True
        self._signal.notify()

    async def run(self, on_ready: Callable[[], object] = lambda: None) -> None:
        """Work until `drain` is called or the token is refused. Ledger outages are waited out."""
        await run_async(self._heartbeat())
        on_ready()
        try:
            with self._runtime.ledger.subscribe(None, self._signal.notify):
                while not self.is_draining:
                    await self._poll()
                    await asyncio.sleep(_BATCH_DELAY)
                    await self._signal.await_(min(_POLL_INTERVAL, self._runtime.leases.lease / 4))
        finally:
            await self._finish()

    async def _poll(self) -> None:
        try:
            if time.monotonic() >= self._heartbeat_at:
                await run_async(self._heartbeat())
            await self._take_parked()
            agent, room = self._runtime.agent, self._room
            taken = await aquery(self._workers.take, agent, self._id, room) if room else []
        except LedgerError as error:
            if not self._is_disconnected:
                _log.error("%s Still trying.", error)
            self._is_disconnected = True
            return
        if self._is_disconnected:
            _log.info("The ledger is back.")
        self._is_disconnected = False
        for call_id in taken:
            if call_id not in self._running and not self.is_draining:
                self._running[call_id] = asyncio.create_task(self._work_on(call_id))

    @property
    def _room(self) -> int:
        return max(0, min(self._concurrency - len(self._running), _LARGEST_TAKE))

    async def _take_parked(self) -> None:
        """Start the handler for runs that are ready. Once taken, they start even when draining."""
        runtime, run_id = self._runtime, self._run_id
        if runtime.parked.handler is None or not self._room:
            return
        take = runtime.ledger.parking.take
        # After an error the same id is sent again, which finds whatever was taken under it.
        taken = await aquery(take, runtime.agent, run_id, runtime.leases.lease, self._room)
        self._run_id = new_id()
        for each in taken:
            name = f"{each.id} {run_id}"
            self._running[name] = asyncio.create_task(self._go_on(name, each, run_id))

    async def _go_on(self, name: str, taken: TakenRun, run_id: str) -> None:
        fields = {"fields": {"parkedId": taken.id, "chatId": taken.saved.chat_id}}
        try:
            if error := await run_async(self._runtime.parked.go_on(taken, run_id)):
                _log.error("The on_ready handler raised", exc_info=error, extra=fields)
            else:
                _log.info("Chat went on", extra=fields)
        except BaseException as error:  # one handler's `sys.exit` must not stop the others
            _log.error("A parked run was cut off: %s", describe(error), extra=fields)
            if isinstance(error, asyncio.CancelledError):
                raise
        finally:
            del self._running[name]
            self._signal.notify()

    def _heartbeat(self) -> Flow[None]:
        """Tell the ledger that this worker is alive, and which versions of tools it has."""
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
        except BaseException as error:  # one tool's `sys.exit` must not stop the other calls
            _log.error("Call %s was interrupted: %s", call_id, type(error).__name__)
            if isinstance(error, asyncio.CancelledError):
                raise
        finally:
            del self._running[call_id]
            self._signal.notify()

    def _run_call(self, call_id: str) -> Flow[Outcome]:
        call = yield from query(self._runtime.ledger.calls.get, call_id)
        is_async = self._runtime.tools[call.name].is_async
        # A sync tool's guards may block too, so they go to its thread with it.
        outcome: Outcome = yield RunInToolMode(self._runtime.run_submitted(call), is_async)
        return outcome

    async def _finish(self) -> None:
        """Stop offering tools, and wait for running calls and their reports."""
        if self._running:
            _log.info("Draining: waiting for %d running.", len(self._running))
        with contextlib.suppress(LedgerError, Forbidden):  # the last heartbeat expires anyway
            await aquery(self._workers.heartbeat, self._runtime.agent, self._id, {}, 1)
        if self._running:
            await asyncio.wait(self._running.values())
        # Wait up to one lease for undelivered reports, since only this process has their results.
        leases = self._runtime.leases
        give_up = time.monotonic() + leases.lease
        while leases.has_unreported and time.monotonic() < give_up:
            await self._signal.await_(0.1)


@contextlib.asynccontextmanager
async def working(runtime: GateRuntime, concurrency: int) -> AsyncIterator[None]:
    """Run a worker as a task for the length of a block, and then let it finish what it began."""
    worker, started = Worker(runtime, concurrency), asyncio.Event()

    def note_end(task: asyncio.Task[None]) -> None:
        if started.is_set() and not task.cancelled() and (error := task.exception()):
            _log.error("The worker has stopped: %s", describe(error))
        started.set()

    task = asyncio.create_task(worker.run(started.set))
    task.add_done_callback(note_end)
    try:
        await started.wait()
        if not task.done():  # otherwise it could not start, and awaiting it raises why
            yield
    finally:
        worker.drain()
        await task


def _version(tool: Tool) -> str:
    checks = tool.blank_review({})
    return version_of_tool(checks.definition, checks.schema_hash, checks.guards)
