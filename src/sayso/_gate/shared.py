"""The state that all calls through one gate share."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

from sayso._contract.ledger import Ledger
from sayso._core.model.background import check_context
from sayso._core.values import check_name, check_tenant

from .leases import LeaseKeeper


class Scope(NamedTuple):
    """Whom a call is made for, and which agents it was delegated through."""

    user: str | None = None
    chat: str | None = None
    agent_path: tuple[str, ...] = ()
    tenant: str | None = None
    context: dict[str, Any] | None = None
    # An adapter sets this for one call. If it is slow to find, it gives a function, which is
    # called only when a person may be asked.
    model_said: str | Callable[[], Awaitable[str | None]] | None = None

    def narrowed(
        self,
        user: str | None,
        chat: str | None,
        tenant: str | None = None,
        context: dict[str, Any] | None = None,
    ) -> "Scope":
        """A copy with what is given. `context` adds to this scope's, unless the tenant changes."""
        if user is None and chat is None and tenant is None and context is None:
            return self
        kept = self.context if tenant is None or self.tenant in (None, tenant) else None
        if context is not None:
            kept = check_context((kept or {}) | check_context(context))
        return self._replace(
            user=self.user if user is None else check_name(user, "user"),
            chat=self.chat if chat is None else check_name(chat, "chat"),
            tenant=self.tenant if tenant is None else check_tenant(tenant),
            context=kept,
        )


class SharedState(Protocol):
    """The part of `GateRuntime` that tools and runners use. They can't import the class itself."""

    agent: str
    url: str
    ledger: Ledger
    leases: LeaseKeeper
    scope: ContextVar[Scope]
