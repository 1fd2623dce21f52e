"""A ledger on a database that this process opens itself, as seen by one actor."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from typing import TYPE_CHECKING, Any

from sayso._policy.file.source import PolicySource
from sayso._store import open_store

from . import signers
from .access import Actor
from .calls.service import LocalCalls
from .database import Database

if TYPE_CHECKING:
    from .audit.service import LocalAudit
    from .events import LocalChats, LocalEvents
    from .grants import LocalGrants
    from .parking import LocalParking
    from .pauses import LocalPauses
    from .people.passkeys import LocalPasskeys
    from .people.service import LocalPeople
    from .people.tokens import LocalSessions, LocalTokens
    from .requests import LocalRequests
    from .undo import LocalUndo
    from .workers import LocalWorkers


class LocalLedger:
    """The ledger's parts, each opened as `actor`.

    Parts are imported on first use, because a coding agent's hook starts a process for each call.
    """

    def __init__(self, database: Database, actor: Actor) -> None:
        self.database = database if actor.sees_all else database.within(actor.tenant)
        self.actor = actor
        self.policy_source = database.policies.source
        self.is_file = database.store.is_file
        self.calls = LocalCalls(self.database, actor)

    @classmethod
    def open(cls, url: str, policy: PolicySource) -> LocalLedger:
        return cls(Database(open_store(url), policy), Actor())

    def acting_as(self, actor: Actor) -> LocalLedger:
        """A view with only this actor's rights. It is cheap, so a server makes one per request."""
        return LocalLedger(self.database, actor)

    @property
    def tenant(self) -> str | None:
        return self.actor.tenant

    def within(self, tenant: str | None) -> LocalLedger:
        return self.acting_as(self.actor.within(tenant)) if tenant is not None else self

    @property
    def requests(self) -> LocalRequests:
        from .requests import LocalRequests

        return LocalRequests(self.database, self.actor)

    @property
    def grants(self) -> LocalGrants:
        from .grants import LocalGrants

        return LocalGrants(self.database, self.actor)

    @property
    def pauses(self) -> LocalPauses:
        from .pauses import LocalPauses

        return LocalPauses(self.database, self.actor)

    @property
    def people(self) -> LocalPeople:
        from .people.service import LocalPeople

        return LocalPeople(self.database, self.actor)

    @property
    def tokens(self) -> LocalTokens:
        from .people.tokens import LocalTokens

        return LocalTokens(self.database, self.actor)

    @property
    def workers(self) -> LocalWorkers:
        from .workers import LocalWorkers

        return LocalWorkers(self.database, self.actor)

    @property
    def parking(self) -> LocalParking:
        from .parking import LocalParking

        return LocalParking(self.database, self.actor)

    @property
    def audit(self) -> LocalAudit:
        from .audit.service import LocalAudit

        return LocalAudit(self.database, self.actor)

    # These parts serve the inbox and the event stream, so a remote ledger lacks them.

    @property
    def sessions(self) -> LocalSessions:
        from .people.tokens import LocalSessions

        return LocalSessions(self.database, self.actor)

    @property
    def passkeys(self) -> LocalPasskeys:
        from .people.passkeys import LocalPasskeys

        return LocalPasskeys(self.database, self.actor)

    @property
    def chats(self) -> LocalChats:
        from .events import LocalChats

        return LocalChats(self.database, self.actor)

    @property
    def events(self) -> LocalEvents:
        from .events import LocalEvents

        return LocalEvents(self.database, self.actor)

    @property
    def undo(self) -> LocalUndo:
        from .undo import LocalUndo

        return LocalUndo(self.database, self.actor)

    def now(self) -> datetime:
        with self.database.read() as reading:
            return reading.now()

    def public_keys(self) -> dict[str, Any]:
        return signers.public_keys(self.database.store, self.database.keys)

    def subscribe(
        self, call_id: str | None, wake: Callable[[], None]
    ) -> AbstractContextManager[None]:
        return self.database.waiters.subscribe(call_id, wake)

    def close(self) -> None:
        self.database.close()
