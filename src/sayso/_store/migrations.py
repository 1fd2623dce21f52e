"""The ledger's schema, as numbered steps. A released step never changes: add another.

Each row keeps its record as JSON. The other columns exist to be searched, and most indexes are
partial, so that a finished call costs them nothing. The journal only grows: an entry holds the
events of one commit, a line each, and the receipt's signature if they ended the call. A call
lists its own entries, which spares every commit an index page.
"""

from .._core.errors import LedgerError

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE calls (
            seq {serial},
            id TEXT NOT NULL UNIQUE,
            agent TEXT NOT NULL,
            chat_id TEXT,
            key_scope TEXT,
            state TEXT NOT NULL,
            fingerprint TEXT,
            deadline DOUBLE PRECISION,
            request_id TEXT,
            revision BIGINT NOT NULL,
            entries TEXT NOT NULL,
            record TEXT NOT NULL
        )""",
        "CREATE INDEX calls_by_key ON calls (key_scope) WHERE key_scope IS NOT NULL",
        "CREATE INDEX calls_by_fingerprint ON calls (fingerprint, seq)"
        " WHERE fingerprint IS NOT NULL",
        "CREATE INDEX calls_by_chat ON calls (chat_id, seq) WHERE chat_id IS NOT NULL",
        "CREATE INDEX calls_by_deadline ON calls (deadline) WHERE deadline IS NOT NULL",
        "CREATE INDEX calls_unknown ON calls (seq) WHERE state = 'unknown'",
        """CREATE TABLE requests (
            seq {serial},
            id TEXT NOT NULL UNIQUE,
            call_id TEXT NOT NULL,
            agent TEXT NOT NULL,
            chat_id TEXT,
            state TEXT NOT NULL,
            record TEXT NOT NULL
        )""",
        "CREATE INDEX requests_pending ON requests (seq) WHERE state = 'pending'",
        """CREATE TABLE journal (
            seq {serial},
            call_id TEXT NOT NULL,
            events TEXT NOT NULL,
            signature TEXT
        )""",
        "CREATE TABLE policies (version TEXT PRIMARY KEY, body TEXT NOT NULL)",
        """CREATE TABLE checkpoints (
            number BIGINT PRIMARY KEY,
            last_entry BIGINT NOT NULL,
            signature TEXT NOT NULL
        )""",
    ),
)
LATEST = len(MIGRATIONS)


def steps_from(version: int, ledger: str, **types: str) -> list[str]:
    """The statements that bring a ledger up to date, in one database's types."""
    if version > LATEST:
        raise LedgerError(
            f"The ledger {ledger} has format {version}, and this Sayso knows only up to {LATEST}. "
            "Upgrade Sayso. The ledger was not changed."
        )
    return [statement.format(**types) for step in MIGRATIONS[version:] for statement in step]
