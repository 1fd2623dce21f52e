"""Storing grants, and spending them on calls."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

import msgspec
from msgspec.structs import replace

from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.decide import approve_by_grant
from sayso._core.model.call import Call, State
from sayso._core.model.targets import Kind
from sayso._core.rules import grants
from sayso._core.rules.grants import Grant, GrantState, Use
from sayso._core.values import hash_text, in_tenant
from sayso._policy.conditions import Unevaluable
from sayso._policy.grant_terms import covers
from sayso._store.transaction import Transaction

from . import changelog, eligibility, people
from .sql import Where, not_found, to_json, whole_id
from .tenancy import by_tenant, within

_decode = msgspec.json.Decoder(Grant).decode


def obstacle(call: Call) -> str | None:
    """Why no grant may approve this call, or None if one may."""
    if call.ruling.doubts:
        return f"{call.ruling.doubts[0]} can't be evaluated"
    if call.ruling.exceeded:
        return "it is over a budget"
    if call.ruling.forbids_grants:
        return "its rule forbids grants"
    if call.request and call.request.message:
        return "the tool itself asks"
    return None


def answer_new(transaction: Transaction, change: Change, *, may_answer: bool) -> list[str]:
    """Approve a new call if a grant covers it. If none does, return the grants' errors, if any."""
    call = change.call
    rows = transaction.select(
        "SELECT record FROM grants WHERE tool = ? AND expires_at > ?"
        " AND agent IN ('', ?) AND chat_id IN ('', ?) ORDER BY expires_at, seq",
        (_tool(call), change.now.timestamp(), call.agent, call.chat_id or ""),
    )
    doubts = []
    for (record,) in rows:
        grant = _decode(record)
        try:
            if not grants.is_for_tool(grant, call):
                end(transaction, grant.id, "outdated", None)
            elif may_answer and answer(transaction, change, grant):
                return []
        except Unevaluable as problem:
            doubts.append(f"grant {grant.id[:8]} can't be evaluated: {problem}")
    return doubts[:3]


def answer(transaction: Transaction, change: Change, grant: Grant) -> bool:
    """Approve a call with this grant if it covers the call, and record the use."""
    call = change.call
    if would_spend(transaction, grant, call) is None:
        return False
    grant = locked(transaction, grant.id)  # others may have used it since it was read
    if (spent := would_spend(transaction, grant, call)) is None:
        return False
    approve_by_grant(change, use(transaction, grant, call, spent, change.now))
    return True


def use(
    transaction: Transaction, grant: Grant, call: Call, spent: dict[str, Decimal], now: datetime
) -> Grant:
    """Count a use of a grant that this transaction has locked."""
    grant = grants.used(grant, spent, now)
    _save(transaction, grant)
    sql = "INSERT INTO grant_uses (grant_id, number, record) VALUES (?, ?, ?)"
    transaction.defer(sql, (grant.id, grant.uses, to_json(Use(call_id=call.id, at=now))))
    return grant


def live_for_kind(transaction: Transaction, call: Call, kind: Kind) -> list[Grant]:
    sql = "SELECT record FROM grants WHERE tool = ? AND expires_at > ? AND agent = ? ORDER BY seq"
    rows = transaction.select(sql, (_tool(call, kind), transaction.now().timestamp(), call.agent))
    found = (_current(transaction, _decode(record)) for (record,) in rows)
    return [grant for grant in found if grant.state == "live"]


def would_spend(transaction: Transaction, grant: Grant, call: Call) -> dict[str, Decimal] | None:
    """The grant's new totals if it approved this call, or None if it does not cover the call."""
    if grant.state != "live" or (spent := covers(grant, call)) is None:
        return None
    if not grants.is_for_tool(grant, call):
        return None
    if _current(transaction, grant).state != "live":
        return None
    return spent if eligibility.approves_alone(transaction, grant.by, call) else None


def that_approved(transaction: Transaction, call: Call) -> Grant | None:
    """The grant that approved this call, if it has yet to start."""
    grant_id = call.decisions[-1].grant if call.decisions and not call.started_at else None
    return find(transaction, grant_id) if grant_id and call.state is State.APPROVED else None


def lapsed(transaction: Transaction, call: Call, forbidden: bool) -> list[str]:
    """Why the grant that approved this call no longer does."""
    if (grant := that_approved(transaction, call)) is None:
        return []
    if forbidden:
        return ["its rule now forbids grants"]
    is_void = grant.state in ("revoked", "outdated")
    return [f"grant {grant.id[:8]} was {grant.state}"] if is_void else []


