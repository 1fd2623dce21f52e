"""One caller's stay with one call: propose it, wait, check it again, claim it, run it."""

import functools
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from .._core import messages
from .._core.claiming import is_claimable
from .._core.commands import Claim, Proposal, Report, Review, Run
from .._core.errors import (
    InvalidInput,
    LedgerError,
    NotFound,
    OutcomeUnknown,
    PolicyError,
    describe,
)
from .._core.model import Call, State
from .._core.transitions import WAITING
from .._core.values import clip, parse
from .._service.ids import new_id
from .._service.protocol import Inputs
from . import results
from .context import AsyncContext, Context, Entry, Suspended
from .effects import Bell, Enter, Flow, Invoke, Query, Sleep, query
from .notice import announce
from .outcome import Outcome
from .session import Scope, Session
from .tool import Bound, Tool

_RETRY = 0.5


class Paused(Suspended):
    """Leaves a resumable tool that has no question of its own. The next claim enters it again."""


class Attempt:
    """`find_tool` gives the tool as it is now, by name. It may be async.

    With `forward`, someone else executes. The claim then spends the approval without entering
    the tool, and the executor has that many seconds to report through `Service.finish`.
    A caller that `withdraws` can't come back, so it leaves no request behind.
    """

    def __init__(
        self,
        session: Session,
        find_tool: Callable[[str], Any],
        wait: float | None,
        *,
        match_retry: bool = False,
        forward: float | None = None,
        withdraws: bool = False,
    ) -> None:
        self._withdraws = withdraws
        self._session = session
        self._service = session.service
        self._find_tool = find_tool
        self._leave_at = None if wait is None else time.monotonic() + wait
        self._waiter = new_id() if match_retry else None
        self._run = Run(id=new_id(), lease=forward or session.leases.lease, forward=bool(forward))
        self._claimed_at = 0.0
        self._ready: tuple[Tool, Bound, Inputs] | None = None  # as last checked
        self._announced: str | None = None
        self._obstacle: str | None = None

    @property
    def is_held(self) -> bool:
        """Whether it has begun to wait for a person."""
        return self._announced is not None

    @property
    def run_id(self) -> str:
        return self._run.id

    def run(
        self, name: str, given: Any, key: str | None, scope: Scope, place: str | None = None
    ) -> Flow[Outcome]:
        call = yield from self.propose(name, given, key, scope, place, claims=True)
        return (yield from self.resume(call))

    def resume(self, call: Call) -> Flow[Outcome]:
        while True:
            call = yield from self._follow(call, self._leave_at, reruns=True)
            if not self._holds(call):
                return self._without_running(call)
            assert self._ready
            ended: Outcome | Call = yield Enter(self._execute(call), self._ready[0].is_async)
            if isinstance(ended, Outcome):
                return ended
            call, self._run = ended, replace(self._run, id=new_id())

    def outlast(self, call: Call) -> Flow[Call]:
        """Wait for another caller's run of this call to end, whatever `wait` is."""
        while call.lease_until and call.run_id != self._run.id:
            call = yield from self._await_change(call, None)
        return call

    def withdraw(self, call: Call, reason: str = "its caller stopped waiting") -> Call:
        if not self._withdraws:
            return call
        call = self._service.call(call.id)
        return self._service.cancel(call.id, reason) if call.state in WAITING else call

    def collect(self, outcome: Outcome) -> Flow[None]:
        """Say that the caller has this outcome, so that its next identical call is a new one."""
        is_final = outcome.state not in (State.PENDING, State.APPROVED, State.RUNNING)
        waiter = self._waiter or outcome._call.waiter
        if waiter and outcome.request and is_final and not outcome._call.collected:
            yield from query(self._service.collect, outcome.call_id, waiter)

    def propose(
        self,
        name: str,
        given: Any,
        key: str | None,
        scope: Scope,
        place: str | None = None,
        *,
        claims: bool,
    ) -> Flow[Call]:
        if key is not None:
            self._waiter = None  # a key already says which call this is
        proposal = Proposal(
            name=name,
            sent={},
            review=Review(arguments={}),
            agent=self._session.agent,
            agent_path=scope.agent_path,
            user=scope.user,
            chat_id=scope.chat,
            key=key,
            waiter=self._waiter,
            place=place,
        )
        try:
            tool: Tool = yield Invoke(functools.partial(self._find_tool, name))
        except NotFound as error:
            unknown = replace(proposal.review, invalid=str(error))
            return (yield from query(self._service.propose, replace(proposal, review=unknown)))

        proposal = replace(proposal, server=tool.server, origin=tool.origin)
        try:
            if isinstance(given, InvalidInput):  # an edge that could not read them
                raise given
            if isinstance(given, str | bytes):
                given = parse(given or "{}", "arguments")
            proposal = replace(proposal, sent=tool.binder.to_json(given))
            bound = tool.binder.bind(proposal.sent)
        except InvalidInput as error:
            invalid = tool.blank_review(proposal.sent, str(error))
            return (yield from query(self._service.propose, replace(proposal, review=invalid)))

        if key is not None and tool.runs_checks:
            probe = replace(proposal, review=tool.blank_review(bound.arguments))
            if known := (yield from query(self._service.find, probe)):
                return known
        proposal = replace(proposal, review=(yield from tool.review(proposal, bound, early=True)))
        if claims and tool.guards:
            # The guards' second run goes first, so that one commit can both allow and claim.
            claims = yield from query(self._service.allows, proposal)
            if claims:
                review = yield from tool.review(proposal, bound, early=False)
                proposal = replace(proposal, review=review)
        self._ready = (tool, bound, Inputs(sent=proposal.sent, arguments=bound.arguments))
        proposal = replace(proposal, run=self._run if claims else None)
        return (yield from self._claiming(functools.partial(self._service.propose, proposal)))

    def _follow(self, call: Call, leave_at: float | None, *, reruns: bool) -> Flow[Call]:
        """Until this run holds the call, the call is over, or it is time to leave."""
        while not (self._holds(call) or self._is_replaced(call)):
            self._obstacle = None
            if is_claimable(call, self._run.id) and (reruns or call.state is not State.UNKNOWN):
                reruns = reruns and call.state is not State.UNKNOWN
                try:
                    call = yield from self._claim(call)
                    continue
                except PolicyError as error:  # the approval keeps until the file is mended
                    self._obstacle = f"the policy file is broken: {error}"
            if (
                call.ended_at
                or call.state in (State.UNKNOWN, State.FORWARDED)
                or _time_left(leave_at) == 0
            ):
                break
            call = yield from self._await_change(call, leave_at)
        return call

    def _await_change(self, call: Call, leave_at: float | None) -> Flow[Call]:
        if call.request and call.state is State.PENDING and self._announced != call.request.id:
            self._announced = call.request.id
            announce(call.request, self._session.url)
        bell = Bell()
        with self._service.subscribe(call.id, bell.ring):
            if self._obstacle:
                yield Sleep(bell, _time_left(leave_at, _RETRY))
            while True:
                try:
                    latest = yield from query(self._service.call, call.id)
                except LedgerError:
                    if _time_left(leave_at) == 0:
                        raise
                    yield Sleep(bell, _time_left(leave_at, _RETRY))
                    continue
                if latest.version != call.version or self._obstacle or _time_left(leave_at) == 0:
                    return latest
                deadline = latest.deadline
                del latest  # thousands may be waiting, and each would keep a second copy
                yield Sleep(bell, _time_left(leave_at, _until(deadline)))

    def _claim(self, call: Call) -> Flow[Call]:
        tool: Tool = yield Invoke(functools.partial(self._find_tool, call.name))
        if (tool.origin, tool.server) != (call.origin, call.server):
            raise NotFound(f"Call {call.id} is for another {call.name}, of origin {call.origin}.")
        inputs = Inputs(sent=call.inputs, arguments=call.arguments)
        if call.sealed:
            inputs = yield from query(self._service.inputs, call)
        try:
            bound = tool.rebind(inputs.sent, inputs.arguments)
        except InvalidInput as error:
            review = tool.blank_review(inputs.arguments, str(error))
        else:
            review = yield from tool.review(call, bound, early=False)
            self._ready = (tool, bound, inputs)
        claim = Claim(version=call.version, review=review, run=self._run, waiter=self._waiter)
        command = functools.partial(self._service.claim, call, claim)
        if call.lease_until:  # the tool is already running, and waited in place
            return (yield from query(command))
        return (yield from self._claiming(command))

    def _claiming(self, command: Callable[[], Call]) -> Flow[Call]:
        self._claimed_at = time.monotonic()
        call: Call = yield Query(command, abandoned=self._give_up)
        return call

    def _give_up(self, call: Call, reason: str = "its caller left just as it was to start") -> Call:
        if call.run_id != self._run.id:
            return self.withdraw(call)
        report = Report(run_id=self._run.id, outcome="cancelled", reason=reason)
        return self._session.leases.report(call, report) or call

    def _execute(self, call: Call) -> Flow[Outcome | Call]:
        """Run the tool under its lease. A resumable one that was left gives back its call."""
        leases, run = self._session.leases, self._run
        leases.keep(call.id, run.id)
        try:
            if time.monotonic() - self._claimed_at > run.lease / 2:
                # This process stalled, and people may since have been told "unknown".
                call = yield from query(self._service.renew, call.id, run.id, run.lease)
                if not self._holds(call):
                    reason = "its process stalled before it could start"
                    return Outcome((yield from query(self._give_up, call, reason)))
            return (yield from self._enter(call))
        finally:
            leases.drop(run.id)

    def _enter(self, call: Call) -> Flow[Outcome | Call]:
        assert self._ready
        (tool, bound, inputs), run_id, scope = self._ready, self._run.id, self._session.scope
        entry = context = None
        if tool.takes_context:
            wait = functools.partial(self._follow, leave_at=None, reruns=False)
            entry = Entry(self._service, call, inputs, wait)
            context = (AsyncContext if tool.is_async else Context)(entry)

        value = error = None
        outer = scope.get()
        scope.set(Scope(call.user, call.chat_id, call.agent_path))  # for the tool's own calls
        try:
            value = yield Invoke(functools.partial(tool.body, bound.values, context))
        except GeneratorExit:
            raise
        except BaseException as raised:
            error = raised
        scope.set(outer)

        interruption = error if _is_interruption(error) else None
        if entry and not interruption:
            if entry.leaving:
                return (yield from query(self._service.ask, call.id, run_id, *entry.leaving))
            error = entry.cut_off or error
        report = _report(run_id, value, error, tool.keeps_unheld_results or bool(call.request))
        record = functools.partial(self._session.leases.report, call, report)
        recorded: Call | None = yield Query(record, essential=True)
        if interruption:
            raise interruption
        if report.outcome == "paused":
            return Outcome(recorded or replace(call, state=State.APPROVED))
        call = recorded or replace(
            call, state=State(report.outcome), result=report.result, reason=report.reason
        )
        if entry:
            entry.call = call
        if call.run_id != run_id or call.state != report.outcome:
            return Outcome(call)
        return Outcome(call, value=value, error=error if report.outcome == "failed" else None)

    def _holds(self, call: Call) -> bool:
        return call.state is State.RUNNING and call.run_id == self._run.id

    def _is_replaced(self, call: Call) -> bool:
        ours = call.run_id == self._run.id
        return self._waiter is not None and call.waiter != self._waiter and not ours

    def _without_running(self, call: Call) -> Outcome:
        if self._is_replaced(call):
            return Outcome(replace(call, state=State.CANCELLED), message=messages.replaced(call))
        if self._obstacle and call.state is State.APPROVED:
            return Outcome(
                call, message=f"{call.name} is approved but can't run yet: {self._obstacle}"
            )
        return Outcome(call)


