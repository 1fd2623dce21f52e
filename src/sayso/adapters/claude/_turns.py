"""Letting a turn's requests wait together, though Claude Code takes its calls one at a time.

Waiting in place, the later calls are proposed ahead of their hooks. Pausing, Claude Code defers
one call and the model must make the others again, so their requests are kept for that.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from sayso._core.errors import Error
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.call import Call
from sayso._core.model.commands import Proposal
from sayso._core.values import hash_text, truncate
from sayso._gate.flow import Query, query, run_async
from sayso._gate.running.runner import CallRunner
from sayso._system.ids import new_id
from sayso.adapters._bridge import Bridge, Intent

from ._transcript import Event, calls_after

_LOOKS = [0.05 * 1.5**n for n in range(20)]  # seconds apart, as the model may still be writing


class Turns:
    """Of one agent in one session."""

    def __init__(self, bridge: Bridge, session: str, agent: str | None) -> None:
        self._bridge = bridge
        self._ledger = bridge.session.ledger
        self._tag = hash_text(f"{session} {agent}")[:8]
        self._ahead: dict[str, Call] = {}  # by the id of the tool use
        self._begun: set[str] = set()
        self._aside: list[Call] = []

    def new_key(self, event: Event) -> str:
        return f"{truncate(event['tool_use_id'], 200)}@{self._tag}{hash_text(new_id())[:12]}"

    async def keyed(self, event: Event, intent: Intent, *, may_be_resumed: bool) -> Intent:
        """With the key of the request that this call already has, if it has one."""
        self._begun.add(event["tool_use_id"])
        if may_be_resumed:
            known = await self._deferred(event, intent)
        elif known := await self._same(self._aside, intent):
            self._aside = [call for call in self._aside if call is not known]
        else:
            known = self._ahead.pop(event["tool_use_id"], None)
        return intent._replace(key=known.key) if known and known.key else intent

    @contextlib.asynccontextmanager
    async def looking_ahead(
        self,
        event: Event,
        attempt: CallRunner,
        intent_of: Callable[[Event], Awaitable[Intent | None]],
    ) -> AsyncIterator[None]:
        """While `attempt` waits for a person. `intent_of` gives none for a call that must not
        be proposed before its time."""
        over = asyncio.Event()
        looking: list[asyncio.Task[None]] = []
        timer = asyncio.get_running_loop().call_later(
            _LOOKS[0],
            lambda: looking.append(
                asyncio.create_task(self._look(event, attempt, intent_of, over))
            ),
        )
        is_abandoned = True
        try:
            yield
            is_abandoned = False
        finally:
            timer.cancel()
            over.set()
            for task in looking:
                await task  # not cancelled, which could leave a request that nobody knows of
            if is_abandoned:
                await self.withdraw("its caller stopped waiting")

    async def withdraw(self, reason: str) -> None:
        calls, self._ahead, self._aside = [*self._ahead.values(), *self._aside], {}, []
        attempt = CallRunner(self._bridge.session, lambda _: None, 0, withdraws=True)

        def withdraw_all() -> None:
            for call in calls:
                with contextlib.suppress(Error):
                    attempt.withdraw(call, reason)

        def flow() -> Any:
            yield Query(withdraw_all, essential=True)

        if calls:
            await run_async(flow())

    async def _look(
        self,
        event: Event,
        attempt: CallRunner,
        intent_of: Callable[[Event], Awaitable[Intent | None]],
        over: asyncio.Event,
    ) -> None:
        for delay in _LOOKS:
            for later in await asyncio.to_thread(calls_after, event) if attempt.is_held else ():
                if later["tool_use_id"] not in self._begun:
                    with contextlib.suppress(Error):  # its own hook will meet the same, and say so
                        await self._propose(later["tool_use_id"], await intent_of(later))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(over.wait(), delay)
                return

    async def _propose(self, use: str, intent: Intent | None) -> None:
        if intent is None or use in self._ahead:
            return
        tool, arguments, key, scope = intent
        attempt = self._bridge.attempt(tool, pause=False)
        call = await run_async(attempt.propose(tool.name, arguments, key, scope, claims=False))
        if use in self._begun or use in self._ahead:  # read-only calls do come side by side
            await run_async(query(attempt.withdraw, call, "it was proposed twice"))
        else:
            self._ahead[use] = call

    async def _deferred(self, event: Event, intent: Intent) -> Call | None:
        """The call that a resume begins with. Those that were set aside are remembered too."""
        owner = (self._bridge.session.agent, intent.scope.user)
        calls = await run_async(query(self._ledger.calls.list, chat=intent.scope.chat, limit=500))
        calls = [call for call in calls if call.request and (call.agent, call.user) == owner]
        # Sessions may share a chat, and a provider may give their calls the same id.
        ours = [call for call in calls if f"@{self._tag}" in (call.key or "")]
        named = [call for call in ours if (call.key or "").startswith(f"{event['tool_use_id']}@")]
        waiting = [call for call in reversed(ours) if call.state in WAITING]
        back = await self._same([*named, *waiting, *ours], intent) or next(iter(named), None)
        if back:
            self._aside = [
                call
                for call in reversed(ours)
                if call is not back
                and call.started_at is None
                and (call.state in WAITING or call.created_at > back.created_at)
            ]
        return back

    async def _same(self, calls: list[Call], intent: Intent) -> Call | None:
        """The ledger compares the arguments, as only it can tell secret ones apart."""
        tool = intent.tool
        for call in calls:
            if (call.name, call.server) == (tool.name, tool.server):
                sent = tool.binder.to_json(intent.arguments)
                probe = Proposal(
                    name=tool.name,
                    server=tool.server,
                    origin=tool.origin,
                    sent=sent,
                    review=tool.blank_review(sent),
                    agent=call.agent,
                    user=intent.scope.user,
                    chat_id=intent.scope.chat,
                    key=call.key,
                )
                if await run_async(query(self._ledger.calls.find, probe)):
                    return call
        return None
