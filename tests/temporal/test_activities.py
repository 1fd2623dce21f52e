import asyncio
import contextlib
import dataclasses

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

import sayso.temporal
from sayso.temporal._workflow import Intent


def test_a_call_that_a_restore_took_away_is_unknown_and_not_awaited_for_ever(
    gate, transfer, effects
):
    retry = ActivityEnvironment()
    retry.info = dataclasses.replace(retry.info, heartbeat_details=["a" * 32], attempt=2)
    run, _ = sayso.temporal.activities(gate)
    outcome = asyncio.run(retry.run(run, Intent("transfer", {"amount": 1}, "k", "c")))
    assert (outcome.state, outcome.error, effects) == ("unknown", "OutcomeUnknown", [])


def test_a_worker_without_the_tool_never_denies_a_call_that_another_made(ledger, gate, transfer):
    def attempt(activity, name, amount):  # with no word from an earlier try
        intent = Intent(name, {"amount": amount}, f"key {amount}", "c")
        return asyncio.run(ActivityEnvironment().run(activity, intent))

    run, _ = sayso.temporal.activities(gate)
    elsewhere, withdraw = sayso.temporal.activities(ledger.gate())
    assert attempt(run, "transfer", 1) == attempt(elsewhere, "transfer", 1)
    for activity in (run, elsewhere):
        with pytest.raises(ApplicationError, match="Pending"):
            attempt(activity, "transfer", 5000)
    attempt(withdraw, "transfer", 5000)
    assert attempt(elsewhere, "trasnfer", 2).state == "blocked"
    with ledger.connect() as connection:
        assert [call.state for call in connection.calls.list()] == [
            "blocked",
            "cancelled",
            "succeeded",
        ]


def test_a_worker_without_the_tool_reads_arguments_that_are_json_text(ledger, gate, transfer):
    intent = Intent("transfer", '{"amount": 1}', "k", "c")
    for worker in (gate, ledger.gate()):
        run, _ = sayso.temporal.activities(worker)
        assert asyncio.run(ActivityEnvironment().run(run, intent)).state == "succeeded"


@pytest.mark.parametrize("secret", [(), ("amount",)])
@pytest.mark.parametrize(("first", "state"), [(1, "succeeded"), (5000, "pending")])
def test_a_worker_without_the_tool_never_takes_other_arguments_for_its_own(
    ledger, gate, secret, first, state
):
    @gate.tool(ask="args.amount > 1000", secret=secret)
    def pay(amount: int) -> None: ...

    def attempt(activity, amount):
        beats, environment = [], ActivityEnvironment()
        environment.on_heartbeat = lambda *details: beats.extend(details)
        with contextlib.suppress(ApplicationError):
            asyncio.run(environment.run(activity, Intent("pay", {"amount": amount}, "k", "c")))
        return set(beats)  # the call that its next try goes on with

    run, _ = sayso.temporal.activities(gate)
    elsewhere, withdraw = sayso.temporal.activities(ledger.gate())
    [call_id] = attempt(run, first)
    assert (attempt(elsewhere, first), attempt(elsewhere, 2000)) == ({call_id}, set())
    attempt(withdraw, 2000)
    with ledger.connect() as connection:
        assert [call.state for call in connection.calls.list()] == [state]
