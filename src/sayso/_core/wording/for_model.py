"""What the model is told about a call. Each message says what ran and what did not."""

import json

from sayso._core.model.call import Call, State
from sayso._core.values import canonical, changed_names, storable, truncate


def for_model(call: Call) -> str:
    """The text to give the model as the tool's output, for a call in any state."""
    name, state = call.name, call.state
    reason = (call.reason or "").rstrip(".")
    if call.settlement:
        found = "it took effect, but its result is lost" if call.settlement.ran else "it did not"
        said = f"{name} was interrupted. A person checked whether it took effect: {found}."
        return f"{said} Their note: {call.reason}" if reason else said
    if state is State.SUCCEEDED:
        return _joined(edit_notice(call), _result_text(call))
    if state is State.FAILED:
        return _joined(edit_notice(call), f"{name} ran and failed: {call.reason}")
    if state is State.UNKNOWN:
        return (
            f"{name} started, but its outcome is unknown: {reason}. It may have taken effect. "
            "Do not call it again; a person must check."
        )
    if state in (State.RUNNING, State.FORWARDED):
        return f"{name} is running and has no result yet."
    if state in (State.PENDING, State.APPROVED):
        progress = "has started and is paused" if call.started_at else "has not run"
        if state is State.APPROVED and call.pause:
            why = f" Their reason: {call.pause.reason}" if call.pause.reason else ""
            return f"{name} {progress}: a person has paused such calls until further notice.{why}"
        if state is State.APPROVED and call.submitted:
            if call.waiting_for_worker:
                return f"{name} {progress}. It is approved, and waits for a worker that has it."
            return f"{name} {progress}. It is approved, and a worker will run it."
        if state is State.APPROVED:
            return f"{name} {progress}. It is approved and will run when the call is resumed."
        changes = call.request.changes if call.request else ()
        again = f" It must be approved again because {'; '.join(changes)}." if changes else ""
        return f"{name} {progress}: it is pending a person's approval.{again}"
    stopped = f"{name} started, then stopped" if call.started_at else f"{name} did not run"
    if call.is_sent_back:
        return f"{stopped}: a person sent it back. {denial_reason(call)}"
    if state is State.DENIED:
        why = f" Their reason: {call.reason}" if reason else " Do not try it again unless asked to."
        return f"{stopped}: a person denied it.{why}"
    if state is State.EXPIRED:
        return f"{stopped}: the request expired, as {reason}."
    if state is State.CANCELLED:
        return f"{stopped}: it was cancelled{f' ({reason})' if reason else ''}."
    return f"{stopped}: {call.reason}"


def denial_reason(call: Call) -> str | None:
    """What to tell the model of a denial, in a protocol that carries only the reason."""
    if call.is_sent_back:
        return f"Revise the call as their note says, and try again. Their note: {call.reason}"
    return call.reason


def edit_notice(call: Call) -> str | None:
    """A sentence that tells the model how a person edited its arguments, or None if nobody did."""
    original = call.original_arguments
    if original is None or not (names := changed_names(original, call.arguments)):
        return None
    edits = ", ".join(
        f"{name}={truncate(canonical(call.arguments.get(name)), 1000)} "
        f"(instead of {truncate(canonical(original.get(name)), 200)})"
        for name in names
    )
    return f"A person changed the arguments before approving. {call.name} ran with {edits}."


def replaced(call: Call) -> str:
    return f"This attempt at {call.name} did not run: an identical, newer one replaced it."


def _result_text(call: Call) -> str:
    if call.result is None:
        why = f": {call.reason}" if call.reason else ""
        return f"{call.name} ran. Its result was not kept{why}."
    return storable(json.loads(call.result)) if call.result.startswith('"') else call.result


def _joined(notice: str | None, text: str) -> str:
    return f"{notice}\n\n{text}" if notice else text
