"""Gated calls in Temporal workflows. Workflow code may import this inside the sandbox."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

try:
    from ._workflow import Outcome, run
except ModuleNotFoundError as error:
    if error.name != "temporalio":
        raise
    raise ImportError(
        "sayso.temporal needs Sayso's temporal extra, as in: pip install '.[temporal]'"
    ) from error

if TYPE_CHECKING:
    from sayso._gate.gate import Gate

__all__ = ["Outcome", "activities", "run"]


def activities(gate: "Gate") -> list[Callable[..., Any]]:
    """The activities behind `run`. Give them to the Temporal worker that has the gate's tools."""
    from ._activities import Activities

    bound = Activities(gate)
    return [bound.run, bound.withdraw]
