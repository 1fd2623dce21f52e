"""Grants, the stop switch, and second thoughts on a denial."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter
from msgspec.structs import replace
from starlette.responses import Response

from sayso._client.grants import GrantBody, LiftBody, OfferBody, PauseBody
from sayso._core.errors import NotFound
from sayso._core.model.call import Pause
from sayso._core.rules.grants import Grant
from sayso._ledger.grants import Granted, GrantUses, LocalStanding, Offer
from sayso.server._auth.caller import Caller, Person, body
from sayso.server.replies import json_reply

from .openapi import documented
from .requests import Limit

router = APIRouter(tags=["Grants and pauses"])


def standing_for(caller: Caller) -> LocalStanding:
    return LocalStanding(caller.ledger, caller.token)


@router.post("/grants/offer", **documented(Offer, OfferBody))
def offer(caller: Person, given: Annotated[OfferBody, body(OfferBody)]) -> Response:
    """What a grant would reach, in words, and the pending requests it covers. Nothing is made."""
    return json_reply(
        standing_for(caller).offer(origin_id(caller, given.origin), given.terms, caller.name)
    )


@router.post("/grants", **documented(Granted, GrantBody))
def create_grant(caller: Person, given: Annotated[GrantBody, body(GrantBody)]) -> Response:
    """Approve the `origin`, if it is a pending request, and don't ask again about its like."""
    origin = origin_id(caller, given.origin)
    return json_reply(standing_for(caller).grant(origin, given.terms, caller.name, given.also))


def origin_id(caller: Caller, prefix: str) -> str:
    with suppress(NotFound):
        return caller.id_of("requests", prefix)
    return caller.id_of("calls", prefix)


@router.get("/grants", **documented(list[Grant]))
def list_grants(
    caller: Person, ended: bool = False, before: str | None = None, limit: Limit = 100
) -> Response:
    """The live ones, the newest first. For the next page, pass the last id as `before`."""
    return json_reply(grants_seen_by(caller, ended=ended, before=before, limit=limit))


def grants_seen_by(caller: Caller, *, ended: bool, before: str | None, limit: int) -> list[Grant]:
    found: list[Grant] = []
    standing = standing_for(caller)
    while len(found) < limit and (page := standing.grants(ended=ended, before=before, limit=limit)):
        found += [grant for grant in page if _concerns(caller, grant)]
        before = page[-1].id
    return found[:limit]


@router.get("/grants/{grant_id}", **documented(GrantUses))
def get_grant(caller: Person, grant_id: str) -> Response:
    return json_reply(grant_seen_by(caller, grant_id))


def grant_seen_by(caller: Caller, grant_id: str) -> GrantUses:
    found = standing_for(caller).uses(grant_id)
    if not _concerns(caller, found.grant):
        raise NotFound(f"There is no grant {grant_id!r} that concerns you.")
    return replace(found, uses=[use for use in found.uses if _sees(caller, use.call_id)])


def _concerns(caller: Caller, grant: Grant) -> bool:
    return grant.by == caller.name or _sees(caller, grant.call_id)


def _sees(caller: Caller, call_id: str) -> bool:
    try:
        return bool(caller.id_of("calls", call_id))
    except NotFound:
        return False


@router.post("/grants/{grant_id}/revoke", **documented(Grant))
def revoke_grant(caller: Person, grant_id: str) -> Response:
    """What it approved, but has not started, is asked about again."""
    grant = grant_seen_by(caller, grant_id).grant
    return json_reply(standing_for(caller).revoke(grant.id, caller.name))


@router.get("/pauses", **documented(list[Pause]))
def list_pauses(caller: Person) -> Response:
    return json_reply(standing_for(caller).pauses())


@router.post("/pauses", **documented(Pause, PauseBody))
def pause(caller: Person, given: Annotated[PauseBody, body(PauseBody)]) -> Response:
    """Keep calls from starting: all, or those of an agent or a tool. Each is a glob."""
    return json_reply(
        standing_for(caller).pause(given.agent, given.tool, caller.name, given.reason)
    )


@router.post("/pauses/lift", **documented(Pause, LiftBody))
def lift(caller: Person, given: Annotated[LiftBody, body(LiftBody)]) -> Response:
    """Anyone may pause. Only the one who did, or an admin, may lift it."""
    return json_reply(
        standing_for(caller).lift(given.agent, given.tool, caller.name, given.made_by)
    )


def may_lift(caller: Caller, pause: Pause) -> bool:
    return caller.is_admin or pause.by == caller.name


@router.post("/calls/{call_id}/reconsider", **documented(dict[str, str]))
def reconsider(caller: Person, call_id: str) -> Response:
    """Forget the denials that stand against calls like this one, so that it can ask again."""
    call_id = caller.id_of("calls", call_id)
    standing_for(caller).reconsider(call_id, caller.name)
    return json_reply({"callId": call_id})
