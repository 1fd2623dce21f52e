"""What people can see and do about notices: their devices, the channels' status, and tests."""

import secrets
from datetime import UTC, datetime
from typing import Literal

from sayso._core.errors import Conflict, Forbidden, NotFound
from sayso._core.record import Record
from sayso._ledger.access import ADMINS, DECIDERS, Part
from sayso._ledger.local import LocalLedger
from sayso._ledger.tables import changelog, people

from . import status
from .base import SHARED, Channel, Notice, Undelivered
from .channels import push_devices
from .delivery import leases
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


class Notifications(Part):
    """Notices as one person sees them. Only an admin sees failures to reach other people."""

    roles = DECIDERS

    def __init__(self, ledger: LocalLedger) -> None:
        super().__init__(ledger.database, ledger.actor)
        self._only = None if self.actor.is_admin else self.actor.name

    def complaints(self) -> dict[str, str]:
        with self.database.read() as reading:
            return status.complaints(reading, self._only)

    def statuses(self) -> list[status.Status]:
        with self.database.read() as reading:
            return status.statuses(reading, self._only)

    def failures(self) -> list[status.Failure]:
        with self.database.read() as reading:
            return status.failures(reading, self._only)

    def devices(self) -> list[push_devices.Device]:
        with self.database.read() as reading:
            return push_devices.devices(reading, self.actor.name)

    def remove_device(self, device: str) -> None:
        with self.database.write() as writing:
            if not (device.isalnum() and push_devices.remove(writing, device, self.actor.name)):
                raise NotFound("You have no such device.")
            changelog.record(writing, "device.removed", self.actor.name, device=device)

    def test(self, channel: Channel) -> str:
        if not self.actor.is_admin and channel.kind != "push":
            raise Forbidden("Only an admin may test a channel that others read.")
        return try_channel(channel, self.actor.name).detail

    def manage(self, name: str, action: Literal["retry", "dismiss", "forget"]) -> None:
        self.actor.require(ADMINS)
        with self.database.write() as writing:
            if name not in (each.name for each in status.statuses(writing)):
                raise NotFound("There is no such channel.")
            if action == "retry":
                status.retry(writing, name)
            elif action == "dismiss":
                status.dismiss(writing, name)
            elif not leases.forget(writing, name, writing.now().timestamp()):
                raise Conflict("That channel is in use. Take it out of the settings first.")
