import copy
import hashlib
import json
import sqlite3
from contextlib import closing

import pytest
from joserfc import jws
from joserfc.jwk import KeySet

from sayso._ledger.tables.packing import unpack_events
from sayso._receipts.jws import TrustedKeys
from sayso._receipts.keys import Keys
from sayso._receipts.verify.export import verify_export, verify_receipt
from tests.support import eventually


@pytest.fixture
def calls(ledger, gate, transfer):
    edited, denied, held = (gate.run("transfer", {"amount": 5000}, key=key) for key in "abc")
    ledger.approve(edited, args={"amount": 7000000000000000003})
    gate.resume(edited.call_id)
    ledger.deny(denied)
    return edited.call_id, denied.call_id, held.call_id


def problems(entries, ledger):
    return [
        (p.call_id, p.message) for p in verify_export(entries, TrustedKeys(ledger.keys())).problems
    ]


def test_another_jose_library_and_sha256_are_enough_to_verify(ledger, gate, calls):
    receipt = gate.receipt(calls[0])
    keys = KeySet.import_key_set(ledger.keys())
    claims = json.loads(
        jws.deserialize_compact(receipt["jws"], keys, algorithms=["Ed25519"]).payload
    )
    assert claims.items() <= receipt.items()
    assert (
        hashlib.sha256(receipt["contents"]["arguments"].encode()).hexdigest() == claims["inputHash"]
    )
    assert hashlib.sha256(receipt["events"][-1].encode()).hexdigest() == claims["head"]


def test_altering_or_removing_any_field_is_caught_and_named(ledger, gate, calls):
    receipt, keys = gate.receipt(calls[0]), TrustedKeys(ledger.keys())
    assert verify_receipt(receipt, keys).ok
    for name in receipt:
        for tampered in (receipt | {name: "x"}, {k: v for k, v in receipt.items() if k != name}):
            [first, *_] = verify_receipt(tampered, keys).problems
            assert name in first.message or name in ("events", "contents", "jws")
    assert not verify_receipt(receipt | {"approvedBy": "the board"}, keys).ok


def test_only_the_given_keys_are_trusted(gate, calls, tmp_path):
    strangers = TrustedKeys(Keys(tmp_path / "other.key").public())
    assert "did not give" in verify_receipt(gate.receipt(calls[0]), strangers).problems[0].message


def test_removing_or_repeating_any_line_of_an_export_is_caught(ledger, calls):
    entries = ledger.export()
    assert problems(entries, ledger) == []
    for index, entry in enumerate(entries):
        found = problems(entries[:index] + entries[index + 1 :], ledger)
        assert any(call == entry.get("callId") and "removed" in text for call, text in found)
        assert problems([*entries[:index], entry, *entries[index:]], ledger)


def test_an_altered_or_removed_event_is_named(ledger, calls):
    entries = ledger.export()
    altered, removed = copy.deepcopy(entries), copy.deepcopy(entries)
    index = next(i for i, entry in enumerate(entries) if entry.get("callId") == calls[0])
    altered[index]["events"][2] = entries[index]["events"][2].replace("ana", "eve")
    del removed[index]["events"][2]
    assert problems(altered, ledger) == [(calls[0], "event 3 was altered")]
    assert problems(removed, ledger) == [(calls[0], "event 3 was removed")]


def test_an_older_receipt_cannot_stand_in_for_the_last(ledger, gate, calls):
    older = gate.receipt(calls[2]) | {"type": "receipt"}
    ledger.deny(ledger.pending()[0])
    entries = [older if entry.get("callId") == calls[2] else entry for entry in ledger.export()]
    assert problems(entries, ledger) == [
        (calls[2], "its events are not those that a checkpoint recorded")
    ]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("DELETE FROM calls WHERE id = ?", "it was removed"),
        (
            "UPDATE calls SET record = replace(record, '00003', '00004') WHERE id = ?",
            "arguments was altered",
        ),
        (
            "UPDATE calls SET record = replace(record, '\"succeeded\"', '\"denied\"') WHERE id = ?",
            "state was altered",
        ),
        (
            "UPDATE calls SET record = replace(record, '\"ana\"', '\"eve\"') WHERE id = ?",
            "decisions was altered",
        ),
        (
            "UPDATE calls SET record = json_set(record, '$.reason', 'it was fine') WHERE id = ?",
            "reason was altered",
        ),
        ("UPDATE calls SET record = 'junk' WHERE id = ?", "damaged"),
        (
            "UPDATE journal SET events = replace(unpacked(events), 'ana', 'eve') WHERE call_id = ?",
            "event 3 was altered",
        ),
        ("UPDATE journal SET events = substr(events, 1, 99) WHERE call_id = ?", "event"),
        ("UPDATE journal SET signature = '~x' WHERE call_id = ?", "does not match"),
        ("UPDATE journal SET signature = NULL WHERE call_id = ?", "signature was removed"),
    ],
)
@pytest.mark.e2e  # slow
def test_tampering_with_the_ledger_itself_is_named(ledger, calls, tmp_path, statement, message):
    with closing(sqlite3.connect(tmp_path / "ledger.db", isolation_level=None)) as database:
        database.create_function("unpacked", 1, lambda text: "\n".join(unpack_events(text)))
        # Made in the background, with nobody asking for it.
        covered = "SELECT 1 FROM checkpoints WHERE last_entry = (SELECT MAX(seq) FROM journal)"
        eventually(lambda: database.execute(covered).fetchall())
        database.execute(statement, (calls[0],))
    assert any(
        call == calls[0] and message in text for call, text in problems(ledger.export(), ledger)
    )
