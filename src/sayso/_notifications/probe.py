"""Testing a channel at once, with a message that asks for nothing."""

import secrets
from datetime import UTC, datetime
from typing import Literal

from sayso._core.record import Record
from sayso._ledger.tables import people

from .base import SHARED, Channel, Notice, Undelivered
from .channels import push_devices
from .delivery.channel_worker import deliver

_ADDRESSES = {"email": "mail address", "slack": "Slack id", "push": "device with push turned on"}


class Probe(Record, frozen=True, kw_only=True):
    channel: str
    result: Literal["sent", "not sent", "failed"]
    detail: str


def try_channel(channel: Channel, person: str) -> Probe:
    """Send a test to the channel's shared address, and to `person` if it can reach them."""
    addresses = _addresses(channel, person)
    try:
        channel.check()
        for address in addresses:
            deliver(channel, Notice(secrets.token_hex(16), "test", datetime.now(UTC), (), address))
    except Undelivered as failure:
        return Probe(channel=channel.name, result="failed", detail=str(failure))
    if not addresses:
        detail = f"{person} has no {_ADDRESSES[channel.route.personal or 'email']}."
        return Probe(channel=channel.name, result="not sent", detail=detail)
    detail = f"A test went to {person}." if any(addresses) else "A test went out."
    return Probe(channel=channel.name, result="sent", detail=detail)


def _addresses(channel: Channel, person: str) -> list[str]:
    route, ledger = channel.route, channel.ledger
    found: list[str | None] = []
    if route.personal and ledger:
        with ledger.database.store.read() as reading:
            if route.personal == "push":
                found = [each.id for each in push_devices.devices(reading, person)]
            elif (known := people.find(reading, person)) and not known.removed:
                found = [known.email if route.personal == "email" else known.slack_id]
    return [*([SHARED] if route.is_shared else []), *filter(None, found)]
