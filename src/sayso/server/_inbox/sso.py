"""Signing in through the OpenID Connect provider."""

import hmac

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import RedirectResponse, Response

from sayso._contract.records import NewToken
from sayso._core.errors import Conflict, Forbidden, InvalidInput, NotFound
from sayso._core.values import truncate
from sayso.server.oidc import Provider, ProviderError, SignInState
from sayso.server.state import own_url, state_of

from .signin import form, own_path, refuse, set_cookie, welcome

router = APIRouter()

_CALLBACK = "/signin/oidc/callback"
_SIGN_IN_LIFE = 600


@router.get("/signin/oidc")
async def begin(request: Request, back: str = "") -> Response:
    provider, home = _provider(request), own_url(request)
    if request.headers.get("host") != home.split("/")[2] and "moved" not in request.query_params:
        # The provider redirects to the public address, so the cookie must be set there.
        return RedirectResponse(f"{home}/signin/oidc?moved&back={own_path(request, back)}", 303)
    try:
        url, sign_in = await provider.begin(home + _CALLBACK)
    except ProviderError as error:
        return form(request, 502, truncate(str(error), 400), back)
    response = RedirectResponse(url, 303)
    kept = ":".join((*sign_in, own_path(request, back)))
    set_cookie(request, response, _cookie(request), kept, _SIGN_IN_LIFE)
    return response


@router.get(_CALLBACK)
async def callback(request: Request, code: str = "", state: str = "", error: str = "") -> Response:
    *secrets, back = request.cookies.get(_cookie(request), "").split(":")
    try:
        if len(secrets) != 3 or not all(secrets) or not _same(secrets[0], state):
            raise Forbidden("That sign-in did not start in this browser, or took too long.")
        if error or not code:
            raise Forbidden(
                f"The provider did not sign you in: {truncate(error, 60) or 'no code'}."
            )
        response = welcome(request, await _session(request, code, SignInState(*secrets)), back)
    except ProviderError as problem:
        response = form(request, 502, truncate(str(problem), 400), back)
    except (Conflict, Forbidden, InvalidInput) as problem:
        response = await run_in_threadpool(
            refuse, request, "oidc", truncate(str(problem), 400), back
        )
    set_cookie(request, response, _cookie(request), "", 0)
    return response


async def _session(request: Request, code: str, sign_in: SignInState) -> NewToken:
    provider = _provider(request)
    identity = await provider.finish(own_url(request) + _CALLBACK, code, sign_in)
    sessions, settings = state_of(request).ledger.sessions, provider.settings
    approvers, admins = set(settings.approver_groups), set(settings.admin_groups)
    if settings.tenant_claim and identity.tenant is None:
        # Otherwise an admin whose claim went missing would become the operator.
        approvers = admins = set()
    return await run_in_threadpool(sessions.open_for, identity, approvers, admins)


def _provider(request: Request) -> Provider:
    if (provider := state_of(request).provider) is None:
        raise NotFound("This server has no identity provider. Its operator sets --oidc-issuer.")
    return provider


def _cookie(request: Request) -> str:
    return f"{state_of(request).cookie}-oidc"


def _same(left: str, right: str) -> bool:
    return hmac.compare_digest(left.encode(), right.encode())
