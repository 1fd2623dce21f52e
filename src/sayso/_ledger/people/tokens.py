"""Tokens for a server, and the sessions that browsers get in exchange for them."""

from typing import get_args

from sayso._contract.records import (
    SESSION_LIFE,
    Groups,
    Kind,
    NewToken,
    Person,
    PersonRole,
    Role,
    Token,
)
from sayso._core.errors import Forbidden, InvalidInput, NotFound, suggest
from sayso._core.values import check_name
from sayso._ledger.access import ADMINS, Actor, Part
from sayso._ledger.tables import changelog, people, tokens
from sayso._ledger.tables.tenancy import own, within
from sayso._store.transaction import Transaction

from .embedding import vouch
from .sso import Identity, admit


class LocalTokens(Part):
    roles = ADMINS

    def create(self, name: str, role: Role, expires: float | None, kind: Kind) -> NewToken:
        if role not in get_args(Role):
            raise InvalidInput(f"There is no role {role!r}. {suggest(role, get_args(Role))}")
        if kind != "token" and role == "agent":
            raise InvalidInput("An agent can't sign in to the inbox. Use the role approver.")
        if role == "agent" and self.actor.person and self.actor.person.tenant:
            # An agent states a call's user and context, which are the application's word.
            raise Forbidden("Only the server's operator may make a token for an agent.")
        name = check_name(name, "name")
        with self.database.write() as writing:
            writing.lock(people.LOCK)
            if role != "agent":
                _add_holder(writing, name, role, self.actor.name)
            return tokens.issue(writing, name, role, kind, expires, self.actor.name)

    def embed(self, name: str, groups: Groups, origin: str, expires: float) -> NewToken:
        with self.database.write() as writing:
            return vouch(writing, name, groups, origin, expires, self.actor.name)

    def revoke(self, name_or_id: str) -> list[Token]:
        with self.database.write() as writing:
            writing.lock(people.LOCK)
            live = tokens.all_live(writing)
            by_name = [
                token
                for token in live
                if (token.tenant, token.name) == (writing.tenant, name_or_id)
            ]
            chosen = by_name or [t for t in live if t.id.startswith(check_name(name_or_id, "id"))]
            if not chosen:
                raise NotFound(f"There is no token {name_or_id!r}. See: sayso token list")
            if len(chosen) > 1 and not by_name:
                raise InvalidInput(f"Several tokens start with {name_or_id!r}. Give more.")
            tokens.end(writing, chosen, self.actor.name)
            writing = within(writing, chosen[0].tenant)
            could_decide = any(t.role != "agent" and t.kind not in tokens.LIVES for t in chosen)
            if could_decide and (person := people.find(writing, chosen[0].name)):
                people.put(writing, tokens.disown(writing, person, None if by_name else chosen[0]))
        return chosen

    def list(self, *, all_tenants: bool = True) -> list[Token]:
        with self.database.read() as reading:
            return tokens.all_live(reading if all_tenants else own(reading))


class LocalSessions(Part):
    """Finding, opening and closing credentials, before the server knows who is calling."""

    roles = ADMINS

    def find(self, secret: str, kind: Kind) -> tuple[Token, Actor] | None:
        """The live credential with this secret and kind, and the actor that it stands for."""
        with self.database.read() as reading:
            token = tokens.find(reading, secret)
            if token is None or token.kind != kind:
                return None
            reading = within(reading, token.tenant)
            person = None if token.role == "agent" else people.find_or_stranger(reading, token.name)
        return None if person and person.removed else (token, Actor.holding(token, person))

    def was_removed(self, secret: str) -> bool:
        """Whether this credential ended lately because its holder was removed."""
        with self.database.read() as reading:
            return tokens.was_removed(reading, secret)

    def open(self, secret: str, kind: Kind) -> NewToken | None:
        """Open a session with a person's token, link or invitation. The last two work only once."""
        if self.find(secret, kind) is None:  # check first, so that a stranger's guess takes no lock
            return None
        with self.database.write() as writing:
            writing.lock(people.LOCK)
            token = tokens.find(writing, secret)
            if token is None or token.role == "agent":
                return None
            writing = within(writing, token.tenant)
            life: float = SESSION_LIFE
            if kind != "token":
                tokens.delete(writing, token)
            elif token.expires_at:
                life = min(life, (token.expires_at - writing.now()).total_seconds())
            return tokens.issue(writing, token.name, token.role, "session", life, token.name, token)

    def open_for(self, identity: Identity, approvers: set[str], admins: set[str]) -> NewToken:
        """A session for someone whom the identity provider has signed in."""
        return admit(self.database.within(identity.tenant), identity, approvers, admins)

    def close(self, session: Token) -> None:
        with self.database.within(session.tenant).write() as writing:
            tokens.delete(writing, session)
            changelog.record(writing, "session_closed", session.name, id=session.id)


def _add_holder(writing: Transaction, name: str, role: PersonRole, by: str) -> None:
    """Add a new credential's holder to the directory. An existing person keeps their role."""
    person = people.find(writing, name)
    if person is None:
        people.put(writing, Person(name=name, tenant=writing.tenant, role=role))
        changelog.record(writing, "person_added", by, name=name, role=role)
    elif person.removed:
        raise Forbidden(people.was_removed(name))
