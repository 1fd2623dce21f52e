"""Tracking the calls that Claude Code was told to run, until their results are recorded."""

import asyncio
import contextlib
import json
import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from sayso._core.errors import Error
from sayso._core.values import Arguments, canonical, normalize_arguments, same
from sayso._core.wording.for_model import edit_notice
from sayso._gate.flow import Flow, run_async
from sayso._gate.running.preapproved import Pass
from sayso._gate.tools.tool import Tool
from sayso.adapters._bridge import Forwarded

from ._turns import Event

_LONGEST_RUN = 6 * 3600
# Claude Code gives a hook only the text of an error. These phrases mean that no reply came.
_NO_REPLY = re.compile(
    r"MCP error -(3200[01]|32603|32700)|connection (closed|lost|reset)|timed out|transport|"
    r"streamable http error|error posting to endpoint|fetch failed|socket|ECONNRESET",
    re.IGNORECASE,
)

_entered: ContextVar["Run | None"] = ContextVar("sayso_claude_run", default=None)


class Run:
    """One approved call that Claude Code is about to run, or is running."""

    def __init__(self, event: Event, sent: Forwarded, gate_tool: Tool | None) -> None:
        """`gate_tool` is the `gate.tool` that an in-process server will call, if any."""
        self.event, self.sent, self._gate_tool = event, sent, gate_tool
        self.has_arrived = False  # whether it has reached an in-process server
        self.lease = asyncio.create_task(self._keep_lease())
        self._notice = edit_notice(sent.call)

    def is_for(self, given: Any) -> bool:
        """Whether these are the approved arguments. Claude Code turns all numbers into floats."""
        try:
            return _as_floats(normalize_arguments(given)) == _as_floats(self.sent.arguments)
        except Error:
            return False

    def take_notice(self) -> str | None:
        """The notice that a person edited the call. It is returned only once."""
        notice, self._notice = self._notice, None
        return notice

    @contextlib.contextmanager
    def preapproval(self) -> Iterator[None]:
        """Let the `gate.tool` behind this call run without asking a second time."""
        sent, gate_tool = self.sent, self._gate_tool
        state = sent.runner.run_state(sent.call) if gate_tool and gate_tool.takes_context else None
        given = gate_tool and Pass(gate_tool, sent.arguments, lambda: _entered.get() is self, state)
        token = _entered.set(self)
        try:
            yield
        finally:
            _entered.reset(token)
            if given:
                given.close()

    async def _keep_lease(self) -> None:
        """Renew the lease while a report may still come. This stops with the event loop."""
        leases, run_id = self.sent.leases, self.sent.runner.run_id
        leases.keep(self.sent.call.id, run_id)
        try:
            await asyncio.sleep(_LONGEST_RUN)
        finally:
            leases.drop(run_id)


class Runs:
    def __init__(self) -> None:
        self._runs: dict[tuple[str, str | None, str], Run] = {}
        self._reports: set[asyncio.Task[None]] = set()

    def add(self, event: Event, sent: Forwarded, gate_tool: Tool | None) -> Run:
        self.take(event)
        run = self._runs[_run_key(event)] = Run(event, sent, gate_tool)
        return run

    def find(self, name: str, agent: str | None, use: str | None) -> Run | None:
        found = [run for run in self._named(name, use) if run.event.get("agent_id") == agent]
        return found[0] if len(found) == 1 else None

    def arrive(self, name: str, use: str | None, given: Any) -> Run | None:
        """Find the run for a call that has reached a server, which is not told the session."""
        expected = [run for run in self._named(name, use) if not run.has_arrived]
        run = max(expected, key=lambda run: run.is_for(given), default=None)
        if run:
            run.has_arrived = True
        return run

    def take(self, event: Event) -> Run | None:
        if run := self._runs.pop(_run_key(event), None):
            run.lease.cancel()
        return run

    def end(self, run: Run, report: Flow[None]) -> None:
        """Record a run's end in the background, so that the model does not wait for the ledger."""
        if self._runs.get(_run_key(run.event)) is run:
            self.take(run.event)
        task = asyncio.create_task(run_async(report))
        self._reports.add(task)
        task.add_done_callback(self._reports.discard)

    def report(self, event: Event) -> Run | None:
        if run := self._runs.get(_run_key(event)):
            self.end(run, _ending(run.sent, event))
        return run

    async def reported(self) -> None:
        loop = asyncio.get_running_loop()
        if ours := [task for task in list(self._reports) if task.get_loop() is loop]:
            await asyncio.wait(ours)

    async def close(self, session: str, agent: str | None) -> None:
        """End an agent's unreported runs as unknown.

        Another hook or a deny rule may have stopped them, and no event says so.
        """
        for key, run in list(self._runs.items()):
            if key[:2] == (session, agent) and not run.has_arrived:
                self.end(run, run.sent.ended("unknown", "Claude Code never reported on it"))
        await self.reported()

    def _named(self, name: str, use: str | None) -> list[Run]:
        loop = asyncio.get_running_loop()
        return [
            run
            for run in list(self._runs.values())
            if (run.event["tool_name"], run.event["tool_use_id"]) == (name, use)
            and run.lease.get_loop() is loop
        ]


def _ending(sent: Forwarded, event: Event) -> Flow[None]:
    if not _is_as_approved(event["tool_input"], sent):
        return sent.ended("unknown", "something changed its arguments after the gate")
    if "error" not in event:
        return sent.succeeded(event["tool_response"])
    is_unknown = event.get("is_interrupt") or is_reply_lost(event)
    return sent.ended("unknown" if is_unknown else "failed", event["error"])


def is_reply_lost(event: Event) -> bool:
    return event["tool_name"].startswith("mcp__") and bool(_NO_REPLY.search(event.get("error", "")))


def _is_as_approved(ran: Any, sent: Forwarded) -> bool:
    """Compare only the approved arguments, since Claude Code adds some defaults of its own."""
    with contextlib.suppress(Error):
        ran = normalize_arguments(ran)
        return all(same(ran.get(name, value), value) for name, value in sent.arguments.items())
    return False


def _as_floats(arguments: Arguments) -> str:
    return json.dumps(json.loads(canonical(arguments), parse_int=float))


def _run_key(event: Event) -> tuple[str, str | None, str]:
    return event["session_id"], event.get("agent_id"), event["tool_use_id"]
