"""Hold an AI agent's risky tool call until a person approves, edits or denies it."""

from typing import TYPE_CHECKING, Any

from ._core.errors import (
    Blocked,
    Cancelled,
    Conflict,
    Denied,
    Error,
    Expired,
    Failed,
    Forbidden,
    InvalidInput,
    LedgerError,
    NotFound,
    OutcomeUnknown,
    Pending,
    PolicyError,
)

if TYPE_CHECKING:
    from ._core.model.call import Pause, Request
    from ._core.model.decision import Ask, Decision
    from ._core.rules.grants import Grant
    from ._gate.context import AsyncContext, Context
    from ._gate.gate import Gate
    from ._gate.outcome import Outcome
    from ._gate.parking import Parked
    from ._gate.tools.guards import Guard, ToolCall
    from ._gate.tools.injection import Inject
    from ._previews.kinds import Diff, Table

__all__ = [
    "Ask",
    "AsyncContext",
    "Blocked",
    "Cancelled",
    "Conflict",
    "Context",
    "Decision",
    "Denied",
    "Diff",
    "Error",
    "Expired",
    "Failed",
    "Forbidden",
    "Gate",
    "Grant",
    "Guard",
    "Inject",
    "InvalidInput",
    "LedgerError",
    "NotFound",
    "Outcome",
    "OutcomeUnknown",
    "Parked",
    "Pause",
    "Pending",
    "PolicyError",
    "Request",
    "Table",
    "ToolCall",
]

# Loaded on first use, so that a command which needs none of them starts quickly.
_MODULES = {
    "Ask": "_core.model.decision",
    "AsyncContext": "_gate.context",
    "Context": "_gate.context",
    "Decision": "_core.model.decision",
    "Diff": "_previews.kinds",
    "Gate": "_gate.gate",
    "Grant": "_core.rules.grants",
    "Guard": "_gate.tools.guards",
    "Inject": "_gate.tools.injection",
    "Outcome": "_gate.outcome",
    "Parked": "_gate.parking",
    "Pause": "_core.model.call",
    "Request": "_core.model.call",
    "Table": "_previews.kinds",
    "ToolCall": "_gate.tools.guards",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'sayso' has no attribute {name!r}")
        import importlib

        globals()[name] = getattr(importlib.import_module(f"sayso.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
