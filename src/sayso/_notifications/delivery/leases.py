"""Registering channels in the ledger. A lease on each one's row lets only one sender use it."""

import msgspec

from sayso._notifications.base import Channel, Timing
from sayso._store.transaction import Transaction

from .routing import catch_up

_FROM_SETTINGS = "SELECT name FROM channels WHERE tenant = ''"


def renew(
    transaction: Transaction, channels: list[Channel], holder: str, lease: float, *, is_first: bool
) -> set[str]:
    """Register these channels and take or renew their leases. Returns the names that are held."""
    transaction.lock("outbox")
    now, held = transaction.now().timestamp(), set()
    known = {name for (name,) in transaction.select(_FROM_SETTINGS)}
    for channel in channels:
        route = msgspec.json.encode(channel.route).decode()
        if channel.name not in known:
            sql = "INSERT INTO channels (name, kind, route, held_until) VALUES (?, ?, ?, 0)"
            transaction.change(sql, (channel.name, channel.kind, route))
        elif is_first:  # after a restart the settings may be fixed, so retry
            sql = "UPDATE channels SET paused_until = 0 WHERE name = ? AND failures > 0"
            transaction.change(sql, (channel.name,))
        if transaction.change(
            "UPDATE channels SET holder = ?, held_until = ?, kind = ?, route = ?, trouble = ?"
            " WHERE name = ? AND (holder = ? OR holder IS NULL OR held_until <= ?)",
            (holder, now + lease, channel.kind, route, channel.trouble, channel.name, holder, now),
        ):
            held.add(channel.name)
    if not known.issuperset(each.name for each in channels):
        # So that the new channel is told of all pending requests.
        transaction.change("DELETE FROM reminders")
    if held:
        catch_up(transaction)
    return held


def take(transaction: Transaction, name: str, holder: str, lease: float) -> bool:
    """Take the lease of a tenant's channel, which is held only while there is something to send."""
    now = transaction.now().timestamp()
    return bool(
        transaction.change(
            "UPDATE channels SET holder = ?, held_until = ?"
            " WHERE name = ? AND (holder IS NULL OR held_until <= ?)",
            (holder, now + lease, name, now),
        )
    )


def release(transaction: Transaction, names: list[str], holder: str) -> None:
    now = transaction.now().timestamp()
    for name in names:
        sql = "UPDATE channels SET holder = NULL, held_until = ? WHERE name = ? AND holder = ?"
        transaction.change(sql, (now, name, holder))


def forget(transaction: Transaction, name: str, unheld_since: float) -> bool:
    """Delete a channel and its notices, unless a sender held it after `unheld_since`."""
    transaction.lock("outbox")
    sql = "DELETE FROM channels WHERE name = ? AND held_until <= ?"
    if not transaction.change(sql, (name, unheld_since)):
        return False
    transaction.change("DELETE FROM notices WHERE channel = ?", (name,))
    return True


def tidy(transaction: Transaction, timing: Timing) -> None:
    """Forget abandoned channels, give up on old notices, and delete older ones."""
    transaction.lock("outbox")
    now = transaction.now().timestamp()
    for (name,) in transaction.select(_FROM_SETTINGS):
        forget(transaction, name, now - timing.forget)
    transaction.change(
        "UPDATE notices SET state = 'failed',"
        " problem = COALESCE(problem, 'The channel was down for too long.')"
        " WHERE state = 'waiting' AND created_at < ?",
        (now - timing.give_up,),
    )
    # Look only at the oldest rows, so that the cost does not grow with the table.
    transaction.change(
        "DELETE FROM notices WHERE seq IN (SELECT seq FROM notices WHERE NOT EXISTS"
        " (SELECT 1 FROM reminders WHERE reminders.request_id = notices.request_id)"
        " ORDER BY seq LIMIT 10000) AND created_at < ?",
        (now - timing.keep,),
    )
