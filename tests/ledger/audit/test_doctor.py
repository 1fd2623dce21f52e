import sqlite3
from contextlib import closing

import pytest

import sayso
from tests.support.servers import free_port


@pytest.fixture
def doctor(cli):
    def doctor(*flags, status=0):
        checks = cli("doctor", *flags, "--json", status=status)["checks"]
        return {
            c["name"]: c["message"] for c in checks if c["status"] != "ok" and c["name"] != "disk"
        }

    return doctor


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "server"])
def test_a_sound_set_up_has_nothing_to_mend(open_ledger, define, doctor, monkeypatch, kind):
    ledger = open_ledger(kind)
    define(ledger.gate(), ask=False)(1)
    if kind == "server":
        assert "token" in doctor(status=1)["server"]
        monkeypatch.setenv("SAYSO_TOKEN", ledger.token("bot", "agent"))
    assert doctor("--policy", ledger.policy_file) == {}


def test_it_makes_no_ledger(doctor, tmp_path):
    assert "There is no ledger" in doctor()["ledger"]
    assert not (tmp_path / "data").exists()


def test_each_fault_is_named_with_its_fix(
    ledger, gate, transfer, cli, doctor, tmp_path, monkeypatch
):
    transfer(1)
    gate.run("transfer", {"amount": 5000})
    cli("restore", "--in-place")
    ledger.approve(gate.submit("transfer", {"amount": 6000}))
    cli("pause", "--tool", "refund")
    warnings = doctor()
    assert warnings.keys() == {"calls", "workers", "pause"}
    assert "sayso log --state unknown" in warnings["calls"]

    with closing(sqlite3.connect(tmp_path / "ledger.db", isolation_level=None)) as database:
        database.execute("UPDATE calls SET record = replace(record, 'bob', 'eve')")
    ledger.set_policy("[[rule]]\neffect = 'alow'")
    (tmp_path / "ledger.db").chmod(0o666)
    (tmp_path / "channels.toml").write_text("[[")
    monkeypatch.setenv("SAYSO_CHANNELS", str(tmp_path / "channels.toml"))
    faults = doctor("--policy", ledger.policy_file, status=1)
    assert "allow" in faults["policy"]
    assert "chmod 600" in faults["access"]
    assert "sayso verify" in faults["receipts"]
    assert "TOML" in faults["notices"]

    (tmp_path / "ledger.db.key").unlink()
    assert "SAYSO_KEY_FILE" in doctor(status=1)["key"]


def test_a_database_that_is_away_is_a_failed_check_and_shows_no_password(cli):
    printed = cli("doctor", "--url", f"postgresql://a:hush@127.0.0.1:{free_port()}/b", status=1)
    assert printed.endswith("\n\n1 check failed.\n")
    assert "hush" not in printed


def test_a_file_that_lacks_a_table_is_refused_untouched(cli, tmp_path):
    file = tmp_path / "damaged.db"
    sayso.Gate(f"sqlite:///{file}").close()
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("DROP TABLE spending")
    before = file.read_bytes()
    with pytest.raises(sayso.LedgerError, match="is damaged: it has no table spending"):
        sayso.Gate(f"sqlite:///{file}")
    assert "no table spending" in cli("doctor", "--url", f"sqlite:///{file}", status=1)
    assert file.read_bytes() == before
