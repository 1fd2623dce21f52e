"""The help desk's own database. Sayso knows nothing of it."""

import sqlite3
from contextlib import closing, contextmanager

_TABLES = """
CREATE TABLE IF NOT EXISTS customers (id PRIMARY KEY, name, refund_limit);
CREATE TABLE IF NOT EXISTS staff (id PRIMARY KEY, customer, role);
CREATE TABLE IF NOT EXISTS messages (customer, chat, author, text);
CREATE TABLE IF NOT EXISTS refunds (customer, order_number, amount);
INSERT OR IGNORE INTO customers VALUES ('acme', 'Acme', 100), ('globex', 'Globex', 500);
INSERT OR IGNORE INTO staff VALUES
    ('ann', 'acme', 'support'), ('ana', 'acme', 'manager'),
    ('gil', 'globex', 'support'), ('gus', 'globex', 'manager');
"""
_STAFF = """
SELECT staff.*, customers.name AS company, refund_limit
FROM staff JOIN customers ON customers.id = customer ORDER BY staff.rowid
"""


class Store:
    def __init__(self, path):
        self._path = path
        with self.connect() as db:
            db.executescript(_TABLES)

    @contextmanager
    def connect(self):
        """A connection that commits at the end, unless something raised."""
        with closing(sqlite3.connect(self._path, check_same_thread=False)) as db, db:
            db.row_factory = sqlite3.Row
            yield db

    def staff(self):
        return self._rows(_STAFF)

    def messages(self, customer, chat):
        sql = "SELECT author, text FROM messages WHERE customer = ? AND chat = ? ORDER BY rowid"
        return self._rows(sql, customer, chat)

    def refunds(self, customer):
        sql = "SELECT order_number, amount FROM refunds WHERE customer = ? ORDER BY rowid"
        return self._rows(sql, customer)

    def say(self, customer, chat, author, text):
        self._rows("INSERT INTO messages VALUES (?, ?, ?, ?)", customer, chat, author, text)

    def _rows(self, sql, *values):
        with self.connect() as db:
            return [dict(row) for row in db.execute(sql, values)]
