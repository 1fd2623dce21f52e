import asyncio
import dataclasses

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
