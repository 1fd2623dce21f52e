"""Calls that a person approved on a card: running them, and saying so when they did not run.

The chat's own next request normally runs such a call. That request never comes if the tab that
asked was closed, or if its post failed.
"""

import asyncio
import itertools
import logging

from sayso._core.errors import Error
from sayso._core.model.call import Call, State
from sayso._gate.flow import aquery, run_async

from .chat import Chat
from .detached import detach, run_detached
from .results import not_run_notice

_HEAD_START = 2.0  # for the chat's own request, which may carry the application's context
_LATEST = 20


class LeftBehind:
    """Runs the approved calls of each chat that has a page open, in the order they were made."""

    def __init__(self) -> None:
        self._busy: set[tuple[str, str]] = set()

    def pick_up(self, chat: Chat, call_ids: list[str]) -> None:
        key = (chat.user, chat.id)
        if call_ids and key not in self._busy:
            self._busy.add(key)
            detach(self._run(chat, call_ids)).add_done_callback(lambda _: self._busy.discard(key))

    async def _run(self, chat: Chat, call_ids: list[str]) -> None:
        await asyncio.sleep(_HEAD_START)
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
    return is_free and call.origin in ("python", "mcp") and call.request is not None


def never_ran(chat: Chat) -> list[str]:
    """A notice for each of the chat's newest calls that was approved and then did not run."""
    latest = filter(chat.owns, chat.ledger.calls.list(chat=chat.id, limit=_LATEST))
    return [not_run_notice(call) for call in itertools.takewhile(_was_dropped, latest)]


def _was_dropped(call: Call) -> bool:
    is_approved = call.request is not None and call.request.state == "approved"
    return is_approved and call.ended_at is not None and call.started_at is None
