"""What a route is given: the ledger, who is calling, and a checked body."""

import functools
import hmac
import json
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from .._core.errors import Error, Forbidden, InvalidInput
from .._core.values import MAX_BYTES, clip, normalize, parse
from .._service.ledger import resolve
from .._service.local import LocalService
from .._service.tokens import Kind, Role, Token
from .._service.wire import FinishBody
from .._store.sqlite import SQLiteStore

if TYPE_CHECKING:
    from .feed import Feed

T = TypeVar("T")

MAX_BODY = 32 * 1024 * 1024  # arguments as sent and as validated, with room for escapes
CSRF_HEADER = "x-sayso-csrf"


class Unauthenticated(Forbidden):
    code = "unauthenticated"


class TooLarge(InvalidInput):
    code = "too_large"


class Site:
    def __init__(self, service: LocalService, feed: "Feed") -> None:
        self.service = service
        self.feed = feed
        # Then looking up one row is quicker than the hop to a thread.
        self.reads_never_wait = isinstance(service.ledger.store, SQLiteStore)
        # Cookies ignore ports, so two servers on one host need two names.
        self.cookie = f"sayso-{service.public_keys()['keys'][0]['kid'][:8]}"


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


class Caller(NamedTuple):
    service: LocalService
    token: Token
    secret: str

    @property
    def name(self) -> str:
        return self.token.name

    @property
    def agent(self) -> str | None:
        """The one agent whose calls it may see. A person sees all."""
        return self.token.name if self.token.role == "agent" else None

    @property
    def csrf(self) -> str:
        return hmac.new(self.secret.encode(), b"csrf", "sha256").hexdigest()

    def id_of(self, table: Literal["calls", "requests"], prefix: str) -> str:
        """To an agent, another agent's call does not exist."""
        with self.service.ledger.store.read() as reading:
            return resolve(reading, table, prefix, self.agent)

    def is_still_valid(self) -> bool:
        try:
            return self.service.tokens.authenticate(self.secret, self.token.kind) is not None
        except Error:
            return False


def caller_with(*roles: Role) -> Callable[[Request], Awaitable[Caller]]:
    async def authenticate(request: Request) -> Caller:
        site = site_of(request)
        kind: Kind = "token"
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            kind, secret = "session", request.cookies.get(site.cookie, "")
        look_up = functools.partial(site.service.tokens.authenticate, secret, kind)
        token = look_up() if site.reads_never_wait else await run_in_threadpool(look_up)
        if not token:
            raise Unauthenticated(
                "The token is missing, unknown, expired or revoked. Send one as: "
                "Authorization: Bearer TOKEN"
            )
        caller = Caller(site.service, token, secret)
        request.state.is_agent = token.role == "agent"
        if kind == "session" and request.method not in ("GET", "HEAD"):
            sent = request.headers.get(CSRF_HEADER, "")
            if not hmac.compare_digest(sent.encode(), caller.csrf.encode()):
                raise Forbidden("This did not come from the inbox's own page. Reload it.")
        if token.role not in roles:
            raise Forbidden(
                f"{token.name} has the role {token.role}, and this needs {' or '.join(roles)}."
            )
        return caller

    return authenticate


# No role both proposes and decides, so nobody answers for themselves with one credential.
Agent = Annotated[Caller, Depends(caller_with("agent"))]
Person = Annotated[Caller, Depends(caller_with("approver", "admin"))]
Admin = Annotated[Caller, Depends(caller_with("admin"))]
Anyone = Annotated[Caller, Depends(caller_with("agent", "approver", "admin"))]


class JSONBody:
    """A dependency that reads a body by the same strict rules as any other JSON."""

    def __init__(self, kind: type) -> None:
        self.kind = kind

    async def __call__(self, request: Request) -> Any:
        content = await read_body(request, MAX_BODY)
        if len(content) < 16_384:
            return self._convert(content)
        return await run_in_threadpool(self._convert, content)

    def _convert(self, content: bytes) -> Any:
        try:
            document = parse(content or b"{}", "the body")
        except InvalidInput:
            if (document := _apart_from_result(content)) is None or self.kind is not FinishBody:
                raise
        if not isinstance(document, dict) or len(document) > 100:
            raise InvalidInput("The body must be a JSON object with the documented fields.")
        # A result is kept as it came, and a fault in it must not lose the record of the run.
        checked = {
            normalize(name, "a field's name"): value
            if name == "result"
            else normalize(value, clip(name, 40), MAX_BODY if name == "resultText" else MAX_BYTES)
            for name, value in document.items()
        }
        try:
            return msgspec.convert(checked, self.kind)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise InvalidInput(f"The body is not valid: {clip(str(error), 300)}.") from None


def _apart_from_result(content: bytes) -> dict[str, Any] | None:
    """A report whose result can't be read exactly still says that the tool ran."""
    try:
        document = dict(json.loads(content))
        del document["result"]
    except (KeyError, RecursionError, TypeError, ValueError):
        return None
    return {"reason": "it is not JSON that can be kept exactly"} | document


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
