"""What every channel is: where it sends, what it is handed, and how it fails."""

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
SHARED = ""  # the recipient that stands for a channel's own room, topic, list or endpoint
ASKING = ("requested", "escalated", "reminded")  # the events that want an answer, by urgency

AddressKind = Literal["email", "slack", "push"]


class Route(Record, frozen=True, kw_only=True):
    """Which notices a channel is owed. It is kept in the ledger, so any sender can work it out."""

    is_shared: bool = True
    personal: AddressKind | None = None  # it also writes to each approver with such an address
    follows: Literal["questions", "own messages", "everything"] = "questions"
    tools: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()


class Notice(NamedTuple):
    """One message to send. With several requests it is a digest, and with none a test."""

    id: str  # the same on every attempt
    event: str
    at: datetime
    requests: tuple[Request, ...] = ()
    address: str = SHARED
    asked: tuple[Person, ...] = ()  # whom its one request waits for
    references: tuple[str, ...] = ()  # to the earlier messages about it at this address


class Undelivered(Exception):
    """The text is shown in the inbox, so it never holds a token or a URL."""

    def __init__(
        self,
        problem: str,
        *,
        fault: Literal["channel", "recipient", "notice"] = "channel",
        retry_after: float | None = None,
    ) -> None:
        super().__init__(problem)
        self.fault = fault  # who has to wait. A notice that is itself refused is not tried again.
        self.retry_after = retry_after


class Channel(ABC):
    KEYS: ClassVar[tuple[str, ...]]  # its own settings
    route: Route
    hears_as: str | None = None  # of the channels that share this, one listens for all
    trouble: str | None = None  # why it can't hear answers

    def __init__(self, section: Section) -> None:
        self.kind = section.kind
        self.name = section.name
        self.is_private = section.flag("private", default=False)
        self.per_minute = section.number("per_minute", default=5)
        self.inbox = section.inbox
        self.route = Route(
            tools=section.names("tools"),
            agents=section.names("agents"),
            approvers=section.names("approvers"),
        )
        self.ledger: LocalLedger | None = None

    @abstractmethod
    def send(self, notice: Notice) -> str | None:
        """Returns a reference, if the message can be changed later. Raises `Undelivered`."""

    def check(self) -> None:  # noqa: B027 (optional)
        """Try the settings that sending a message would not."""

    def listen(self) -> None:  # noqa: B027 (optional)
        """Start to hear answers, without blocking."""

    def close(self) -> None:  # noqa: B027 (optional)
        pass

    def link(self, requests: tuple[Request, ...]) -> str | None:
        """A page that shows them. It holds no credential, and opening it decides nothing."""
        return self.inbox and self.inbox + path_of(requests)


def path_of(requests: tuple[Request, ...]) -> str:
    return f"/requests/{requests[0].id}" if len(requests) == 1 else "/"
