import gzip
import json
import os

import pytest

from tests.support import sayso_command


@pytest.fixture
def offline(ledger, gate, transfer, tmp_path):
    """Verify a file where there is only that file and the public key."""
    for key in "abc":
        gate.run("transfer", {"amount": 1, "to": "zoë"}, key=key)
    (tmp_path / "keys.json").write_text(sayso_command("key").stdout)

    def verify(text, *flags, status=0, encoding="utf-8"):
        (tmp_path / "file").write_text(text, encoding)
        environment = {name: value for name, value in os.environ.items() if name != "SAYSO_URL"}
        done = sayso_command("verify", "file", *flags, status=status, cwd=tmp_path, env=environment)
        assert not (tmp_path / "data").exists()
        return done.stdout + done.stderr

    return verify


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_export_verifies_however_a_shell_saved_it(offline, encoding):
    export = sayso_command("export").stdout.replace("\n", "\r\n")
    assert "Verified 3 receipts" in offline(export, "--key", "keys.json", encoding=encoding)


def test_verify_names_what_was_altered_and_removed(offline):
    *start, first, second, third, end = sayso_command("export").stdout.splitlines()
    altered = second.replace('"amount":1', '"amount":2')
    report = offline("\n".join([*start, altered, third, end]), "--key", "keys.json", status=1)
    assert (
        f"call {json.loads(second)['callId']}, line {len(start) + 1}: arguments was altered"
        in report
    )
    assert f"call {json.loads(first)['callId']}: it was removed" in report


def test_one_receipt_verifies_alone(offline, gate):
    receipt = sayso_command("receipt", gate.run("transfer", {"amount": 2}).call_id).stdout
    assert "Verified 1 receipt" in offline(receipt, "--key", "keys.json")
    forged = receipt.replace('"state": "succeeded"', '"state": "denied"')
    assert "state was altered" in offline(forged, "--key", "keys.json", status=1)


def test_nothing_verifies_without_keys_or_content(offline):
    assert "--key" in offline(sayso_command("export").stdout, status=1)
    assert "empty" in offline("\n", "--key", "keys.json", status=2)
    assert "damaged" in offline("not an export", "--key", "keys.json", status=1)
    assert "not a set of public keys" in offline("{}", "--key", "file", status=2)


def test_a_receipt_does_not_verify_for_another_call(offline, gate):
    call = gate.run("transfer", {"amount": 2}).call_id
    receipt = sayso_command("receipt", call).stdout
    assert call in offline(receipt, "--key", "keys.json", "--call", call[:8])
    assert "no call 'zz'" in offline(receipt, "--key", "keys.json", "--call", "zz", status=1)


def test_the_wrong_file_is_not_reported_as_tampering(offline, tmp_path):
    keys = (tmp_path / "keys.json").read_text()
    assert "after --key" in offline(keys, "--key", "keys.json", status=2)
    log = sayso_command("log", "--json").stdout
    assert "sayso export" in offline(log, "--key", "keys.json", status=2)
    (tmp_path / "export.gz").write_bytes(gzip.compress(sayso_command("export").stdout.encode()))
    assert "Unpack it" in sayso_command("verify", str(tmp_path / "export.gz"), status=2).stderr
    (tmp_path / "copy.db").write_bytes(b"SQLite format 3\0")
    assert "--url" in sayso_command("verify", str(tmp_path / "copy.db"), status=2).stderr


def test_a_mistyped_ledger_does_not_export_as_an_empty_one(tmp_path):
    done = sayso_command("export", "--url", f"sqlite:///{tmp_path}/typo.db", status=1)
    assert "There is no ledger" in done.stderr
    assert not (tmp_path / "typo.db").exists()
