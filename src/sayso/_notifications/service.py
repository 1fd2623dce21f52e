"""What people can see and do about notices: their devices, the channels' status, and tests."""

import secrets
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import urlsplit

from sayso._core.errors import Conflict, Forbidden, InvalidInput, NotFound
from sayso._core.record import Record
from sayso._core.values import check_name
from sayso._ledger.access import ADMINS, DECIDERS, Part
from sayso._ledger.local import LocalLedger
from sayso._ledger.tables import changelog, people

from . import addresses, status, stored
from .base import SHARED, Channel, Notice, Undelivered, key_of
from .channels import push_devices
from .config import tenant_channel
from .delivery import leases
from .delivery.channel_worker import deliver

_ADDRESSES = {"email": "mail address", "slack": "Slack id", "push": "device with push turned on"}


class Probe(Record, frozen=True, kw_only=True):
    channel: str
    result: Literal["sent", "not sent", "failed"]
    detail: str


def try_channel(channel: Channel, person: str, tenant: str | None = None) -> Probe:
    """Send a test to the channel's shared address, and to `person` if it can reach them."""
    to = _addresses(channel, person, tenant)
    try:
        channel.check()
        for address in to:
            deliver(channel, Notice(secrets.token_hex(16), "test", datetime.now(UTC), (), address))
    except Undelivered as failure:
        return Probe(channel=channel.name, result="failed", detail=str(failure))
    if not to:
        detail = f"{person} has no {_ADDRESSES[channel.route.personal or 'email']}."
        return Probe(channel=channel.name, result="not sent", detail=detail)
    detail = f"A test went to {person}." if any(to) else "A test went out."
    return Probe(channel=channel.name, result="sent", detail=detail)


def _addresses(channel: Channel, person: str, tenant: str | None) -> list[str]:
    route, ledger = channel.route, channel.ledger
    found: list[str | None] = []
    if route.personal and ledger:
        with ledger.database.within(tenant).read() as reading:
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
        self._ledger = ledger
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

    def test(self, name: str, servers: Mapping[str, Channel], inbox: str | None) -> str:
        """Send a test on a channel. Of the server's own, a tenant may test only push."""
        tenant, channel = self.actor.tenant, servers.get(name)
        if tenant and (own := stored.find(self._ledger, key_of(tenant, name), inbox)):
            self.actor.require(ADMINS)
            with closing(own):
                return try_channel(own, self.actor.name, tenant).detail
        if tenant and not (channel and channel.kind == "push"):
            raise NotFound("There is no such channel.")
        if channel is None:
            raise NotFound("This server does not have that channel. Run: sayso notify test")
        if not self.actor.is_admin and channel.kind != "push":
            raise Forbidden("Only an admin may test a channel that others read.")
        return try_channel(channel, self.actor.name, tenant).detail

    def put(self, name: str, settings: dict[str, Any]) -> None:
        """Add or replace one of the tenant's own channels."""
        settings = settings | {"name": name}
        channel = tenant_channel(self._own_tenant(), settings, None)
        if url := settings.get("url"):
            addresses.resolve(urlsplit(url.strip()).hostname or "")
        with self.database.write() as writing:
            stored.put(writing, self.database.keys, channel, settings)
            changelog.record(writing, "channel_set", self.actor.name, name=name, type=channel.kind)

    def remove(self, name: str) -> None:
        key = key_of(self._own_tenant(), check_name(name, "A channel's name"))
        with self.database.write() as writing:
            if not stored.remove(writing, key):
                raise NotFound("There is no such channel.")
            changelog.record(writing, "channel_removed", self.actor.name, name=name)

    def _own_tenant(self) -> str:
        self.actor.require(ADMINS)
        if self.actor.tenant is None:
            raise InvalidInput("Name a tenant. The server's own channels are in channels.toml.")
        return self.actor.tenant

    def manage(self, name: str, action: Literal["retry", "dismiss", "forget"]) -> None:
        self.actor.require(ADMINS)
        if action == "forget" and self.actor.tenant:
            self.remove(name)
            return
        with self.database.write() as writing:
            if name not in (each.name for each in status.statuses(writing)):
                raise NotFound("There is no such channel.")
            name = key_of(self.actor.tenant, name)
            if action == "retry":
                status.retry(writing, name)
            elif action == "dismiss":
                status.dismiss(writing, name)
            elif not leases.forget(writing, name, writing.now().timestamp()):
                raise Conflict("That channel is in use. Take it out of the settings first.")
