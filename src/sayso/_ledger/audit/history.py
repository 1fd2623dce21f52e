"""Past calls, the oldest first, a page in memory at a time."""

import bisect
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import msgspec

from sayso._connect import transport_of
from sayso._contract.bodies import read_reply
from sayso._contract.ledger import Service
from sayso._core.errors import LedgerError
from sayso._core.model.call import Call
from sayso._ledger.local import LocalService
from sayso._policy.policy import Policy
from sayso._store.base import Store

_PAGE = 200
_decode = msgspec.json.Decoder(Call).decode


class History:
    """Each pass over it reads the ledger again, up to the call that was then the last."""

    def __init__(
        self, store: Store, within: float | None = None, at_most: int | None = None
    ) -> None:
        self._store = store
        with store.read() as reading:
            self.now = reading.now()
            self._last = int(reading.select("SELECT COALESCE(MAX(seq), 0) FROM calls")[0][0])
        self._skipped = 0
        if within is not None:
            since = self.now - timedelta(seconds=within)
            self._skipped = bisect.bisect_left(range(self._last), since, key=self._time_after)
        self.is_cut = at_most is not None and self._last - self._skipped > at_most
        if at_most is not None and self.is_cut:
            self._skipped = self._last - at_most

    def __len__(self) -> int:
        """Nearly: a transaction that was rolled back may have used a number up."""
        return self._last - self._skipped

    def __iter__(self) -> Iterator[Call]:
        rows = [(self._skipped, "")]
        while rows := self._after(rows[-1][0], _PAGE):
            for _, record in rows:
                with suppress(LedgerError):  # `sayso verify` reports a damaged one
                    yield _call_of(record)

    def _time_after(self, seq: int) -> datetime:
        with self._store.read() as reading:
            return next((at for _, at in reading.creation_times(seq, 10) if at), self.now)

    def _after(self, seq: int, limit: int) -> list[tuple[int, str]]:
        sql = "SELECT seq, record FROM calls WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?"
        with self._store.read() as reading:
            return reading.select(sql, (seq, self._last, limit))


class Extent(msgspec.Struct):
    """The first line of a history that a server streams. The last is `null`."""

    calls: int
    now: datetime


class RemoteHistory:
    def __init__(self, service: Service, within: float | None) -> None:
        self._transport = transport_of(service)
        self._path = "/history" if within is None else f"/history?within={within:f}"
        with self._transport.lines(self._path) as lines:
            self._extent = read_reply(next(lines), Extent)
        self.now = self._extent.now

    def __len__(self) -> int:
        return self._extent.calls

    def __iter__(self) -> Iterator[Call]:
        with self._transport.lines(self._path) as lines:
            next(lines)
            for line in lines:
                if line == b"null":
                    return
                yield _call_of(line)
        raise LedgerError("The server's history was cut short. Try again.")


def history_of(service: Service, within: float | None) -> History | RemoteHistory:
    if isinstance(service, LocalService):
        return History(service.database.store, within)
    return RemoteHistory(service, within)


def policy_in_force(service: Service) -> Policy:
    if isinstance(service, LocalService):
        return service.policies.source.current()
    from sayso._policy.file.parsing import parse_policy

    text = read_reply(transport_of(service).send("GET", "/policy"), dict[str, Any])["text"]
    return parse_policy(text, "the server's policy")


def _call_of(record: str | bytes) -> Call:
    try:
        return _decode(record)
    except msgspec.DecodeError as error:
        raise LedgerError(f"A call's record is damaged ({error}). Run: sayso verify") from None
