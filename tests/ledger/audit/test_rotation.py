import json
import shutil

import httpx2
import pytest
from joserfc import jws
from joserfc.jwk import KeySet

from sayso._ledger.tables import changelog, journal
from sayso._receipts import keys
from tests.support import eventually


def signer(receipt):
    return jws.extract_compact(receipt["jws"].encode()).headers()["kid"]


def test_old_receipts_held_secrets_and_running_processes_outlast_it(
    ledger, gate, define, effects, cli, offline, tmp_path
):
    define(gate, ask="args.amount > 1000", secret=["to"])
    old = gate.receipt(gate.run("transfer", {"amount": 1}).call_id)
    held = gate.run("transfer", {"amount": 5000, "to": "hush"}, key="k")
    (tmp_path / "old.json").write_text(cli("key"))
    old_private = json.loads((tmp_path / "ledger.db.key").read_text())["signing"][0]["d"]

    new = cli("key", "rotate", "--json")["kid"]
    assert old_private not in (tmp_path / "ledger.db.key").read_text()
    assert (tmp_path / "ledger.db.key").stat().st_mode & 0o777 == 0o600
    eventually(lambda: signer(gate.receipt(held.call_id)) == new)
    ledger.approve(held)
    assert gate.run("transfer", {"amount": 5000, "to": "hush"}, key="k").call_id == held.call_id
    assert effects[-1] == (5000, "hush")
    assert [key["kid"] for key in json.loads(cli("key"))["keys"]] == [signer(old), new]
    assert '"d"' not in cli("key") + cli("changes", "--json")[-1]["data"]["handover"]
    assert "Verified 2 receipts" in offline(cli("export"))
    assert f"{new}, which you did not give" in cli(
        "verify", "--key", tmp_path / "old.json", status=1
    )


def test_a_replica_with_its_own_copy_goes_on_and_publishes_the_new_key(
    open_ledger, define, cli, tmp_path, monkeypatch
):
    ledger = open_ledger("server on postgres")
    gate = ledger.gate()
    define(gate, ask=False)
    theirs, mine = tmp_path / "data/sayso/postgres.key", tmp_path / "mine.key"
    shutil.copy(theirs, mine)
    monkeypatch.setenv("SAYSO_URL", ledger.database)
    with monkeypatch.context() as other_machine:
        other_machine.setenv("SAYSO_KEY_FILE", str(mine))
        new = [cli("key", "rotate", "--json")["kid"] for _ in range(2)]

    receipt = gate.receipt(gate.run("transfer", {"amount": 1}).call_id)
    published = httpx2.get(f"{ledger.url}/.well-known/jwks.json", verify=False).json()
    assert [key["kid"] for key in published["keys"]] == [signer(receipt), *new]
    jws.deserialize_compact(receipt["jws"], KeySet.import_key_set(published), ["Ed25519"])
    assert ledger.verify().ok
    assert "rotated on another machine" in cli("doctor")
    assert "already rotated" in cli("key", "rotate", status=1)

    shutil.copy(mine, theirs)
    eventually(lambda: signer(gate.receipt(gate.run("transfer", {"amount": 1}).call_id)) == new[1])


def test_writing_to_the_ledger_does_not_add_a_trusted_key(ledger, cli, tmp_path):
    own, stranger = cli("key"), keys.Keys(tmp_path / "stranger.key")
    handover = stranger.sign("sayso-next-key", stranger.public()["keys"][0])
    with ledger.connect() as connection, connection.database.store.write() as writing:
        journal.add_signer(writing, stranger.id)
        changelog.record(writing, "key_rotated", "eve", handover=handover)
    assert cli("key") == own


@pytest.mark.parametrize("content", ["", "{}", None])
def test_a_running_process_keeps_its_key_if_the_file_goes_bad(tmp_path, content):
    opened, other = keys.Keys(tmp_path / "a.key"), keys.Keys(tmp_path / "b.key")
    before = opened.public()
    opened.path.write_text(other.path.read_text() if content is None else content)
    assert opened.public() == before
