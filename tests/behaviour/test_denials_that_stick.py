import time

import pytest


@pytest.fixture
def pay(gate, define):
    define(gate, summary="Send {amount} to {to}")
    return lambda amount=100, to="bob", **scope: gate.run(
        "transfer", {"amount": amount, "to": to}, **scope
    )


def test_a_repeat_and_a_near_repeat_are_flagged_with_the_reason(ledger, pay):
    ledger.deny(pay(), reason="use staging")
    repeat, near = pay().request, pay(99, " Bob").request
    assert ([each.reason for each in repeat.earlier], repeat.similar) == (["use staging"], ())
    assert [(each.by, each.reason, each.summary) for each in near.similar] == [
        ("ana", "use staging", "Send 100 to bob")
    ]
    assert pay(100, "eve").request.similar == pay(99, user="u2").request.similar == ()


def test_another_tool_on_the_same_file_is_flagged(ledger, gate, tmp_path):
    @gate.tool
    def remove(path: str): ...

    @gate.tool
    def shell(command: str): ...

    ledger.deny(gate.run("remove", {"path": f"{tmp_path}/notes"}), reason="keep it")
    held = gate.run("shell", {"command": f"rm {tmp_path}/a/../notes"})
    assert [each.reason for each in held.request.similar] == ["keep it"]


def test_after_three_denials_nobody_is_asked_until_a_person_reconsiders(ledger, pay, effects):
    for amount in (100, 100, 99):
        ledger.deny(pay(amount), reason="not to bob")
    refused = pay(98)
    assert (refused.state, ledger.pending(), effects) == ("blocked", [], [])
    assert "3 times within 1d, so nobody was asked" in refused.message
    assert refused.message.endswith("Their reason: not to bob")
    assert pay(98, "eve").state == "pending"
    ledger.person("ana").reconsider(refused.call_id, by="ana")
    assert pay(98).state == "pending"


def test_the_policy_states_the_number_and_the_window(ledger, pay):
    ledger.set_policy("denial_limit = 1")
    ledger.deny(pay())
    assert pay().state == "blocked"
    time.sleep(0.02)
    ledger.set_policy("denial_limit = 1\ndenial_window = 0.01")
    assert pay().state == "pending"


def test_a_yes_ends_the_run_but_a_yes_to_an_edit_does_not(ledger, pay):
    ledger.deny(pay())
    ledger.approve(pay(90), args={"amount": 5})
    assert pay(80).request.similar
    ledger.approve(pay(70))
    assert pay(60).request.similar == ()


def test_no_grant_covers_a_denied_call_or_its_like(ledger, pay, effects):
    wide, denied, waiting = pay(1, "ann"), pay(), pay()
    ledger.deny(denied)
    ledger.person("ana").grant(wide.request.id, by="ana", vary="*", pending=True)
    assert [each.id for each in ledger.pending()] == [waiting.request.id]
    assert [pay().state, pay(99).state, pay(99, "eve").state] == ["pending", "pending", "succeeded"]
    ledger.set_policy("denial_window = 0.001")
    assert pay().state == "pending"
    assert effects == [(99, "eve")]
