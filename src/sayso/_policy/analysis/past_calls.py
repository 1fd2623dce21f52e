"""Turning a past call back into a proposal, so that a policy can be tried on it."""

from typing import Literal

from sayso._core.model.call import Call, State
from sayso._core.model.commands import ToolChecks
from sayso._policy.evaluation import TOOL_DOUBT

# What became of the question whether it may run.
Fate = Literal["allowed", "blocked", "granted", "approved", "edited", "denied", "unanswered"]

REFUSED: tuple[Fate, ...] = ("denied", "edited")
PROMPTED: tuple[Fate, ...] = ("approved", "edited", "denied", "unanswered")


def fate_of(call: Call) -> Fate:
    decisions = call.decisions
    if call.state is State.DENIED:
        return "denied"
    if any(decision.edited for decision in decisions):
        return "edited"
    if call.ruling.effect != "ask":
        return "allowed" if call.ruling.effect == "allow" else "blocked"
    if not decisions:
        return "blocked" if call.state is State.BLOCKED else "unanswered"
    if all(decision.grant for decision in decisions):
        return "granted"
    # One yes of the two that were needed is no approval.
    is_met = call.revalidation or call.state is State.APPROVED or not call.ruling.requirements
    return "approved" if is_met else "unanswered"


def as_proposed(call: Call) -> ToolChecks:
    """What the policy was given: the arguments before any edit, and whether the tool asked."""
    arguments = call.arguments if call.original_arguments is None else call.original_arguments
    return ToolChecks(
        arguments=arguments,
        definition=call.definition,
        targets=call.original_targets or call.targets,
        ask=call.tool_asks,
        doubt=f"{TOOL_DOUBT} failed" if TOOL_DOUBT in call.ruling.doubts else None,
    )


def can_be_tried(call: Call) -> bool:
    return not (call.is_rejected or call.erasure)
