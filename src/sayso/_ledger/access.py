"""Who is using the ledger, and what they may see and do. Every part asks its `Actor`."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from sayso._contract.ledger import check_by
from sayso._core.errors import Forbidden
from sayso._core.model.decision import OPERATOR
from sayso._core.values import check_name, check_tenant
from sayso._system.settings import os_user

from .tables.sql import Viewer

if TYPE_CHECKING:
    from sayso._contract.records import Person, Role, Token

    from .database import Database

# No role is in both, so one credential can never propose a call and then approve it.
AGENTS: tuple[Role, ...] = ("agent",)
DECIDERS: tuple[Role, ...] = ("approver", "admin")
ADMINS: tuple[Role, ...] = ("admin",)


class Author(NamedTuple):
    """The name that a decision, a grant or a pause is recorded under, and how it was verified."""

    name: str
    authentication: str
    credential: str | None = None


class Actor(NamedTuple):
    """Whoever is using the ledger.

    An actor with no role opened the database directly, and so has every right.
    """

    role: Role | None = None
    author: Author | None = None
    person: Person | None = None  # the person's entry in the directory; None for an agent
    tenant: str | None = None

    @classmethod
    def holding(cls, token: Token, person: Person | None) -> Actor:
        """The actor that a token or session stands for."""
        author = Author(token.name, token.authentication, token.lineage)
        return cls(token.role, author, person, token.tenant)

    def within(self, tenant: str | None) -> Actor:
        """This actor, confined to a tenant. Only one who sees all may choose it."""
        if tenant is None or check_tenant(tenant) == self.tenant:
            return self
        if not self.sees_all:
            whose = f"the tenant {self.tenant}" if self.tenant else "calls without a tenant"
            raise Forbidden(f"{self.name} may act only for {whose}.")
        return self._replace(tenant=tenant)

    @property
    def sees_all(self) -> bool:
        """Whether it reaches every tenant. An approver without one reaches what belongs to none."""
        return self.tenant is None and self.role != "approver"

    @property
    def is_operator(self) -> bool:
        return self.is_admin and self.tenant is None

    def require_operator(self) -> None:
        """Refuse all but the operator, who may be acting within a tenant."""
        if not self.is_admin or (self.person and self.person.tenant):
            raise Forbidden("This is about the whole server, so only its operator may use it.")

    @property
    def name(self) -> str:
        return self.identify().name

    @property
    def agent(self) -> str | None:
        return self.name if self.role == "agent" else None

    @property
    def is_admin(self) -> bool:
        return self.role in (None, "admin")

    @property
    def viewer(self) -> Viewer:
        """Whose calls to show: an agent's own, those that concern an approver, or all."""
        if self.person and not self.is_admin:
            return viewer_of(self.person)
        return Viewer(agent=self.agent)

    def sees(self, tenant: str | None, agent: str, audience: frozenset[str] | None) -> bool:
        """Apply `viewer` to a call that is already loaded. An `audience` of None means everyone."""
        if not self.sees_all and tenant != self.tenant:
            return False
        own, names = self.viewer
        return own in (None, agent) and not (audience and names and audience.isdisjoint(names))

    def require(self, roles: tuple[Role, ...]) -> None:
        if self.role is not None and self.role not in roles:
            needed = " or ".join(roles)
            raise Forbidden(f"{self.name} has the role {self.role}, and this needs {needed}.")

    def identify(
        self, by: str | None = None, authentication: str | None = None, tenant: str | None = None
    ) -> Author:
        """The name to record.

        It is the credential's if there is one, and otherwise `by`, unchecked. In a tenant, an
        operator's name is marked, so that it is not taken for one of that tenant's people.
        """
        if self.author:
            check_by(by, self.author.name)
            if (tenant or self.tenant) and self.person and self.person.tenant is None:
                return self.author._replace(name=OPERATOR + self.author.name)
            return self.author
        if by is None:
            return Author(os_user(), "os-account")
        return Author(check_name(by, "by"), authentication or "asserted")


def viewer_of(person: Person) -> Viewer:
    return Viewer(names=tuple(person.as_voter().names))


class Part:
    """One feature of the ledger, opened as one actor. Only `roles` may open it at all.

    Its `database` holds only the rows of the actor's tenant, unless the actor sees all.
    """

    roles: tuple[Role, ...] = (*AGENTS, *DECIDERS)

    def __init__(self, database: Database, actor: Actor) -> None:
        actor.require(self.roles)
        self.database = database if actor.sees_all else database.within(actor.tenant)
        self.actor = actor
