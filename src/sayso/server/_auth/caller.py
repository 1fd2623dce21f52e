"""Authenticating a request, and opening the ledger as its caller."""

import functools
import hmac
from collections.abc import Awaitable, Callable
from typing import Annotated, NamedTuple

from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from sayso._contract import records
from sayso._contract.records import Kind, Role, Token
from sayso._core.errors import Forbidden
from sayso._core.values import truncate
from sayso._ledger.access import ADMINS, AGENTS, DECIDERS
from sayso._ledger.local import LocalLedger
from sayso.server.state import state_of

CSRF_HEADER = "x-sayso-csrf"


class Unauthenticated(Forbidden):
    code = "unauthenticated"


class Removed(Unauthenticated):
    code = "removed"

    def __init__(self) -> None:
        super().__init__("Your access was removed. If that is a mistake, ask an admin to add you.")


class Caller(NamedTuple):
    ledger: LocalLedger  # opened as this caller, so it enforces their rights
    token: Token
    secret: str

    @property
    def name(self) -> str:
        return self.token.name

    @property
    def is_admin(self) -> bool:
        return self.ledger.actor.is_admin

    @property
    def is_operator(self) -> bool:
        return self.ledger.actor.is_operator

    @property
    def tenant(self) -> str | None:
        return self.ledger.actor.tenant

    def foreign(self, tenant: str | None) -> str | None:
        """The tenant if it is not the caller's own, so that the operator's pages can name it."""
        return None if self.token.tenant else tenant

    @property
    def person(self) -> records.Person:
        assert self.ledger.actor.person
        return self.ledger.actor.person

    @property
    def csrf(self) -> str:
        return hmac.new(self.secret.encode(), b"csrf", "sha256").hexdigest()


def identify(ledger: LocalLedger, secret: str, kind: Kind) -> Caller | None:
    """The holder of a credential, with the role and the groups that they have now."""
    if found := ledger.sessions.find(secret, kind):
        return Caller(ledger.acting_as(found[1]), found[0], secret)
    return None


def caller_with(
    roles: tuple[Role, ...], bearer: Kind = "token"
) -> Callable[[Request], Awaitable[Caller]]:
    """A dependency that authenticates a caller and requires one of these roles.

    The ledger checks the role too, but this refuses before the body is read.
    """

    async def authenticate(request: Request) -> Caller:
        shared, request.state.authenticate = state_of(request), authenticate
        kind = bearer
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" and bearer == "token":
            kind, secret = "session", request.cookies.get(shared.cookie, "")
        look_up = functools.partial(identify, shared.ledger, secret, kind)
        caller = look_up() if shared.reads_never_wait else await run_in_threadpool(look_up)
        try:
            is_stale = secret and kind == "session" and caller is None
            if is_stale and await run_in_threadpool(shared.ledger.sessions.was_removed, secret):
                raise Removed
            return _admitted(request, caller, roles)
        except Forbidden as error:
            # An expired session's GET, or an expired embed token, is just a page left open.
            is_routine = kind == "embed" or (kind == "session" and request.method == "GET")
            if secret and (caller or not is_routine):
                await run_in_threadpool(
                    (caller.ledger if caller else shared.ledger).database.log_refusal,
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
    if caller.token.kind == "session" and request.method not in ("GET", "HEAD"):
        sent = request.headers.get(CSRF_HEADER, "")
        if not hmac.compare_digest(sent.encode(), caller.csrf.encode()):
            raise Forbidden("This did not come from the inbox's own page. Reload it.")
    if caller.token.kind == "embed" and request.headers.get("origin") != caller.token.origin:
        here = truncate(request.headers.get("origin", "no origin"), 200)
        raise Forbidden(f"This token was made for another origin, and this page is at {here}.")
    caller.ledger.actor.require(roles)
    return caller._replace(ledger=caller.ledger.within(request.query_params.get("tenant")))


Agent = Annotated[Caller, Depends(caller_with(AGENTS))]
Person = Annotated[Caller, Depends(caller_with(DECIDERS))]
Embedded = Annotated[Caller, Depends(caller_with(DECIDERS, "embed"))]
Admin = Annotated[Caller, Depends(caller_with(ADMINS))]
Anyone = Annotated[Caller, Depends(caller_with(AGENTS + DECIDERS))]
