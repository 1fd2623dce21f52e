"""A killed migration leaves format 1 untouched, and a finished one keeps every row."""

import sqlite3
from contextlib import closing

from .evidence import connect, grouped, hash_of

_PENDING_IN_FORMAT_1 = [4000, "carl", "FAKE-1"]


def survey(url, schema, dump):
    """A ledger's format, a hash of its columns, and one of what each table of `dump` holds."""
    with closing(sqlite3.connect(":memory:")) as original:
        original.executescript(dump.read_text())
        tables = grouped(_columns(original), lambda column: column[0])
    with closing(connect(url)) as ledger:
        is_file = isinstance(ledger, sqlite3.Connection)
        if not is_file:
            ledger.execute(f"SET search_path = {schema}")
        sql = "PRAGMA user_version" if is_file else "SELECT MAX(version) FROM sayso_format"
        [(version,)] = ledger.execute(sql).fetchall()
        columns, rows = _columns(ledger), {}
        for table, wanted in tables.items():
            if set(wanted) <= set(columns):
                names = ", ".join(name for _, name in wanted)
                found = ledger.execute(f"SELECT {names} FROM {table}").fetchall()
                rows[table] = hash_of(sorted(map(repr, found)))[:12]
    return {"format": version, "columns": hash_of(columns)[:12], "rows": rows}


def _columns(database):
    if isinstance(database, sqlite3.Connection):
        sql = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
    else:
        sql = (
            "SELECT table_name::text, column_name::text FROM information_schema.columns"
            " WHERE table_schema = current_schema()"
        )
    return sorted(database.execute(sql).fetchall())


def problems(log):
    for number, surveys in grouped(log.all("surveyed"), lambda each: each["number"]).items():
        before = surveys[0]
        for survey in surveys:
            moment = survey["moment"]
            is_untouched = (survey["format"], survey["columns"]) == (1, before["columns"])
            if not (survey["format"] > 1 if moment == "after" else is_untouched):
                yield f"migration {number}: the ledger is half migrated ({moment})"
            if lost := [t for t, rows in before["rows"].items() if survey["rows"].get(t) != rows]:
                yield f"migration {number}: the rows of {', '.join(lost)} differ ({moment})"
    for entry in log.all("not migrated"):
        yield f"a ledger could not be migrated, used and verified: {entry['statuses']}"
    transfers = grouped(log.all("transferred"), lambda each: each["number"])
    for entry in log.all("migrated"):
        ran = [each["args"] for each in transfers[entry["number"]]]
        may_not_have_run = entry["state"] in ("running", "unknown") and not ran
        if ran != [_PENDING_IN_FORMAT_1] and not may_not_have_run:
            yield f"migration {entry['number']}: its pending call ran as {ran}"