def _report(run_id: str, value: Any, error: BaseException | None, keep: bool) -> Report:
    if error is None:
        return results.success(run_id, value, keep=keep)
    if isinstance(error, Paused):
        return Report(run_id=run_id, outcome="paused", reason=str(error))
    if isinstance(error, OutcomeUnknown):
        return Report(run_id=run_id, outcome="unknown", reason=clip(error.reason or str(error)))
    if _is_interruption(error):
        reason = f"it was interrupted while it ran ({type(error).__name__})"
        return Report(run_id=run_id, outcome="unknown", reason=reason)
    return Report(run_id=run_id, outcome="failed", reason=clip(describe(error)))


def _is_interruption(error: BaseException | None) -> bool:
    """A cancel, Ctrl-C or exit: the tool was stopped from outside, at no point of its choosing."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_interruption, error.exceptions))
    return error is not None and not isinstance(error, Exception | Suspended)


def _time_left(leave_at: float | None, at_most: float | None = None) -> float | None:
    if leave_at is None:
        return at_most
    left = max(0.0, leave_at - time.monotonic())
    return left if at_most is None else min(left, at_most)


def _until(deadline: datetime | None) -> float | None:
    if deadline is None:
        return None
    left = (deadline - datetime.now(UTC)).total_seconds()
    return left + 0.005 if left > 0 else _RETRY  # the ledger's clock is the one that counts
