import time

import pytest

import sayso
from sayso._core.errors import OutcomeUnknown


def budget(terms='sum = "amount", over = 2000, window = "1d", per = "agent"', effect="ask"):
    rule = f'[[rule]]\nname = "daily"\neffect = "{effect}"\nbudget = {{ {terms} }}\n'
    return f'default = "allow"\n{rule}'


@pytest.fixture
def pay(ledger, gate, define):
    ledger.set_policy(budget())
    define(gate)
    return lambda amount, to="bob": gate.run("transfer", {"amount": amount, "to": to})


def test_small_calls_do_not_slip_under_the_limit(ledger, gate, pay, define):
    outcomes = [pay(999) for _ in range(10)]
    assert [each.state for each in outcomes] == ["succeeded"] * 2 + ["pending"] * 8
    assert (
        "amount would total 2,997 within 1d, over the budget of 2,000" in outcomes[2].request.reason
    )
    assert pay(2).state == "succeeded"
    other = ledger.gate("other")
    define(other)
    assert other.run("transfer", {"amount": 999}).state == "succeeded"
    ledger.approve(outcomes[2])
    assert gate.resume(outcomes[2].call_id).value == "sent 999"
    assert "would total 3,000" in pay(1).request.reason


def test_the_total_of_a_secret_argument_is_not_shown(ledger, gate, define):
    ledger.set_policy(budget())
    define(gate, secret="amount")
    reason = gate.run("transfer", {"amount": 7654}).request.reason
    assert "amount would total more within 1d, over the budget of 2,000" in reason


def test_a_negative_amount_frees_nothing(pay):
    assert [pay(each).state for each in (2000, -5000, 1)] == ["succeeded", "succeeded", "pending"]


def test_an_unknown_outcome_counts_as_spent(gate, pay):
    @gate.tool
    def wire(amount: int):
        raise OutcomeUnknown("the line went dead")

    assert gate.run("wire", {"amount": 2000}).state == "unknown"
    assert pay(1).state == "pending"


@pytest.mark.parametrize("args", [{}, {"amount": "5"}, {"amount": True}, {"amount": None}])
def test_a_sum_over_what_is_not_a_number_asks_and_says_why(gate, pay, args):
    @gate.tool
    def loose(**given): ...

    assert "the argument amount is " in gate.run("loose", args).request.reason


def test_a_count_for_each_recipient_denies_and_then_slides(ledger, pay):
    ledger.set_policy(budget('over = 1, window = "1h", per = "args.to"', "deny"))
    assert [pay(1, to).state for to in ("bob", "eve", "bob")] == [
        "succeeded",
        "succeeded",
        "blocked",
    ]
    time.sleep(0.06)
    ledger.set_policy(budget('over = 1, window = 0.05, per = "args.to"', "deny"))
    assert pay(1).state == "succeeded"
    ledger.set_policy(budget('over = 2, window = "1h", per = "args.to"', "deny"))
    assert "it is call 3 within 1h" in pay(1).message


def test_an_approval_given_within_the_budget_is_asked_for_again_over_it(ledger, gate, pay, effects):
    ledger.set_policy(budget() + '[[rule]]\nwhen = "args.amount > 1000"\neffect = "ask"')
    large = pay(1500)
    ledger.approve(large)
    pay(900)
    again = gate.resume(large.call_id)
    assert again.request.changes == ("it is now over the budget of rule 'daily'",)
    ledger.approve(again)
    assert gate.resume(large.call_id).state == "succeeded"
    assert effects == [(900, "bob"), (1500, "bob")]


def test_an_edit_is_counted_as_edited(ledger, gate, pay):
    held = pay(5000)
    ledger.approve(held, args={"amount": 1500})
    assert gate.resume(held.call_id).value == "sent 1500"
    assert [pay(each).state for each in (501, 500)] == ["pending", "succeeded"]


def test_a_call_that_is_claimed_twice_counts_once(ledger, gate, pay):
    @gate.tool(resumable=True)
    def book(ctx: sayso.Context, amount: int):
        ctx.request_approval("Go on?")

    asking = gate.run("book", {"amount": 1500})
    ledger.approve(asking)
    assert gate.resume(asking.call_id).state == "succeeded"
    assert pay(500).state == "succeeded"


def test_a_budget_does_not_open_what_the_default_shuts(ledger, pay):
    ledger.set_policy(budget().replace('"allow"', '"deny"'))
    assert pay(5000).state == "blocked"


def test_a_call_that_only_its_budget_holds_is_asked_about_once_with_its_preview(
    ledger, gate, pay, define
):
    define(gate, preview=lambda call: "bob would have it all")
    pay(1500)
    held = pay(1500)
    assert held.request.details["text"] == "bob would have it all"
    ledger.approve(held)
    assert gate.resume(held.call_id).state == "succeeded"


def test_a_budget_that_came_during_the_wait_counts_a_call_that_is_asked_about_twice(
    ledger, gate, pay, define
):
    ledger.set_policy("# no rules")
    ledger.approve(held := pay(2000))
    ledger.set_policy(budget())
    define(gate, version="2")
    ledger.approve(gate.resume(held.call_id))
    assert gate.resume(held.call_id).state == "succeeded"
    assert pay(1).state == "pending"
