"""The clients of an HTTP listener. Each conversation's server ends with it."""

import asyncio
import contextlib
import secrets

from sayso._core.errors import Conflict
from sayso.mcp._gateway.settings import Settings

from .streams import Conversation, Stateless

_MOST_SESSIONS = 100
_IDLE_TIME = 1800.0
_STATELESS = ""


class Conversations:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._open: dict[str, Conversation] = {}
        self._starting = asyncio.Lock()
        self._keepers: set[asyncio.Task[None]] = set()

    def find(self, session: str) -> Conversation | None:
        found = self._open.get(session)
        return found if found and not found.ending.is_set() else None

    async def begin(self) -> tuple[str, Conversation]:
        async with self._starting:
            live = [each for each in self._open.values() if not each.ending.is_set()]
            if len(live) >= _MOST_SESSIONS:
                idlest = max(live, key=lambda each: each.idle_for)
                if not idlest.idle_for:
                    raise Conflict(f"All {_MOST_SESSIONS} sessions are in use. Close one.")
                idlest.ending.set()
            session = secrets.token_urlsafe(24)
            return session, await self._start(session, Conversation)

    async def stateless(self) -> Conversation:
        if found := self.find(_STATELESS):
            return found
        async with self._starting:
            return self.find(_STATELESS) or await self._start(_STATELESS, Stateless)

    async def close(self) -> None:
        for conversation in self._open.values():
            conversation.ending.set()
        if self._keepers:
            await asyncio.wait(self._keepers)

    async def _start(self, session: str, kind: type[Conversation]) -> Conversation:
        conversation = self._open[session] = kind(self._settings, await self._settings.connect())
        keeping = asyncio.create_task(self._keep(session, conversation))
        self._keepers.add(keeping)
        keeping.add_done_callback(self._keepers.discard)
        return conversation

    async def _keep(self, session: str, conversation: Conversation) -> None:
        try:
            while not conversation.ending.is_set() and conversation.idle_for < _IDLE_TIME:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(conversation.ending.wait(), _IDLE_TIME / 10)
        finally:
            if self._open.get(session) is conversation:
                del self._open[session]
            await conversation.close()
