"""Running a tool so that it outlives the request that started it."""

import asyncio
import functools
from collections.abc import Coroutine
from typing import Any, TypeVar

from sayso._core.model.call import Call, State
from sayso._gate.flow import Flow, Invoke, Signal, aquery, run_async

from .chat import Chat
from .resume import run_in_place

T = TypeVar("T")

_tasks: set[asyncio.Task[Any]] = set()  # the event loop keeps only weak references


def detach(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """A closed tab must not cancel a payment halfway."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


def run_detached(chat: Chat, call: Call) -> Flow[None]:
    yield Invoke(functools.partial(_until_it_ends_or_asks, chat, call))


async def _until_it_ends_or_asks(chat: Chat, call: Call) -> None:
    """A tool that waits in place for an answer goes on waiting, while its question is sent."""
    running, signal = detach(run_async(run_in_place(chat, call))), Signal()
    if chat.runtime.find_tool(call.name).takes_context and not call.definition.resumable:
        running.add_done_callback(lambda _: signal.notify())
        with chat.ledger.subscribe(call.id, signal.notify):
            while not running.done():
                if (await aquery(chat.ledger.calls.get, call.id)).state is State.PENDING:
                    return
                await signal.await_(None)
    await asyncio.shield(running)
