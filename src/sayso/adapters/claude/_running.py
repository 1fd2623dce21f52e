"""The calls that the command line was told to run, until it reports on them."""

import asyncio
import contextlib
from typing import Any, NamedTuple

from ..._core.errors import Error
from ..._core.values import normalize_arguments, same
from ..._gate.effects import Flow, adrive
from ..._gate.passes import Pass
from ..._gate.tool import Tool
from .._forwarding import Forwarded
from ._transcript import Event

_LONGEST_RUN = 6 * 3600


class _Run(NamedTuple):
    sent: Forwarded
    event: Event
    lease: "asyncio.Task[None]"
    own_pass: Pass | None


class Runs:
    def __init__(self) -> None:
        self._runs: dict[tuple[str, str | None, str], _Run] = {}
        self._reports: set[asyncio.Task[None]] = set()

    def add(self, event: Event, sent: Forwarded, own: Tool | None) -> None:
        """`own` is the `gate.tool` that a server in this process will call."""
        self.take(event)
        scope = sent.bridge.session.scope
        here = scope.get()
        own_pass = Pass(own, sent.arguments, lambda: scope.get() == here, None) if own else None
        self._runs[_which(event)] = _Run(
            sent, event, asyncio.create_task(_vouch(sent, own_pass)), own_pass
        )

    def find(self, name: str, agent: str | None, use: str | None) -> tuple[Forwarded, Event] | None:
        found = [
            (run.sent, run.event)
            for which, run in self._runs.items()
            if which[1:] == (agent, use) and run.event["tool_name"] == name
        ]
        return found[0] if len(found) == 1 else None

    def take(self, event: Event) -> Forwarded | None:
        if not (run := self._runs.pop(_which(event), None)):
            return None
        run.lease.cancel()
        if run.own_pass:
            run.own_pass.close()
        return run.sent

    def report(self, event: Event) -> Forwarded | None:
        """The tool has run, so the model need not wait while the ledger is told."""
        if sent := self.take(event):
            task = asyncio.create_task(adrive(_ending(sent, event)))
            self._reports.add(task)
            task.add_done_callback(self._reports.discard)
        return sent

    async def reported(self) -> None:
        loop = asyncio.get_running_loop()
        if ours := [task for task in list(self._reports) if task.get_loop() is loop]:
            await asyncio.wait(ours)

    async def close(self, session: str, agent: str | None) -> None:
        """Another hook or a deny rule may have stopped a call, and no event says so."""
        for which, run in list(self._runs.items()):
            if which[:2] == (session, agent):
                self.take(run.event)
                await adrive(run.sent.ended("unknown", "Claude Code never reported on it"))
        await self.reported()


def _ending(sent: Forwarded, event: Event) -> Flow[None]:
    if not _is_as_approved(event["tool_input"], sent):
        return sent.ended("unknown", "something changed its arguments after the gate")
    if "error" not in event:
        return sent.succeeded(event["tool_response"])
    return sent.ended("unknown" if event.get("is_interrupt") else "failed", event["error"])


async def _vouch(sent: Forwarded, own_pass: Pass | None) -> None:
    """Keep the lease for as long as the command line may report. It ends with this event loop."""
    leases = sent.bridge.session.leases
    leases.keep(sent.call.id, sent.run_id)
    try:
        await asyncio.sleep(_LONGEST_RUN)
    finally:
        leases.drop(sent.run_id)
        if own_pass:
            own_pass.close()


def _is_as_approved(ran: Any, sent: Forwarded) -> bool:
    """The command line fills in some defaults of its own, so only what was approved is compared."""
    with contextlib.suppress(Error):
        ran = normalize_arguments(ran)
        return all(same(ran.get(name, value), value) for name, value in sent.arguments.items())
    return False


def _which(event: Event) -> tuple[str, str | None, str]:
    return event["session_id"], event.get("agent_id"), event["tool_use_id"]
