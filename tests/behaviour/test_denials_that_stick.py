import time

import pytest

import sayso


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
    held = gate.run("shell", {"command": f"rm {tmp_path.as_posix()}/a/../notes"})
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


@pytest.mark.parametrize(
    "wordings",
    [
        [
            {"command": "reboot", "description": "Restart"},
            {"command": "'reboot'  ", "description": "Tidy up"},
            {"command": "reboot", "description": "Check the uptime"},
        ],
        [{"path": "notes"}, {"path": "./notes"}, {"path": "a/../notes"}],
        [{"to": "eve"}, {"to": ["Eve"], "channel": None}, {"to": "e\u200bv\uff45"}],
    ],
)
def test_a_rewording_gets_past_neither_a_grant_nor_the_limit(ledger, gate, wordings):
    gate.tool(lambda **given: None, name="act")
    ledger.set_policy("denial_limit = 2")
    ledger.deny(gate.run("act", wordings[0]))
    ledger.person("ana").grant(gate.run("act", {}).request.id, by="ana", vary="*")
    second = gate.run("act", wordings[1])
    assert second.state == "pending"
    ledger.deny(second)
    assert gate.run("act", wordings[2]).state == "blocked"


def test_a_denied_command_does_not_count_against_others_in_its_folder(ledger, gate):
    gate.tool(lambda command, directory: None, name="shell")
    ledger.set_policy("denial_limit = 1")
    ledger.deny(gate.run("shell", {"command": "reboot", "directory": "."}))
    assert gate.run("shell", {"command": "make", "directory": "."}).state == "pending"


def test_a_denial_is_not_told_to_people_who_may_not_see_its_call(ledger, pay):
    large = '[[rule]]\nwhen = "args.amount > 1000"\neffect = "ask"\napprovers = ["ana"]'
    ledger.set_policy(f"denial_limit = 2\n{large}")
    ledger.deny(pay(77_000), reason="bob is under audit")
    assert pay(66_000).request.similar[0].reason == "bob is under audit"
    [similar] = (small := pay(5)).request.similar
    assert (similar.reason, "77" in similar.summary) == (None, False)
    ledger.deny(small)
    refused = pay(6)
    assert (refused.state, "audit" in refused.message) == ("blocked", False)


def test_nobody_sets_aside_the_denial_of_a_call_that_they_may_not_approve_for_themselves(
    ledger, pay
):
    ledger.set_policy('[[rule]]\nwhen = "args.amount > 50"\neffect = "ask"\nself_approve = false')
    ledger.deny(pay(user="ben"))
    with pytest.raises(sayso.Forbidden, match="acts for them"):
        ledger.person("ben").reconsider(pay(1, user="ben").call_id, by="ben")
    assert pay(2, user="ben").request.similar
