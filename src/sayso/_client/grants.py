"""Standing orders, sent to a Sayso server. It takes `by` from the token."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec

from sayso._contract.bodies import Body, Label, Text, id_in_path, read_reply
from sayso._core.model.call import Pause
from sayso._core.rules.grants import Grant, Terms
from sayso._ledger.grants import Also, Granted, GrantUses, Offer

from .transport import Transport

T = TypeVar("T")


class OfferBody(Body, frozen=True, kw_only=True):
    """`origin` is a request's id, or a past call's. With no terms, the narrowest useful ones."""

    origin: Label
    terms: Terms | None = None


class GrantBody(OfferBody, frozen=True, kw_only=True):
    """`also` is the other pending requests that the grant is to answer, where it covers them."""

    also: Literal["all"] | Annotated[list[Label], msgspec.Meta(max_length=1000)] = []  # noqa: RUF012


class LiftBody(Body, frozen=True, kw_only=True):
    """`madeBy` says whose pause to lift. The default is your own, or else the only one."""

    agent: Label | None = None
    tool: Label | None = None
    made_by: Label | None = None


class PauseBody(Body, frozen=True, kw_only=True):
    agent: Label | None = None
    tool: Label | None = None
    reason: Text | None = None


class RemoteStanding:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def offer(self, origin: str, terms: Terms | None, by: str | None) -> Offer:
        return self._send("POST", "/grants/offer", Offer, OfferBody(origin=origin, terms=terms))

    def grant(self, origin: str, terms: Terms | None, by: str | None, also: Also) -> Granted:
        self._transport.check_name(by)
        body = GrantBody(origin=origin, terms=terms, also="all" if also == "all" else list(also))
        return self._send("POST", "/grants", Granted, body)

    def grants(self, *, ended: bool, before: str | None = None, limit: int = 100) -> list[Grant]:
        return self._send("GET", "/grants", list[Grant], ended=ended, before=before, limit=limit)

    def uses(self, grant_id: str) -> GrantUses:
        return self._send("GET", f"/grants/{id_in_path(grant_id)}", GrantUses)

    def revoke(self, grant_id: str, by: str | None) -> Grant:
        self._transport.check_name(by)
        return self._send("POST", f"/grants/{id_in_path(grant_id)}/revoke", Grant)

    def pause(
        self, agent: str | None, tool: str | None, by: str | None, reason: str | None
    ) -> Pause:
        self._transport.check_name(by)
        return self._send(
            "POST", "/pauses", Pause, PauseBody(agent=agent, tool=tool, reason=reason)
        )

    def lift(
        self, agent: str | None, tool: str | None, by: str | None, made_by: str | None = None
    ) -> Pause:
        self._transport.check_name(by)
        body = LiftBody(agent=agent, tool=tool, made_by=made_by)
        return self._send("POST", "/pauses/lift", Pause, body)

    def pauses(self) -> list[Pause]:
        return self._send("GET", "/pauses", list[Pause])

    def reconsider(self, call_id: str, by: str | None) -> None:
        self._transport.check_name(by)
        self._send("POST", f"/calls/{id_in_path(call_id)}/reconsider", dict[str, Any])

    def _send(
        self, method: str, path: str, kind: type[T], body: Body | None = None, **query: Any
    ) -> T:
        content = body and msgspec.to_builtins(body)
        reply = self._transport.send(method, path, content, repeatable=method == "GET", **query)
        return read_reply(reply, kind)
