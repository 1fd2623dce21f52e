"""Sayso's hooks. Claude Code runs the tool, so telling it to go ahead spends the approval."""

import dataclasses
import functools
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)

from sayso._core.lifecycle.transitions import WAITING
from sayso._gate.flow import run_async
from sayso._gate.outcome import Outcome
from sayso._gate.runtime import Scope
from sayso.adapters._bridge import Bridge, Forwarded, Intent, did_not_run, refusal_of

from ._app_hooks import AppHooks, merged
from ._running import Run, Runs, is_reply_lost
from ._tools import Tools, is_harmless
from ._turns import Event, Turns, said_before

_POSTPONED = (
    "{} did not run yet: another call of this turn waits for approval. Its own request stays open, "
    "so make it again after that one, with the same arguments."
)
_LOST = (
    "{} started, but its outcome is unknown: its reply was lost. It may have taken effect. "
    "Do not call it again; a person must check."
)
_IN_PLACE = "Claude Code can't defer a subagent's call, so it waits in place."


class Hooks:
    """`before`, `after` and `stopped` are hooks, and `can_use_tool` answers permission prompts."""

    def __init__(self, bridge: Bridge, options: ClaudeAgentOptions, runs: Runs) -> None:
        self._bridge = bridge
        self._tools = Tools(bridge, options)
        self._app_hooks = AppHooks(options, self._tools)
        self._runs = runs
        self._turns: dict[tuple[str, str | None], Turns] = {}  # since the agent last stopped
        self._deferred: dict[str, Event] = {}  # by session

    async def before(self, event: Any, *rest: object) -> Any:
        try:
            output = await self._app_hooks.run(event, *rest)
            specific = output["hookSpecificOutput"]
            verdict = specific.pop("permissionDecision", None)
            if verdict in ("deny", "defer") or output.get("continue_") is False:
                specific["permissionDecision"] = verdict if verdict == "defer" else "deny"
                return output
            event = event | {"tool_input": specific.pop("updatedInput", event["tool_input"])}
            event["was_prompted"] = output.pop("was_prompted")
            decided = await self._decide(event, {"ask": True, "allow": False}.get(verdict))
            return output | {"hookSpecificOutput": merged(specific, decided["hookSpecificOutput"])}
        except Exception as error:
            return _decision(
                "deny", permissionDecisionReason=did_not_run(event["tool_name"], error)
            )

    async def can_use_tool(
        self, name: str, given: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        """Answer a prompt that a settings rule or another hook raised after the gate's yes."""
        try:
            if not (run := self._runs.find(name, context.agent_id, context.tool_use_id)):
                return PermissionResultDeny(message=f"{name} did not run: it missed the gate.")
            return await self._prompted(run, given, context)
        except Exception as error:
            return PermissionResultDeny(message=did_not_run(name, error))

    async def after(self, event: Any, *_: object) -> Any:
        run = self._runs.report(event)
        if event.get("is_interrupt"):
            await self._turns_of(event).withdraw("its turn was interrupted")
        notice = run and run.take_notice()
        if run and is_reply_lost(event):
            notice = _LOST.format(event["tool_name"])
        if not notice:
            return {}
        output = {"hookEventName": event["hook_event_name"], "additionalContext": notice}
        return {"hookSpecificOutput": output}

    async def stopped(self, event: Any, *_: object) -> Any:
        await self._runs.close(event["session_id"], event.get("agent_id"))
        if turns := self._turns.pop((event["session_id"], event.get("agent_id")), None):
            await turns.withdraw("the agent finished without making it")
        if "agent_id" not in event:
            self._deferred.pop(event["session_id"], None)
        return {}

    def has_deferred(self, session: str, use_id: str) -> bool:
        return self._deferred.get(session, {}).get("tool_use_id") == use_id

    async def _prompted(
        self, run: Run, given: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        sent, event = run.sent, run.event
        allow, name, flag = PermissionResultAllow(), event["tool_name"], True
        try:
            if self._app_hooks.prompt and not event["was_prompted"]:
                answer = await self._app_hooks.ask(name, given, context)
                if isinstance(answer, PermissionResultDeny):
                    await self._cancel(sent, event, "the app's can_use_tool refused it")
                    return answer
                # A harmless call, such as a question to the user, needs no further approval.
                allow, flag = answer, not is_harmless(name, given)
                given = given if answer.updated_input is None else answer.updated_input
        except Exception:
            await self._cancel(sent, event, "the app's can_use_tool failed")
            raise
        if not ((sent.call.request or not flag) and run.is_for(given)):
            await self._cancel(sent, event, "Claude Code wants a person's approval first")
            event = event | {"tool_input": given}
            again = await self._forward(event, await self._intent(event, flag), pause=False)
            if not isinstance(again, Run):
                return PermissionResultDeny(message=again.message)
            sent = again.sent
        return dataclasses.replace(allow, updated_input=sent.arguments)

    async def _cancel(self, sent: Forwarded, event: Event, reason: str) -> None:
        self._runs.take(event)
        await run_async(sent.ended("cancelled", reason))

    async def _decide(self, event: Event, flag: bool | None) -> Event:
        session, is_main = event["session_id"], "agent_id" not in event
        deferred = self._deferred.get(session)
        is_back = deferred is not None and deferred["tool_use_id"] == event["tool_use_id"]
        if deferred and (is_back or deferred.get("prompt_id") != event.get("prompt_id")):
            del self._deferred[session]
        # A deferred call comes back as the first of its run, and belongs to no prompt.
        is_first = is_back or (session, None) not in self._turns
        may_be_resumed = is_main and is_first and "prompt_id" not in event
        turns = self._turns_of(event)
        intent = await turns.keyed(
            event, await self._intent(event, flag), may_be_resumed=may_be_resumed
        )
        # Deferring in a subagent would end it with its call unanswered.
        if self._bridge.pause and not is_main:
            self._bridge.catalog.warn_once(_IN_PLACE)
        sent = await self._forward(event, intent, pause=self._bridge.pause and is_main)
        await self._runs.reported()  # a deferral ends the run with no further hook
        if isinstance(sent, Run):
            # No later hook sees a call to an in-process server, and the model may be shown only
            # part of its result. So it is told of an edit now.
            notice = self._tools.is_in_process(event) and sent.take_notice()
            told = {"additionalContext": notice} if notice else {}
            output = _decision("allow", updatedInput=sent.sent.arguments, **told)
            if event.get("permission_mode") == "dontAsk" and not self._tools.needs_no_prompt(event):
                # That mode refuses whatever its rules don't allow, and an allow would override it.
                del output["hookSpecificOutput"]["permissionDecision"]
            return output
        if sent.state not in WAITING:
            return _decision("deny", permissionDecisionReason=refusal_of(sent))
        if self._deferred.setdefault(session, event) is event:
            return _decision("defer")
        return _decision("deny", permissionDecisionReason=_POSTPONED.format(intent.tool.name))

    async def _forward(self, event: Event, intent: Intent, *, pause: bool) -> Run | Outcome:
        bridge = self._bridge
        runner = bridge.forwarder(
            intent.tool, pause=pause, report_within=bridge.runtime.leases.lease
        )
        async with self._turns_of(event).looking_ahead(event, runner, self._intent_ahead):
            sent = await run_async(bridge.forward(runner, intent))
            if isinstance(sent, Forwarded):
                return self._runs.add(event, sent, intent.tool.gate_tool)
        return sent

    async def _intent(self, event: Event, flag: bool | None) -> Intent:
        key = self._turns_of(event).new_key(event)
        tool = await self._tools.of(event, flag)
        if self._app_hooks.would_see(event):
            tool = dataclasses.replace(
                tool, recheck=functools.partial(self._app_hooks.recheck, event)
            )
        scope = self._scope(event)._replace(model_said=functools.partial(said_before, event))
        return Intent(tool, event["tool_input"], key, scope)

    async def _intent_ahead(self, event: Event) -> Intent | None:
        """A later call of this turn, if it can be proposed early.

        One with checks can't, because they may depend on the earlier calls having run.
        """
        if self._app_hooks.would_see(event) or await self._tools.is_missing(event):
            return None
        intent = await self._intent(event, None)
        return None if intent.tool.runs_checks or intent.tool.flags else intent

    def _turns_of(self, event: Event) -> Turns:
        key = event["session_id"], event.get("agent_id")
        if key not in self._turns:
            self._turns[key] = Turns(self._bridge.runtime, *key)
        return self._turns[key]

    def _scope(self, event: Event) -> Scope:
        if "agent_id" not in event:
            return self._bridge.scope(None, event["session_id"])
        scope = self._bridge.scope("main", event["session_id"])
        return scope._replace(agent_path=(*scope.agent_path, event.get("agent_type") or "subagent"))


def _decision(decision: str, **fields: Any) -> Event:
    output = {"hookEventName": "PreToolUse", "permissionDecision": decision, **fields}
    return {"hookSpecificOutput": output}
