"""`Outcome`: what a caller gets back, whatever happened to its call."""

import json
from typing import Any

from sayso._core import errors
from sayso._core.model.call import Call, Request, State
from sayso._core.values import Arguments
from sayso._core.wording import for_model

_ERRORS: dict[State, type[errors.CallError]] = {
    State.BLOCKED: errors.Blocked,
    State.DENIED: errors.Denied,
    State.EXPIRED: errors.Expired,
    State.CANCELLED: errors.Cancelled,
    State.FAILED: errors.Failed,
    State.UNKNOWN: errors.OutcomeUnknown,
}
_FROM_LEDGER: Any = object()


class Outcome:
    """The state of a call. `value` is the tool's result, and raises unless the call succeeded."""

    __slots__ = ("_call", "_error", "_message", "_value")

    def __init__(
        self,
        call: Call,
        *,
        value: Any = _FROM_LEDGER,
        error: BaseException | None = None,
        message: str | None = None,
    ) -> None:
        self._call = call
        self._value = value
        self._error = error
        self._message = message

    @property
    def state(self) -> State:
        return self._call.state

    @property
    def call_id(self) -> str:
        return self._call.id

    @property
    def request(self) -> Request | None:
        """The call's latest request, if anyone was asked."""
        return self._call.request

    @property
    def arguments(self) -> Arguments:
        """What ran or would run, after any edit, with secrets masked."""
        return self._call.arguments

    @property
    def message(self) -> str:
        """The text to give the model as the tool's output."""
        return self._message or for_model.for_model(self._call)

    @property
    def edit_notice(self) -> str | None:
        """If a person changed the arguments, the part of `message` that says so."""
        return for_model.edit_notice(self._call)

    @property
    def value(self) -> Any:
        """The tool's result. Unless the call succeeded, this raises the error that says why."""
        call = self._call
        if call.state is not State.SUCCEEDED:
            raise self._error or error_of(call, self.message)
        if self._value is not _FROM_LEDGER:
            return self._value
        return self.message if call.result is None else json.loads(call.result)

    def __repr__(self) -> str:
        return f"Outcome({self._call.name!r}, state={self.state!r}, call_id={self.call_id!r})"


def call_of(outcome: Outcome) -> Call:
    """The ledger's record behind an outcome. This is not part of the public API."""
    return outcome._call  # noqa: SLF001


def error_of(call: Call, message: str | None = None) -> errors.CallError:
    """The error that says why a call has no result."""
    kind, text = _ERRORS.get(call.state, errors.Pending), message or for_model.for_model(call)
    return kind(text, call_id=call.id, reason=call.reason, by=call.by)
