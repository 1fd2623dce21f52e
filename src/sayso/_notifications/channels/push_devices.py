"""Storing the browsers in which people have turned notifications on."""

from datetime import datetime

import msgspec

from sayso._core.errors import InvalidInput
from sayso._core.record import Record
from sayso._ledger.tables.tenancy import own
from sayso._store.transaction import Transaction

_MOST = 20


class Device(Record, frozen=True, kw_only=True):
    id: str  # the start of its endpoint's SHA-256, so that a page can find its own
    person: str
    label: str
    endpoint: str
    point: bytes
    auth: bytes
    contact: str  # the inbox's address when it subscribed
    created_at: datetime
    credential: str | None = None  # the id of the session that it subscribed in


def devices(transaction: Transaction, person: str) -> list[Device]:
    sql = "SELECT record FROM devices WHERE person = ? ORDER BY id"
    rows = own(transaction).select(sql, (person,))
    return [msgspec.json.decode(record, type=Device) for (record,) in rows]


def device(transaction: Transaction, device_id: str) -> Device | None:
    rows = transaction.select("SELECT record FROM devices WHERE id = ?", (device_id,))
    return msgspec.json.decode(rows[0][0], type=Device) if rows else None


def owners(transaction: Transaction) -> dict[str, str]:
    """A map from each device's id to its owner."""
    return dict(own(transaction).select("SELECT id, person FROM devices"))


def add(transaction: Transaction, new: Device) -> None:
    """Store a device. A browser belongs to whoever last turned notifications on in it."""
    transaction.lock(f"devices {new.person}")
    if sum(each.id != new.id for each in devices(transaction, new.person)) >= _MOST:
        raise InvalidInput(f"You have notifications on {_MOST} devices already. Remove one.")
    transaction.change(
        "INSERT INTO devices (tenant, id, person, record) VALUES (?, ?, ?, ?) ON CONFLICT (id)"
        " DO UPDATE SET tenant = excluded.tenant, person = excluded.person,"
        " record = excluded.record",
        (transaction.tenant or "", new.id, new.person, msgspec.json.encode(new).decode()),
    )


def remove(transaction: Transaction, device_id: str, person: str) -> bool:
    sql = "DELETE FROM devices WHERE id = ? AND person = ?"
    return bool(transaction.change(sql, (device_id, person)))
