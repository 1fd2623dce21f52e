"""Parked runs, as they pass between a gate and its ledger."""

from datetime import datetime
from typing import Any, Literal, Protocol

from sayso._core.errors import InvalidInput
from sayso._core.model.background import check_context
from sayso._core.record import Record
from sayso._core.values import check_name

MAX_STATE = 4_000_000  # bytes of `SavedRun.state`, which with its quotes must fit in an HTTP body

Status = Literal["waiting", "running", "stuck"]


class SavedRun(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A paused run. `state` is any text, and `format` says how to read it: `bytes` is base64."""

    chat_id: str
    user: str | None = None
    tenant: str | None = None
    context: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    state: str = ""
    format: Literal["text", "json", "bytes"] = "text"


class TakenRun(Record, frozen=True, kw_only=True):
    """A parked run that one handler now has."""

    id: str
    saved: SavedRun


class Holder(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Names a parked run, and the `runId` with which a handler took it."""

    id: str
    run_id: str


class ParkedRun(Record, frozen=True, kw_only=True):
    """A parked run without its state. `reason` says why it is stuck."""

    id: str
    agent: str
    tenant: str | None
    user: str | None
    chat_id: str
    status: Status
    reason: str | None
    parked_at: datetime


def check_saved(saved: SavedRun) -> SavedRun:
    """Raise `InvalidInput` unless a run's names, context and state can be stored."""
    check_name(saved.chat_id, "chat")
    if saved.user is not None:
        check_name(saved.user, "user")
    check_context(saved.context)
    try:
        size = len(saved.state.encode())
    except UnicodeError:
        raise InvalidInput("A parked state's text is not valid Unicode. Pass bytes.") from None
    if size > MAX_STATE:
        raise InvalidInput(
            "A parked state is over the limit of 4 MB of text or JSON, or 3 MB of bytes. "
            "Store it yourself, and park a reference to it."
        )
    return saved


class Parking(Protocol):
    """An agent parks and takes its own runs. People retry and discard them."""

    def park(self, agent: str, saved: SavedRun, holder: Holder | None) -> ParkedRun:
        """Keep a run in place of its chat's waiting one. A handler parks again as the `holder`."""

    def take(self, agent: str, run_id: str, lease: float, limit: int) -> list[TakenRun]:
        """Take runs whose chats have no pending request. Repeating a `run_id` gives the same."""

    def renew(self, holder: Holder, lease: float) -> None: ...
    def finish(self, holder: Holder, error: str | None) -> None:
        """Erase a run whose handler has returned, or with an `error` mark it as stuck."""

    def retry(self, parked_id: str, by: str | None) -> ParkedRun: ...
    def discard(self, parked_id: str, by: str | None) -> ParkedRun: ...
    def list(self, *, status: Status | None = None, limit: int = 500) -> list[ParkedRun]:
        """Parked runs, the oldest first."""
