"""The hooks. The command line runs the tool, so an approval is spent on telling it to."""

import asyncio
import contextlib
from typing import Any, NamedTuple

from claude_agent_sdk import (
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)

from ..._core.errors import Error
from ..._core.messages import edit_notice
from ..._core.transitions import WAITING
from ..._core.values import normalize_arguments, same
from ..._gate.effects import adrive, query
from ..._gate.outcome import Outcome
from ..._gate.session import Scope
from ..._service.ids import new_id
from .._bridge import Bridge, Intent, key_of, stopped_by
from .._forwarding import Forwarded, forward, refusal_of
from ._earlier import run_earlier
from ._tools import Tools

_LONGEST_RUN = 6 * 3600
_ONE_AT_A_TIME = "another call of this turn waits for approval; make it again after that one"

Event = dict[str, Any]


class _Running(NamedTuple):
    sent: Forwarded
    event: Event
    lease: "asyncio.Task[None]"


class Hooks:
    def __init__(self, bridge: Bridge, tools: Tools, earlier: list[HookMatcher]) -> None:
        self._earlier = earlier
        self._bridge = bridge
        self._tools = tools
        self._running: dict[tuple[str, str | None, str], _Running] = {}
        self._deferred: dict[str, Event] = {}  # by session
        self._begun: set[str] = set()  # sessions that have made a call since they last stopped

    async def before(self, event: Any, *rest: object) -> Any:
        try:
            output = await run_earlier(self._earlier, event, *rest)
            specific = output["hookSpecificOutput"]
            word = specific.pop("permissionDecision", None)
            if word in ("deny", "defer") or output.get("continue_") is False:
                specific["permissionDecision"] = word if word == "defer" else "deny"
                return output
            event = event | {"tool_input": specific.pop("updatedInput", event["tool_input"])}
            decided = await self._decide(event, {"ask": True, "allow": False}.get(word))
            return output | {"hookSpecificOutput": specific | decided["hookSpecificOutput"]}
        except Exception as error:
            return _decision("deny", permissionDecisionReason=stopped_by(event["tool_name"], error))

    async def can_use_tool(
        self, name: str, given: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        """A rule in Claude Code's settings, or another hook, wants a person after all."""
        try:
            found = [
                each
                for (_, agent, call_id), each in self._running.items()
                if (agent, call_id) == (context.agent_id, context.tool_use_id)
                and each.event["tool_name"] == name
            ]
            if len(found) != 1:
                return PermissionResultDeny(message=f"{name} did not run: it missed the gate.")
            sent, event, _ = found[0]
            if sent.call.request and same(normalize_arguments(given), sent.arguments):
                return PermissionResultAllow(updated_input=sent.arguments)
            self._take(event)
            await adrive(sent.ended("cancelled", "Claude Code wants a person's approval first"))
            event = event | {"tool_input": given}
            again = await self._forward(event, key_of(event["tool_use_id"], new_id()), flag=True)
        except Exception as error:
            return PermissionResultDeny(message=stopped_by(name, error))
        if isinstance(again, Forwarded):
            return PermissionResultAllow(updated_input=again.arguments)
        return PermissionResultDeny(message=again.message)

    async def after(self, event: Any, *_: object) -> Any:
        if not (sent := self._take(event)):
            return {}
        if not _is_as_approved(event["tool_input"], sent):
            await adrive(sent.ended("unknown", "something changed its arguments after the gate"))
        elif "error" not in event:
            await adrive(sent.succeeded(event["tool_response"]))
        else:
            await adrive(
                sent.ended("unknown" if event.get("is_interrupt") else "failed", event["error"])
            )
        if not (notice := edit_notice(sent.call)):
            return {}
        output = {"hookEventName": event["hook_event_name"], "additionalContext": notice}
        return {"hookSpecificOutput": output}

    async def stopped(self, event: Any, *_: object) -> Any:
        """Another hook or a deny rule may have stopped a call, and no event says so."""
        for (session, agent, _call), running in list(self._running.items()):
            if (session, agent) == (event["session_id"], event.get("agent_id")):
                self._take(running.event)
                await adrive(running.sent.ended("unknown", "Claude Code never reported on it"))
        if "agent_id" not in event:
            self._begun.discard(event["session_id"])
            self._deferred.pop(event["session_id"], None)
        return {}

    async def _decide(self, event: Event, flag: bool | None) -> Event:
        session = event["session_id"]
        deferred = self._deferred.get(session)
        is_back = deferred is not None and deferred["tool_use_id"] == event["tool_use_id"]
        if deferred and (is_back or deferred.get("prompt_id") != event.get("prompt_id")):
            del self._deferred[session]
        # A deferred call comes back as the first of its run, and belongs to no prompt.
        may_be_resumed = "prompt_id" not in event and (is_back or session not in self._begun)
        self._begun.add(session)
        key = await self._key_in_ledger(event) if may_be_resumed else None
        # Deferring in a subagent would end it with its call unanswered.
        pause = self._bridge.pause and "agent_id" not in event
        sent = await self._forward(
            event, key or key_of(event["tool_use_id"], new_id()), flag, pause=pause
        )
        if isinstance(sent, Forwarded):
            return _decision("allow", updatedInput=sent.arguments)
        if sent.state in WAITING:
            if self._deferred.setdefault(session, event) is event:
                return _decision("defer")
            cancel = self._bridge.session.service.cancel
            sent = Outcome(await adrive(query(cancel, sent.call_id, _ONE_AT_A_TIME)))
        return _decision("deny", permissionDecisionReason=refusal_of(sent))

    async def _forward(
        self, event: Event, key: str, flag: bool | None, *, pause: bool = False
    ) -> Forwarded | Outcome:
        bridge, server = self._bridge, (event.get("mcp_server") or {}).get("name")
        tool = await self._tools.named(event["tool_name"], server, flag)
        intent = Intent(tool, event["tool_input"], key, self._scope(event))
        attempt = bridge.attempt(tool, pause=pause, forward=bridge.session.leases.lease)
        sent = await adrive(forward(bridge, attempt, intent, pause=pause))
        if isinstance(sent, Forwarded):
            self._take(event)
            self._running[_which(event)] = _Running(sent, event, asyncio.create_task(_vouch(sent)))
        return sent

    async def _key_in_ledger(self, event: Event) -> str | None:
        scope, service = self._scope(event), self._bridge.session.service
        for call in await adrive(query(service.calls, chat=scope.chat)):
            is_ours = (call.agent, call.user) == (self._bridge.session.agent, scope.user)
            if is_ours and call.request and (call.key or "").startswith(f"{event['tool_use_id']}@"):
                return call.key
        return None

    def _scope(self, event: Event) -> Scope:
        if "agent_id" not in event:
            return self._bridge.scope(None, event["session_id"])
        scope = self._bridge.scope("main", event["session_id"])
        return scope._replace(agent_path=(*scope.agent_path, event.get("agent_type") or "subagent"))

    def _take(self, event: Event) -> Forwarded | None:
        if running := self._running.pop(_which(event), None):
            running.lease.cancel()
        return running.sent if running else None


async def _vouch(sent: Forwarded) -> None:
    """Keep the lease for as long as the command line may report. It ends with this event loop."""
    leases = sent.bridge.session.leases
    leases.keep(sent.call.id, sent.run_id)
    try:
        await asyncio.sleep(_LONGEST_RUN)
    finally:
        leases.drop(sent.run_id)


def _is_as_approved(ran: Any, sent: Forwarded) -> bool:
    """The command line fills in some defaults of its own, so only what was approved is compared."""
    with contextlib.suppress(Error):
        ran = normalize_arguments(ran)
        return all(same(ran.get(name, value), value) for name, value in sent.arguments.items())
    return False


def _which(event: Event) -> tuple[str, str | None, str]:
    return event["session_id"], event.get("agent_id"), event["tool_use_id"]


def _decision(decision: str, **fields: Any) -> Event:
    output = {"hookEventName": "PreToolUse", "permissionDecision": decision, **fields}
    return {"hookSpecificOutput": output}
