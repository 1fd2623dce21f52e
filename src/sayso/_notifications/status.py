"""Each channel's status, and what an operator can do about a failure."""

from datetime import UTC, datetime

from sayso._core.record import Record
from sayso._ledger.tables.outbox import backlog
from sayso._store.transaction import Transaction

_GRACE = 30.0  # seconds allowed for another sender to take over, or for a restart


class Status(Record, frozen=True, kw_only=True):
    name: str
    type: str
    has_sender: bool
    waiting: int
    failed: int
    sent_at: datetime | None
    complaint: str | None


class Failure(Record, frozen=True, kw_only=True):
    request_id: str
    channel: str
    person: str | None
    problem: str
    attempts: int
    created_at: datetime
    retry_at: datetime | None


def complaints(transaction: Transaction, person: str | None = None) -> dict[str, str]:
    """Each channel's problem, if it has one.

    With `person`, failures to reach others are left out.
    """
    rows = transaction.select(
        "SELECT name, CASE WHEN held_until < ? AND tenant = '' THEN ?"
        " ELSE COALESCE(problem, trouble,"
        " (SELECT problem FROM notices WHERE channel = name AND problem IS NOT NULL"
        " AND COALESCE(person = ?, TRUE) LIMIT 1)) END FROM channels WHERE tenant = ?",
        (
            transaction.now().timestamp() - _GRACE,
            "Nothing sends on it: no running `sayso serve` or `sayso notify run` has it.",
            person,
            transaction.tenant or "",
        ),
    )
    return {name: complaint for name, complaint in rows if complaint}


def statuses(transaction: Transaction, person: str | None = None) -> list[Status]:
    counts, wrong, now = backlog(transaction), complaints(transaction, person), transaction.now()
    sql = "SELECT name, kind, held_until, sent_at FROM channels WHERE tenant = ? ORDER BY name"
    rows = transaction.select(sql, (transaction.tenant or "",))
    return [
        Status(
            name=name.rpartition("/")[2],
            type=kind,
            has_sender=bool(transaction.tenant) or held_until > now.timestamp(),
            waiting=counts.get(name, (0, 0))[0],
            failed=counts.get(name, (0, 0))[1],
            sent_at=sent_at and _moment(sent_at),
            complaint=wrong.get(name),
        )
        for name, kind, held_until, sent_at in rows
    ]


def failures(transaction: Transaction, person: str | None = None) -> list[Failure]:
    """The latest notices that have not arrived: everyone's, or one person's."""
    rows = transaction.select(
        "SELECT request_id, channel, person, problem, attempts, created_at, state, due_at"
        f" FROM notices WHERE problem IS NOT NULL {'AND person = ?' if person else ''}"
        " AND channel IN (SELECT name FROM channels WHERE tenant = ?)"
        " ORDER BY created_at DESC LIMIT 30",
        (*([person] if person else []), transaction.tenant or ""),
    )
    return [
        Failure(
            request_id=request_id,
            channel=channel.rpartition("/")[2],
            person=to,
            problem=problem,
            attempts=attempts,
            created_at=_moment(created_at),
            retry_at=_moment(due_at) if state == "waiting" else None,
        )
        for request_id, channel, to, problem, attempts, created_at, state, due_at in rows
    ]


def retry(transaction: Transaction, channel: str) -> None:
    transaction.change(
        "UPDATE notices SET state = 'waiting', due_at = ?"
        " WHERE channel = ? AND problem IS NOT NULL",
        (transaction.now().timestamp(), channel),
    )
    transaction.change("UPDATE channels SET paused_until = 0 WHERE name = ?", (channel,))


def dismiss(transaction: Transaction, channel: str) -> None:
    """Stop showing the notices that were given up. Those that are still being retried stay."""
    transaction.change(
        "UPDATE notices SET state = 'dropped', problem = NULL"
        " WHERE channel = ? AND problem IS NOT NULL AND state = 'failed'",
        (channel,),
    )
    transaction.change("UPDATE channels SET problem = NULL WHERE name = ?", (channel,))


def _moment(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
