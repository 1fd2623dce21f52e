"""What all requests to one server share, and the address at which people reach it."""

from urllib.parse import urlsplit

from fastapi import Request

from sayso._core.errors import InvalidInput
from sayso._ledger.local import LocalLedger
from sayso._ledger.people.passkeys import RelyingParty
from sayso._notifications.delivery.sender import Sender

from .feed import Feed
from .oidc import Provider


class AppState:
    def __init__(
        self, ledger: LocalLedger, sender: Sender, provider: Provider | None, public_url: str | None
    ) -> None:
        self.ledger = ledger
        self.sender = sender
        self.provider = provider
        self.public_url = public_url
        self.feed = Feed(ledger)
        # Reading a SQLite file never waits, so it can run on the event loop.
        self.reads_never_wait = ledger.is_file
        # Cookies ignore ports, so two servers on one host need two names.
        self.cookie = f"sayso-{ledger.public_keys()['keys'][0]['kid'][:8]}"


def state_of(request: Request) -> AppState:
    shared: AppState = request.app.state.shared
    return shared


def own_url(request: Request) -> str:
    """Where people reach the inbox, with no slash at the end."""
    seen = f"{request.url.scheme}://{request.url.netloc}{request.scope.get('root_path', '')}"
    return (state_of(request).public_url or seen).rstrip("/")


def party_of(request: Request) -> RelyingParty:
    """The site that passkeys are bound to."""
    url = urlsplit(own_url(request))
    host = url.hostname or ""
    is_address = ":" in host or host.replace(".", "").isdecimal()
    if is_address or (url.scheme != "https" and host.rpartition(".")[2] != "localhost"):
        raise InvalidInput(
            f"Browsers allow no passkeys at {url.scheme}://{url.netloc}. Start the server with a "
            "--public-url that has https and a host name, or is like http://localhost:7297."
        )
    port = "" if url.port in (None, {"https": 443, "http": 80}[url.scheme]) else f":{url.port}"
    return RelyingParty(host, f"{url.scheme}://{host}{port}")
