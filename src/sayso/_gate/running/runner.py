"""`CallRunner`, which takes one call from proposal to outcome."""

import contextlib
import functools
import time
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from sayso._contract.ledger import Inputs, Ledger
from sayso._core.errors import Error, InvalidInput, NotFound, PolicyError
from sayso._core.lifecycle.claim import is_claimable
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.background import background_of
from sayso._core.model.call import Call, State
from sayso._core.model.commands import Claim, Proposal, Run, ToolChecks
from sayso._core.values import parse
from sayso._core.wording import for_model
from sayso._gate.context import RunState
from sayso._gate.flow import Flow, Invoke, Query, RunInToolMode, Signal, Sleep, query
from sayso._gate.outcome import Outcome, call_of
from sayso._gate.shared import Scope, SharedState
from sayso._gate.tools.tool import Tool
from sayso._policy.evaluation import TOOL_DOUBT
from sayso._system import tracing
from sayso._system.ids import new_id
from sayso._system.terminal import visible
from sayso._undo import keep

from .execution import Checked, execute, give_up, holds
from .waiting import RETRY, announce, leaving_time, next_change, time_left, warn

Tools = Tool | Callable[[str], Any]  # a tool, or a sync or async function that finds one by name


def withdraw(ledger: Ledger, call: Call, reason: str = "its caller stopped waiting") -> Call:
    """Cancel a call if it is still pending or approved, and return its latest state."""
    call = ledger.calls.get(call.id)
    return ledger.calls.cancel(call.id, reason) if call.state in WAITING else call


def inputs_of(ledger: Ledger, call: Call) -> Flow[Inputs]:
    """A call's arguments, with any secrets revealed."""
    if call.sealed:
        return (yield from query(ledger.calls.inputs, call))
    return Inputs(sent=call.inputs, arguments=call.arguments)


