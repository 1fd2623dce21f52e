"""Bringing a history up to date with the ledger.

`Resumption.flow` records the user's answers, runs the approved calls, forwards those that someone
else executes, and writes the results into the history.
"""

import contextlib
import functools
import time
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec import UNSET

from sayso._core.errors import Conflict, Forbidden, InvalidInput, NotFound
from sayso._core.lifecycle.transitions import EXECUTING, WAITING
from sayso._core.model.call import Call, Request, State
from sayso._core.model.commands import read_vote
from sayso._core.wording import for_user
from sayso._gate.flow import Flow, Signal, Sleep, query
from sayso._system.stopping import is_server_stopping
from sayso._system.terminal import visible
from sayso.protocols._validation import Json

from .chat import Chat, model_id
from .history import History, ToolUse
from .record import is_mask, record_result
from .results import write_abandoned, write_call, write_unmatched
from .toolbox import (
    Toolbox,
    provider_tool,
    runs_at_provider,
    runs_in_front_end,
    runs_in_page,
    runs_on_server,
)

RunCall = Callable[[Chat, Call], Flow[None]]

_TIME_TO_REPORT = 600.0
_MOST_OPEN_CALLS = 256
MOVED_ON = "the conversation moved on"


class Resumption:
    """One pass over one history. `recorded` has the calls that were just proposed, by id."""

    def __init__(
        self,
        chat: Chat,
        history: History,
        toolbox: Toolbox,
        wait: float,
        run_call: RunCall,
        recorded: dict[str, Call] | None = None,
    ) -> None:
        self.history = history
        self._chat = chat
        self._toolbox = toolbox
        self._wait = wait
        self._run_call = run_call
        self._recorded = recorded or {}
        steps = history.steps(history.turn_start)
        self._last = steps[-1] if steps else None
        # Only the calls of the model's last reply can still be acted on, so only they are looked up
        # one by one.
        self.open = list(self._last.uses) if self._last else []
        self.abandoned: list[ToolUse] = []
        self.notices: list[str] = []  # tell the user of approved calls that will not run
        if len(self.open) > _MOST_OPEN_CALLS:
            raise InvalidInput(f"The last reply has over {_MOST_OPEN_CALLS} tool calls.")

    @property
    def waiting(self) -> list[ToolUse]:
        return [use for use in self.open if not use.is_finished]

    @property
    def needs_model(self) -> bool:
        if self._last is None:
            return self.history.turn_start > 0
        return not self.waiting and any(
            use.call or use.is_answered or not use.is_provider_run for use in self.open
        )

    def flow(self) -> Flow[None]:
        yield from self._close_earlier_calls()
        for use in self.open:
            use.call = self._recorded.get(use.id)
            if use.call is None:
                yield from query(self._chat.locate, use)
        known = [use for use in self.open if use.call]
        for use in known:
            yield from self._take_client_answer(use)
        yield from self._run(known)
        while not (yield from self._hand_over(known)):
            yield from self._run(known)
        for use in self.open:
            if use.call:
                write_call(use, use.call)
            elif use.result is None or use.responses:
                write_unmatched(use)

    def _close_earlier_calls(self) -> Flow[None]:
        """Cancel the calls that the conversation has moved past, and give each a result."""
        chat = self._chat
        for step in self.history.steps():
            for use in step.uses if step is not self._last else ():
                if use.result:
                    use.requests, use.responses = {}, {}
                elif use.is_provider_run and use.denial:  # a forged no is harmless
                    use.answer(model_id(use.id), False, use.denial.get("reason"))
                else:
                    self.abandoned.append(use)
        if self._last is None and self.history.turn_start:
            # List them from the ledger, to include those of a reply that never reached the client.
            for call in (yield from query(chat.calls, *WAITING)):
                yield from self._cancel(call)
        if not self.abandoned:
            return
        calls = {call.key: call for call in (yield from query(chat.calls, None))}
        still_open = {use.id for use in self.open}
        for use in self.abandoned:
            use.call = calls.get(use.id)
            if use.call and use.call.state in WAITING and use.id not in still_open:
                use.call = yield from self._cancel(use.call)
            write_abandoned(use)

    def _cancel(self, call: Call) -> Flow[Call]:
        """Cancel a waiting call, even an approved one, since a new message may take a yes back."""
        ended: Call = yield from query(self._chat.ledger.calls.cancel, call.id, MOVED_ON)
        # A yes in the history never reached the ledger if the post that carried it failed.
        answers = (
            r for use in self.abandoned if use.id == call.key for r in use.responses.values()
        )
        is_approved = call.state is State.APPROVED or any(each["approved"] for each in answers)
        if call.request and is_approved and ended.state is State.CANCELLED:
            self.notices.append(visible(for_user.did_not_run(ended, was_approved=True)))
        return ended

    def _take_client_answer(self, use: ToolUse) -> Flow[None]:
        """Record what the client says about a call: the user's answer, or a front end's result."""
        assert use.call
        call, request = use.call, use.call.request
        if runs_in_front_end(call) and use.result:
            yield from record_result(self._chat, use, use.result["output"])
        response = use.responses.get(request.id) if request else None
        if not (request and response and call.state is State.PENDING):
            return
        # Someone who both approves and asks for a revision does not want this call as it is.
        approves = response["approved"] and not response.get("revise")
        if approves and not (use.is_exact or use.saw_request):
            use.refusal = (
                "The arguments have changed, or this page rounded a number in them. "
                "Check them again, or approve it on its card."
            )
            return
        vote = read_vote(
            "approve" if approves else "revise" if response.get("revise") else "deny",
            reason=response.get("reason"),
            arguments=_edits(response, request) if approves else None,
            payload=response.get("payload", UNSET) if approves else UNSET,
        )
        try:
            yield from query(self._chat.decide, request, vote)
        except (Conflict, Forbidden, InvalidInput) as error:
            use.refusal = str(error)
        yield from self._reload(use)

    def _run(self, uses: list[ToolUse]) -> Flow[None]:
        """Run this process's calls, and wait a while for those in a page or another request."""
        leave_at, signal = time.monotonic() + self._wait, Signal()
        tried: set[tuple[str, int]] = set()
        while True:
            for use in uses:
                assert use.call
                if _is_ours_to_run(use.call) and (use.id, use.call.version) not in tried:
                    tried.add((use.id, use.call.version))
                    try:
                        yield from self._run_call(self._chat, use.call)
                    except NotFound:
                        reason = "its tool is gone"
                        yield from query(self._chat.ledger.calls.cancel, use.call.id, reason)
                    yield from self._reload(use)
            busy = {use: use.call for use in uses if use.call and self._is_busy(use, use.call)}
            if not busy or time.monotonic() >= leave_at or is_server_stopping():
                return
            with contextlib.ExitStack() as subscriptions:
                for call in busy.values():
                    subscriptions.enter_context(self._chat.ledger.subscribe(call.id, signal.notify))
                for use in busy:
                    yield from self._reload(use)
                if all(use.call and use.call.version == was.version for use, was in busy.items()):
                    yield Sleep(signal, min(1.0, max(0.0, leave_at - time.monotonic())))

    def _is_busy(self, use: ToolUse, call: Call) -> bool:
        if _was_sent_elsewhere(use) and runs_at_provider(call) and call.started_at:
            # Another tab may be talking to the provider now. Its result may still come.
            return (datetime.now(UTC) - call.started_at).total_seconds() < self._wait
        if call.state is State.APPROVED:
            # A call whose pause was just lifted is about to be run by another request.
            is_stopped = call.pause or (call.was_paused and _is_ours_to_run(call))
            return runs_in_page(call) or bool(call.lease_until or is_stopped)
        return call.state is State.RUNNING

    def _hand_over(self, uses: list[ToolUse]) -> Flow[bool]:
        """Forward the approved calls to the front end or the provider, once nothing else waits.

        Forwarding spends an approval, so it must not happen before the answer can be delivered.
        Returns False if another HTTP request got there first, which then forwards the rest too.
        """
        for is_next in (runs_in_front_end, runs_at_provider):
            for use in uses:
                assert use.call
                if any(each.call and _must_end_first(each.call, is_next) for each in uses):
                    return True
                if is_next(use.call) and use.call.state is State.APPROVED:
                    yield from self._forward(use, use.call)
                    if _was_sent_elsewhere(use):
                        return False
        return True

    def _forward(self, use: ToolUse, call: Call) -> Flow[None]:
        hosted = functools.partial(provider_tool, server=call.server)
        find = hosted if runs_at_provider(call) else self._toolbox.find
        runner = self._chat.runtime.forwarder(find, report_within=_TIME_TO_REPORT)
        try:
            yield from runner.resume(call)
        except NotFound:
            yield from query(self._chat.ledger.calls.cancel, call.id, "its tool is gone")
        yield from self._reload(use)
        use.is_handed_over = use.call is not None and use.call.run_id == runner.run_id

    def _reload(self, use: ToolUse) -> Flow[None]:
        assert use.call
        use.call = yield from query(self._chat.ledger.calls.get, use.call.id)


def _edits(response: Json, request: Request) -> Json | None:
    """The user's edits. A client may send every argument back, so an unchanged mask is no edit."""
    given, shown = response.get("editedInput") or {}, request.arguments
    return {n: v for n, v in given.items() if not (is_mask(v) and v == shown.get(n))} or None


def _was_sent_elsewhere(use: ToolUse) -> bool:
    return use.call is not None and use.call.state is State.FORWARDED and not use.is_handed_over


def _is_ours_to_run(call: Call) -> bool:
    is_free = call.state is State.APPROVED and call.lease_until is None
    return runs_on_server(call) and (is_free or call.rerunnable)


def _must_end_first(call: Call, is_next: Callable[[Call], bool]) -> bool:
    if call.state is State.PENDING:
        return True
    is_open = call.state in WAITING or call.state in EXECUTING
    return is_open and not is_next(call) and not runs_at_provider(call)
