"""`Channel`, the base class of every channel, with its notices, errors and timing."""

import random
from abc import ABC, abstractmethod
from datetime import datetime
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from sayso._contract.records import Person
from sayso._core.model.call import Request
from sayso._core.record import Record

from .section import Section

if TYPE_CHECKING:
    from sayso._ledger.local import LocalLedger


TIMEOUT = 10.0
SHARED = ""  # the address of a channel's own room, topic, list or endpoint
ASKING = ("requested", "escalated", "reminded")  # the events that ask for an answer

AddressKind = Literal["email", "slack", "push"]


class Route(Record, frozen=True, kw_only=True):
    """Which notices a channel gets. It is stored in the ledger, so any sender can route for it."""

    is_shared: bool = True
    personal: AddressKind | None = None  # it also writes to each approver who has such an address
    # After a question, a channel sends nothing more, updates its own messages, or logs every event.
    follows: Literal["questions", "own messages", "everything"] = "questions"
    tools: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    tenants: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()


class Notice(NamedTuple):
    """One message to send. With several requests it is a digest, and with none a test."""

    id: str  # the same on every attempt
    event: str
    at: datetime
    requests: tuple[Request, ...] = ()
    address: str = SHARED
    asked: tuple[Person, ...] = ()  # whom the request waits for, unless this is a digest
    references: tuple[str, ...] = ()  # earlier messages about the request at this address


class Undelivered(Exception):
    """A notice could not be sent. The inbox shows the message, so keep tokens and URLs out of it.

    `fault` says what to retry later: the whole channel, or only this recipient. If the notice
    itself is at fault, it is not retried.
    """

    def __init__(
        self,
        problem: str,
        *,
        fault: Literal["channel", "recipient", "notice"] = "channel",
        retry_after: float | None = None,
    ) -> None:
        super().__init__(problem)
        self.fault = fault
        self.retry_after = retry_after


class Channel(ABC):
    """One way to reach people. A subclass reads its settings in `__init__` and defines `send`."""

    KEYS: ClassVar[tuple[str, ...]]  # the settings that it takes, besides the common ones
    route: Route
    listener_key: str | None = None  # of the channels that share this value, only one listens
    trouble: str | None = None  # why it can't receive answers, if it can't

    def __init__(self, section: Section) -> None:
        self.kind = section.kind
        self.tenant = section.tenant
        self.name = key_of(section.tenant, section.name)
        self.is_private = section.flag("private", default=False)
        self.per_minute = section.number("per_minute", default=5)
        self.inbox = section.inbox
        self.route = Route(
            tools=section.names("tools"),
            agents=section.names("agents"),
            tenants=section.names("tenants"),
            approvers=section.names("approvers"),
        )
        self.ledger: LocalLedger | None = None

    @abstractmethod
    def send(self, notice: Notice) -> str | None:
        """Send a notice, or raise `Undelivered`.

        Return a reference if the message can be updated.
        """

    def check(self) -> None:  # noqa: B027 (optional)
        """Check any settings that sending a message would not exercise."""

    def listen(self) -> None:  # noqa: B027 (optional)
        """Start to receive answers, without blocking."""

    def close(self) -> None:  # noqa: B027 (optional)
        pass

    def link(self, requests: tuple[Request, ...]) -> str | None:
        """The inbox page for these requests.

        It holds no credential, and opening it decides nothing.
        """
        return self.inbox and self.inbox + path_of(requests)


def key_of(tenant: str | None, name: str) -> str:
    """What a channel is stored under, since two tenants may give theirs the same name."""
    return f"{tenant}/{name}" if tenant else name


def path_of(requests: tuple[Request, ...]) -> str:
    return f"/requests/{requests[0].id}" if len(requests) == 1 else "/"


class Timing(NamedTuple):
    poll: float = 0.5  # also the time in which a burst gathers into a digest
    lease: float = 30.0  # on a channel; it is renewed after a third of that
    digest_window: float = 60.0
    # A server answers calls under the same interpreter lock, and they matter more. So while calls
    # come, a channel sleeps for this many times the processor time that it used.
    rest: float = 9.0
    first_retry: float = 1.0
    longest_retry: float = 300.0
    give_up: float = 3 * 86400.0  # on a notice that can't be sent
    keep: float = 7 * 86400.0  # the notices of requests that have ended
    forget: float = 86400.0  # a channel that no sender has in its settings

    def backoff(self, failures: int) -> float:
        wait = min(self.first_retry * 2.0 ** min(failures - 1, 30), self.longest_retry)
        return wait * random.uniform(0.8, 1.0)
