"""Exports, the change log and the history of calls. They are for admins."""

import bisect
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import msgspec

from sayso._contract.records import LoggedChange
from sayso._core.errors import LedgerError
from sayso._core.model.call import Call
from sayso._ledger.access import ADMINS, Part
from sayso._ledger.database import Database
from sayso._ledger.tables import calls, changelog, journal
from sayso._policy.policy import Policy
from sayso._receipts.period import Period
from sayso._receipts.verify.lines import as_line

from .export import export

_PAGE = 200


class LocalAudit(Part):
    roles = ADMINS

    def export(self, period: Period) -> Iterator[bytes]:
        return map(as_line, export(self.database, period))

    def changes(
        self, kind: str | None, period: Period, limit: int, before: int | None = None
    ) -> list[LoggedChange]:
        with self.database.read() as reading:
            rows = changelog.newest(reading, kind, period, before, limit)
        try:
            found = [(seq, msgspec.json.decode(text, type=LoggedChange)) for seq, text in rows]
        except msgspec.DecodeError:
            raise LedgerError("The change log holds a damaged record. Run: sayso verify") from None
        return [msgspec.structs.replace(change, number=seq) for seq, change in found]

    def history(self, within: float | None = None, at_most: int | None = None) -> "LocalHistory":
        return LocalHistory(self.database, within, at_most)

    def policy(self) -> Policy:
        self.actor.require_operator()  # it holds every tenant's rules
        return self.database.policies.current()


class LocalHistory:
    """Past calls, read a page at a time. It leaves out calls that are made after it was opened."""

    def __init__(self, database: Database, within: float | None, at_most: int | None) -> None:
        self._database = database
        with database.read() as reading:
            self.now = reading.now()
            # The rows of one tenant lie far apart, so they are listed.
            self._rows: Sequence[int] = (
                calls.numbers(reading)
                if reading.tenant
                else range(1, calls.last_number(reading) + 1)
            )
        if within is not None:
            since = self.now - timedelta(seconds=within)
            self._rows = self._rows[bisect.bisect_left(self._rows, since, key=self._time_from) :]
        self.is_cut = at_most is not None and len(self) > at_most
        if at_most is not None and self.is_cut:
            self._rows = self._rows[len(self) - at_most :]

    def __len__(self) -> int:
        """The number of calls, or slightly more, as a rollback uses up a row number."""
        return len(self._rows)

    def __iter__(self) -> Iterator[Call]:
        for first in range(0, len(self), _PAGE):
            rows = self._rows[first : first + _PAGE]
            with self._database.read() as reading:
                page = calls.numbered(reading, rows[0] - 1, rows[-1])
            yield from page

    def _time_from(self, seq: int) -> datetime:
        with self._database.read() as reading:
            times = journal.creation_times(reading, seq - 1, 10)
        return next((at for _, at in times if at), self.now)
