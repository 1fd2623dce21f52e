"""What a card needs to know about its reader, and the card as HTML."""

from typing import Any, NamedTuple

from sayso._core.model.call import Request
from sayso._core.model.decision import Requirement
from sayso._core.rules.escalation import Prompt
from sayso._core.rules.rulings import unknown_note

from .fields import form_of
from .rendering import environment

_environment = environment()


class ApprovalProgress(NamedTuple):
    """How far a pending request has come, and what the reader can do about it."""

    progress: list[tuple[Requirement, int | None]]  # each with its approvals so far, if known
    approved_by: list[str]
    obstacle: str | None  # why the reader can't decide
    needs_reason: bool
    next_escalation: Prompt | None = None
    has_approved: bool = False
    wants_passkey: bool = False  # the reader's approval meets more requirements with one
    counts_without_passkey: bool = True


def card_values(request: Request | None, approvals: ApprovalProgress | None) -> dict[str, Any]:
    """The values for card.html. Only a pending request has `approvals`."""
    form = form_of(request) if request and approvals else None
    reason = request and request.reason
    # A person may first sign in after the call that names them was held.
    if request and approvals and not approvals.obstacle and len(request.requirements) == 1:
        reason = request.reason.removesuffix(f"; {unknown_note(request.requirements[0].approvers)}")
    return {"request": request, "approvals": approvals, "form": form, "held_because": reason}


def render_card(request: Request, approvals: ApprovalProgress | None, *, in_chat: bool) -> str:
    """A card for another application's page.

    A chat's reader is the agent's user, who is not shown what is meant for approvers: the
    application's context, the policy's reasons and "Always".
    """
    return _environment.get_template("card.html").render(
        card_values(request, approvals),
        in_chat=in_chat,
        prefix=f"card-{request.id}-",
        full=True,
        has_passkey=False,
    )
