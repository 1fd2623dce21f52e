import asyncio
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
    with ledger.service() as service:
        assert [call.state for call in service.calls()] == ["blocked", "cancelled", "succeeded"]
