"""Reading the log and the ledger."""

import hashlib
import json
import sqlite3
from collections import defaultdict
from contextlib import closing

from .packing import events_in, signature_in

_COPY = "ledger-copy.db"
_TABLES = {
    "calls": ("id", "record"),
    "requests": ("id", "record"),
    "grants": ("id", "record"),
    "journal": ("seq", "call_id", "events", "signature"),
    "checkpoints": ("number", "signature"),
}


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def hash_of(value):
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False))


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


class Log:
    """`line` orders its entries. A decision is noted before it is sent."""

    def __init__(self, path):
        with path.open() as lines:
            entries = (json.loads(text) | {"line": line} for line, text in enumerate(lines))
            self._by_kind = grouped(entries, lambda entry: entry["is"])
        self.effects = grouped(self.all("effect"), lambda effect: effect["call"])
        self.asked = grouped(self.all("asking"), lambda asking: asking["args"]["order"])
        self.acknowledged = {entry["ticket"] for entry in self.all("acknowledged")}
        self.refused = {entry["ticket"] for entry in self.all("refused")}
        self.answers = grouped(self.all("deciding"), lambda answer: answer["call"])

    def all(self, kind):
        return self._by_kind[kind]


class Ledger:
    def __init__(self, folder):
        with closing(sqlite3.connect(folder / _COPY)) as database:

            def records(table):
                rows = database.execute(f"SELECT id, record FROM {table}")
                return {key: json.loads(record) for key, record in rows}

            self.calls = records("calls")
            self.grants = records("grants")
            self.requests = {}
            for key, text in database.execute("SELECT id, record FROM requests"):
                record = json.loads(text)
                self.requests[key] = {name: record[name] for name in ("arguments", "expiresAt")}
            self.texts, self.signatures = defaultdict(list), {}
            journal = database.execute(
                "SELECT call_id, events, signature FROM journal ORDER BY seq"
            )
            for call, events, signature in journal:
                self.texts[call] += events_in(events)
                self.signatures[call] = signature_in(signature)
            rows = database.execute("SELECT signature FROM checkpoints ORDER BY number")
            self.checkpoints = [signature_in(signature) for (signature,) in rows]
        self.events = defaultdict(list)
        self.events.update((call, list(map(json.loads, each))) for call, each in self.texts.items())

    def of_type(self, call, *types):
        return [event for event in self.events[call] if event["type"] in types]

    def decisions(self, call):
        data = (event["data"] for event in self.events[call])
        return [each["decision"] for each in data if "decision" in each]


def copy_ledger(url, folder):
    """The ledger goes with its disk. The copy is judged, and stays if the run fails."""
    with closing(_connect(url)) as ledger, closing(sqlite3.connect(folder / _COPY)) as copy:
        for table, columns in _TABLES.items():
            names, marks = ", ".join(columns), ", ".join("?" * len(columns))
            copy.execute(f"CREATE TABLE {table} ({names})")
            rows = ledger.execute(f"SELECT {names} FROM {table}")
            copy.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        copy.commit()


def _connect(url):
    if url.startswith("sqlite:///"):
        return sqlite3.connect(url.removeprefix("sqlite:///"))
    import psycopg

    return psycopg.connect(url)
