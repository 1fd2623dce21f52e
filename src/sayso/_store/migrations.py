"""The ledger's schema, as numbered steps. A released step never changes: add another.

Each row keeps its record as JSON. The other columns exist to be searched, and most indexes are
partial, so that a finished call costs them nothing.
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
            record TEXT NOT NULL,
            signature TEXT
        )""",
        "CREATE INDEX calls_by_key ON calls (key_scope) WHERE key_scope IS NOT NULL",
        "CREATE INDEX calls_by_fingerprint ON calls (fingerprint, seq)"
        " WHERE fingerprint IS NOT NULL",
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
        """CREATE TABLE events (
            seq {serial},
            call_id TEXT NOT NULL,
            body TEXT NOT NULL
        )""",
        "CREATE INDEX events_by_call ON events (call_id)",
        "CREATE TABLE policies (version TEXT PRIMARY KEY, body TEXT NOT NULL)",
        """CREATE TABLE checkpoints (
            number BIGINT PRIMARY KEY,
            last_event BIGINT NOT NULL,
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
