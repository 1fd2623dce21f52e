"""What people can see and do about notices: their own devices, and the channels' status."""

from typing import Literal

from sayso._core.errors import Conflict, Forbidden, NotFound
from sayso._ledger.access import ADMINS, DECIDERS, Part
from sayso._ledger.local import LocalLedger
from sayso._ledger.tables import changelog

from . import status
from .base import Channel
from .channels import push_devices
from .delivery import leases
from .probe import try_channel


class Notifications(Part):
    """An admin sees everyone's failed notices, and anyone else only their own."""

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

    def mend(self, name: str, action: Literal["retry", "dismiss", "forget"]) -> None:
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
