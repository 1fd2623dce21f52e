"""What all calls through one gate share: the ledger, the agent's name, leases and scope."""

import os
from contextvars import ContextVar
from typing import NamedTuple

from sayso._connect import connect, ledger_url
from sayso._core.durations import Duration, seconds
from sayso._core.values import check_name
from sayso._system.settings import env

from .leases import LeaseKeeper


class Scope(NamedTuple):
    user: str | None = None
    chat: str | None = None
    agent_path: tuple[str, ...] = ()

    def narrowed(self, user: str | None, chat: str | None) -> "Scope":
        if user is None and chat is None:
            return self
        return Scope(
            self.user if user is None else check_name(user, "user"),
            self.chat if chat is None else check_name(chat, "chat"),
            self.agent_path,
        )


class GateRuntime:
    def __init__(
        self,
        url: str | None = None,
        *,
        policy: str | os.PathLike[str] | None = None,
        agent: str | None = None,
        token: str | None = None,
        lease: Duration = 30,
    ) -> None:
        self.agent = check_name(agent or env("SAYSO_AGENT") or "default", "agent")
        lease = seconds(lease, "lease")
        self.url = ledger_url(url)
        self.ledger = connect(self.url, policy=policy, token=token)
        self.policy_file = self.ledger.policy_source.path
        self.leases = LeaseKeeper(self.ledger, lease)
        self.scope = ContextVar("sayso_scope", default=Scope())  # noqa: B039 (a tuple)

    def close(self) -> None:
        self.leases.flush()
        self.ledger.close()
