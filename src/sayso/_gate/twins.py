"""Async twins of the gate's short methods."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from .running.flow import query, run_async

G = TypeVar("G")
P = ParamSpec("P")
R = TypeVar("R")


def async_twin(
    method: Callable[Concatenate[G, P], R],
) -> Callable[Concatenate[G, P], Coroutine[Any, Any, R]]:
    """For a method that is one short query, and never waits."""

    @functools.wraps(method)
    async def twin(self: G, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await run_async(query(method, self, *args, **kwargs))

    twin.__name__ = f"a{method.__name__}"
    twin.__qualname__ = f"Gate.{twin.__name__}"
    return twin
