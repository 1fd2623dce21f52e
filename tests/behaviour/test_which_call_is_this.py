import pytest

import sayso
from tests.support import eventually, in_background

LARGE = {"amount": 5000}


def test_the_same_key_is_the_same_call_however_often_history_is_resent(
    ledger, gate, transfer, effects
):
    held = gate.run("transfer", LARGE, key="c1")
    assert gate.run("transfer", {"amount": 5000.0}, key="c1").request.id == held.request.id
    ledger.approve(held)
    assert [gate.run("transfer", '{"amount": 5000}', key="c1").value for _ in range(4)] == [
        "sent 5000"
    ] * 4
    assert effects == [(5000, "bob")]


def test_without_a_key_a_second_payment_is_a_second_call(ledger, gate, transfer, effects):
    first, second = gate.run("transfer", LARGE), gate.run("transfer", LARGE)
    ledger.approve(first)
    assert gate.resume(second.call_id).state == gate.run("transfer", LARGE).state == "pending"
    transfer(1), transfer(1)
    assert effects == [(1, "bob")] * 2


def test_a_key_is_scoped_by_agent_user_and_chat(ledger, gate, transfer, define):
    other = ledger.gate(agent="other")
    define(other)
    calls = [
        gate.run("transfer", LARGE, key="c0"),
        gate.run("transfer", LARGE, key="c0", user="u"),
        gate.run("transfer", LARGE, key="c0", chat="u"),
        other.run("transfer", LARGE, key="c0"),
    ]
    assert len({call.request.id for call in calls}) == 4


def test_other_arguments_under_a_key_replace_a_call_that_has_not_started(
    ledger, gate, transfer, effects
):
    first = gate.run("transfer", LARGE, key="c1")
    ledger.approve(first)
    second = gate.run("transfer", {"amount": 9000}, key="c1")
    assert (second.state, gate.resume(first.call_id).state, effects) == ("pending", "cancelled", [])


def test_other_arguments_under_the_key_of_a_started_call_conflict(gate, transfer, effects):
    gate.run("transfer", {"amount": 1}, key="c1")
    with pytest.raises(sayso.Conflict, match="already started"):
        gate.run("transfer", {"amount": 2}, key="c1")
    assert effects == [(1, "bob")]


def test_invalid_arguments_under_a_key_leave_its_request_alone(ledger, gate, transfer):
    held = gate.run("transfer", LARGE, key="c1")
    assert gate.run("transfer", {"amount": "many"}, key="c1").state == "blocked"
    assert [request.id for request in ledger.pending()] == [held.request.id]


def test_a_key_finds_its_call_as_sent_or_as_edited(ledger, gate, transfer, effects):
    held = gate.run("transfer", LARGE, key="c1")
    ledger.approve(held, args={"amount": 900})
    for arguments in (LARGE, {"amount": 900}, {"amount": 900, "to": "bob"}):
        assert gate.run("transfer", arguments, key="c1").call_id == held.call_id
    assert effects == [(900, "bob")]


def test_a_stored_outcome_outlasts_a_guard_that_would_now_refuse(gate, define, effects):
    define(gate, ask=False, guards=[lambda call: "already paid" if effects else None])
    assert [gate.run("transfer", LARGE, key="c1").value for _ in range(2)] == ["sent 5000"] * 2


def test_a_retry_joins_a_held_call_until_its_outcome_is_collected(ledger, define, effects):
    def retry(**options):
        gate = ledger.gate()  # as after a restart
        define(gate)
        return gate.run("transfer", LARGE, match_retry=True, **options)

    held = retry()
    assert retry().request.id == held.request.id
    assert retry(chat="elsewhere").request.id != held.request.id
    ledger.approve(held)
    assert (retry().state, effects) == ("succeeded", [(5000, "bob")])

    intended = retry()
    assert intended.state == "pending"
    ledger.deny(intended)
    assert [retry().state, retry().state] == ["denied", "pending"]


def test_a_retry_never_serves_a_stale_read(gate, effects):
    gate.tool(lambda: effects.append(1) or len(effects), name="count", ask=False)
    assert [gate.run("count", match_retry=True).value for _ in range(3)] == [1, 2, 3]


def test_an_earlier_waiter_is_told_that_it_was_replaced(ledger, gate, transfer, effects):
    earlier = in_background(gate.run, "transfer", LARGE, match_retry=True, wait=None)
    [request] = eventually(ledger.pending)
    later = in_background(gate.run, "transfer", LARGE, match_retry=True, wait=None)
    assert earlier.result(30).state == "cancelled"
    assert "did not run" in earlier.result().message
    ledger.approve(request)
    assert (later.result(30).value, effects) == ("sent 5000", [(5000, "bob")])


def test_resuming_collects_an_outcome_too(ledger, gate, transfer):
    held = gate.run("transfer", LARGE, match_retry=True)
    ledger.approve(held)
    assert gate.resume(held.call_id).state == "succeeded"
    assert gate.run("transfer", LARGE, match_retry=True).state == "pending"
