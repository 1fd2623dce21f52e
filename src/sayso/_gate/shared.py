"""The state that all calls through one gate share."""

from contextvars import ContextVar
from typing import NamedTuple, Protocol

from sayso._contract.ledger import Ledger
from sayso._core.values import check_name, check_tenant

from .leases import LeaseKeeper


class Scope(NamedTuple):
    """Whom a call is made for, and which agents it was delegated through."""

    user: str | None = None
    chat: str | None = None
    agent_path: tuple[str, ...] = ()
    tenant: str | None = None

    def narrowed(self, user: str | None, chat: str | None, tenant: str | None = None) -> "Scope":
        if user is None and chat is None and tenant is None:
            return self
        return self._replace(
            user=self.user if user is None else check_name(user, "user"),
            chat=self.chat if chat is None else check_name(chat, "chat"),
            tenant=self.tenant if tenant is None else check_tenant(tenant),
        )


class SharedState(Protocol):
    """The part of `GateRuntime` that tools and runners use. They can't import the class itself."""

    agent: str
    url: str
    ledger: Ledger
    leases: LeaseKeeper
    scope: ContextVar[Scope]
