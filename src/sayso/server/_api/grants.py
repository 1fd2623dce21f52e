"""Grants, pauses, and forgetting denials."""

from starlette.responses import Response

from sayso._contract.bodies import GrantBody, LiftBody, OfferBody, PauseBody
from sayso._contract.records import Granted, GrantUses, Offer
from sayso._core.model.call import Pause
from sayso._core.rules.grants import Grant
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Person
from sayso.server.replies import json_reply

from .openapi import documented
from .shared import Limit, api_router

router = api_router("Grants and pauses")


@router.post("/grants/offer", **documented(Offer, OfferBody))
def offer(caller: Person, given: FromBody[OfferBody]) -> Response:
    """What a grant would cover, in words, and which pending requests. No grant is made."""
    return json_reply(caller.ledger.grants.offer(given.origin, given.terms, None))


@router.post("/grants", **documented(Granted, GrantBody))
def create_grant(caller: Person, given: FromBody[GrantBody]) -> Response:
    """Approve the `origin`, if it is a pending request, and don't ask again about calls like it."""
    return json_reply(caller.ledger.grants.create(given.origin, given.terms, None, given.also))


@router.get("/grants", **documented(list[Grant]))
def list_grants(
    caller: Person, ended: bool = False, before: str | None = None, limit: Limit = 100
) -> Response:
    """Live grants, the newest first. For the next page, pass the last id as `before`."""
    return json_reply(caller.ledger.grants.list(ended=ended, before=before, limit=limit))


@router.get("/grants/{grant_id}", **documented(GrantUses))
def get_grant(caller: Person, grant_id: str) -> Response:
    return json_reply(caller.ledger.grants.get(grant_id))


@router.post("/grants/{grant_id}/revoke", **documented(Grant))
def revoke_grant(caller: Person, grant_id: str) -> Response:
    """End a grant. Calls that it approved and that have not started are asked about again."""
    return json_reply(caller.ledger.grants.revoke(grant_id, None))


@router.get("/pauses", **documented(list[Pause]))
def list_pauses(caller: Person) -> Response:
    return json_reply(caller.ledger.pauses.list())


@router.post("/pauses", **documented(Pause, PauseBody))
def pause(caller: Person, given: FromBody[PauseBody]) -> Response:
    """Keep calls from starting: all, or those of an agent or a tool. Each is a glob."""
    return json_reply(
        caller.ledger.within(given.tenant).pauses.begin(given.agent, given.tool, None, given.reason)
    )


@router.post("/pauses/lift", **documented(Pause, LiftBody))
def lift(caller: Person, given: FromBody[LiftBody]) -> Response:
    """Lift a pause. Only the person who made it, or an admin, may do so."""
    return json_reply(
        caller.ledger.within(given.tenant).pauses.lift(given.agent, given.tool, None, given.made_by)
    )


@router.post("/calls/{call_id}/reconsider", **documented(dict[str, str]))
def reconsider(caller: Person, call_id: str) -> Response:
    """Forget the denials of calls like this one, so that the agent can ask again."""
    call_id = caller.ledger.calls.whole_id(call_id)
    caller.ledger.calls.reconsider(call_id, None)
    return json_reply({"callId": call_id})
