"""A ledger behind a server, opened as the holder of a token."""

import copy
import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from datetime import UTC, datetime
from typing import Any

from sayso._contract.waiters import Waiters
from sayso._core.errors import LedgerError
from sayso._policy.file.source import PolicySource

from .audit import RemoteAudit
from .calls import RemoteCalls, RemoteRequests
from .grants import RemoteGrants, RemotePauses
from .parking import RemoteParking
from .people import RemotePeople, RemoteTokens
from .transport import RemotePart, Transport


class RemoteLedger:
    def __init__(self, url: str, token: str | None, policy_source: PolicySource) -> None:
        self.policy_source = policy_source
        self._open(transport := Transport(url, token))
        self._waiters = Waiters(lambda: _Listener(transport))

    @property
    def tenant(self) -> str | None:
        return self.transport.tenant()

    def within(self, tenant: str | None) -> "RemoteLedger":
        if tenant is None:
            return self
        view = copy.copy(self)
        view._open(self.transport.within(tenant))  # noqa: SLF001
        return view

    def _open(self, transport: Transport) -> None:
        self.transport = transport
        self.calls = RemoteCalls(transport, self.policy_source)
        self.requests = RemoteRequests(transport)
        self.grants = RemoteGrants(transport)
        self.pauses = RemotePauses(transport)
        self.people = RemotePeople(transport)
        self.tokens = RemoteTokens(transport)
        self.workers = _RemoteWorkers(transport)
        self.parking = RemoteParking(transport)
        self.audit = RemoteAudit(transport)

    def now(self) -> datetime:
        """This machine's time.

        That is enough, as the server sends an event when a deadline passes.
        """
        return datetime.now(UTC)

    def public_keys(self) -> dict[str, Any]:
        return self.transport.get(dict[str, Any], "/keys")

    def subscribe(
        self, call_id: str | None, wake: Callable[[], None]
    ) -> AbstractContextManager[None]:
        return self._waiters.subscribe(call_id, wake)

    def close(self) -> None:
        self._waiters.close(wait=False)
        self.transport.close()


class _RemoteWorkers(RemotePart):
    """These methods ignore `agent`, because the server takes the agent's name from the token."""

    def heartbeat(self, agent: str, worker: str, tools: Mapping[str, str], lease: float) -> None:
        body = {"tools": tools, "lease": lease}
        self._transport.send("PUT", f"/workers/{worker}", body, retry_for=1)

    def take(self, agent: str, worker: str, limit: int) -> list[str]:
        return self._transport.post(list[str], f"/workers/{worker}/take", {"limit": limit}, 1)


class _Listener:
    """Reads the event stream by line.

    An SSE library would hide the heartbeats, which are comments.
    """

    def __init__(self, transport: Transport) -> None:
        self._stack = ExitStack()
        self._lines = self._stack.enter_context(transport.lines("/events"))

    def wait(self) -> list[str]:
        for line in self._lines:
            if line.startswith(b":"):
                return []
            if line == b"event: call" and (data := next(self._lines, b"")):
                return [json.loads(data.removeprefix(b"data: "))["id"]]
        raise LedgerError("The server closed its stream of events.")

    def close(self) -> None:
        self._stack.close()
