"""Turning outbox events and due reminders into a notice for each recipient.

Any sender may do this for every channel. It plans outside the write transaction, to keep that
short, and writes only if no other sender got there first.
"""

import functools
from collections.abc import Iterable
from datetime import datetime
from fnmatch import fnmatchcase

import msgspec

from sayso._contract.records import Person
from sayso._core.model.call import Request, RequestState
from sayso._core.model.decision import GROUP
from sayso._core.rules import escalation
from sayso._core.rules.pauses import fits
from sayso._ledger.tables import eligibility, people
from sayso._ledger.tables.tenancy import within
from sayso._notifications.base import ASKING, SHARED, Route
from sayso._notifications.channels import push_devices
from sayso._store.transaction import Store, Transaction

from .queries import change_all, insert_all, requests_of

_BATCH = 250
_SHARE = 10  # events of each other tenant in a batch that one tenant would fill
_ASKED = "asked"
_EVENTS = "SELECT seq, request_id, event, created_at FROM outbox"
_ADD = (
    "INSERT INTO notices (request_id, channel, recipient, occasion, event, person, created_at,"
    " due_at, tenant) VALUES {} ON CONFLICT DO NOTHING"
)
_REMIND = (
    "INSERT INTO reminders (request_id, told_at, due_at) VALUES {} ON CONFLICT (request_id)"
    " DO UPDATE SET told_at = excluded.told_at, due_at = excluded.due_at"
)


def dispatch(store: Store) -> bool:
    """Route one batch of events and reminders. Returns whether more may be waiting."""
    with store.read() as reading:
        now = reading.now()
        events = _next_events(reading)
        due = reading.select(
            f"SELECT request_id, told_at, due_at FROM reminders WHERE due_at <= ? LIMIT {_BATCH}",
            (now.timestamp(),),
        )
        if not events and not due:
            return False
        plan = _Plan(reading, now)
        requests = requests_of(reading, [row[1] for row in events] + [row[0] for row in due])
        for _, request_id, event, at in events:
            if request := requests.get(request_id):
                plan.happened(request, event, at)
        for request_id, told_at, _ in due:
            if request := requests.get(request_id):
                plan.fell_due(request, told_at)
            else:
                plan.ended.append(request_id)
    with store.write() as writing:
        writing.lock("outbox")  # taken only by senders
        if not _are_still_there(writing, events, due):
            return True
        change_all(writing, "DELETE FROM outbox WHERE seq", (), [row[0] for row in events])
        insert_all(writing, _ADD, plan.notices)
        insert_all(writing, _REMIND, list(plan.reminders.values()))
        change_all(writing, "DELETE FROM reminders WHERE request_id", (), plan.ended)
    return max(len(events), len(due)) >= _BATCH


def _next_events(reading: Transaction) -> list[tuple[int, str, str, float]]:
    """The oldest events, and the first few of each tenant that a flood would keep waiting."""
    events = reading.select(f"{_EVENTS} ORDER BY seq LIMIT {_BATCH}")
    if len(events) == _BATCH:
        events += reading.select(
            "SELECT seq, request_id, event, created_at FROM (SELECT *,"
            " ROW_NUMBER() OVER (PARTITION BY tenant ORDER BY seq) AS turn FROM outbox"
            " WHERE seq > ? AND tenant <> COALESCE((SELECT tenant FROM outbox WHERE seq = ?), '')"
            f") later WHERE turn <= {_SHARE} ORDER BY turn, seq LIMIT {_BATCH}",
            (events[-1][0], events[0][0]),
        )
    return sorted(events)


def _are_still_there(
    transaction: Transaction,
    events: list[tuple[int, str, str, float]],
    due: list[tuple[str, float, float]],
) -> bool:
    if events:
        sql = f"{_EVENTS} WHERE seq BETWEEN ? AND ?"
        if not set(events) <= set(transaction.select(sql, (events[0][0], events[-1][0]))):
            return False
    sql = "SELECT request_id, told_at, due_at FROM reminders WHERE due_at <= ?"
    return not due or set(due) <= set(transaction.select(sql, (max(row[2] for row in due),)))


def catch_up(transaction: Transaction) -> None:
    """Add outbox events for pending requests that were made while the ledger had no channel."""
    transaction.change(
        "INSERT INTO outbox (request_id, event, created_at, tenant)"
        " SELECT id, 'requested', ?, tenant FROM requests WHERE state = 'pending'"
        " AND NOT EXISTS (SELECT 1 FROM reminders WHERE request_id = id)"
        " AND id NOT IN (SELECT request_id FROM outbox WHERE event = 'requested')"
        " AND EXISTS (SELECT 1 FROM channels WHERE tenant = '') ORDER BY seq",
        (transaction.now().timestamp(),),
    )


class _Reach:
    """The channels, devices and people that one tenant's requests may go to."""

    def __init__(self, transaction: Transaction, now: datetime, tenant: str | None) -> None:
        rows = transaction.select(
            "SELECT name, route FROM channels WHERE tenant IN ('', ?)", (tenant or "",)
        )
        routes = ((name, msgspec.json.decode(route, type=Route)) for name, route in rows)
        self.routes = {
            name: route
            for name, route in routes
            if not route.tenants or any(fnmatchcase(tenant or "", glob) for glob in route.tenants)
        }
        transaction = within(transaction, tenant)
        self.devices: dict[str, list[str]] = {}
        for device, person in push_devices.owners(transaction).items():
            self.devices.setdefault(person, []).append(device)
        named = (name for route in self.routes.values() for name in route.approvers)
        self.audience = Audience(transaction, now, [*self.devices, *named])


