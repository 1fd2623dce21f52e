"""Each version of the policy that has judged a call, and the last that was read from each file."""

from sayso._store.transaction import Transaction


def text_of(transaction: Transaction, version: str) -> str | None:
    rows = transaction.select("SELECT body FROM policies WHERE version = ?", (version,))
    return rows[0][0] if rows else None


def version_in(transaction: Transaction, file: str) -> str | None:
    rows = transaction.select("SELECT version FROM policy_files WHERE id = ?", (file,))
    return rows[0][0] if rows else None


def add(transaction: Transaction, file: str, version: str, text: str) -> None:
    sql = "INSERT INTO policies (version, body) VALUES (?, ?) ON CONFLICT DO NOTHING"
    transaction.defer(sql, (version, text))
    transaction.defer(
        "INSERT INTO policy_files (id, version) VALUES (?, ?)"
        " ON CONFLICT (id) DO UPDATE SET version = excluded.version",
        (file, version),
    )
