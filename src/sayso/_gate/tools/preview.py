"""Running a preview under a time limit, because it may be slow or never return."""

import contextvars
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from sayso._gate.flow import Flow, Invoke, Signal, Sleep

T = TypeVar("T")

TIME_LIMIT = 10.0


def in_time(compute: Callable[[], Any], finish: Callable[[Any], T]) -> Flow[T]:
    """Return `finish(compute())`, or raise `TimeoutError`.

    Both functions run on a thread. If `compute` returns an awaitable, only that runs on the
    caller's event loop.
    """

    def work() -> tuple[Any, bool]:
        value = compute()
        return (value, False) if inspect.isawaitable(value) else (finish(value), True)

    value, is_finished = yield from _on_a_thread(work)
    if not is_finished:
        value = yield Invoke(functools.partial(_awaited, value))
        value = yield from _on_a_thread(functools.partial(finish, value))
    result: T = value
    return result


def _on_a_thread(work: Callable[[], T]) -> Flow[T]:
    signal = Signal()
    ended: list[T | BaseException] = []

    def run() -> None:
        try:
            ended.append(work())
        except BaseException as error:
            ended.append(error if isinstance(error, Exception) else RuntimeError(repr(error)))
        signal.notify()

    # A thread that hangs can't be stopped, so it is a daemon and won't keep the process alive.
    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(run,), name="sayso-preview", daemon=True).start()
    yield Sleep(signal, TIME_LIMIT)
    if not ended:
        raise _too_slow()
    if isinstance(outcome := ended[0], BaseException):
        raise outcome
    return outcome


async def _awaited(awaitable: Awaitable[T]) -> T:
    import asyncio

    try:
        async with asyncio.timeout(TIME_LIMIT) as limit:
            return await awaitable
    except TimeoutError:
        if limit.expired():
            raise _too_slow() from None
        raise


def _too_slow() -> TimeoutError:
    return TimeoutError(f"it gave no answer in {TIME_LIMIT:g} seconds")
