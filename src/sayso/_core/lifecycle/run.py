"""What a run does while it holds a call's lease."""

from sayso._core.errors import Conflict
from sayso._core.model.call import Call, Question, State, Step

from .change import Change, question_hash, question_of


def holds_lease(call: Call, run_id: str) -> bool:
    return call.run_id == run_id and call.lease_until is not None


def renew(change: Change, run_id: str, lease: float) -> None:
    if holds_lease(change.call, run_id):
        change.update(lease_until=change.after(lease))


def ask(change: Change, run_id: str, question: Question, refusal: str | None = None) -> None:
    """Open a request for a running tool's question, unless that question was just asked.

    `refusal` is why the tool could not use the last answer.
    """
    call = change.call
    if not holds_lease(call, run_id):
        return
    asked = question_of(call.request) if call.state is not State.RUNNING else None
    if asked and question_hash(asked) == question_hash(question):
        return
    if call.definition.resumable:
        change.update(run_id=None, lease_until=None)
    change.open_request(
        question,
        description=None,
        input_schema=None,
        details=None,
        supersedes=call.request.id if refusal and call.request else None,
        changes=(refusal,) if refusal else (),
    )


def record_step(change: Change, run_id: str, step: Step) -> None:
    """Record that a step is about to begin or, if it has a result or an error, that it ended."""
    call = change.call
    ended = step.result is not None or step.error is not None
    # A step may end after the lease was lost, but must not begin.
    if call.run_id != run_id or call.ended_at or not (ended or holds_lease(call, run_id)):
        raise Conflict(f"Call {call.id} is {call.state}, so step {step.name!r} can't go on.")
    if step not in call.steps:
        change.update(steps=(*(each for each in call.steps if each.name != step.name), step))
        change.note("step_ended" if ended else "step_began", name=step.name, error=step.error)
