"""What the person in a chat is told about a call. `for_model` has the words for the model."""

from sayso._core.model.call import Call, Request, State

from .summary import summary_of


def did_not_run(call: Call, *, was_approved: bool) -> str:
    """For a call that ended before it started. Someone who approved it would assume that it ran."""
    approved = " was approved, but" if was_approved else ""
    reason = (call.reason or f"it was {call.state}").rstrip(".")
    if call.state is State.CANCELLED and call.reason and not was_approved:
        return f"“{summary_of(call)}” was cancelled, and did not run: {reason}."
    return f"“{summary_of(call)}”{approved} did not run: {reason}."


def paused(call: Call) -> str:
    """The pause's own reason is left out, as an operator wrote it for colleagues."""
    return f"“{summary_of(call)}” is on hold, because actions like it are paused for now."


def with_why_again(question: str, request: Request) -> str:
    """A request's question, led by the reason why an earlier answer no longer counts."""
    why = "; ".join(request.changes).rstrip(".")
    return f"Asked again, because {why}. {question}" if why else question
