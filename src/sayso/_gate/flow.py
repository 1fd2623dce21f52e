"""Flows: logic that is written once for both sync and async callers.

A flow is a generator. It yields an effect (a ledger query, a call of the user's code, a sleep) and
is sent the result. `run_sync` performs each effect by blocking, and `run_async` by awaiting.
"""

import contextlib
import contextvars
import functools
import os
import sys
import threading
import weakref
from collections.abc import Awaitable, Callable, Generator
from types import GeneratorType
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future, ThreadPoolExecutor

T = TypeVar("T")

_QUERY_THREADS = 8
_semaphores: "weakref.WeakValueDictionary[int, asyncio.Semaphore]" = weakref.WeakValueDictionary()
_CTRL_C_SECONDS = 0.25


def _wait_for(event: threading.Event, timeout: float | None) -> None:
    """On Windows, Ctrl-C can't end a wait, and is only seen between two."""
    if sys.platform == "win32":
        while timeout is None or timeout > _CTRL_C_SECONDS:
            if event.wait(_CTRL_C_SECONDS):
                return
            timeout = timeout and timeout - _CTRL_C_SECONDS
    event.wait(timeout)


class Signal:
    """Wakes one sync or async waiter from any thread.

    With no waiter, the next wait ends at once.
    """

    __slots__ = ("_is_set", "_listener")

    def __init__(self) -> None:
        self._is_set = False
        self._listener: Callable[[], object] | None = None

    def notify(self) -> None:
        self._is_set = True
        if listener := self._listener:
            with contextlib.suppress(RuntimeError):  # its event loop has closed
                listener()

    def wait(self, timeout: float | None) -> None:
        woken = threading.Event()
        self._listener = woken.set
        if not self._is_set:
            _wait_for(woken, timeout)
        self._is_set = False

    async def await_(self, timeout: float | None) -> None:
        import asyncio

        loop = asyncio.get_running_loop()
        woken = loop.create_future()

        def wake() -> None:
            if not woken.done():
                woken.set_result(None)

        self._listener = functools.partial(loop.call_soon_threadsafe, wake)
        if not self._is_set:
            timer = None if timeout is None else loop.call_later(timeout, wake)
            try:
                await woken
            finally:
                if timer:
                    timer.cancel()
        self._is_set = False


class Query(Struct, frozen=True):
    """A short command to the ledger. An async caller runs it on a thread."""

    command: Callable[[], Any]
    essential: bool = False  # must run even if the caller is cancelled
    abandoned: Callable[[Any], object] | None = None  # gets the result if the caller was cancelled


class Invoke(Struct, frozen=True):
    """A call of the user's own code, which may be sync or async."""

    function: Callable[[], Any]


class Sleep(Struct, frozen=True):
    """A wait for a signal, of at most `seconds`."""

    signal: Signal
    seconds: float | None


class RunInToolMode(Struct, frozen=True):
    """Run a flow where its tool must run: on an event loop if it is async, and off it if not."""

    flow: "Flow[Any]"
    is_async: bool


Effect = Query | Invoke | Sleep | RunInToolMode
Flow = Generator[Effect, Any, T]


def query(command: Callable[..., T], *args: Any, **options: Any) -> Flow[T]:
    """A flow that sends one short command to the ledger."""
    result: T = yield Query(functools.partial(command, *args, **options))
    return result


async def aquery(command: Callable[..., T], *args: Any, **options: Any) -> T:
    """Send one short command to the ledger from async code, without blocking the event loop."""
    return await run_async(query(command, *args, **options))


async def awaited(value: Any) -> Any:
    """The result of calling a function that may be sync or async."""
    return await value if _is_awaitable(value) else value


def run_sync(flow: Flow[T]) -> T:
    step: Callable[[Any], Effect] = flow.send
    value: Any = None
    while True:
        try:
            effect = step(value)
        except StopIteration as stop:
            result: T = stop.value
            return result
        try:
            step, value = flow.send, _perform(effect)
        except BaseException as error:
            step, value = flow.throw, error


async def run_async(flow: Flow[T]) -> T:
    step: Callable[[Any], Effect] = flow.send
    value: Any = None
    while True:
        try:
            effect = step(value)
        except StopIteration as stop:
            result: T = stop.value
            return result
        try:
            value = None  # frees the last result during a long wait
            if isinstance(effect, Invoke):
                value = await awaited(effect.function())
            else:
                value = await _aperform(effect)
            step = flow.send
        except BaseException as error:
            step, value = flow.throw, error


def _perform(effect: Effect) -> Any:
    if isinstance(effect, Query):
        return effect.command()
    if isinstance(effect, Invoke):
        result = effect.function()
        return _complete(result) if _is_awaitable(result) else result
    if isinstance(effect, Sleep):
        return effect.signal.wait(effect.seconds)
    return _complete(run_async(effect.flow)) if effect.is_async else run_sync(effect.flow)


async def _aperform(effect: Query | Sleep | RunInToolMode) -> Any:
    import asyncio

    if isinstance(effect, Sleep):
        return await effect.signal.await_(effect.seconds)
    if isinstance(effect, RunInToolMode):
        if effect.is_async:
            return await run_async(effect.flow)
        # A thread can't be cancelled, so it continues and records the tool's real outcome.
        return await asyncio.wrap_future(_in_new_thread(functools.partial(run_sync, effect.flow)))
    if effect.essential:
        return await _query_on_a_thread(effect)
    # A burst of queries waits on this semaphore, which takes far less memory than the pool's queue.
    loop = id(asyncio.get_running_loop())
    async with _semaphores.get(loop) or _semaphores.setdefault(
        loop, asyncio.Semaphore(2 * _QUERY_THREADS)
    ):
        return await _query_on_a_thread(effect)


async def _query_on_a_thread(effect: Query) -> Any:
    import asyncio

    signal = Signal()
    future = _query_threads(os.getpid()).submit(effect.command)
    future.add_done_callback(lambda _: signal.notify())
    try:
        await signal.await_(None)
    except asyncio.CancelledError:
        if not effect.essential:
            future.cancel()
        if abandoned := effect.abandoned:
            future.add_done_callback(
                lambda done: done.cancelled() or done.exception() or abandoned(done.result())
            )
        raise
    return future.result()


def _is_awaitable(value: object) -> bool:
    if isinstance(value, GeneratorType):
        import inspect  # slow to import

        return inspect.isawaitable(value)
    return isinstance(value, Awaitable)


def _complete(awaitable: Awaitable[T]) -> T:
    """Await something for a sync caller, on a new thread if this one has an event loop running."""
    import asyncio

    async def work() -> T:
        return await awaitable

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_new_thread(lambda: asyncio.run(work())).result()
    return asyncio.run(work())


def _in_new_thread(work: Callable[[], T]) -> "Future[T]":
    """Run `work` on its own thread. Tools that wait hours for a person would exhaust a pool."""
    from concurrent.futures import Future

    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), name="sayso-tool").start()
    return future


@functools.cache
def _query_threads(process: int) -> "ThreadPoolExecutor":
    """The thread pool for queries. It is cached by process id, because a fork has no threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_QUERY_THREADS, thread_name_prefix="sayso-ledger")
