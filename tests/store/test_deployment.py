"""Starting in a fresh container: a key from the environment, and the application's database."""

import uuid
from contextlib import closing

import pytest

import sayso
from tests.support.ledgers import Ledger


def test_the_key_comes_from_the_environment_and_can_be_rotated(cli, define, tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_KEY", key := cli("key", "generate").strip())
    monkeypatch.setenv("SAYSO_URL", url := f"sqlite:///{tmp_path}/ledger.db")
    with closing(Ledger(url, tmp_path)) as ledger:
        first, second = ledger.gate(), ledger.gate()
        for gate in (first, second):
            define(gate, secret="to")
        held = first.run("transfer", {"amount": 1, "to": "hunter22"})
        ledger.approve(held)
        assert second.resume(held.call_id).value == "sent 1"
    assert "in SAYSO_KEY" in cli("doctor")
    rotated = cli("key", "rotate").split()[0]
    assert rotated != key
    monkeypatch.setenv("SAYSO_KEY", rotated)
    assert len(cli("key", "--json")["keys"]) == 2
    cli("verify")
    assert list(tmp_path.rglob("*.key")) == []


def test_a_wrong_key_is_refused_without_being_shown(ledger, gate, cli, tmp_path, monkeypatch):
    other = cli("key", "generate").strip()
    for key, why in [(other, "not this ledger's key"), (other[:-30], "not a whole key")]:
        monkeypatch.setenv("SAYSO_KEY", key)
        with pytest.raises(sayso.LedgerError, match=why) as refused:
            ledger.gate()
        assert key[10:40] not in str(refused.value)
    monkeypatch.setenv("SAYSO_KEY", (tmp_path / "ledger.db.key").read_text())
    assert ledger.gate().pending() == []
    monkeypatch.setenv("SAYSO_KEY_FILE", "other.key")
    with pytest.raises(sayso.LedgerError, match="both set"):
        ledger.gate()


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2", "asyncpg"])
def test_sqlalchemy_s_url_and_a_schema_of_its_own(postgres, driver, define, cli, tmp_path):
    import psycopg

    schema, database = f"s{uuid.uuid4().hex}", postgres.url()
    url = database.replace("postgresql:", f"postgresql+{driver}:") + f"?schema={schema}"
    url += "&ssl=disable" if driver == "asyncpg" else ""
    with psycopg.connect(database, autocommit=True) as application:
        application.execute("CREATE TABLE public.calls (phone TEXT)")
        try:
            with sayso.Gate(url) as gate:
                assert define(gate, ask=False)(5) == "sent 5"
            assert application.execute(f"SELECT COUNT(*) FROM {schema}.calls").fetchone() == (1,)
            assert application.execute("SELECT * FROM public.calls").fetchall() == []
        finally:
            application.execute("DROP TABLE public.calls")
    assert cli("backup", tmp_path / "copy.db", "--url", url, "--json")["calls"] == 1
    cli("restore", tmp_path / "copy.db", "--url", url.replace(schema, f"{schema}_2"))
    with pytest.raises(sayso.InvalidInput, match="schema"):
        sayso.Gate(f"{database}?schema=a;b")
