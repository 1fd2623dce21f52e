"""Reading and deciding requests."""

from collections.abc import Sequence
from typing import Any

from sayso._contract.records import Person
from sayso._core.errors import Error, Forbidden, LedgerError, NotFound
from sayso._core.model.call import Request, RequestState
from sayso._core.model.commands import Vote
from sayso._core.rules.quorum import Voter
from sayso._core.values import check_name
from sayso._store.transaction import Transaction
from sayso._system.ids import ID_LENGTH

from .access import DECIDERS, Part, viewer_of
from .calls.decide import challenge, decide
from .people.passkeys import RelyingParty
from .tables import eligibility, people, requests
from .tables.sql import DamagedRecord, whole_id

_BATCH = 200


class LocalRequests(Part):
    def decide(self, request_id: str, vote: Vote) -> Request:
        self.actor.require(DECIDERS)
        author = self.actor.identify(vote.by, vote.authentication)
        # A whole id skips the visibility check, so an outsider's attempt is refused and logged.
        if not (isinstance(request_id, str) and len(request_id) == ID_LENGTH):
            request_id = self.whole_id(request_id)
        try:
            return decide(self.database, self.actor, request_id, vote)
        except Forbidden as error:
            facts = {"authentication": author.authentication, "requestId": request_id}
            self.database.log_refusal("decision", author.name, reason=str(error), **facts)
            try:
                self.whole_id(request_id)
            except NotFound:  # don't tell an outsider whom the call is for, or who decides
                raise Forbidden(f"{author.name} may not decide request {request_id}.") from None
            raise

    def decide_many(self, votes: Sequence[tuple[str, Vote]]) -> list[Request | Error]:
        self.actor.require(DECIDERS)
        results: list[Request | Error] = []
        for request_id, vote in votes:
            try:
                results.append(self.decide(request_id, vote))
            except Error as error:
                results.append(error)
                # Each of the rest would wait for the same database in vain.
                if isinstance(error, LedgerError) and not isinstance(error, DamagedRecord):
                    untried = LedgerError(f"It was not decided, as the ledger failed: {error}")
                    return results + [untried] * (len(votes) - len(results))
        return results

    def challenge(self, request_id: str, vote: Vote, party: RelyingParty) -> dict[str, Any]:
        self.actor.require(DECIDERS)
        return challenge(self.database, self.actor, self.whole_id(request_id), vote, party)

    def whole_id(self, prefix: str) -> str:
        with self.database.read() as reading:
            return whole_id(reading, "requests", prefix, self.actor.viewer)

    def get(self, request_id: str) -> Request:
        with self.database.read() as reading:
            request_id = whole_id(reading, "requests", request_id, self.actor.viewer)
            call_id = requests.call_id_of(reading, request_id)
        request = self.database.current(call_id).request  # this applies a passed deadline
        if request is None or request.id != request_id:
            with self.database.read() as reading:
                request = requests.find(reading, request_id)
        assert request
        return request

    def valid_votes(self, request: Request) -> list[Voter]:
        """The people who have approved a request so far, and whose approvals still count."""
        with self.database.read() as reading:
            return eligibility.approvals_so_far(reading, request)

    def count_pending(self, at_most: int) -> int:
        with self.database.read() as reading:
            return requests.count_pending(reading, self.actor.viewer, at_most)

    def waiting_for(
        self,
        by: str | None,
        *,
        chat: str | None = None,
        agent: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[Request]:
        """The pending requests that this person's approval would bring closer to their quorum."""
        self.actor.require(DECIDERS)
        chat, after = self._checked(chat, after)
        found: list[Request] = []
        with self.database.read() as reading:
            person = people.find_or_stranger(reading, self.actor.identify(by).name)
            while limit is None or len(found) < limit:
                page = requests.oldest(
                    reading, viewer_of(person), chat=chat, agent=agent, after=after, limit=_BATCH
                )
                found += [each for each in page if _awaits(reading, each, person)]
                if len(page) < _BATCH:
                    break
                after = page[-1].id
        return found[:limit]

    def list(
        self,
        *,
        state: RequestState | None = RequestState.PENDING,
        chat: str | None = None,
        agent: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[Request]:
        chat, after = self._checked(chat, after)
        with self.database.read() as reading:
            return requests.oldest(
                reading,
                self.actor.viewer,
                state=state,
                chat=chat,
                agent=agent,
                after=after,
                limit=limit,
            )

    def _checked(self, chat: str | None, after: str | None) -> tuple[str | None, str | None]:
        """Check a list's filters, and expire overdue requests so that none seems pending."""
        self.database.sweep()
        chat = None if chat is None else check_name(chat, "chat")
        return chat, self.whole_id(after) if after else None


def as_decider_of(request: Request, person: Person) -> Person:
    """Only the operator sees a request of a tenant other than their own."""
    return person if request.tenant == person.tenant else people.as_operator(person)


def _awaits(reading: Transaction, request: Request, person: Person) -> bool:
    if not request.requirements:
        return not person.removed
    person = as_decider_of(request, person)
    return bool(eligibility.awaited(reading, request, reading.now(), [person]))