class _Plan:
    def __init__(self, transaction: Transaction, now: datetime) -> None:
        self._transaction, self._now = transaction, now
        self._reach = functools.cache(functools.partial(_Reach, transaction, now))
        self.notices: list[tuple[object, ...]] = []
        self.reminders: dict[str, tuple[str, float, float | None]] = {}
        self.ended: list[str] = []

    def happened(self, request: Request, event: str, at: float) -> None:
        self._tell(request, event, at)
        if request.state is not RequestState.PENDING:
            self.ended.append(request.id)
        elif event == "requested":
            self._remind(request, at)

    def fell_due(self, request: Request, told_at: float) -> None:
        """Plan the reminders and escalations that are due.

        If several were missed, send one of each.
        """
        if request.state is not RequestState.PENDING or request.expires_at <= self._now:
            self.ended.append(request.id)
            return
        now = self._now.timestamp()
        moments = ((each.kind, each.at.timestamp()) for each in escalation.prompts(request))
        for kind, at in {kind: at for kind, at in moments if told_at < at <= now}.items():
            self._tell(request, "escalated" if kind == "escalation" else "reminded", at)
        self._remind(request, now)

    def _remind(self, request: Request, after: float) -> None:
        moments = (each.at.timestamp() for each in escalation.prompts(request))
        due = next((at for at in moments if at > after), None)
        self.reminders[request.id] = (request.id, after, due)

    def _tell(self, request: Request, event: str, at: float) -> None:
        now = self._now.timestamp()
        occasion = _ASKED if event == "requested" else f"{event} {at!r}"
        for channel, route in self._reach(request.tenant).routes.items():
            if _matches(route.tools, request.name) and _matches(route.agents, request.agent):
                for address, person in self._recipients(channel, route, request, event):
                    # Reuse the first notice's key, so that an escalation reaches only new people.
                    why = _ASKED if person and event == "escalated" else occasion
                    row = (request.id, channel, address, why, event, person, at, now)
                    self.notices.append((*row, request.tenant or ""))

    def _recipients(
        self, channel: str, route: Route, request: Request, event: str
    ) -> list[tuple[str, str | None]]:
        """The addresses that get this event on this channel, each with its owner's name if any."""
        if route.follows == "everything":
            return [(SHARED, None)]
        if event not in ASKING:
            return self._told(request, channel) if route.follows == "own messages" else []
        if request.state is not RequestState.PENDING:
            return []
        reach = self._reach(request.tenant)
        asked = reach.audience.asked(request) if route.personal or route.approvers else ()
        people = [person for person in asked if is_among(person, route.approvers)]
        to: list[tuple[str, str | None]] = [
            (address, person.name)
            for person in people
            for address in self._addresses(reach, route, person)
        ]
        return [(SHARED, None), *to] if route.is_shared and (people or not route.approvers) else to

    def _addresses(self, reach: _Reach, route: Route, person: Person) -> list[str]:
        if route.personal == "push":
            return reach.devices.get(person.name, [])
        address = {"email": person.email, "slack": person.slack_id, None: None}[route.personal]
        return [address] if address else []

    def _told(self, request: Request, channel: str) -> list[tuple[str, str | None]]:
        """The recipients who have a message about this request, or may be getting one right now."""
        return self._transaction.select(
            "SELECT DISTINCT recipient, person FROM notices WHERE request_id = ? AND channel = ?"
            " AND (reference IS NOT NULL OR state = 'waiting')",
            (request.id, channel),
        )


def _matches(globs: tuple[str, ...], name: str) -> bool:
    return not globs or any(fits([name], glob) for glob in globs)


class Audience:
    """The directory at one moment. `also` adds people who are not in it, such as token holders."""

    def __init__(self, transaction: Transaction, now: datetime, also: Iterable[str] = ()) -> None:
        self._transaction, self._now = transaction, now
        self._also = {name for name in also if not name.startswith(GROUP)}
        self._asked: dict[object, tuple[Person, ...]] = {}

    @functools.cached_property
    def _people(self) -> list[Person]:
        known = people.everyone(self._transaction)
        strangers = self._also - {person.name for person in known}
        return [*known, *(Person(name=name) for name in sorted(strangers))]

    @functools.cached_property
    def removed(self) -> set[str]:
        return {person.name for person in self._people if person.removed}

    def asked(self, request: Request) -> tuple[Person, ...]:
        """The people whose approval would bring this request closer to its quorum."""
        if request.state is not RequestState.PENDING:
            return ()
        # Cache by requirements, since a burst is mostly requests that wait for the same people.
        steps = escalation.escalations(request)
        escalated = tuple(each.to for each in steps if each.at <= self._now)
        kind = request.id if request.decisions else (request.requirements, escalated)
        if kind not in self._asked:
            found = eligibility.awaited(self._transaction, request, self._now, self._people)
            self._asked[kind] = tuple(found)
        return self._asked[kind]


def is_among(person: Person, names: tuple[str, ...]) -> bool:
    """Whether `names` includes this person or one of their groups. No names means everyone."""
    return not names or bool(person.as_voter().names.intersection(names))
