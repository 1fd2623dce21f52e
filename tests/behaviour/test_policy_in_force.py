import pytest

import sayso
from tests.support import eventually, in_background

LARGE = {"amount": 5000}
ALLOW = 'default = "allow"\n'


def rule(effect, extra=""):
    return f'[[rule]]\ntool = "transfer"\neffect = "{effect}"\n{extra}\n'


def test_a_changed_file_takes_effect_without_a_restart(ledger, gate, define):
    define(gate)
    for effect, state in [("allow", "succeeded"), ("deny", "blocked"), ("ask", "pending")] * 2:
        ledger.policy_file.write_text(rule(effect).ljust(80))  # in place, and of the same size
        assert gate.run("transfer", LARGE).state == state


@pytest.mark.parametrize(
    "damage", [lambda file: file.write_text("efect = 1"), lambda file: file.unlink()]
)
def test_a_broken_file_fails_closed_and_loses_nothing(ledger, gate, transfer, effects, damage):
    held = gate.run("transfer", LARGE)
    ledger.approve(held)
    damage(ledger.policy_file)
    refused = gate.run("transfer", {"amount": 1}, key="k")
    stuck = gate.resume(held.call_id)
    assert (refused.state, stuck.state, effects) == ("blocked", "approved", [])
    assert "policy file is broken" in refused.message
    assert "policy file is broken" in stuck.message

    waiting = in_background(gate.resume, held.call_id, wait=None)
    ledger.set_policy("# mended")
    assert waiting.result(30).value == "sent 5000"
    assert gate.run("transfer", {"amount": 1}, key="k").value == "sent 1"


@pytest.mark.parametrize(
    ("later", "state"),
    [
        (rule("deny"), "blocked"),
        (rule("ask", "quorum = 2"), "pending"),
        (rule("ask", 'approvers = ["ben"]'), "pending"),
        (rule("ask", 'expires = "1h"'), "pending"),
        (rule("ask") + rule("deny", 'when = "args.missing > 1"'), "pending"),
        (rule("ask") + '[[rule]]\ntool = "other"\neffect = "deny"', "succeeded"),
        (rule("ask", 'name = "renamed"'), "succeeded"),
        (rule("allow"), "succeeded"),
    ],
)
def test_only_stricter_rules_void_a_yes(ledger, gate, define, effects, later, state):
    ledger.set_policy(rule("ask"))
    define(gate)
    held = gate.run("transfer", LARGE)
    ledger.approve(held)
    ledger.set_policy(later)
    assert gate.resume(held.call_id).state == state
    assert len(effects) == (state == "succeeded")


def test_a_looser_policy_releases_nothing(ledger, gate, define, effects):
    define(gate)
    held, denied = gate.run("transfer", LARGE, key="a"), gate.run("transfer", LARGE, key="b")
    ledger.deny(denied)
    ledger.set_policy(ALLOW)
    assert [gate.run("transfer", LARGE, key=key).state for key in "ab"] == ["pending", "denied"]
    assert (gate.resume(held.call_id).state, effects) == ("pending", [])


def test_a_tool_can_add_care_but_not_loosen(ledger, gate, define):
    for policy, ask, state in [
        (ALLOW, True, "pending"),
        (ALLOW, lambda call: 1 / 0, "pending"),
        (ALLOW, lambda call: None, "pending"),
        (ALLOW, "args.missing > 1", "pending"),
        (rule("ask"), False, "pending"),
        ('default = "ask"', False, "pending"),
        ('default = "deny"', True, "blocked"),
        ('default = "deny"', lambda call: 1 / 0, "blocked"),
        ('default = "deny"\n' + rule("allow"), True, "pending"),
        ("#", None, "pending"),
        ("#", False, "succeeded"),
    ]:
        ledger.set_policy(policy)
        define(gate, ask=ask)
        assert gate.run("transfer", LARGE).state == state, (policy, ask)


@pytest.mark.parametrize("total", [[], None, "7000", "x\0", 2**70, {"a": 1}])
def test_a_condition_that_cannot_be_evaluated_never_allows(ledger, gate, total):
    ledger.set_policy(ALLOW + '[[rule]]\nwhen = "args.total > 200"\neffect = "ask"')
    gate.tool(lambda total: total, name="pay")
    assert "can't be evaluated" in gate.run("pay", {"total": total}).request.reason


def test_a_quorum_counts_each_named_person_once(ledger, gate, define):
    ledger.set_policy(rule("ask", 'approvers = ["ana", "ben", "cy"]\nquorum = 2'))
    define(gate)
    held = gate.run("transfer", LARGE)
    assert ledger.approve(held).state == "pending"
    with pytest.raises(sayso.Conflict, match="ana has already approved"):
        ledger.approve(held)
    with pytest.raises(sayso.Forbidden, match="eve may not decide"):
        ledger.approve(held, by="eve")
    assert gate.resume(held.call_id).state == "pending"
    ledger.approve(held, by="cy")
    assert gate.resume(held.call_id).state == "succeeded"


def test_an_edit_voids_earlier_votes_and_keeps_the_quorum(ledger, gate, define, effects):
    ledger.set_policy(rule("ask", 'when = "args.amount > 1000"\nquorum = 2'))
    define(gate)
    held = gate.run("transfer", LARGE)
    ledger.approve(held)
    edited = ledger.approve(held, by="ben", args={"amount": 900})
    assert (edited.state, edited.supersedes) == ("pending", held.request.id)
    assert eventually(ledger.pending)[0].arguments["amount"] == 900
    ledger.approve(edited)
    assert (gate.resume(held.call_id).state, effects) == ("succeeded", [(900, "bob")])


def test_an_edit_is_judged_by_the_policy_that_held_the_call(ledger, gate, define):
    ledger.set_policy(
        rule("deny", "when = \"args.to == 'eve'\"")
        + rule("ask", 'when = "args.amount > 9000"\nquorum = 2')
    )
    define(gate)
    held = gate.run("transfer", LARGE)
    with pytest.raises(sayso.InvalidInput, match="policy forbids"):
        ledger.approve(held, args={"to": "eve"})
    assert ledger.approve(held, args={"amount": 9999}).state == "pending"
