"""One damaged record stops no other call."""

import sqlite3
from contextlib import closing

import pytest

import sayso
from tests.support import sayso_command


@pytest.mark.parametrize("table", ["calls", "requests"])
@pytest.mark.parametrize("is_overdue", [True, False])
def test_it_alone_is_set_aside_and_reported(ledger, gate, transfer, tmp_path, table, is_overdue):
    damaged, sound = (gate.run("transfer", {"amount": n}, chat="t1") for n in (5000, 6000))
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as database, database:
        database.execute(f"UPDATE {table} SET record = substr(record, 1, 90) WHERE seq = 1")
        if is_overdue:
            database.execute("UPDATE calls SET deadline = 1 WHERE seq = 1")
    assert sound.call_id[:8] in sayso_command("log", "-n", "2").stdout
    with pytest.raises(sayso.LedgerError, match="record is damaged"):
        gate.resume(damaged.call_id)
    assert [request.id for request in gate.pending()] == [sound.request.id]
    ledger.approve(sound)
    assert gate.ready("t1")
    assert gate.resume(sound.call_id).value == "sent 6000"
    assert damaged.call_id in sayso_command("doctor", status=1).stdout
    if table == "calls":
        assert damaged.call_id in sayso_command("verify", status=1).stdout
