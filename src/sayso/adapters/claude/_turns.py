"""Letting a turn's requests wait together, although Claude Code takes its calls one at a time.

When a call waits in place, Sayso reads the turn's later calls from the transcript and proposes them
early. When a run pauses, Claude Code defers only one call, and the model must make the others
again. Sayso keeps their requests open, so that nobody is asked twice.
"""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

from sayso._core.errors import Error
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.call import Call
from sayso._core.values import hash_text, truncate
from sayso._gate.flow import Query, aquery, run_async
from sayso._gate.running.runner import CallRunner
from sayso._gate.runtime import GateRuntime
from sayso._system.ids import new_id
from sayso.adapters._bridge import Intent

Event = dict[str, Any]

# Seconds between reads of the transcript, to which the model may still be adding calls.
_POLL_DELAYS = [0.05 * 1.5**n for n in range(20)]
_TAIL = 2**20  # how many of the transcript's last bytes are read
_SAID_TRIES = 6  # about a second in all


class Turns:
    """The early and the postponed calls of one agent in one session."""

    def __init__(self, runtime: GateRuntime, session: str, agent: str | None) -> None:
        self._runtime = runtime
        self._tag = hash_text(f"{session} {agent}")[:8]
        self._ahead: dict[str, Call] = {}  # by the id of the tool use
        self._begun: set[str] = set()
        self._postponed: list[Call] = []

    def new_key(self, event: Event) -> str:
        return f"{truncate(event['tool_use_id'], 200)}@{self._tag}{hash_text(new_id())[:12]}"

    async def keyed(self, event: Event, intent: Intent, *, may_be_resumed: bool) -> Intent:
        """Give the call the key of its existing request, if it has one."""
        self._begun.add(event["tool_use_id"])
        if may_be_resumed:
            known = await self._deferred(event, intent)
        elif known := await self._same(self._postponed, intent):
            self._postponed = [call for call in self._postponed if call is not known]
        else:
            known = self._ahead.pop(event["tool_use_id"], None)
        return intent._replace(key=known.key) if known and known.key else intent

    @contextlib.asynccontextmanager
    async def looking_ahead(
        self,
        event: Event,
        runner: CallRunner,
        intent_of: Callable[[Event], Awaitable[Intent | None]],
    ) -> AsyncIterator[None]:
        """Propose the turn's later calls while `runner` waits for a person.

        `intent_of` returns None for a call that must not be proposed early.
        """
        over = asyncio.Event()
        looking: list[asyncio.Task[None]] = []
        timer = asyncio.get_running_loop().call_later(
            _POLL_DELAYS[0],
            lambda: looking.append(
                asyncio.create_task(self._propose_later_calls(event, runner, intent_of, over))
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
                await task  # cancelling it could leave a request that nobody withdraws
            if is_abandoned:
                await self.withdraw("its caller stopped waiting")

    async def withdraw(self, reason: str) -> None:
        calls, self._ahead, self._postponed = [*self._ahead.values(), *self._postponed], {}, []

        def withdraw_all() -> None:
            for call in calls:
                with contextlib.suppress(Error):
                    self._runtime.withdraw(call, reason)

        def flow() -> Any:
            yield Query(withdraw_all, essential=True)

        if calls:
            await run_async(flow())

    async def _propose_later_calls(
        self,
        event: Event,
        runner: CallRunner,
        intent_of: Callable[[Event], Awaitable[Intent | None]],
        over: asyncio.Event,
    ) -> None:
        for delay in _POLL_DELAYS:
            for later in await asyncio.to_thread(_calls_after, event) if runner.is_held else ():
                if later["tool_use_id"] not in self._begun:
                    # The call's own hook will meet the same error, and report it.
                    with contextlib.suppress(Error):
                        await self._propose(later["tool_use_id"], await intent_of(later))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(over.wait(), delay)
                return

    async def _propose(self, use: str, intent: Intent | None) -> None:
        if intent is None or use in self._ahead:
            return
        tool, arguments, key, scope = intent
        runner = self._runtime.runner(tool, withdraws=True)
        call = await run_async(runner.propose(tool.name, arguments, key, scope, claims=False))
        # Claude Code does run read-only calls in parallel.
        if use in self._begun or use in self._ahead:
            await aquery(self._runtime.withdraw, call, "it was proposed twice")
        else:
            self._ahead[use] = call

    async def _deferred(self, event: Event, intent: Intent) -> Call | None:
        """Find the call that a resume begins with, and remember those that were postponed."""
        runtime, scope = self._runtime, intent.scope
        calls = await aquery(
            runtime.ledger.within(scope.tenant).calls.list, chat=scope.chat, limit=500
        )
        calls = [c for c in calls if c.request and (c.agent, c.user) == (runtime.agent, scope.user)]
        calls = [call for call in calls if runtime.is_in_tenant(call, scope)]
        # Sessions may share a chat, and a provider may give their calls the same id.
        ours = [call for call in calls if f"@{self._tag}" in (call.key or "")]
        named = [call for call in ours if (call.key or "").startswith(f"{event['tool_use_id']}@")]
        waiting = [call for call in reversed(ours) if call.state in WAITING]
        back = await self._same([*named, *waiting, *ours], intent) or next(iter(named), None)
        if back:
            self._postponed = [
                call
                for call in reversed(ours)
                if call is not back
                and call.started_at is None
                and (call.state in WAITING or call.created_at > back.created_at)
            ]
        return back

    async def _same(self, calls: list[Call], intent: Intent) -> Call | None:
        """Find this call among `calls`. Only the ledger can compare secret arguments."""
        tool, find = intent.tool, self._runtime.find_call
        for call in calls:
            if (call.name, call.server) == (tool.name, tool.server):
                sent = tool.binder.to_json(intent.arguments)
                if await aquery(
                    find, tool.name, tool.server, tool.definition, sent, call.key, intent.scope
                ):
                    return call
        return None


def _calls_after(event: Event) -> list[Event]:
    """The hook events that the turn's later calls will have, read from the transcript.

    These only open requests early, so any problem just gives an empty list.
    """
    try:
        return _later(_entries(_path_of(event)), event)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return []


async def said_before(event: Event) -> str | None:
    """The text of the model's message that made this call.

    Claude Code writes its transcript a moment after it calls a hook, so this waits briefly for it.
    """
    for delay in _POLL_DELAYS[:_SAID_TRIES]:
        try:
            return await asyncio.to_thread(_said_before, event)
        except (OSError, LookupError):
            await asyncio.sleep(delay)
        except (ValueError, TypeError, AttributeError):
            break
    return None


def _said_before(event: Event) -> str | None:
    texts: dict[str, str] = {}  # by message, since each block of one is its own entry
    for entry in _entries(_path_of(event)):
        message = entry["message"] if entry.get("type") == "assistant" else {"content": []}
        for block in message["content"]:
            if block["type"] == "text":
                texts[message["id"]] = texts.get(message["id"], "") + block["text"]
            elif block.get("id") == event["tool_use_id"]:
                return texts.get(message["id"])
    raise LookupError("The transcript does not have this call yet.")


def _later(entries: list[Event], event: Event) -> list[Event]:
    turn: list[Event] = []
    message_id = None
    for entry in entries:
        message = entry.get("message") or {}
        blocks = message["content"] if isinstance(message.get("content"), list) else []
        if entry.get("type") == "assistant" and message["id"] != message_id:
            turn, message_id = [], message["id"]
        turn += [block for block in blocks if block["type"] == "tool_use"]
        answered = {block.get("tool_use_id") for block in blocks}
        turn = [block for block in turn if block["id"] not in answered]
    position = [block["id"] for block in turn].index(event["tool_use_id"])
    common = {name: value for name, value in event.items() if name != "mcp_server"}
    return [
        common | {"tool_use_id": use["id"], "tool_name": use["name"], "tool_input": use["input"]}
        for use in turn[position + 1 :]
    ]


def _path_of(event: Event) -> Path:
    path = Path(event["transcript_path"])
    if "agent_id" not in event:
        return path
    return path.with_suffix("") / "subagents" / f"agent-{event['agent_id']}.jsonl"


def _entries(path: Path) -> list[Event]:
    with path.open("rb") as file:
        start = file.seek(max(0, path.stat().st_size - _TAIL))
        lines = file.read().split(b"\n")
    # The first and the last line may be incomplete.
    return [json.loads(line) for line in lines[bool(start) : -1]]
