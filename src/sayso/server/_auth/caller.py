"""What a route is given: the ledger, who is calling, and a checked body."""

import functools
import hmac
import json
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlsplit

import msgspec
from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from sayso._contract.bodies import FinishBody
from sayso._core.errors import Forbidden, InvalidInput, suggest
from sayso._core.values import MAX_BYTES, normalize, parse, truncate
from sayso._ledger.access import Sight, viewer_of
from sayso._ledger.local import LocalLedger
from sayso._ledger.people.passkeys import RelyingParty
from sayso._ledger.people.service import LocalPeople
from sayso._ledger.tables import changelog
from sayso._ledger.tables import people as directory
from sayso._ledger.tables.tokens import Kind, Role, Token
from sayso._store.sqlite.store import SQLiteStore

if TYPE_CHECKING:
    from sayso.server.feed import Feed

    from .oidc import Provider

T = TypeVar("T")

MAX_BODY = 32 * 1024 * 1024  # arguments as sent and as validated, with room for escapes
PROMPT_BODY = 0.2  # seconds
CSRF_HEADER = "x-sayso-csrf"


class Unauthenticated(Forbidden):
    code = "unauthenticated"


class TooLarge(InvalidInput):
    code = "too_large"


class AppState:
    def __init__(self, ledger: LocalLedger, feed: "Feed") -> None:
        self.ledger = ledger
        self.feed = feed
        self.provider: Provider | None = None  # made at the first sign-in through it
        # Then looking up one row is quicker than the hop to a thread.
        self.reads_never_wait = isinstance(ledger.database.store, SQLiteStore)
        # Cookies ignore ports, so two servers on one host need two names.
        self.cookie = f"sayso-{ledger.public_keys()['keys'][0]['kid'][:8]}"


def state_of(request: Request) -> AppState:
    site: AppState = request.app.state.site
    return site


def own_url(request: Request) -> str:
    """Where people reach the inbox, with no slash at the end."""
    seen = f"{request.url.scheme}://{request.url.netloc}{request.scope.get('root_path', '')}"
    return str(request.app.state.public_url or seen).rstrip("/")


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


class Caller(NamedTuple):
    ledger: LocalLedger
    token: Token
    secret: str
    person: directory.Person  # an agent is in no group, whatever its name

    @property
    def name(self) -> str:
        return self.token.name

    @property
    def agent(self) -> str | None:
        return self.token.name if self.token.role == "agent" else None

    @property
    def is_admin(self) -> bool:
        return self.token.role == "admin"

    @property
    def sight(self) -> Sight:
        """Every read on a caller's behalf goes through this."""
        viewer = viewer_of(self.person) if self.token.role == "approver" else None
        return Sight(self.ledger, self.agent, viewer)

    @property
    def people(self) -> LocalPeople:
        return LocalPeople(self.ledger.database.store, self.name)

    @property
    def csrf(self) -> str:
        return hmac.new(self.secret.encode(), b"csrf", "sha256").hexdigest()

    def id_of(self, table: Literal["calls", "requests"], prefix: str) -> str:
        return self.sight.id_of(table, prefix)

    def afresh(self) -> "Caller | None":
        """With the role and the groups that they have now, if their credential still stands."""
        return _identify(self.ledger, self.secret, self.token.kind)


def _identify(ledger: LocalLedger, secret: str, kind: Kind) -> Caller | None:
    token = ledger.tokens.authenticate(secret, kind)
    if token is None:
        return None
    if token.role == "agent":
        return Caller(ledger, token, secret, directory.Person(name=token.name))
    with ledger.database.store.read() as reading:
        person = directory.find_or_stranger(reading, token.name)
    return None if person.removed else Caller(ledger, token, secret, person)


def caller_with(*roles: Role) -> Callable[[Request], Awaitable[Caller]]:
    async def authenticate(request: Request) -> Caller:
        site, request.state.authenticate = state_of(request), authenticate
        kind: Kind = "token"
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            kind, secret = "session", request.cookies.get(site.cookie, "")
        look_up = functools.partial(_identify, site.ledger, secret, kind)
        caller = look_up() if site.reads_never_wait else await run_in_threadpool(look_up)
        try:
            return _admitted(request, caller, roles)
        except Forbidden as error:
            # A page left open outlives its session, and that is no news.
            if secret and (caller or kind == "token" or request.method != "GET"):
                await run_in_threadpool(
                    changelog.refusal,
                    site.ledger.database.store,
                    "credential",
                    caller.name if caller else None,
                    reason=str(error),
                    route=f"{request.method} {truncate(request.url.path, 200)}",
                    address=request.client.host if request.client else None,
                )
            raise

    return authenticate


def _admitted(request: Request, caller: Caller | None, roles: tuple[Role, ...]) -> Caller:
    if caller is None:
        raise Unauthenticated(
            "The token is missing, unknown, expired or revoked. Send one as: "
            "Authorization: Bearer TOKEN"
        )
    token = caller.token
    request.state.is_agent = token.role == "agent"
    if token.kind == "session" and request.method not in ("GET", "HEAD"):
        sent = request.headers.get(CSRF_HEADER, "")
        if not hmac.compare_digest(sent.encode(), caller.csrf.encode()):
            raise Forbidden("This did not come from the inbox's own page. Reload it.")
    if token.role not in roles:
        raise Forbidden(
            f"{token.name} has the role {token.role}, and this needs {' or '.join(roles)}."
        )
    return caller


