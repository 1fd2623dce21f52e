"""What an auditor reads, from a database or through a server."""

from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from sayso._connect import transport_of
from sayso._contract.bodies import read_reply
from sayso._contract.ledger import Service
from sayso._core.errors import LedgerError
from sayso._ledger.local import LocalService
from sayso._ledger.tables import changelog
from sayso._ledger.tables.changelog import LoggedChange
from sayso._receipts.export.lines import as_line
from sayso._receipts.export.period import Period

from .export import export

if TYPE_CHECKING:
    from sayso._client.transport import Transport


class LocalAudit:
    def __init__(self, service: LocalService) -> None:
        self._ledger = service.database

    def export(self, period: Period) -> Iterator[bytes]:
        return map(as_line, export(self._ledger, period))

    def changes(
        self, kind: str | None, period: Period, before: int | None, limit: int
    ) -> list[LoggedChange]:
        return changelog.read(self._ledger.store, kind, period, before, limit)


class RemoteAudit:
    def __init__(self, transport: "Transport") -> None:
        self._transport = transport

    def export(self, period: Period) -> Iterator[bytes]:
        line = b""
        with self._transport.lines(f"/export?{urlencode(_query(period))}") as lines:
            for line in lines:
                yield line + b"\n"
        if not line.startswith(b'{"type":"end"'):
            raise LedgerError("The server stopped before the export's end. Try again.")

    def changes(
        self, kind: str | None, period: Period, before: int | None, limit: int
    ) -> list[LoggedChange]:
        since, until = (at and at.isoformat() for at in period)
        reply = self._transport.send(
            "GET", "/changes", kind=kind, since=since, until=until, before=before, limit=limit
        )
        return read_reply(reply, list[LoggedChange])


def audit_of(service: Service) -> LocalAudit | RemoteAudit:
    if isinstance(service, LocalService):
        return LocalAudit(service)
    return RemoteAudit(transport_of(service))


def _query(period: Period) -> dict[str, str]:
    return {name: at.isoformat() for name, at in period._asdict().items() if at}
