"""Exports, the change log and the history of calls, through a server."""

from collections.abc import Iterator
from typing import Any

from sayso._contract.records import Extent, LoggedChange
from sayso._contract.views import CallView, call_of
from sayso._core.errors import LedgerError
from sayso._core.model.call import Call
from sayso._policy.file.parsing import parse_policy
from sayso._policy.policy import Policy
from sayso._receipts.period import Period

from .transport import RemotePart, Transport, read_reply


class RemoteAudit(RemotePart):
    def export(self, period: Period) -> Iterator[bytes]:
        line = b""
        with self._transport.lines("/export", **_query(period)) as lines:
            for line in lines:
                yield line + b"\n"
        if not line.startswith(b'{"type":"end"'):
            raise LedgerError("The server stopped before the export's end. Try again.")

    def changes(self, kind: str | None, period: Period, limit: int) -> list[LoggedChange]:
        query = {"kind": kind, **_query(period)}
        return self._transport.pages(LoggedChange, "/changes", "before", limit, **query)

    def history(self, within: float | None = None) -> "_History":
        return _History(self._transport, within)

    def policy(self) -> Policy:
        text = self._transport.get(dict[str, Any], "/policy")["text"]
        return parse_policy(text, "the server's policy")


class _History:
    def __init__(self, transport: Transport, within: float | None) -> None:
        self._transport, self._within = transport, within
        with transport.lines("/history", within=within) as lines:
            self._extent = read_reply(next(lines), Extent)
        self.now = self._extent.now

    def __len__(self) -> int:
        return self._extent.calls

    def __iter__(self) -> Iterator[Call]:
        with self._transport.lines("/history", within=self._within) as lines:
            next(lines)
            for line in lines:
                if line == b"null":
                    return
                yield call_of(read_reply(line, CallView))
        raise LedgerError("The server's history was cut short. Try again.")


def _query(period: Period) -> dict[str, str]:
    return {name: at.isoformat() for name, at in period._asdict().items() if at}
