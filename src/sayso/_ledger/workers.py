"""A worker's side of the ledger: saying which tools it has, and taking calls to run."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

from sayso._connect import transport_of
from sayso._contract.bodies import read_reply
from sayso._contract.ledger import Service

from .database import Ledger
from .local import LocalService
from .tables import queue

if TYPE_CHECKING:
    from sayso._client.transport import Transport

# How long other workers leave a taken call alone. If it is still unclaimed, it is offered again.
_RESERVATION = 5.0


class Roster(Protocol):
    """One worker's place among its agent's workers."""

    def attend(self, tools: Mapping[str, str], lease: float) -> None:
        """For `lease` seconds it has these tools, each in an edition. With none, it has left."""

    def take(self, limit: int) -> list[str]:
        """The ids of submitted calls that it should now check, claim and run."""


class LocalRoster:
    def __init__(self, ledger: Ledger, agent: str, worker: str) -> None:
        self._ledger = ledger
        self._who = (agent, worker)

    def attend(self, tools: Mapping[str, str], lease: float) -> None:
        with self._ledger.store.write() as writing:
            queue.attend(writing, *self._who, tools, lease)
        if not tools:
            with self._ledger.store.write() as writing:
                queue.forget_the_past(writing, self._who[0])

    def take(self, limit: int) -> list[str]:
        self._ledger.sweep()  # an idempotent call whose worker died is offered again
        with self._ledger.store.read() as reading:
            if not queue.open_to(reading, *self._who, 1):
                return []
        with self._ledger.store.write() as writing:
            taken = queue.take(writing, *self._who, limit, _RESERVATION)
            return [call_id for call_id in taken if writing.readable_call(call_id)]


class RemoteRoster:
    """The server takes the agent's name from the token."""

    def __init__(self, transport: "Transport", worker: str) -> None:
        self._transport = transport
        self._path = f"/workers/{worker}"

    def attend(self, tools: Mapping[str, str], lease: float) -> None:
        self._transport.send("PUT", self._path, {"tools": tools, "lease": lease}, patience=1)

    def take(self, limit: int) -> list[str]:
        reply = self._transport.send("POST", f"{self._path}/take", {"limit": limit}, patience=1)
        return read_reply(reply, list[str])


def roster_of(service: Service, agent: str, worker: str) -> Roster:
    if isinstance(service, LocalService):
        return LocalRoster(service.database, agent, worker)
    return RemoteRoster(transport_of(service), worker)
