"""Pausing and resuming the agents that run inside a `resumable` tool.

Pydantic AI can't resume a nested run. So Sayso runs the tool again, and replays the model's earlier
responses to its agents. The calls in those responses have the same keys as before, so the ledger
returns their results and runs nothing twice.
"""

import dataclasses
from collections import Counter
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse

from sayso._core.errors import Conflict
from sayso._core.values import hash_text
from sayso.adapters._nesting import NestedRun


@dataclasses.dataclass
class _Run:
    responses: list[Any]  # as JSON data
    requests: int = 0


class Replay(NestedRun):
    """The saved model responses of the agents inside one tool."""

    def __init__(self, key: str, saved: dict[str, Any] | None) -> None:
        super().__init__(key)
        saved = saved or {}
        # The saved state of each inner tool that has exited, by its key.
        self.calls: dict[str, Any] = dict(saved.get("calls", {}))
        self._responses = {name: list(each) for name, each in saved.get("runs", {}).items()}
        self._awaited = set(self._responses)
        self._begun: Counter[str] = Counter()
        self._runs: dict[str | None, _Run] = {}

    def saved(self) -> dict[str, Any]:
        runs = {name: list(each) for name, each in self._responses.items()}
        return {"runs": runs, "calls": dict(self.calls)}

    def progress(self) -> list[Any]:
        runs = sorted(self._responses.items())
        return [[name, response["timestamp"]] for name, each in runs for response in each]

    def next_response(self, ctx: RunContext[Any]) -> ModelResponse | None:
        """The model's earlier response at this point, or None if the run is now past those."""
        self.note(ctx)
        self.stop_if_held()
        run = self._runs.get(ctx.run_id) or self._begin(ctx)
        run.requests += 1
        if run.requests > len(run.responses):
            return None
        (response,) = ModelMessagesTypeAdapter.validate_python([run.responses[run.requests - 1]])
        assert isinstance(response, ModelResponse)
        return response

    def note(self, ctx: RunContext[Any]) -> None:
        """Save the model's latest response, before any of its calls runs."""
        if self.is_left:
            self.stop()  # another run has paused, so this one's turn would not be saved
        run = self._runs.get(ctx.run_id)
        if run and len(run.responses) < run.requests:
            latest = [each for each in ctx.messages if isinstance(each, ModelResponse)][-1:]
            run.responses += ModelMessagesTypeAdapter.dump_python([*latest], mode="json")

    def stop_if_held(self) -> None:
        if self.held:
            self.stop()

    def _begin(self, ctx: RunContext[Any]) -> _Run:
        agent = f"{ctx.agent.name if ctx.agent else None}:"
        kind = agent + hash_text(repr(ctx.prompt))[:16]
        self._begun[kind] += 1
        name = f"{kind}:{self._begun[kind]}"
        if name not in self._awaited and any(each.startswith(agent) for each in self._awaited):
            raise Conflict(
                "A resumable tool must give its agents the same prompts at every entry. This one "
                "changed, so the agent was not run: it could have repeated its calls."
            )
        self._awaited.discard(name)
        run = self._runs[ctx.run_id] = _Run(self._responses.setdefault(name, []))
        return run
