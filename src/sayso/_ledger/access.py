"""The ledger as one caller may see it. To them, what they may not see does not exist."""

import re
from typing import Literal, NamedTuple

from sayso._core.errors import Forbidden, InvalidInput, NotFound
from sayso._core.model.call import Call, Request, RequestState, State
from sayso._core.model.commands import Vote
from sayso._core.values import check_name, truncate

from .database import Ledger, resolve
from .local import LocalService
from .tables import audiences, chats, eligibility
from .tables.audiences import Viewer
from .tables.calls import Transaction
from .tables.chats import Chat
from .tables.people import Person

_BATCH = 200


class Sight(NamedTuple):
    """An agent sees its own calls, a viewer those that concern them, and anyone else all."""

    service: LocalService
    agent: str | None = None
    viewer: Viewer | None = None

    @property
    def ledger(self) -> Ledger:
        return self.service.database

    def id_of(self, table: Literal["calls", "requests"], prefix: str) -> str:
        with self.ledger.store.read() as reading:
            if self.viewer is None:
                return resolve(reading, table, prefix, self.agent)
            is_hex = re.fullmatch("[0-9a-f]+", prefix)
            matches = reading.ids_starting(table, prefix, None, self.viewer) if is_hex else []
        if not matches:
            raise NotFound(f"There is no {table[:-1]} {truncate(prefix, 60)!r} that concerns you.")
        if len(matches) > 1:
            several = ", ".join(matches)
            raise InvalidInput(f"Several {table} start with {prefix!r}: {several}. Pick one.")
        return matches[0]

    def decide(self, request_id: str, vote: Vote) -> Request:
        """An outsider is refused and logged, but is not told whom it is for or who decides."""
        try:
            return self.service.requests.decide(request_id, vote)
        except Forbidden:
            try:
                self.id_of("requests", request_id)
            except NotFound:
                raise Forbidden(f"{vote.by} may not decide request {request_id}.") from None
            raise

    def includes(self, agent: str, audience: frozenset[str] | None) -> bool:
        is_named = audience is None or self.viewer is None or not audience.isdisjoint(self.viewer)
        return is_named and self.agent in (None, agent)

    def calls(
        self,
        *,
        state: State | None = None,
        chat: str | None = None,
        before: str | None = None,
        limit: int,
    ) -> list[Call]:
        before = self.id_of("calls", before) if before else None
        return self.service.calls.list(
            state=state, chat=chat, before=before, limit=limit, agent=self.agent, viewer=self.viewer
        )

    def requests(
        self,
        *,
        state: RequestState | None = RequestState.PENDING,
        chat: str | None = None,
        agent: str | None = None,
        after: str | None = None,
        limit: int,
        awaiting: Person | None = None,
    ) -> list[Request]:
        """With `awaiting`, only those that this person's yes would bring closer."""
        if self.agent and agent not in (None, self.agent):
            return []
        after = self.id_of("requests", after) if after else None
        viewer = viewer_of(awaiting) if awaiting else self.viewer
        batch = min(limit, _BATCH) if awaiting else limit
        self.ledger.sweep()
        found: list[Request] = []
        with self.ledger.store.read() as reading:
            while True:
                page = reading.requests(
                    state=RequestState.PENDING if awaiting else state,
                    chat=_chat_id(chat),
                    agent=self.agent or agent,
                    after=after,
                    limit=batch,
                    viewer=viewer,
                )
                found += [each for each in page if _awaits(reading, each, awaiting)]
                if len(page) < batch or len(found) >= limit:
                    return found[:limit]
                after = page[-1].id

    def chats(self, offset: int, limit: int, *, only_waiting: bool = False) -> list[Chat]:
        """Those that wait for someone come first, and then the latest."""
        self.ledger.sweep()
        with self.ledger.store.read() as reading:
            if self.viewer:
                return audiences.chats_seen_by(
                    reading, self.viewer, offset=offset, limit=limit, only_waiting=only_waiting
                )
            page = chats.page(reading, self.agent, offset, limit)
        return [chat for chat in page if chat.pending_approval_count or not only_waiting]

    def chat(self, chat_id: str) -> Chat | None:
        check_name(chat_id, "A chat's id")
        with self.ledger.store.read() as reading:
            if self.viewer:
                return next(iter(audiences.chats_seen_by(reading, self.viewer, chat_id)), None)
            return chats.find(reading, self.agent, chat_id)


def viewer_of(person: Person) -> Viewer:
    return tuple(person.as_voter().names)


def _awaits(reading: Transaction, request: Request, person: Person | None) -> bool:
    if person is None:
        return True
    if not request.requirements:
        return not person.removed
    return bool(eligibility.awaited(reading, request, reading.now(), [person]))


def _chat_id(chat: str | None) -> str | None:
    return None if chat is None else check_name(chat, "chat")
