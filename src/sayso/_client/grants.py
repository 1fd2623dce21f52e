"""Grants and pauses, through a server."""

from sayso._contract.bodies import GrantBody, LiftBody, OfferBody, PauseBody
from sayso._contract.ledger import Also
from sayso._contract.records import Granted, GrantUses, Offer
from sayso._core.model.call import Pause
from sayso._core.rules.grants import Grant, Terms

from .transport import RemotePart, id_in_path


class RemoteGrants(RemotePart):
    def offer(self, origin: str, terms: Terms | None, by: str | None) -> Offer:
        self._transport.check_name(by)
        body = OfferBody(origin=origin, terms=terms)
        return self._transport.send_once(Offer, "POST", "/grants/offer", body)

    def create(self, origin: str, terms: Terms | None, by: str | None, also: Also) -> Granted:
        self._transport.check_name(by)
        body = GrantBody(origin=origin, terms=terms, also="all" if also == "all" else list(also))
        return self._transport.send_once(Granted, "POST", "/grants", body)

    def get(self, grant_id: str) -> GrantUses:
        return self._transport.get(GrantUses, f"/grants/{id_in_path(grant_id)}")

    def revoke(self, grant_id: str, by: str | None) -> Grant:
        self._transport.check_name(by)
        return self._transport.send_once(Grant, "POST", f"/grants/{id_in_path(grant_id)}/revoke")

    def list(self, *, ended: bool, limit: int | None = None) -> list[Grant]:
        return self._transport.pages(Grant, "/grants", "before", limit, ended=ended)


class RemotePauses(RemotePart):
    def begin(
        self, agent: str | None, tool: str | None, by: str | None, reason: str | None
    ) -> Pause:
        self._transport.check_name(by)
        body = PauseBody(agent=agent, tool=tool, reason=reason)
        return self._transport.send_once(Pause, "POST", "/pauses", body)

    def lift(
        self, agent: str | None, tool: str | None, by: str | None, made_by: str | None
    ) -> Pause:
        self._transport.check_name(by)
        body = LiftBody(agent=agent, tool=tool, made_by=made_by)
        return self._transport.send_once(Pause, "POST", "/pauses/lift", body)

    def list(self) -> list[Pause]:
        return self._transport.get(list[Pause], "/pauses")
