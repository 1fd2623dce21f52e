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


def test_a_worker_without_the_tool_leaves_a_retry_or_a_cancel_to_another(ledger, gate, transfer):
    intent, first = Intent("transfer", {"amount": 5000}, "k", "c"), ActivityEnvironment()
    with pytest.raises(ApplicationError, match="Pending"):
        asyncio.run(first.run(sayso.temporal.activities(gate)[0], intent))
    retry = ActivityEnvironment()  # the first try's heartbeat was lost
    retry.info = dataclasses.replace(retry.info, attempt=2)
    for activity in sayso.temporal.activities(ledger.gate()):
        with pytest.raises(sayso.NotFound, match="no tool 'transfer'"):
            asyncio.run(retry.run(activity, intent))
    with ledger.service() as service:
        assert [call.state for call in service.calls()] == ["pending"]
