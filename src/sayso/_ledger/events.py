"""What a live client reads: the list of chats, and the events after a cursor."""

import json
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

from sayso._contract.records import Chat
from sayso._core.model.call import Call, Request
from sayso._core.values import check_name
from sayso._store.transaction import Transaction

from .access import ADMINS, Part
from .tables import audiences, calls, chats, journal, requests
from .tables.tenancy import own


class LocalChats(Part):
    def named(self, chat_id: str) -> list[Chat]:
        """Up to two chats with this id. Only an actor who sees all tenants can get more than one.

        For them, the chat without a tenant comes alone, since nothing else could name it.
        """
        check_name(chat_id, "A chat's id")
        with self.database.read() as reading:
            found = chats.newest(reading, self.actor.viewer, chat_id, limit=2)
            if len(found) > 1:
                return chats.newest(own(reading), self.actor.viewer, chat_id) or found
            return found

    def list(self, offset: int, limit: int, *, only_waiting: bool = False) -> list[Chat]:
        self.database.sweep()
        with self.database.read() as reading:
            return chats.newest(
                reading, self.actor.viewer, offset=offset, limit=limit, only_waiting=only_waiting
            )


class Commit(NamedTuple):
    """What one transaction did to one call. `call` is None if its record is gone or damaged."""

    position: int
    call: Call | None
    events: list[dict[str, Any]]
    requests: list[Request]  # the requests that it touched, in their current state
    audience: frozenset[str] | None  # for `Actor.sees`


class LocalEvents(Part):
    """The journal, for admins. A server reads it once and filters each stream by `Actor.sees`."""

    roles = ADMINS

    def cursor(self) -> int:
        """The journal's last position. Take it before a snapshot, so that no event is missed."""
        self.database.store.order_journal()
        with self.database.read() as reading:
            return journal.last_entry(reading)

    def after(self, position: int, limit: int) -> Generator[Commit, None, None]:
        self.database.store.order_journal()
        with self.database.read() as reading:
            for entry in journal.entries_after(reading, position, limit):
                if (call := calls.find_if_readable(reading, entry.call_id)) is None:
                    yield Commit(entry.position, None, [], [], None)
                    continue
                events = [json.loads(text) for text in entry.events]
                touched = list(filter(None, _requests_in(reading, events, call)))
                audience = (
                    audiences.audience_now(reading, call.id) if call.ruling.requirements else None
                )
                yield Commit(entry.position, call, events, touched, audience)

    def pass_time(self) -> None:
        """Record the expiries and escalations that are due, since those are events too."""
        self.database.sweep()
        with self.database.read() as reading:
            due = audiences.calls_due_to_escalate(reading)
        if due:
            with self.database.unit_of_work() as work:
                for change in filter(None, map(work.load_or_set_aside, due)):
                    audiences.note_escalations(work.transaction, change)


def _requests_in(
    reading: Transaction, events: list[dict[str, Any]], call: Call
) -> Iterator[Request | None]:
    """The requests that these events changed, including any that they superseded."""
    named = (event["data"].get("decision", event["data"]).get("requestId") for event in events)
    ids, latest = list(dict.fromkeys(filter(None, named))), call.request
    if not ids and latest and not latest.decisions and latest.state != "pending":
        ids = [latest.id]  # the request expired or was cancelled, and those events don't name it
    for request_id in ids:
        request = (
            latest if latest and latest.id == request_id else requests.find(reading, request_id)
        )
        if request and request.supersedes and events[-1]["type"] == "requested":
            yield requests.find(reading, request.supersedes)
        yield request