def create(transaction: Transaction, grant: Grant) -> None:
    transaction = within(transaction, grant.tenant)
    transaction.defer(
        "INSERT INTO grants (tenant, id, tool, agent, chat_id, expires_at, record)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            grant.tenant or "",
            grant.id,
            _tool(grant, grant.kind),
            grant.agent or "",
            grant.chat_id or "",
            grant.expires_at.timestamp(),
            to_json(grant),
        ),
    )
    # The log is never erased, so it names the arguments and leaves out their values.
    changelog.record(
        transaction,
        "grant_created",
        grant.by,
        grant=grant.id,
        tool=grant.name,
        agent=grant.agent,
        user=grant.user,
        chatId=grant.chat_id,
        callId=grant.call_id,
        same=list(grant.same),
        vary=grant.vary,
        atMost=grant.at_most,
        when=grant.when,
        maxUses=grant.max_uses,
        total=grant.total,
        expiresAt=grant.expires_at,
    )


def find(transaction: Transaction, prefix: str) -> Grant:
    grant_id = whole_id(transaction, "grants", prefix)
    for (record,) in transaction.select("SELECT record FROM grants WHERE id = ?", (grant_id,)):
        return _current(transaction, _decode(record))
    raise not_found("grant", prefix)


def _current(transaction: Transaction, grant: Grant) -> Grant:
    """A grant's current state. It ends when it expires, or when its maker loses access."""
    grant = grants.as_of(grant, transaction.now())
    if grant.state == "live":
        maker = people.find_or_stranger(within(transaction, grant.tenant), grant.by)
        if maker.disowns(grant.authentication, grant.credential, grant.created_at):
            return replace(grant, state="revoked")
    return grant


def newest(transaction: Transaction, *, ended: bool, before: str | None) -> Iterator[Grant]:
    while True:
        where = Where(by_tenant(transaction))
        if not ended:
            where.add("tool IS NOT NULL AND expires_at > ?", transaction.now().timestamp())
        where.given("seq < (SELECT seq FROM grants WHERE id = ?)", before)
        sql = f"SELECT record FROM grants {where} ORDER BY seq DESC LIMIT 200"
        page = [
            _current(transaction, _decode(row[0])) for row in transaction.select(sql, where.values)
        ]
        if not page:
            return
        yield from (grant for grant in page if ended or grant.state == "live")
        before = page[-1].id


def uses(transaction: Transaction, grant_id: str, limit: int) -> list[Use]:
    sql = "SELECT record FROM grant_uses WHERE grant_id = ? ORDER BY number DESC LIMIT ?"
    rows = transaction.select(sql, (grant_id, limit))
    return [msgspec.json.decode(record, type=Use) for (record,) in rows]


def end(transaction: Transaction, grant_id: str, state: GrantState, by: str | None) -> Grant:
    grant = locked(transaction, grant_id)
    # A spent grant may have approved calls that have not started.
    if grant.state in ("live", "spent"):
        grant = replace(grant, state=state, ended_at=transaction.now(), ended_by=by)
        _save(transaction, grant)
        changelog.record(
            within(transaction, grant.tenant), f"grant_{state}", by, grant=grant.id, tool=grant.name
        )
    return grant


def revoke_all(transaction: Transaction, by: str) -> int:
    """Revoke every live grant. A restored ledger needs this, as old grants may be live again."""
    sql = "SELECT id FROM grants WHERE tool IS NOT NULL AND expires_at > ? ORDER BY expires_at, seq"
    rows = transaction.select(sql, (transaction.now().timestamp(),))
    for (grant_id,) in rows:
        end(transaction, grant_id, "revoked", by)
    return len(rows)


def erase_ended(transaction: Transaction, before: datetime) -> None:
    """Erase the argument values in grants that ended before this time."""
    for grant in newest(transaction, ended=True, before=None):
        has_values = grant.same or (grant.kind and grant.kind.words)
        if has_values and grant.ended_at and grant.ended_at < before:
            kind = grant.kind and replace(grant.kind, words="")
            _save(transaction, replace(grant, same={}, kind=kind, reach="Its terms were erased."))


def locked(transaction: Transaction, grant_id: str) -> Grant:
    transaction.lock(f"grant {grant_id}")
    return find(transaction, grant_id)


def _save(transaction: Transaction, grant: Grant) -> None:
    tool = _tool(grant, grant.kind) if grant.state == "live" else None
    sql = "UPDATE grants SET tool = ?, expires_at = ?, record = ? WHERE id = ?"
    transaction.defer(sql, (tool, grant.expires_at.timestamp(), to_json(grant), grant.id))


def _tool(of: Call | Grant, kind: Kind | None = None) -> str:
    """What grants are looked up by. An "always" is found by its kind, and not by its tool."""
    name = f"\0{kind.key}" if kind else of.name
    return hash_text(in_tenant(of.tenant, f"{of.server or ''}\0{name}\0{of.user or ''}"))[:32]
