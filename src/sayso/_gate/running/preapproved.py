"""Keeping a `gate.tool` from asking twice when an adapter has already had its call approved."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from sayso._core.errors import InvalidInput
from sayso._core.model.background import background_of
from sayso._core.model.commands import Proposal
from sayso._core.values import same
from sayso._gate.context import RunState
from sayso._gate.flow import Flow
from sayso._gate.results import to_text
from sayso._gate.shared import SharedState
from sayso._gate.tools.tool import Bound, Tool

_open: dict[int, "Pass"] = {}


class Ran(NamedTuple):
    """The result of a tool that ran under a pass. It stands in for an `Outcome`."""

    value: Any

    @property
    def message(self) -> str:
        """The result as text. The adapter that issued the pass tells the model of any edit."""
        return self.value if isinstance(self.value, str) else to_text(self.value)


class Pass:
    """Lets `tool` run once on the approved arguments, if `is_its_caller()` is true at the time.

    The adapter that issues a pass has already claimed the call, using the tool's own checks. It
    also records how the call ends.
    """

    def __init__(
        self, tool: Tool, approved: Any, is_its_caller: Callable[[], bool], state: RunState | None
    ) -> None:
        self.tool = tool
        self.approved = _bound(tool, approved)
        self.is_its_caller = is_its_caller
        self.state = state
        if self.approved and (state or not tool.takes_context):
            _open[id(self)] = self

    def close(self) -> bool:
        """Use up the pass, and return whether it was open. Only one of two threads gets True."""
        return _open.pop(id(self), None) is not None


def use_pass(
    tool: Tool, given: Any, passed: dict[str, Any], runtime: SharedState
) -> Flow[Ran] | None:
    """A flow that runs the tool under an open pass, or None if no pass covers this call."""
    for each in list(_open.values()):
        if each.tool is tool and each.is_its_caller() and (bound := _bound(tool, given)):
            assert each.approved
            if same(bound.arguments, each.approved.arguments) and each.close():
                return _run(tool.with_passed(passed), bound, each.state, runtime)
    return None


def _run(tool: Tool, bound: Bound, state: RunState | None, runtime: SharedState) -> Flow[Ran]:
    scope = runtime.scope.get()  # the adapter's run has set it from the call
    described = Proposal(
        name=tool.name,
        sent=bound.arguments,
        review=tool.blank_review(bound.arguments),
        agent=runtime.agent,
        tenant=scope.tenant,
        user=scope.user,
        chat_id=scope.chat,
        background=background_of(scope.context, None),
    )
    return Ran((yield from tool.enter(state.call if state else described, bound, state)))


def _bound(tool: Tool, given: Any) -> Bound | None:
    with contextlib.suppress(InvalidInput):
        return tool.binder.bind(tool.binder.to_json(given))
    return None
