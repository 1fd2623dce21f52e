"""Every error that Sayso raises.

Error
├── InvalidInput     what you passed can't be used; nothing changed
├── NotFound
├── Conflict         someone or something got there first
├── Forbidden
├── PolicyError
├── LedgerError
└── CallError        a call gave no result
    ├── Pending, Denied, Blocked, Expired, Cancelled
    ├── Failed
    └── OutcomeUnknown
"""

from collections.abc import Iterable
from typing import ClassVar


class Error(Exception):
    """The base of all of Sayso's errors. `code` is stable, and the message is for people."""

    code: ClassVar[str] = "error"


class InvalidInput(Error, ValueError):
    """The input can't be used. Nothing was changed."""

    code = "invalid_input"


class NotFound(Error, LookupError):
    """There is no such call, request or tool."""

    code = "not_found"


class Conflict(Error):
    """The call or request has already changed. `by` names who decided first, if someone did."""

    code = "conflict"

    def __init__(self, message: str, *, by: str | None = None) -> None:
        super().__init__(message)
        self.by = by


class RunConflict(Conflict):
    """This run no longer holds the call's lease, so its tool must stop."""

    def __init__(self, message: str, *, call_id: str) -> None:
        super().__init__(message)
        self.call_id = call_id


class Forbidden(Error):
    """This person may not do that."""

    code = "forbidden"


class TooManyPending(Forbidden):
    """The agent has as many pending requests as the server lets one agent have."""

    code = "too_many_pending"


class PolicyError(Error):
    """The policy file can't be read or is not valid."""

    code = "policy_error"


class LedgerError(Error):
    """The ledger or its key can't be read or written."""

    code = "ledger_error"


class CallError(Error):
    """A call gave no result. The message is written for the model."""

    def __init__(
        self, message: str, *, call_id: str = "", reason: str | None = None, by: str | None = None
    ) -> None:
        super().__init__(message)
        self.call_id = call_id
        self.reason = reason
        self.by = by


class Pending(CallError):
    """The wait ran out before the call ended. Pass `call_id` to `Gate.resume` later."""

    code = "pending"


class Denied(CallError):
    """A person said no. `by` is who, and `reason` is their message, if they gave one."""

    code = "denied"


class Blocked(CallError):
    """The arguments were invalid, or a guard or the policy refused the call."""

    code = "blocked"


class Expired(CallError):
    """The request was not answered, or its approval not used, in time."""

    code = "expired"


class Cancelled(CallError):
    """The call was cancelled or replaced."""

    code = "cancelled"


class Failed(CallError):
    """The tool failed in an earlier run, so its own exception is not available."""

    code = "failed"


class OutcomeUnknown(CallError):
    """The tool started and nobody knows whether it took effect. A person must settle it."""

    code = "outcome_unknown"


def suggest(word: str, choices: Iterable[str]) -> str:
    """A hint for a misspelt word: the closest of `choices`, or else a list of them."""
    import difflib

    known = sorted(choices)
    if nearest := difflib.get_close_matches(word[:100], known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    if not known:
        return "There are none."
    return f"Use one of: {', '.join(known[:30])}{', ...' if len(known) > 30 else ''}."


def describe(error: BaseException) -> str:
    """An exception as one short text, even when its own `__str__` is broken."""
    try:
        text = str(error)
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
