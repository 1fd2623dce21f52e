"""Gated calls in Temporal workflows.

`_workflow.py` is the workflow's side, and `_activities.py` is the worker's. Workflow code imports
this package inside Temporal's sandbox, so it must never import the gate or the ledger at the top.
"""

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
    """Return the activities that `run` needs.

    Register them with the Temporal worker whose process has the gate's tools.
    """
    from ._activities import Activities

    bound = Activities(gate)
    return [bound.run, bound.withdraw]
