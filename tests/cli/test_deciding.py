import json
import os
import subprocess

import pytest

import sayso
from tests.support import sayso_command

HOSTILE = "a\u200b\u202e\x1b]0;title\x07\x9b\nRequest  fake"


@pytest.fixture
def held(gate, transfer):
    return gate.run("transfer", {"amount": 5000}, chat="t1")


def test_list_show_approve_and_log(ledger, gate, held):
    short = held.request.id[:8]
    assert f"{short}  24h      default  Send 5000 to bob" in sayso_command("list").stdout
    [listed] = json.loads(sayso_command("list", "--json").stdout)
    assert listed == json.loads(sayso_command("show", short, "--json").stdout)
    assert (listed["callId"], listed["chatId"], listed["manualApproval"]) == (
        held.call_id,
        "t1",
        True,
    )
    assert f"sayso approve {short}" in sayso_command("show", short).stdout

    assert (
        'amount=900, to="007"'
        in sayso_command("approve", short, "--set", "amount=900", "--set", "to=007").stdout
    )
    assert "1 call approved, but not run yet" in sayso_command("list").stdout
    assert gate.resume(held.call_id).arguments == {"amount": 900, "to": "007"}
    [call] = json.loads(sayso_command("log", "--json", "--state", "succeeded").stdout)
    assert call["decisions"][0]["authentication"] in ("os-account", "token")
    assert "900  (was 5000)" in sayso_command("show", held.call_id[:8]).stdout


def test_deny_and_a_second_answer(gate, held):
    sayso_command("deny", held.request.id, "--reason", "use staging", "--by", "ben")
    assert "use staging" in gate.resume(held.call_id).message
    late = sayso_command("approve", held.request.id, "--json", status=1)
    assert json.loads(late.stdout)["error"]["code"] == "conflict"
    assert "already denied by ben" in late.stderr


def test_send_back(cli, gate, held):
    assert "Sent back" in cli("send-back", held.request.id[:8], "--reason", "half of it")
    assert "(sent back)" in cli("show", held.request.id)
    again = gate.run("transfer", {"amount": 5000}, chat="t1")
    assert "half of it\n! Nothing has changed since." in cli("show", again.request.id)


def test_several_ids_are_decided_each_by_itself(cli, ledger, gate, transfer):
    ids = [gate.run("transfer", {"amount": 5000 + n}).request.id for n in range(5)]
    assert "go with one id" in cli("approve", *ids, "--set", "amount=1", status=2)
    assert cli("deny", ids[0][:8], ids[1]).count("Denied") == 2
    printed = cli("approve", ids[1], "nothing", ids[2], status=1)
    assert f"Approved {ids[2][:8]}" in printed
    assert "already denied" in printed
    assert "Not decided, nothing: There is no request" in printed
    results = cli("approve", ids[3], ids[3], "--json", status=1)["results"]
    assert (results[0]["state"], results[1]["error"]["code"]) == ("approved", "conflict")
    assert [request.id for request in ledger.pending()] == [ids[4]]


def test_the_decider_is_the_account_and_not_a_variable(gate, held):
    account = subprocess.check_output(["whoami"], text=True).strip().rpartition("\\")[2]
    named = dict.fromkeys(("USER", "LOGNAME", "USERNAME"), "boss")
    sayso_command("approve", held.request.id, env=os.environ | named)
    assert gate.receipt(held.call_id)["decisions"][0]["by"].lower() == account.lower()


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--set", "amount=many"], "whole number"),
        (["--set", "amount=NaN"], "whole number"),
        (["--set", "amount=1.000"], "ambiguous"),
        (["--set", "amount"], "NAME=VALUE"),
        (["--set", "amount=1", "--set", "amount=2"], "twice"),
        (["--set", "to:=7"], "string"),
        (["--payload", '{"a": 1, "a": 2}'], "appears twice"),
    ],
)
def test_a_bad_edit_is_explained_and_changes_nothing(ledger, held, flags, problem):
    assert problem in sayso_command("approve", held.request.id, *flags, status=2).stderr
    assert ledger.pending() == [held.request]


def test_a_request_that_was_edited_is_shown_as_it_was_approved(ledger, gate, transfer):
    held = gate.run("transfer", {"amount": 5000})
    ledger.approve(held, args={"amount": 70})
    assert sayso_command("show", held.request.id).stdout.startswith("Send 70 to bob")


def test_a_payload_of_zero(gate):
    @gate.tool(ask=False, resumable=True)
    def leave(ctx: sayso.Context):
        return ctx.request_approval("How many days?", payload=5).payload

    held = gate.run("leave")
    assert "How many days?" in sayso_command("show", held.request.id).stdout
    sayso_command("approve", held.request.id, "--payload", "0")
    assert gate.resume(held.call_id).value == 0


def test_an_ambiguous_prefix_decides_nothing(ledger, gate, transfer):
    firsts = [gate.run("transfer", {"amount": 5000}).request.id[0] for _ in range(17)]
    shared = next(first for first in firsts if firsts.count(first) > 1)
    assert "Several requests" in sayso_command("approve", shared, status=2).stderr
    assert len(ledger.pending()) == 17


def test_no_command_lets_text_drive_the_terminal(ledger):
    gate = ledger.gate(agent=HOSTILE)
    gate.tool(lambda **given: None, name=HOSTILE, summary="{path}", preview=lambda call: HOSTILE)
    held = gate.run(HOSTILE, {"path": HOSTILE, HOSTILE: [HOSTILE] * 3}, chat=HOSTILE, user=HOSTILE)
    for command in (
        ["list"],
        ["list", "--json"],
        ["show", held.request.id],
        ["deny", held.request.id, "--reason", HOSTILE, "--by", HOSTILE],
        ["show", held.call_id],
        ["log"],
    ):
        lines = sayso_command(*command).stdout.split("\n")
        assert all(line.isprintable() and not line.startswith("Request  fake") for line in lines)
        assert r"\u200b\u202e" in "".join(lines)
    assert sayso_command("show", HOSTILE, status=1).stderr.strip().isprintable()
    assert gate.receipt(held.call_id)["arguments"]["path"] == HOSTILE


def test_settle(gate):
    @gate.tool(ask=False)
    def lost():
        raise sayso.OutcomeUnknown("the bank timed out")

    call_id = gate.run("lost").call_id
    assert "unknown outcome to settle" in sayso_command("list").stdout
    assert "--ran" in sayso_command("settle", call_id, status=2).stderr
    sayso_command("settle", call_id[:8], "--not-ran", "--reason", "not on the statement")
    assert gate.resume(call_id).state == "failed"


def test_policy_check(ledger):
    ledger.set_policy('[[rule]]\ntool = "x"\neffect = "ask"')
    assert "OK: 1 rule" in sayso_command("policy", "check", ledger.policy_file).stdout
    ledger.set_policy('[[rule]]\ntol = "x"\neffect = "aks"')
    problems = sayso_command("policy", "check", ledger.policy_file, status=1).stderr.splitlines()
    assert [line.split(", ", 1)[1] for line in problems] == [
        "line 2: unknown key 'tol'. Did you mean 'tool'?",
        "line 3: unknown effect 'aks'. Did you mean 'ask'?",
    ]


def test_a_misspelt_command_gets_a_suggestion():
    assert "Did you mean 'approve'?" in sayso_command("aprove", status=2).stderr
