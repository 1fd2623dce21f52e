"""Reading the log and the ledger."""

import hashlib
import json
import sqlite3
import sys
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
_CALL_FIELDS = ("state", "origin", "tenant", "chatId", "inputHash")
_EVENT_FIELDS = ("inputHash", "requestId", "decision", "reason", "settled")


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def hash_of(value):
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False))


def _compact(pairs):
    return {sys.intern(key): sys.intern(v) if isinstance(v, str) else v for key, v in pairs}


# A long run has millions of entries, which repeat the same names and ids.
_read = json.JSONDecoder(object_pairs_hook=_compact).decode


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


class Log:
    """`line` orders its entries. A decision is noted before it is sent."""

    def __init__(self, path):
        with path.open() as lines:
            entries = (_read(text) | {"line": line} for line, text in enumerate(lines))
            self._by_kind = grouped(entries, lambda entry: entry["is"])
        self.effects = grouped(self.all("effect"), lambda effect: effect["call"])
        self.asked = grouped(self.all("asking"), lambda asking: asking["args"]["order"])
        self.acknowledged = {entry["ticket"] for entry in self.all("acknowledged")}
        self.refused = {entry["ticket"] for entry in self.all("refused")}
        self.answers = grouped(self.all("deciding"), lambda answer: answer["call"])

    def all(self, kind):
        return self._by_kind[kind]


class Ledger:
    """It holds only what the checks compare, so that a long run fits in memory."""

    def __init__(self, folder):
        self._database = sqlite3.connect(folder / _COPY)
        self.calls = {call["id"]: _brief_call(call) for call in self.records("calls")}
        self.requests = {each["id"]: _brief_request(each) for each in self.records("requests")}
        self.grants = {grant["id"]: grant for grant in self.records("grants")}
        self.events = defaultdict(list)
        for call in self.calls:
            self.events[call] = [_brief_event(_read(text)) for text in self.journal(call)[0]]

    def records(self, table):
        return (_read(text) for (text,) in self._database.execute(f"SELECT record FROM {table}"))

    def journal(self, call):
        """The texts of a call's events, and its last signature."""
        sql = "SELECT events, signature FROM journal WHERE call_id = ? ORDER BY seq"
        rows = self._database.execute(sql, (call,)).fetchall()
        texts = [text for events, _ in rows for text in events_in(events)]
        return texts, signature_in(rows[-1][1]) if rows else None

    def checkpoints(self):
        rows = self._database.execute("SELECT signature FROM checkpoints ORDER BY number")
        return (signature_in(signature) for (signature,) in rows)

    def of_type(self, call, *types):
        return [event for event in self.events[call] if event["type"] in types]

    def decisions(self, call):
        data = (event["data"] for event in self.events[call])
        return [each["decision"] for each in data if "decision" in each]


def _brief_call(call):
    brief = {name: call.get(name) for name in _CALL_FIELDS}
    return brief | {
        "order": call["arguments"].get("order"),
        "settlement": bool(call.get("settlement")),
    }


def _brief_request(request):
    return {
        "call": request["callId"],
        "shown": hash_of(request["arguments"]),
        "expiresAt": request["expiresAt"],
        "sentBack": (request.get("sentBack") or {}).get("callId"),
    }


def _brief_event(event):
    data = {name: value for name, value in event.get("data", {}).items() if name in _EVENT_FIELDS}
    return {"type": event["type"], "at": event["at"], "data": data}


def copy_ledger(url, folder):
    """The ledger goes with its disk. The copy is judged, and stays if the run fails."""
    with closing(connect(url)) as ledger, closing(sqlite3.connect(folder / _COPY)) as copy:
        for table, columns in _TABLES.items():
            names, marks = ", ".join(columns), ", ".join("?" * len(columns))
            copy.execute(f"CREATE TABLE {table} ({names})")
            is_file = isinstance(ledger, sqlite3.Connection)
            with closing(ledger.cursor() if is_file else ledger.cursor("in_batches")) as cursor:
                rows = cursor.execute(f"SELECT {names} FROM {table}")
                copy.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        copy.execute("CREATE INDEX journal_by_call ON journal (call_id, seq)")
        copy.commit()


def connect(url):
    if url.startswith("sqlite:///"):
        return sqlite3.connect(url.removeprefix("sqlite:///"))
    import psycopg

    return psycopg.connect(url)
