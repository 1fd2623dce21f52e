"""The bank itself: one account in a SQLite file, shared by the web app and the MCP server."""

import sqlite3
from contextlib import closing, contextmanager
from decimal import Decimal

OPENING_CENTS = 2_500_000
ASK_ABOVE = 1_000


class Account:
    """Amounts come and go as dollars, and are kept as whole cents."""

    def __init__(self, path):
        self._path = path
        with self._transaction() as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS transfers"
                " (reference TEXT UNIQUE, payee TEXT, cents INTEGER, via TEXT)"
            )
            database.execute("CREATE TABLE IF NOT EXISTS messages (id TEXT PRIMARY KEY)")

    def statement(self):
        with self._transaction() as database:
            sql = "SELECT payee, cents, via FROM transfers ORDER BY rowid DESC"
            rows = database.execute(sql).fetchall()
        transfers = [{"to": to, "amount": cents / 100, "via": via} for to, cents, via in rows]
        balance = OPENING_CENTS - sum(cents for _, cents, _ in rows)
        return {"balance": balance / 100, "transfers": transfers}

    def send(self, amount, to, via, reference=None):
        cents = Decimal(str(amount)) * 100
        with self._transaction() as database:
            (spent,) = database.execute("SELECT TOTAL(cents) FROM transfers").fetchone()
            if not (cents.is_finite() and 0 < cents <= OPENING_CENTS - spent and cents % 1 == 0):
                raise ValueError(f"${amount:,} is not an amount that this account can send.")
            row = (reference, to, int(cents), via)
            database.execute("INSERT OR IGNORE INTO transfers VALUES (?, ?, ?, ?)", row)
        return f"Sent ${amount:,.2f} to {to}."

    def is_new_message(self, message_id):
        """True only the first time, so that a message that is posted again can't pay again."""
        with self._transaction() as database:
            sql = "INSERT OR IGNORE INTO messages VALUES (?)"
            return database.execute(sql, (message_id,)).rowcount == 1

    @contextmanager
    def _transaction(self):
        with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database
