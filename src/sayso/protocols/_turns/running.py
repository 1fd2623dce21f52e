"""Running a chat's approved calls, even if the HTTP request or the page that asked has gone."""

import asyncio
import functools
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

from sayso._core.errors import Error
from sayso._core.model.call import Call, State
from sayso._gate.flow import Flow, Invoke, Signal, aquery, run_async

from .chat import Chat
from .toolbox import runs_on_server

T = TypeVar("T")

_tasks: set[asyncio.Task[Any]] = set()  # the event loop keeps only weak references
# Seconds. The chat's own HTTP request should get there first, as it may carry the app's context.
_DELAY = 2.0


def run_in_place(chat: Chat, call: Call) -> Flow[None]:
    yield from chat.runtime.runner().resume(call)


def detach(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task that outlives its HTTP request, so that closing a tab can't cut off a tool."""
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


def run_detached(chat: Chat, call: Call) -> Flow[None]:
    yield Invoke(functools.partial(_until_it_ends_or_asks, chat, call))


async def _until_it_ends_or_asks(chat: Chat, call: Call) -> None:
    """Run a call, and return when it ends or asks in mid-run.

    A tool that asks keeps waiting in the background, while the client is sent its question.
    """
    running, signal = detach(run_async(run_in_place(chat, call))), Signal()
    if chat.runtime.find_tool(call.name).takes_context and not call.definition.resumable:
        running.add_done_callback(lambda _: signal.notify())
        with chat.ledger.subscribe(call.id, signal.notify):
            while not running.done():
                if (await aquery(chat.ledger.calls.get, call.id)).state is State.PENDING:
                    return
                await signal.await_(None)
    await asyncio.shield(running)


class ApprovedCallRunner:
    """Runs the calls that a person approved on a card, in the order in which they were made.

    The chat's next HTTP request normally runs them. But that request never comes if the tab that
    asked was closed, or if its post failed.
    """

    def __init__(self) -> None:
        self._busy: set[tuple[str | None, str, str]] = set()

    def schedule(self, chat: Chat, call_ids: list[str]) -> None:
        key = (chat.scope.tenant, chat.user, chat.id)
        if call_ids and key not in self._busy:
            self._busy.add(key)
            detach(self._run(chat, call_ids)).add_done_callback(lambda _: self._busy.discard(key))

    async def _run(self, chat: Chat, call_ids: list[str]) -> None:
        await asyncio.sleep(_DELAY)
        try:
            for call_id in call_ids:
                if await aquery(chat.calls, State.RUNNING):
                    return  # another request is working through them
                call = await aquery(chat.call, call_id)
                if waits_for_server(call) and call.name in chat.runtime.tools:
                    await run_async(run_detached(chat, call))
        except Error as error:
            logging.getLogger("sayso").error("An approved call could not be started: %s", error)


def waits_for_server(call: Call) -> bool:
    is_free = call.state is State.APPROVED and call.lease_until is None and not call.pause
    return is_free and runs_on_server(call) and call.request is not None
