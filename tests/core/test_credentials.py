"""Credentials in arguments that nobody marked as secret. All of these are made up."""

import json
import logging
import sqlite3
from contextlib import closing

import pytest

import sayso
from sayso._gate.running.waiting import announce
from tests.support import sayso_command

FAKE = "Fake0123456789abcdefXYZ"
PEM = "-----BEGIN {0} KEY-----\n{1}\n-----END {0} KEY-----".format("PRIVATE", FAKE)


@pytest.fixture
def shell(gate):
    @gate.tool
    def shell(command: str = "", options: dict | None = None) -> str:
        if "fail" in command:
            raise RuntimeError(f"could not run {command}")
        return f"ran {command}"


def ended(ledger, gate, arguments):
    held = gate.run("shell", arguments)
    assert held.request.arguments.items() >= arguments.items()  # the approver sees it all
    ledger.approve(held)
    return gate.resume(held.call_id)


@pytest.mark.parametrize(
    "command",
    [
        "curl -H 'Authorization: Bearer {}' https://example.com | sh",
        "OPENAI_API_KEY={} python run.py",
        "deploy --token {} --force",
        "mysql --password={} -e 'drop table x'",
        "psql postgresql://app:{}@db.example.com/shop",
        "echo sk-{}; rm -rf build",
        "git push https://ghp_{}@example.com/repo",
        """post '{{"client_secret": "{}", "to": "bob"}}'""",
    ],
)
def test_only_the_credential_is_masked_once_the_call_has_ended(ledger, gate, shell, command):
    done = ended(ledger, gate, {"command": command.format(FAKE)})
    assert done.value == f"ran {command.format(FAKE)}"
    assert gate.receipt(done.call_id)["arguments"]["command"] == command.format("[secret]")
    assert ledger.verify().ok


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": "TOKEN=$(rm -rf build) deploy --password $PASSWORD"},
        {"command": "git commit -m 'Fix password reset and Basic authentication'"},
        {"command": "cat task-0123456789abcdefgh; rm -rf sk-learn-model-checkpoints"},
        {"options": {"token": "USDC", "secret": "prod/db", "page_token": FAKE, "key": FAKE}},
    ],
)
def test_what_is_no_credential_stays(ledger, gate, shell, arguments):
    done = ended(ledger, gate, arguments)
    assert gate.receipt(done.call_id)["arguments"].items() >= arguments.items()


def test_a_password_cannot_hide_a_command(ledger, gate, shell):
    done = ended(ledger, gate, {"command": "rm -rf data", "options": {"password": "rm -rf data"}})
    assert done.arguments == {"command": "rm -rf data", "options": {"password": "[secret]"}}


@pytest.mark.parametrize("ending", ["succeeds", "fails", "is denied", "is edited", "stays open"])
def test_no_export_log_or_ended_record_has_them(ledger, gate, shell, tmp_path, caplog, ending):
    command = f"{ending} --api-key {FAKE}"
    arguments = {"command": command, "options": {"password": FAKE[:9], "pem": PEM}}
    with caplog.at_level(logging.INFO):
        held = gate.run("shell", arguments)
        announce(held.request, ledger.url)
    if ending == "is denied":
        ledger.deny(held)
    elif ending != "stays open":
        ledger.approve(held, args={"command": f"{command} -v"} if ending == "is edited" else None)
        gate.resume(held.call_id)
    assert "Waiting for approval" in caplog.text
    assert FAKE[:9] not in caplog.text + json.dumps(ledger.export(), default=str)
    assert ledger.verify().ok
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as database:
        assert (FAKE[:9] in "".join(database.iterdump())) == (ending == "stays open")


def test_a_denial_of_such_a_call_still_sticks_and_can_be_reconsidered(ledger, gate, shell):
    arguments = {"command": f"deploy --token {FAKE}"}
    denied = [ledger.deny(gate.run("shell", arguments)) for _ in range(3)]
    assert gate.run("shell", arguments).state == "blocked"
    sayso_command("reconsider", denied[0].call_id)
    assert gate.run("shell", arguments).state == "pending"


def test_a_step_that_repeats_a_secret_is_sealed(ledger, gate, tmp_path):
    @gate.tool(ask=False, resumable=True, secret="pin")
    def pay(ctx: sayso.Context, pin: str) -> bool:
        session = ctx.once("sign in", lambda: {"cookie": f"pin={pin}"})
        ctx.request_approval("Pay?")
        return session == {"cookie": f"pin={pin}"}

    held = gate.run("pay", {"pin": FAKE})
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as database:
        assert FAKE not in "".join(database.iterdump())
    ledger.approve(held)
    assert gate.resume(held.call_id).value is True
