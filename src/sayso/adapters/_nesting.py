"""Pausing an agent that runs inside a tool, for frameworks that can't resume it themselves.

Sayso exits the tool, and saves the nested agent's turns in the framework's state of the outer run.
Those turns may hold secrets, so the ledger keeps only a hash of how far the agent had got.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NoReturn, Self

from sayso._core.errors import Conflict
from sayso._core.model.call import Request
from sayso._core.values import digest
from sayso._gate.context import RunState
from sayso._gate.flow import run_async
from sayso._gate.running.execution import Paused

from ._bridge import enclosing_key

_PROGRESS = "its agent paused"
_WHY = "its agent waits for an approval"

_current: ContextVar["NestedRun | None"] = ContextVar("sayso_nest", default=None)


class NestedRun:
    """One execution of a tool that has an agent inside it."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.held: list[Request] = []
        self.is_left = False
        self.stale: Conflict | None = None  # raised to the app once the tool has exited

    def progress(self) -> list[Any]:
        """JSON data that identifies the model's turns so far. It is empty the first time."""
        raise NotImplementedError

    @classmethod
    def current(cls) -> Self | None:
        """The nested run of the tool that the caller is directly inside, if any."""
        nested = _current.get()
        return nested if isinstance(nested, cls) and nested.key == enclosing_key() else None

    @contextlib.contextmanager
    def entered(self, state: RunState) -> Iterator[None]:
        """Run the tool's body, unless the saved state is out of date.

        From an old state, the model would repeat calls that have run since.
        """
        if state.noted(_PROGRESS) != self._fingerprint():
            self.stale = Conflict(
                f"The agent inside {state.call.name} has gone on since this state was "
                f"saved. Resume the latest state, or cancel call {state.call.id}."
            )
            self.stop()
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    async def leave(self, state: RunState) -> NoReturn:
        """Record how far the agent got, and exit the tool."""
        self.is_left = True
        await run_async(state.note(_PROGRESS, self._fingerprint()))
        self.stop()

    def stop(self) -> NoReturn:
        raise Paused(_WHY)

    def _fingerprint(self) -> str | None:
        progress = self.progress()
        return digest(progress) if progress else None
