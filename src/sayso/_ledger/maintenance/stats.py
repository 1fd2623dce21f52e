"""The figures that metrics and `sayso doctor` show. None of them scans the whole history."""

from typing import NamedTuple

from sayso._ledger.database import Database
from sayso._ledger.tables import calls, journal, outbox, pauses, requests


class Stats(NamedTuple):
    calls: dict[str, int]  # the calls that have not ended, by state
    oldest_pending: float  # seconds
    unsigned_entries: int  # journal entries that no checkpoint covers yet
    pauses: int
    notices: dict[str, tuple[int, int]]  # by channel: waiting, and failed


def stats(database: Database) -> Stats:
    database.sweep()  # a lease that lapsed is an unknown outcome
    database.store.order_journal()
    with database.read() as reading:
        now, oldest = reading.now(), requests.oldest(reading, limit=1)
        checkpoint = journal.last_checkpoint(reading)
        signed = checkpoint.last_entry if checkpoint else 0
        return Stats(
            calls=calls.count_open(reading),
            oldest_pending=(now - oldest[0].created_at).total_seconds() if oldest else 0,
            unsigned_entries=max(0, journal.last_entry(reading) - signed),
            pauses=len(pauses.in_force(reading)),
            notices=outbox.backlog(reading),
        )


def check_writable(database: Database) -> None:
    """Raises `LedgerError` on a standby, a read-only file, or a file that was moved."""
    with database.write() as writing:
        # This update changes nothing. On SQLite it must touch a row, or a moved file won't refuse
        # it.
        writing.change(f"UPDATE signers SET key_id = key_id WHERE 1 = {int(writing.is_exclusive)}")
