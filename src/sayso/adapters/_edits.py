"""Showing a person's edit to the app's own callbacks.

Those callbacks run before the gate, so without this an edit would get past them.
"""

import copy
import functools
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from sayso._core.errors import describe
from sayso._core.model.call import Call
from sayso._core.values import truncate
from sayso._gate.flow import Flow, Invoke
from sayso._gate.tools.tool import Bound

from ._arguments import sent_form

Verdict = dict[str, Any] | str  # the arguments that the callbacks hand on, or why one refuses
Recheck = Callable[[dict[str, Any]], Verdict | Awaitable[Verdict]]


class HandlerCalled(BaseException):
    """Stops a callback that wraps a tool, at the point where it would call the tool."""

    def __init__(self, given: Any) -> None:
        self.given = given


def stop(given: Any) -> NoReturn:
    raise HandlerCalled(given)


async def astop(given: Any) -> NoReturn:
    raise HandlerCalled(given)


def refusal_of_edit(recheck: Recheck, call: Call, bound: Bound) -> Flow[str | None]:
    """Why the app's callbacks don't accept this call's edit. None if they do, or there is none."""
    edited = {name for decision in call.decisions for name in decision.edited}
    if not edited:
        return None
    try:
        verdict = yield Invoke(functools.partial(recheck, copy.deepcopy(bound.values)))
    except Exception as error:
        verdict = describe(error)
    if isinstance(verdict, str):
        return truncate(f"one of the app's own checks refused it: {verdict}")
    for name in sorted(edited & bound.values.keys() & verdict.keys()):
        if verdict[name] not in (bound.values[name], sent_form(bound.values).get(name)):
            return f"one of the app's own checks would change {name}"
    return None
