"""People's standing orders: grants, the stop switch, and second thoughts on a denial."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal, Protocol

from msgspec import Meta
from msgspec.structs import replace

from sayso._connect import transport_of
from sayso._contract.ledger import Service, all_pending
from sayso._core.errors import Conflict, Forbidden, NotFound
from sayso._core.ids import new_id
from sayso._core.model.call import Call, Pause, Request, RequestState, State
from sayso._core.model.commands import Approve, Vote
from sayso._core.record import Record
from sayso._core.rules.denials import denial_keys
from sayso._core.rules.grants import Grant, Terms, Use
from sayso._core.rules.quorum import is_barred
from sayso._core.values import check_name, check_text
from sayso._policy.conditions import Unevaluable
from sayso._policy.grant_terms import draft, narrowest

from .calls.decide import identify
from .local import LocalService
from .tables import changelog, denials, eligibility, grants, pauses, people
from .tables.calls import Transaction
from .tables.tokens import Token

Also = Literal["all"] | Sequence[str]

_MOST_USES_SHOWN = 200


class Offer(Record, frozen=True, kw_only=True):
    """A grant that is not made yet, and the other pending requests that it would cover."""

    terms: Terms
    reach: str
    approves: str | None  # the pending request that making it also approves
    matching: Annotated[list[Request], Meta(description="Before any limit of uses or total.")]


class Granted(Record, frozen=True, kw_only=True):
    grant: Grant
    approved: list[str]  # the ids of requests


class GrantUses(Record, frozen=True, kw_only=True):
    grant: Grant
    uses: list[Use]  # the latest, newest first


class Standing(Protocol):
    """`origin` is the id of the request or call that a grant is made from."""

    def offer(self, origin: str, terms: Terms | None, by: str | None) -> Offer: ...

    def grant(self, origin: str, terms: Terms | None, by: str | None, also: Also) -> Granted: ...

    def grants(
        self, *, ended: bool, before: str | None = None, limit: int = 100
    ) -> list[Grant]: ...

    def uses(self, grant_id: str) -> GrantUses: ...

    def revoke(self, grant_id: str, by: str | None) -> Grant: ...

    def pause(
        self, agent: str | None, tool: str | None, by: str | None, reason: str | None
    ) -> Pause: ...

    def lift(
        self, agent: str | None, tool: str | None, by: str | None, made_by: str | None = None
    ) -> Pause: ...

    def pauses(self) -> list[Pause]: ...

    def reconsider(self, call_id: str, by: str | None) -> None: ...


def standing_of(service: Service) -> Standing:
    if isinstance(service, LocalService):
        return LocalStanding(service)
    from sayso._client.grants import RemoteStanding

    return RemoteStanding(transport_of(service))


class LocalStanding:
    def __init__(self, service: LocalService, token: Token | None = None) -> None:
        self._service, self._ledger = service, service.database
        self._token = token
        self._authentication = token.authentication if token else None

    def offer(self, origin: str, terms: Terms | None, by: str | None) -> Offer:
        call, request = self._origin(origin)
        terms = terms or narrowest(call)
        grant = self._draft(call, terms, by)
        return Offer(
            terms=terms,
            reach=grant.reach,
            approves=request.id if request else None,
            matching=self._matching(grant),
        )

    def grant(self, origin: str, terms: Terms | None, by: str | None, also: Also) -> Granted:
        call, request = self._origin(origin)
        grant = self._draft(call, terms or narrowest(call), by)
        others = [each.id for each in self._matching(grant) if also == "all" or each.id in also]
        if request:  # first, so that losing a race to a denial makes no grant
            vote = Approve(
                by=grant.by,
                authentication=grant.authentication,
                credential=grant.credential,
            )
            self._service.requests.decide(request.id, vote)
        with self._ledger.store.write() as writing:
            grants.create(writing, grant)
        approved = [request.id] if request else []
        approved += [each for each in others if self._answer(grant, each)]
        return Granted(grant=self.uses(grant.id).grant, approved=approved)

    def _origin(self, origin: str) -> tuple[Call, Request | None]:
        """A call's id never approves its request, which may be newer than the one last seen."""
        try:
            request = self._service.requests.get(origin)
        except NotFound:
            call = self._service.calls.get(origin)
            if call.request and call.state is State.PENDING:
                raise Conflict(
                    f"Call {call.id} is pending. Name its request: {call.request.id}"
                ) from None
            return call, None
        call = self._service.calls.get(request.call_id)
        if request.state not in (RequestState.PENDING, RequestState.APPROVED) or (
            call.request and call.request.id != request.id
        ):
            raise Conflict(f"Request {request.id} is no longer open, so no grant was made.")
        return call, request if request.state is RequestState.PENDING else None

    def _draft(self, call: Call, terms: Terms, by: str | None) -> Grant:
        by, authentication = identify(by, self._authentication)
        if call.state in (State.DENIED, State.BLOCKED) or call.erasure:
            raise Conflict(f"Call {call.id} was refused or erased, so it makes no grant.")
        if call.masked_hash:
            raise Conflict(f"Call {call.id} has ended, and its credentials are masked.")
        if obstacle := grants.obstacle(call):
            raise Forbidden(f"No grant can cover this call: {obstacle}.")
        with self._ledger.store.read() as reading:
            if not eligibility.approves_alone(reading, by, call.ruling):
                raise Forbidden(
                    f"{by} can't approve this call with a plain yes alone, and so can't grant it."
                )
            grant = draft(
                call, terms, reading.now(), id=new_id(), by=by, authentication=authentication
            )
        return replace(grant, credential=self._token.lineage if self._token else None)

    def _matching(self, grant: Grant) -> list[Request]:
        matching = []
        for request in all_pending(self._service, grant.chat_id):
            if request.name == grant.name and request.call_id != grant.call_id:
                with self._ledger.store.read() as reading, suppress(Unevaluable):
                    call = reading.readable_call(request.call_id)
                    is_covered = call and grants.would_spend(reading, grant, call) is not None
                    if call and is_covered and self._is_open_to_grants(reading, call):
                        matching.append(request)
        return matching

    def _answer(self, grant: Grant, request_id: str) -> bool:
        with self._ledger.writing() as writing:
            transaction, change = writing.transaction, writing.load_for_request(request_id)
            call = change.call
            is_same = call.request is not None and call.request.id == request_id
            if not (is_same and self._is_open_to_grants(transaction, call)):
                return False
            return grants.answer(transaction, change, grant)

    def _is_open_to_grants(self, transaction: Transaction, call: Call) -> bool:
        request = call.request
        if call.state is not State.PENDING or request is None or grants.obstacle(call):
            return False
        # What was asked again, or may already have run, needs a person's eyes.
        if request.changes or any(each.state is State.UNKNOWN for each in request.earlier):
            return False
        patience = self._service.policies.that_held(transaction, call).patience
        return not denials.precedent(transaction, call, denial_keys(call), patience).bars_grants

    def grants(self, *, ended: bool, before: str | None = None, limit: int = 100) -> list[Grant]:
        with self._ledger.store.read() as reading:
            return grants.newest(reading, ended=ended, before=before, limit=limit)

    def uses(self, grant_id: str) -> GrantUses:
        with self._ledger.store.read() as reading:
            grant = grants.find(reading, grant_id)
            return GrantUses(grant=grant, uses=grants.uses(reading, grant.id, _MOST_USES_SHOWN))

    def revoke(self, grant_id: str, by: str | None) -> Grant:
        with self._ledger.store.write() as writing:
            return grants.end(writing, grants.find(writing, grant_id).id, "revoked", self._name(by))

    def pause(
        self, agent: str | None, tool: str | None, by: str | None, reason: str | None
    ) -> Pause:
        with self._ledger.store.write() as writing:
            pause = Pause(
                agent=_glob(agent, "agent"),
                tool=_glob(tool, "tool"),
                by=self._name(by),
                reason=check_text(reason, "reason"),
                created_at=writing.now(),
            )
            pauses.check_names(writing, pause.agent, pause.tool)
            return pauses.begin(writing, pause)

    def lift(
        self, agent: str | None, tool: str | None, by: str | None, made_by: str | None = None
    ) -> Pause:
        scope = _glob(agent, "agent"), _glob(tool, "tool")
        is_admin = self._token is None or self._token.role == "admin"
        return pauses.lift(self._ledger, *scope, self._name(by), made_by, may_lift_any=is_admin)

    def pauses(self) -> list[Pause]:
        with self._ledger.store.read() as reading:
            return sorted(pauses.in_force(reading), key=lambda pause: pause.created_at)

    def reconsider(self, call_id: str, by: str | None) -> None:
        call = self._service.calls.get(call_id)
        with self._ledger.store.write() as writing:
            person = people.find_or_stranger(writing, self._name(by))
            rulings = [each.ruling for each in (call, *denials.standing_against(writing, call))]
            if person.removed or any(is_barred(person.as_voter(), r.requirements) for r in rulings):
                why = "they were removed" if person.removed else "the agent acts for them"
                raise Forbidden(f"{person.name} may not set these denials aside: {why}.")
            if not denials.forget(writing, call):
                raise NotFound(f"No denial stands against calls like {call.id}.")
            changelog.record(writing, "denials_forgotten", person.name, callId=call.id)

    def _name(self, by: str | None) -> str:
        return identify(by, self._authentication)[0]


def _glob(text: str | None, what: str) -> str | None:
    return None if text is None else check_name(text, what).strip()