# No role both proposes and decides, so nobody answers for themselves with one credential.
Agent = Annotated[Caller, Depends(caller_with("agent"))]
Person = Annotated[Caller, Depends(caller_with("approver", "admin"))]
Admin = Annotated[Caller, Depends(caller_with("admin"))]
Anyone = Annotated[Caller, Depends(caller_with("agent", "approver", "admin"))]


async def known_query(request: Request) -> None:
    """A filter that was ignored would pass for one that was applied."""
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            hint = suggest(name, known)
            raise InvalidInput(f"This route has no query parameter {truncate(name, 60)!r}. {hint}")
        if len(request.query_params.getlist(name)) > 1:
            raise InvalidInput(f"The query parameter {name} is given twice. Give it once.")


class JSONBody:
    """A dependency that reads a body by the same strict rules as any other JSON."""

    def __init__(self, kind: type) -> None:
        self.kind = kind

    async def __call__(self, request: Request) -> Any:
        began = time.monotonic()
        content = await read_body(request, MAX_BODY)
        # Or a request that is held open would outlive the credential that it began with.
        if time.monotonic() - began > PROMPT_BODY and hasattr(request.state, "authenticate"):
            await request.state.authenticate(request)
        if len(content) < 16_384:
            return self._convert(content)
        return await run_in_threadpool(self._convert, content)

    def _convert(self, content: bytes) -> Any:
        if len(content) > MAX_BYTES:
            content = self._within_limits(content)
        try:
            document = parse(content or b"{}", "the body")
        except InvalidInput:
            if self.kind is not FinishBody or (document := _apart_from_result(content)) is None:
                raise
        if not isinstance(document, dict) or len(document) > 100:
            raise InvalidInput("The body must be a JSON object with the documented fields.")
        # A result is kept as it came, and a fault in it must not lose the record of the run.
        checked = {
            normalize(name, "a field's name"): value
            if name == "result"
            else normalize(
                value, truncate(name, 40), MAX_BODY if name == "resultText" else MAX_BYTES
            )
            for name, value in document.items()
        }
        try:
            return msgspec.convert(checked, self.kind)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise InvalidInput(f"The body is not valid: {truncate(str(error), 300)}.") from None

    def _within_limits(self, content: bytes) -> bytes:
        """Measure each field before it is parsed: small objects take 30 times their text's size."""
        try:
            fields = msgspec.structs.asdict(msgspec.json.decode(content, type=_unparsed(self.kind)))
        except (msgspec.DecodeError, RecursionError) as error:
            raise InvalidInput(f"The body is not valid: {truncate(str(error), 300)}.") from None
        given = {name: raw for name, raw in fields.items() if raw}
        if len(content) - sum(map(len, given.values())) > MAX_BYTES:
            raise InvalidInput("The body is not valid: a field appears twice. Send it once.")
        for name, raw in given.items():
            if name == "resultText" or _least_size(bytes(raw)) <= MAX_BYTES:
                continue
            limit = f"over the limit of {MAX_BYTES >> 20} MB"
            if name != "result":
                raise InvalidInput(f"{name}: {limit}. Pass a reference to large data.")
            del given["result"]  # the record that the tool ran comes first
            return msgspec.json.encode({"outcome": "succeeded", "reason": f"it is {limit}"} | given)
        return content


@functools.cache
def _unparsed(kind: type) -> Any:
    """A body's type, with each field left as the JSON text that was sent."""
    names = [field.encode_name for field in msgspec.structs.fields(kind)]
    fields = [(name, msgspec.Raw, msgspec.Raw()) for name in names]
    return msgspec.defstruct(kind.__name__, fields, forbid_unknown_fields=True)


def _least_size(text: bytes) -> int:
    """What JSON text comes to, at least, without its spacing and with its escapes undone."""
    return (
        len(text) - sum(map(text.count, b" \t\r\n")) - 5 * text.count(b"\\u") - text.count(b"\\/")
    )


def _apart_from_result(content: bytes) -> dict[str, Any] | None:
    """A report whose result can't be read exactly still says that the tool ran."""
    try:
        document = dict(json.loads(content))
        del document["result"]
    except (KeyError, RecursionError, TypeError, ValueError):
        return None
    return {"outcome": "succeeded", "reason": "it is not JSON that can be kept exactly"} | document


def body(kind: type) -> Any:
    return Depends(JSONBody(kind))


async def read_body(request: Request, limit: int) -> bytes:
    too_large = TooLarge(f"The body is over the limit of {limit:,} bytes.")
    declared = request.headers.get("content-length", "0")
    if len(declared) > 12 or (declared.isdecimal() and int(declared) > limit):
        raise too_large
    content = bytearray()
    try:
        async for chunk in request.stream():
            content += chunk
            if len(content) > limit:
                raise too_large
    except ClientDisconnect:
        raise InvalidInput("The body was cut short.") from None
    return bytes(content)
