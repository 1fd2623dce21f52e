"""Loaded in Temporal's sandbox, with nothing passed through."""

from temporalio import workflow

import sayso.temporal


@workflow.defn
class Calls:
    @workflow.run
    async def run(self, calls: list[dict]) -> list:
        options = {"poll": 0.1, "heartbeat_timeout": 5}
        outcomes = [await sayso.temporal.run(**options | call) for call in calls]
        return [each.value if each.state != "unknown" else each.state for each in outcomes]


@workflow.defn
class Rotation:
    @workflow.run
    async def run(self) -> str:
        return (await sayso.temporal.run("rotate", {"key": "hunter2"}, poll=0.1)).value
