"""Storing the channels that tenants make. All of their settings are sealed."""

from typing import Any

from sayso._core.errors import InvalidInput
from sayso._ledger.local import LocalLedger
from sayso._ledger.tables.sql import to_json
from sayso._receipts.keys import Keys
from sayso._store.transaction import Transaction

from .base import Channel
from .config import tenant_channel

_MOST = 10


def put(writing: Transaction, keys: Keys, channel: Channel, settings: dict[str, Any]) -> None:
    writing.lock(f"channels {channel.tenant}")
    if len(writing.select("SELECT 1 FROM channels WHERE name <> ?", (channel.name,))) >= _MOST:
        raise InvalidInput(f"You have {_MOST} channels, which is the limit. Remove one.")
    sealed = keys.seal(f"channel {channel.name}", settings)
    writing.change(
        "INSERT INTO channels (tenant, name, kind, route, settings, held_until)"
        " VALUES (?, ?, ?, ?, ?, 0) ON CONFLICT (name) DO UPDATE SET kind = excluded.kind,"
        " route = excluded.route, settings = excluded.settings, paused_until = 0, failures = 0,"
        " problem = NULL",
        (channel.tenant, channel.name, channel.kind, to_json(channel.route), sealed),
    )


def remove(writing: Transaction, name: str) -> bool:
    writing.lock("outbox")
    if not writing.change("DELETE FROM channels WHERE name = ? AND tenant <> ''", (name,)):
        return False
    writing.change("DELETE FROM notices WHERE channel = ?", (name,))
    return True


def find(ledger: LocalLedger, name: str, inbox: str | None) -> Channel | None:
    """The stored channel of this name. It gets a ledger that holds only its own tenant."""
    if not name.isprintable():
        return None
    with ledger.database.read() as reading:
        sql = "SELECT tenant, settings FROM channels WHERE name = ? AND tenant <> ''"
        rows = reading.select(sql, (name,))
    for tenant, sealed in rows:
        settings = ledger.database.keys.unseal(f"channel {name}", sealed)
        channel = tenant_channel(tenant, settings, inbox)
        channel.ledger = ledger.within(tenant)
        return channel
    return None
