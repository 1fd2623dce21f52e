"""The state that one client's calls share, and the interface through which a client waits."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from sayso._core.model.call import Call
from sayso._gate.outcome import Outcome
from sayso.mcp._two_phase import TwoPhaseCalls
from sayso.mcp._upstream.base import Background, Upstream
from sayso.mcp._wire.jsonrpc import Packet

from .catalog import Catalog
from .elicitation import Elicitations
from .peer import Peer
from .settings import Settings

TAKES_TASKS = ("result", "capabilities", "tasks", "requests", "tools", "call")
# How long a client may take to give a server its input. Python's servers wait as long.
ROUND_TIME = 600.0


class ClientState:
    def __init__(
        self, settings: Settings, upstream: Upstream, to_client: Callable[[Packet], None]
    ) -> None:
        self.settings = settings
        self.ledger = settings.runtime.ledger
        self.upstream = upstream
        self.peer = Peer(to_client, settings.wait)
        self.catalog = Catalog(upstream, settings)
        self.two_phase = TwoPhaseCalls()
        self.background = Background()
        self.elicitations = Elicitations(settings, self.peer, self.background)
        self.server_has_tools = self.server_has_tasks = False  # as its handshake declared

    def note_handshake(self, request: Packet, reply: Packet) -> None:
        self.peer.declared = request.at("params", "capabilities")
        self.server_has_tools = reply.at("result", "capabilities", "tools") is not None
        self.server_has_tasks = reply.at(*TAKES_TASKS) is not None


class Caller(ABC):
    """Whoever waits for a call: an open request, or a task that the client polls."""

    request: Packet
    place: str  # the server, and which of a listener's clients this is
    is_task = False

    @property
    @abstractmethod
    def is_listening(self) -> bool:
        """Whether an outcome given now reaches the client."""

    @abstractmethod
    async def hold(self, outcome: Outcome) -> Call | None:
        """Wait while a call is held. Returns the call to try it again, or None to stop."""

    @abstractmethod
    def started(self, call: Call) -> None: ...

    @abstractmethod
    async def next_round(self, question: Packet) -> Packet | None:
        """Ask the client for the input that the server wants. Returns the request to send on."""

    @abstractmethod
    def server_task(self, update: Packet, state: dict[str, object]) -> None:
        """Report the state of the task in which the server runs this call."""

    @abstractmethod
    def finish(self, reply: Packet, call_id: str | None = None) -> None: ...
