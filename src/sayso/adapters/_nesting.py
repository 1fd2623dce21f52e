"""Pausing an agent that runs inside a tool, where the framework would lose it.

The tool is left, and what its agent had done is saved in the framework's own state of the outer
run. It may hold secrets, so the ledger keeps only a hash of how far it had come.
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
    """One entry into such a tool."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.held: list[Request] = []
        self.is_left = False
        self.stale: Conflict | None = None  # for the app, once the tool has been left

    def progress(self) -> list[Any]:
        """What tells apart the model's turns so far, as JSON data. Empty at the first entry."""
        raise NotImplementedError

    @classmethod
    def current(cls) -> Self | None:
        """That of the tool which the caller is directly inside."""
        nested = _current.get()
        return nested if isinstance(nested, cls) and nested.key == enclosing_key() else None

    @contextlib.contextmanager
    def entered(self, state: RunState) -> Iterator[None]:
        """From an older state, the model would make anew the calls that have run since."""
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
        self.is_left = True
        await run_async(state.note(_PROGRESS, self._fingerprint()))
        self.stop()

    def stop(self) -> NoReturn:
        raise Paused(_WHY)

    def _fingerprint(self) -> str | None:
        progress = self.progress()
        return digest(progress) if progress else None
