"""Sync and async callers share one flow: a generator that yields what it needs done."""

import contextlib
import contextvars
import functools
import os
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
_turns: "weakref.WeakValueDictionary[int, asyncio.Semaphore]" = weakref.WeakValueDictionary()


class Signal:
    """Rung from any thread. A ring is kept until someone hears it."""

    __slots__ = ("_listener", "_rung")

    def __init__(self) -> None:
        self._rung = False
        self._listener: Callable[[], object] | None = None

    def ring(self) -> None:
        self._rung = True
        if listener := self._listener:
            with contextlib.suppress(RuntimeError):  # its event loop has closed
                listener()

    def wait(self, timeout: float | None) -> None:
        heard = threading.Event()
        self._listener = heard.set
        if not self._rung:
            heard.wait(timeout)
        self._rung = False

    async def await_(self, timeout: float | None) -> None:
        import asyncio

        loop = asyncio.get_running_loop()
        heard = loop.create_future()

        def hear() -> None:
            if not heard.done():
                heard.set_result(None)

        self._listener = functools.partial(loop.call_soon_threadsafe, hear)
        if not self._rung:
            timer = None if timeout is None else loop.call_later(timeout, hear)
            try:
                await heard
            finally:
                if timer:
                    timer.cancel()
        self._rung = False


class Query(Struct, frozen=True):
    """A short command to the ledger. An async caller runs it on a thread."""

    command: Callable[[], Any]
    essential: bool = False  # must run even if the caller is cancelled
    abandoned: Callable[[Any], object] | None = None  # gets a result that nobody waits for


class Invoke(Struct, frozen=True):
    """The user's own code, sync or async."""

    function: Callable[[], Any]


class Sleep(Struct, frozen=True):
    signal: Signal
    seconds: float | None


class RunInToolMode(Struct, frozen=True):
    """Run a flow in the world of its tool: on the event loop, or off it."""

    flow: "Flow[Any]"
    is_async: bool


Effect = Query | Invoke | Sleep | RunInToolMode
Flow = Generator[Effect, Any, T]


def query(command: Callable[..., T], *args: Any, **options: Any) -> Flow[T]:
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
        # A thread can't be cancelled, so it goes on to record the tool's true outcome.
        return await asyncio.wrap_future(_in_new_thread(functools.partial(run_sync, effect.flow)))
    if effect.essential:
        return await _query_on_a_thread(effect)
    # A burst waits its turn here, which takes far less memory than the pool's own queue.
    loop = id(asyncio.get_running_loop())
    async with _turns.get(loop) or _turns.setdefault(loop, asyncio.Semaphore(2 * _QUERY_THREADS)):
        return await _query_on_a_thread(effect)


async def _query_on_a_thread(effect: Query) -> Any:
    import asyncio

    signal = Signal()
    future = _query_threads(os.getpid()).submit(effect.command)
    future.add_done_callback(lambda _: signal.ring())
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
        import inspect  # slow to load

        return inspect.isawaitable(value)
    return isinstance(value, Awaitable)


def _complete(awaitable: Awaitable[T]) -> T:
    """Finish async work for a sync caller, even one that is inside an event loop."""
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
    """Not a pool: tools that wait hours for a person would use it up."""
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
    """One pool for each process, since a fork leaves its threads behind."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_QUERY_THREADS, thread_name_prefix="sayso-ledger")
