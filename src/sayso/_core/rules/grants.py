"""Grants. A grant approves later calls that are like an approved one, within limits."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal

from msgspec.structs import replace

from sayso._core.model.call import Call
from sayso._core.model.commands import ToolChecks
from sayso._core.model.targets import Kind
from sayso._core.record import Record
from sayso._core.values import Arguments, digest

GrantState = Literal["live", "expired", "spent", "revoked", "outdated"]

ALWAYS_IDLE_DAYS = 30  # an "always" ends once it has not been used for this long


class Terms(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How far a grant reaches beyond the call that it is made from.

    Each argument must stay as it was, unless `vary`, `atMost` or `when` names it.
    """

    expires: float = 3600
    uses: int | None = 10
    scope: Literal["chat", "agent", "any"] = "chat"
    vary: tuple[str, ...] = ()  # "*" for all, also those that the call did not have
    at_most: dict[str, Decimal] = {}  # noqa: RUF012 (msgspec copies it)
    when: str | None = None
    total: dict[str, Decimal] = {}  # noqa: RUF012


class Grant(Record, frozen=True, kw_only=True):
    """A grant, which approves later calls within limits. `reach` says in words what it covers.

    `tool_hash` and `places` are for Sayso's own use, and may change or be removed.
    """

    id: str
    state: GrantState = "live"
    reach: str = ""
    by: str
    authentication: str
    credential: str | None = None  # the id of the token or session that it was made with
    created_at: datetime
    expires_at: datetime
    call_id: str  # the call that it was made from
    name: str
    server: str | None
    agent: str | None  # None for any
    tenant: str | None = None
    user: str | None  # None for calls on nobody's behalf
    chat_id: str | None  # None for any
    tool_hash: str
    same: Arguments
    vary: tuple[str, ...]
    at_most: dict[str, Decimal]
    when: str | None
    places: str  # a hash of where the call was made, and where its fixed paths led
    max_uses: int | None
    uses: int = 0
    total: dict[str, Decimal]
    spent: dict[str, Decimal]
    ended_at: datetime | None = None
    ended_by: str | None = None
    kind: Kind | None = None  # for an "always", which covers a kind of call whatever its tool


class Use(Record, frozen=True, kw_only=True):
    call_id: str
    at: datetime


def tool_hash(tool: Call | ToolChecks, *, with_code: bool = True) -> str:
    """A hash of everything about a tool that a claim compares. If it changes, grants lapse."""
    traits = tool.definition
    guards = [(guard.name, guard.version) for guard in tool.guards]
    flags = [traits.idempotent, traits.resumable]
    code = [traits.source_hash] if traits.code and with_code else []
    return digest([tool.schema_hash, traits.version, traits.secret, *flags, guards, *code])


def is_for_tool(grant: Grant, call: Call) -> bool:
    """Whether the tool is unchanged. Grants in a ledger of format 1 have no hash of its code."""
    return grant.tool_hash in (tool_hash(call), tool_hash(call, with_code=False))


def as_of(grant: Grant, now: datetime) -> Grant:
    """The grant, marked as expired if its time is up."""
    if grant.state == "live" and now >= grant.expires_at:
        return replace(grant, state="expired", ended_at=grant.expires_at)
    return grant


def used(grant: Grant, amounts: dict[str, Decimal], now: datetime) -> Grant:
    """The grant after one more use. `amounts` are its new totals."""
    grant = replace(grant, uses=grant.uses + 1, spent=amounts)
    if grant.kind:
        return replace(grant, expires_at=now + timedelta(days=ALWAYS_IDLE_DAYS))
    if grant.uses == grant.max_uses or any(amounts[n] >= most for n, most in grant.total.items()):
        return replace(grant, state="spent", ended_at=now)
    return grant