class CallRunner:
    """Takes one call through the gate: propose, wait for a decision, check again, claim and run.

    Get one from `GateRuntime.runner` or `GateRuntime.forwarder`, which explain the options.
    """

    def __init__(
        self,
        runtime: SharedState,
        tools: Tools,
        wait: float | None,
        *,
        match_retry: bool = False,
        withdraws: bool = False,
        report_within: float | None = None,
        is_worker: bool = False,
        run_id: str | None = None,
    ) -> None:
        self._runtime = runtime
        self._ledger = runtime.ledger
        self._find_tool = (lambda _: tools) if isinstance(tools, Tool) else tools
        self._is_worker = is_worker
        self._withdraws = withdraws
        self._enters_tool = report_within is None
        self._leave_at = leaving_time(wait)
        self._waiter = new_id() if match_retry else None
        # A forwarded call can't ask questions. So if the tool may ask, its call is claimed as an
        # ordinary run, which the caller hands to the executor together with `run_state`.
        forward = None if isinstance(tools, Tool) and tools.takes_context else report_within
        lease = forward or runtime.leases.lease
        self._run = Run(id=run_id or new_id(), lease=lease, forward=bool(forward))
        self._claimed_at = 0.0
        self._checked: Checked | None = None
        self._announced: str | None = None  # the id of the request that the user was told about
        self._obstacle: str | None = None  # why an approved call can't be claimed now
        self._warned_of: str | None = None

    @property
    def is_held(self) -> bool:
        """Whether this runner has begun to wait for a person."""
        return self._announced is not None

    @property
    def run_id(self) -> str:
        return self._run.id

    def run(
        self, name: str, given: Any, key: str | None, scope: Scope, place: str | None = None
    ) -> Flow[Outcome]:
        """Propose a call, then continue as `resume` does."""
        call = yield from self.propose(name, given, key, scope, place, claims=True)
        return (yield from self.resume(call))

    def resume(self, call: Call) -> Flow[Outcome]:
        """Wait for the call to be approved, claim it and run it. Returns early if `wait` ends."""
        while True:
            call = yield from self._wait_and_claim(call, self._leave_at, reruns=True)
            call = yield from self._keep_copies(call)
            if not (self._enters_tool and self.holds(call)):
                return self._without_running(call)
            assert self._checked
            flow = execute(
                self._runtime, self._run, call, self._checked, self._claimed_at, self._wait_in_tool
            )
            ended: Outcome | Call = yield RunInToolMode(flow, self._checked.tool.is_async)
            if self._checked.tool.edited_paths(call.targets):
                yield from query(keep.note_result, call)
            if isinstance(ended, Outcome):
                return ended
            call, self._run = ended, replace(self._run, id=new_id())

    def holds(self, call: Call) -> bool:
        return holds(self._run, call)

    def run_state(self, call: Call) -> RunState:
        """The state for the tool's `Context`, when the caller enters the tool itself."""
        assert self._checked
        return RunState(self._ledger, call, self._checked.inputs, self._wait_in_tool)

    def run_for_agent(self, name: str, given: Any, key: str, scope: Scope) -> Flow[Outcome]:
        """`run`, for an agent framework, which gives its model exactly one result for each call.

        It returns when the call is over, or when it is held and the framework can pause. If the
        framework can't pause, which is what `withdraws` says, no open request is left behind.
        """
        call = yield from self.propose(name, given, key, scope, claims=True)
        try:
            while True:
                outcome = yield from self.resume(call)
                call = call_of(outcome)
                # No framework wakes up when a pause is lifted or the policy file is repaired.
                is_stopped = call.state is State.APPROVED and bool(call.pause or self._obstacle)
                runs_elsewhere = call.lease_until and call.run_id != self._run.id
                if not (runs_elsewhere or (is_stopped and not self._withdraws)):
                    break
                call = yield from self._wait_until_unblocked(call)
        except GeneratorExit:
            raise
        except BaseException:
            if self._withdraws:
                with contextlib.suppress(Error):
                    yield Query(functools.partial(withdraw, self._ledger, call), essential=True)
            raise
        # A tool that was left because its nested agent paused will be entered again.
        was_left = call.state is State.APPROVED and call.started_at is not None
        if call.state in WAITING and self._withdraws and not was_left:
            # The model is about to get its one result, so a later approval could never be used.
            reason = "it was not approved while the agent waited"
            return Outcome((yield from query(withdraw, self._ledger, call, reason)))
        return outcome

    def _wait_until_unblocked(self, call: Call) -> Flow[Call]:
        """Wait until a pause, a broken policy or another caller's run ends, ignoring `wait`."""
        if self._obstacle:
            return (yield from self._wait_for_policy_fix(call, None))
        while (call.pause and call.state is State.APPROVED) or (
            call.lease_until and call.run_id != self._run.id
        ):
            call = yield from self._wait_for_change(call, None)
        return call

    def collect(self, outcome: Outcome) -> Flow[None]:
        """Record that the caller has this outcome, so that its next identical call is a new one."""
        call = call_of(outcome)
        is_final = call.state not in (State.PENDING, State.APPROVED, State.RUNNING)
        waiter = self._waiter or call.waiter
        if waiter and call.was_held and is_final and not call.collected:
            yield from query(self._ledger.calls.collect, outcome.call_id, waiter)

    def propose(
        self,
        name: str,
        given: Any,
        key: str | None,
        scope: Scope,
        place: str | None = None,
        *,
        claims: bool,
        submitted: bool = False,
    ) -> Flow[Call]:
        """Validate and check a call, and record it in the ledger, even if it is invalid.

        With `claims`, a call that the policy allows is claimed in the same transaction.
        """
        if key is not None:
            self._waiter = None  # a key already says which call this is
        said = scope.model_said
        proposal = Proposal(
            name=name,
            sent={},
            review=ToolChecks(arguments={}),
            agent=self._runtime.agent,
            agent_path=scope.agent_path,
            tenant=scope.tenant,
            user=scope.user,
            chat_id=scope.chat,
            key=key,
            waiter=self._waiter,
            place=place,
            submitted=submitted,
            trace=tracing.traceparent(),
            background=background_of(scope.context, None if callable(said) else said),
        )
        try:
            tool: Tool = yield Invoke(functools.partial(self._find_tool, name))
        except NotFound as error:
            unknown = replace(proposal.review, invalid=str(error))
            return (yield from query(self._ledger.calls.propose, replace(proposal, review=unknown)))

        proposal = replace(proposal, server=tool.server, origin=tool.origin)
        try:
            if isinstance(given, InvalidInput):  # the adapter could not read the arguments
                raise given
            if isinstance(given, (str, bytes)):
                given = parse(given or "{}", "arguments")
            proposal = replace(proposal, sent=tool.binder.to_json(given))
            bound = tool.binder.bind(proposal.sent)
        except InvalidInput as error:
            invalid = tool.blank_review(proposal.sent, str(error))
            return (yield from query(self._ledger.calls.propose, replace(proposal, review=invalid)))

        # A call that is already recorded under this key need not run its checks again.
        if key is not None and tool.runs_checks:
            probe = replace(proposal, review=tool.blank_review(bound.arguments))
            if known := (yield from query(self._ledger.calls.find, probe)):
                return known
        review = yield from tool.review(proposal, bound, self._runtime, early=True)
        allows = self._ledger.calls.allows
        if callable(said) and not (yield from query(allows, replace(proposal, review=review))):
            background = background_of(scope.context, (yield Invoke(said)))
            proposal = replace(proposal, background=background)
        claims = claims and not tool.unfilled
        if claims and tool.guards:
            # Run the guards for the second time now, so that one commit can both allow and claim.
            claims = yield from query(self._ledger.calls.allows, replace(proposal, review=review))
            if claims:
                review = yield from tool.review(proposal, bound, self._runtime, early=False)
        self._checked = Checked(tool, bound, Inputs(sent=proposal.sent, arguments=bound.arguments))
        proposal = replace(proposal, review=review, run=self._run if claims else None)
        call: Call = yield self._claiming(functools.partial(self._ledger.calls.propose, proposal))
        return call

    def _wait_and_claim(self, call: Call, leave_at: float | None, *, reruns: bool) -> Flow[Call]:
        """Wait and claim until this run holds the call, the call ends, or `leave_at` is reached.

        With `reruns`, an idempotent call whose outcome is unknown may be claimed once more.
        """
        while not (self.holds(call) or self._is_replaced(call)):
            self._obstacle = None
            if self._may_claim(call) and (reruns or call.state is not State.UNKNOWN):
                reruns = reruns and call.state is not State.UNKNOWN
                try:
                    call = yield from self._claim(call)
                    continue
                except PolicyError as error:  # the approval stays valid until the file is fixed
                    self._obstacle = f"the policy file is broken: {error}"
            if (
                call.ended_at
                or call.state in (State.UNKNOWN, State.FORWARDED)
                or time_left(leave_at) == 0
            ):
                break
            if self._obstacle:
                call = yield from self._wait_for_policy_fix(call, leave_at)
            else:
                call = yield from self._wait_for_change(call, leave_at)
        return call

    def _keep_copies(self, call: Call) -> Flow[Call]:
        """Copy the files that a claimed call will change. If that fails, the call does not run."""
        is_claimed = call.run_id == self._run.id and call.state in (State.RUNNING, State.FORWARDED)
        if not (is_claimed and self._checked and self._checked.tool.edited_paths(call.targets)):
            return call
        tool, arguments = self._checked.tool, self._checked.bound.arguments

        def keep_or_give_up() -> Call:
            assert tool.workspace
            try:
                keep.keep(call, arguments, tool.workspace)
            except OSError as error:
                if TOOL_DOUBT not in call.ruling.doubts:  # otherwise its approver was warned
                    reason = f"no copy could be kept to undo it: {error}"
                    return give_up(self._runtime, self._run, call, reason)
            return call

        kept: Call = yield Query(keep_or_give_up, abandoned=self._give_up)
        return kept

    def _wait_in_tool(self, call: Call) -> Flow[Call]:
        """Wait for the answer to a question, for a tool that stays running while it waits."""
        return self._wait_and_claim(call, None, reruns=False)

    def _wait_for_policy_fix(self, call: Call, leave_at: float | None) -> Flow[Call]:
        """Warn once that the policy is broken, sleep briefly, and read the call again."""
        if self._warned_of != self._obstacle:
            self._warned_of = self._obstacle
            warn(visible(self._cannot_run(call)))
        yield Sleep(Signal(), time_left(leave_at, RETRY))
        return (yield from next_change(self._ledger, call, leave_at, at_once=True))

    def _cannot_run(self, call: Call) -> str:
        return f"{call.name} is approved but can't run yet: {self._obstacle}"

    def _may_claim(self, call: Call) -> bool:
        return is_claimable(call, self._run.id) and (self._is_worker or not call.submitted)

    def _wait_for_change(self, call: Call, leave_at: float | None) -> Flow[Call]:
        if call.request and call.state is State.PENDING and self._announced != call.request.id:
            self._announced = call.request.id
            announce(call.request, self._runtime.url)
        return (yield from next_change(self._ledger, call, leave_at))

    def _claim(self, call: Call) -> Flow[Call]:
        """Run the tool's checks again, and ask the ledger to start this run."""
        tool: Tool = yield Invoke(functools.partial(self._find_tool, call.name))
        if (tool.origin, tool.server) != (call.origin, call.server):
            raise NotFound(f"Call {call.id} is for another {call.name}, of origin {call.origin}.")
        if tool.unfilled:  # before the claim, so that the approval is not spent
            raise InvalidInput(
                f"{call.name} can't run here, since only a direct caller can pass its "
                f"{tool.unfilled[0]!r}. Call it directly, or give its Inject a function."
            )
        inputs = yield from inputs_of(self._ledger, call)
        try:
            bound = tool.rebind(inputs.sent, inputs.arguments)
        except InvalidInput as error:
            review = tool.blank_review(inputs.arguments, str(error))
        else:
            review = yield from tool.review(call, bound, self._runtime, early=False)
            self._checked = Checked(tool, bound, inputs)
        claim = Claim(version=call.version, review=review, run=self._run, waiter=self._waiter)
        command = functools.partial(self._ledger.calls.claim, call, claim)
        # A call that has a lease is already inside its tool, so there is no start to give up.
        claimed: Call = yield Query(command) if call.lease_until else self._claiming(command)
        return claimed

    def _claiming(self, command: Callable[[], Call]) -> Query:
        """A query that may claim the call. If the caller is cancelled meanwhile, it is given up."""
        self._claimed_at = time.monotonic()
        return Query(command, abandoned=self._give_up)

    def _give_up(self, call: Call) -> Call:
        if call.run_id != self._run.id:
            return withdraw(self._ledger, call) if self._withdraws else call
        return give_up(self._runtime, self._run, call, "its caller left just as it was to start")

    def _is_replaced(self, call: Call) -> bool:
        """Whether a retry has taken this call over."""
        return self._waiter not in (None, call.waiter) and call.run_id != self._run.id

    def _without_running(self, call: Call) -> Outcome:
        tracing.waited(call)
        if self._is_replaced(call):
            return Outcome(replace(call, state=State.CANCELLED), message=for_model.replaced(call))
        if self._obstacle and call.state is State.APPROVED:
            return Outcome(call, message=self._cannot_run(call))
        return Outcome(call)
