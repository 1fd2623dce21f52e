"""The bank itself: one account in a SQLite file, shared by the web app and the MCP server."""

import sqlite3
from contextlib import closing, contextmanager

OPENING_BALANCE = 25_000
ASK_ABOVE = 1_000


class Account:
    def __init__(self, path):
        self._path = path
        with self._transaction() as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS transfers"
                " (reference TEXT UNIQUE, payee TEXT, amount INTEGER, via TEXT)"
            )

    def statement(self):
        with self._transaction() as database:
            rows = database.execute("SELECT payee, amount, via FROM transfers ORDER BY rowid DESC")
            transfers = [{"to": to, "amount": amount, "via": via} for to, amount, via in rows]
        balance = OPENING_BALANCE - sum(each["amount"] for each in transfers)
        return {"balance": balance, "transfers": transfers}

    def send(self, amount, to, via, reference=None):
        with self._transaction() as database:
            (spent,) = database.execute("SELECT TOTAL(amount) FROM transfers").fetchone()
            if not 0 < amount <= OPENING_BALANCE - spent:
                raise ValueError(f"${amount:,} is not an amount that this account can send.")
            database.execute(
                "INSERT OR IGNORE INTO transfers VALUES (?, ?, ?, ?)", (reference, to, amount, via)
            )
        return f"Sent ${amount:,} to {to}."

    @contextmanager
    def _transaction(self):
        with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database
