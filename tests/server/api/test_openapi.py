"""Schemathesis, seeded, against the OpenAPI document of a live server."""

import subprocess
import sys

import pytest

# In an environment of its own, since it needs an older jsonschema-rs than Sayso does.
SCHEMATHESIS = [sys.executable, "-m", "uv", "tool", "run", "--quiet", "schemathesis@4.32.5"]
CONFORMANCE = [f"{part}_conformance" for part in ("status_code", "content_type", "response_schema")]
CHECKS = ",".join(["not_a_server_error", *CONFORMANCE])


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("ledger", "role"), [("server on postgres", "agent"), ("server", "admin")], indirect=["ledger"]
)
def test_no_input_gets_a_500_or_an_undocumented_reply(ledger, hold, role, tmp_path, monkeypatch):
    hold(chatId="0")
    monkeypatch.setattr("sayso.server._api.calls.LONGEST_WAIT", 0.01)
    command = [*SCHEMATHESIS, "run", f"{ledger.url}/api/v1/openapi.json", "--checks", CHECKS]
    command += ["--header", f"Authorization: Bearer {ledger.token_of('bot', role)}"]
    command += ["--seed=1", "--max-examples=20", "--phases=fuzzing", "--suppress-health-check=all"]
    # The stream is endless, and a DELETE would end its own token.
    command += ["--exclude-path=/api/v1/events", "--exclude-method=DELETE"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=500, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert ledger.verify().ok
