"""Making, reading and revoking grants. `tables/grants.py` spends them."""

from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from sayso._contract.ledger import Also
from sayso._contract.records import Granted, GrantUses, Offer
from sayso._core.errors import Conflict, Forbidden, NotFound
from sayso._core.model.call import Call, Request, RequestState, State
from sayso._core.model.commands import Approve
from sayso._core.rules.denials import denial_keys
from sayso._core.rules.grants import Grant, Terms
from sayso._policy.conditions import Unevaluable
from sayso._policy.grant_terms import draft, narrowest
from sayso._store.transaction import Transaction
from sayso._system.ids import new_id

from .access import DECIDERS, Part
from .requests import LocalRequests
from .tables import calls, denials, eligibility, grants
from .tables.sql import not_found, whole_id

_MOST_USES_SHOWN = 200


class LocalGrants(Part):
    roles = DECIDERS

    def offer(self, origin: str, terms: Terms | None, by: str | None) -> Offer:
        """Describe the grant that `create` would make from a request or call, without making it."""
        call, request = self._origin(origin)
        terms = terms or narrowest(call)
        grant = self._draft(call, terms, by)
        approves = request.id if request else None
        return Offer(
            terms=terms, reach=grant.reach, approves=approves, matching=self._matching(grant)
        )

    def create(self, origin: str, terms: Terms | None, by: str | None, also: Also) -> Granted:
        call, request = self._origin(origin)
        grant = self._draft(call, terms or narrowest(call), by)
        others = [each.id for each in self._matching(grant) if also == "all" or each.id in also]
        if request:  # approve first, so that no grant is made if someone has just denied it
            self._requests.decide(request.id, Approve(by=by))
        with self.database.write() as writing:
            grants.create(writing, grant)
        approved = [request.id] if request else []
        approved += [each for each in others if self._answer(grant, each)]
        return Granted(grant=self.get(grant.id).grant, approved=approved)

    def may_grant(self, call: Call) -> bool:
        name = self.actor.identify(tenant=call.tenant).name
        with self.database.read() as reading:
            is_enough = eligibility.approves_alone(reading, name, call)
        return is_enough and not grants.obstacle(call)

    def get(self, grant_id: str) -> GrantUses:
        with self.database.read() as reading:
            grant = grants.find(reading, grant_id)
            if not self._concerns(reading, grant):
                raise not_found("grant", grant_id, self.actor.viewer)
            uses = grants.uses(reading, grant.id, _MOST_USES_SHOWN)
            return GrantUses(grant=grant, uses=[u for u in uses if self._sees(reading, u.call_id)])

    def revoke(self, grant_id: str, by: str | None) -> Grant:
        grant = self.get(grant_id).grant
        name = self.actor.identify(by, tenant=grant.tenant).name
        with self.database.write() as writing:
            return grants.end(writing, grant.id, "revoked", name)

    @property
    def _requests(self) -> LocalRequests:
        return LocalRequests(self.database, self.actor)

    def _concerns(self, reading: Transaction, grant: Grant) -> bool:
        return grant.by == self.actor.name or self._sees(reading, grant.call_id)

    def _sees(self, reading: Transaction, call_id: str) -> bool:
        try:
            return bool(whole_id(reading, "calls", call_id, self.actor.viewer))
        except NotFound:
            return False

    def _origin(self, origin: str) -> tuple[Call, Request | None]:
        """The call that a request's or call's id names, and the request to approve, if any.

        A pending call's id is refused, because its request may be newer than the one that was seen.
        """
        try:
            request = self._requests.get(origin)
        except NotFound:
            call = self.database.current(origin, self.actor.viewer)
            if call.request and call.state is State.PENDING:
                raise Conflict(
                    f"Call {call.id} is pending. Name its request: {call.request.id}"
                ) from None
            return call, None
        call = self.database.current(request.call_id)
        if request.state not in (RequestState.PENDING, RequestState.APPROVED) or (
            call.request and call.request.id != request.id
        ):
            raise Conflict(f"Request {request.id} is no longer open, so no grant was made.")
        return call, request if request.state is RequestState.PENDING else None

    def _draft(self, call: Call, terms: Terms, by: str | None) -> Grant:
        name, authentication, credential = self.actor.identify(by, tenant=call.tenant)
        if call.state in (State.DENIED, State.BLOCKED) or call.erasure:
            raise Conflict(f"Call {call.id} was refused or erased, so it makes no grant.")
        if call.masked_hash:
            raise Conflict(f"Call {call.id} has ended, and its credentials are masked.")
        if obstacle := grants.obstacle(call):
            raise Forbidden(f"No grant can cover this call: {obstacle}.")
        with self.database.read() as reading:
            if not eligibility.approves_alone(reading, name, call):
                raise Forbidden(
                    f"{name} can't approve this call with a plain yes alone, and so can't grant it."
                )
            now = reading.now()
        grant = draft(call, terms, now, id=new_id(), by=name, authentication=authentication)
        return replace(grant, credential=credential)

    def _matching(self, grant: Grant) -> list[Request]:
        """The other pending requests that the grant would cover."""
        matching = []
        in_tenant = LocalRequests(self.database, self.actor.within(grant.tenant))
        for request in in_tenant.list(chat=grant.chat_id):
            is_same_tool = (request.tenant, request.name) == (grant.tenant, grant.name)
            if is_same_tool and request.call_id != grant.call_id:
                with self.database.read() as reading, suppress(Unevaluable):
                    call = calls.find_if_readable(reading, request.call_id)
                    is_covered = call and grants.would_spend(reading, grant, call) is not None
                    if call and is_covered and self._is_open_to_grants(reading, call):
                        matching.append(request)
        return matching

    def _answer(self, grant: Grant, request_id: str) -> bool:
        with self.database.unit_of_work() as work:
            change = work.load_for_request(request_id)
            call = change.call
            is_same = call.request is not None and call.request.id == request_id
            if not (is_same and self._is_open_to_grants(work.transaction, call)):
                return False
            return grants.answer(work.transaction, change, grant)

    def _is_open_to_grants(self, transaction: Transaction, call: Call) -> bool:
        request = call.request
        if call.state is not State.PENDING or request is None or grants.obstacle(call):
            return False
        # A person must look at a call that was asked about before, or that may already have run.
        may_have_run = any(each.state is State.UNKNOWN for each in request.earlier)
        if request.changes or request.sent_back or may_have_run:
            return False
        limit = self.database.policies.that_held(transaction, call).denial_limit
        keys = denial_keys(call)
        rows = denials.rows_under(transaction, keys.all)
        return not denials.weigh_against(transaction, call, keys, rows, limit).bars_grants

    def list(
        self, *, ended: bool, before: str | None = None, limit: int | None = None
    ) -> list[Grant]:
        with self.database.read() as reading:
            before = before and grants.find(reading, before).id
            every = grants.newest(reading, ended=ended, before=before)
            return list(islice((each for each in every if self._concerns(reading, each)), limit))
