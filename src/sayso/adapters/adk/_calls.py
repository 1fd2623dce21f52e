"""Taking one ADK tool call through the gate."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from google.adk.events import Event
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_confirmation import ToolConfirmation
from google.adk.tools.tool_context import ToolContext

from sayso._core.model.call import Request
from sayso._core.model.decision import Decision
from sayso._gate.context import RunState
from sayso._gate.flow import query, run_async
from sayso._gate.running.execution import Paused
from sayso._gate.runtime import Scope
from sayso._gate.tools.guards import ToolCall
from sayso._system.ids import new_id
from sayso._system.lost_replies import raise_if_lost
from sayso.adapters._arguments import SchemaBinder, Validate, Validated, sent_form
from sayso.adapters._bridge import Bridge, Intent, Result, ToolError, key_of
from sayso.adapters._catalog import Flag
from sayso.adapters._edits import Verdict

from ._confirmations import hint_for, origin_of
from ._delegation import Delegation
from ._replies import Replies
from ._tools import (
    first_answer,
    functions_of,
    is_from_adk,
    schema_of,
    tools_of_same_server,
    validate,
)
from ._ungated import gates_all_of

_OWN_TOOLS = ("transfer_to_agent", "exit_loop", "set_model_response", "finish_task")


class GatedCall:
    """One call of one tool. `response` runs it, and returns what ADK should give the model."""

    def __init__(
        self,
        bridge: Bridge,
        tool: BaseTool,
        run: Callable[..., Awaitable[Any]],
        context: ToolContext,
        replies: Replies | None,
    ) -> None:
        self.tool = tool
        self._bridge = bridge
        self._run = run
        self._context = context
        self._replies = replies
        self._reply = context.tool_confirmation
        self._call_id = context.function_call_id or new_id()
        made = origin_of(context.session.events, self._call_id)
        self._key = key_of(self._call_id, made[0].id if made else context.invocation_id)
        self._said = _text_of(made[0]) if made else None
        self._validate: Validate | None = None
        self._nested: Delegation | None = None  # the agent that this tool runs
        # What the tool returned or raised when it exited to wait for the user.
        self._exit_result: tuple[Any] | BaseException | None = None
        self._error_result: dict[str, Any] | None = None  # an error that the tool returned

    async def response(self, args: dict[str, Any]) -> Any:
        context, outer_run, problem = self._context, Delegation.current(), None
        pause = self._may_pause(outer_run)
        if pause and type(self.tool).run_async is AgentTool.run_async:
            self._nested = Delegation(self._key, context)
        nested = self._nested
        if self._reply and self._replies:
            take = query(self._replies.take, self._reply, context, self._key, nested)
            problem = await run_async(take)
        result = await self._through_gate(args, pause=pause)
        if isinstance(self._exit_result, BaseException):
            raise self._exit_result
        if self._exit_result:
            return self._exit_result[0]
        if nested and nested.stale:
            raise nested.stale
        if nested and nested.is_left:
            nested.save()
            waits = f"{self.tool.name} waits for a person to approve {nested.held[0].name}."
            return self._pause(outer_run, nested.held, waits, problem)
        if result.held:
            return self._pause(outer_run, [result.held], result.refusal, problem)
        if nested:
            nested.forget()
        return self._output(result)

    def _may_pause(self, outer_run: Delegation | None) -> bool:
        run = self._context._invocation_context
        if not self._bridge.pause or run._parent_invocation_id is None:
            return self._bridge.pause
        if outer_run and outer_run.may_pause(run):
            return True
        self._bridge.catalog.warn_once(
            f"ADK can't resume {self._context.agent_name} inside its tool, so its calls wait in "
            "place. To pause them, list it under sub_agents instead."
        )
        return False

    def _pause(
        self,
        outer_run: Delegation | None,
        held: list[Request],
        why: str | None,
        problem: str | None,
    ) -> dict[str, Any]:
        context = self._context
        if outer_run and context._invocation_context._parent_invocation_id:
            outer_run.held += held
        context.request_confirmation(hint=hint_for(held[0], problem), payload=held[0].payload)
        # During a resume, the plugin ends the run instead, with `ask_again`.
        context.actions.skip_summarization = None if self._reply else True
        return {"error": f"{why} {problem}" if problem else why}

    async def live_response(self, args: dict[str, Any]) -> dict[str, Any]:
        """Run a call in live mode, where ADK may bypass `run_async` and call the function."""
        if inspect.isasyncgenfunction(getattr(self.tool, "func", None)):
            return {"error": f"{self.tool.name} did not run: Sayso can't gate a streaming tool."}
        output = await first_answer(self.tool, args, self._context, only_later=True)
        if output is None:
            output = self._output(await self._through_gate(args, pause=False))
        return output if isinstance(output, dict) else {"result": output}

    def _output(self, result: Result) -> Any:
        if result.refusal:
            return {"error": result.refusal}
        if result.error and not self._error_result:
            raise result.error
        value = self._error_result or result.value
        return {"notice": result.notice, "result": value} if result.notice else value

    async def _through_gate(self, args: dict[str, Any], *, pause: bool) -> Result:
        tool = self.tool
        is_mcp = hasattr(tool, "raw_mcp_tool")
        described = self._bridge.catalog.tool(
            tool.name,
            schema_of(tool),
            tool.description,
            origin="mcp" if is_mcp else "python",
            closed=type(tool) is FunctionTool,
            functions=functions_of(tool),
        )
        extras: dict[str, Any] = {"takes_context": True, "recheck": self._recheck}
        if isinstance(tool, FunctionTool):
            assert isinstance(described.binder, SchemaBinder)
            extras["validate"] = self._validate = functools.partial(
                validate, tool, described.binder
            )
        if is_mcp:
            entries = await tools_of_same_server(tool, self._context)
            extras["read_only"] = self._bridge.catalog.read_only(tool.name, None, entries)
        intent = Intent(
            described.for_call(self._enter, flag=self._flag(), **extras),
            args,
            self._key,
            self._scope(),
        )
        return await run_async(self._bridge.run(intent, pause=pause))

    def _scope(self) -> Scope:
        context = self._context
        parents: list[str] = []
        scope = self._bridge.scope(
            context.agent_name, context.session.id, context.user_id, said=self._said
        )
        agent = getattr(context._invocation_context.agent, "parent_agent", None)
        while agent is not None and agent.name not in scope.agent_path[:-1]:
            parents.insert(0, agent.name)
            agent = agent.parent_agent
        *outer, own = scope.agent_path
        return scope._replace(agent_path=(*outer, *parents, own))

    def _flag(self) -> Flag:
        tool = self.tool
        setting = getattr(tool, "_require_confirmation", None)
        if setting is True:
            return True
        if setting or not is_from_adk(type(tool).check_require_confirmation):
            return self._asks
        is_own = tool.name in _OWN_TOOLS and is_from_adk(getattr(tool, "func", type(tool)))
        return False if is_own or gates_all_of(tool) else None

    async def _asks(self, call: ToolCall) -> bool:
        args = call.args
        # Validate a fresh copy, so that the flag can't change the objects that the tool will get.
        if self._validate:
            _, args = self._validate(sent_form(args))
        return bool(await self.tool.check_require_confirmation(args, self._context))

    async def _recheck(self, values: dict[str, Any]) -> Verdict:
        args = sent_form(values)
        answer = await first_answer(self.tool, args, self._context, only_later=False)
        return args if answer is None else str(answer)

    async def _enter(self, values: dict[str, Any], state: RunState) -> Any:
        if not (nested := self._nested):
            return await self._call(values, state)
        with nested.entered(state):
            value = await self._call(values, state)
        if nested.held:
            await nested.leave(state)
        return value

    async def _call(self, values: dict[str, Any], state: RunState) -> Any:
        context, answers = self._context, state.call.answers
        answer = answers[-1].decision if answers else None
        skips = context.actions.skip_summarization
        values = values.native if isinstance(values, Validated) else values
        while True:
            context.tool_confirmation = await self._confirmation(values, state, answer)
            try:
                value = await self._run(args=values, tool_context=context)
            except BaseException as signal:
                self._raise_if_lost()
                if type(signal).__name__ != "NodeInterruptedError":
                    raise
                self._exit_result = signal
                raise Paused("its agent waits for an answer") from None
            self._raise_if_lost()
            asked = context.actions.requested_tool_confirmations.pop(self._call_id, None)
            if asked is None:
                break
            context.actions.skip_summarization = skips
            hint = asked.hint or f"Let {self.tool.name} go on?"
            answer = await run_async(state.request_approval(hint, payload=asked.payload))
        if self._call_id in context.actions.requested_auth_configs:
            self._exit_result = (value,)
            raise Paused("it waits for the user to sign in")
        if isinstance(value, dict) and (value.get("error") or value.get("isError")):
            self._error_result = value
            raise ToolError(value.get("error") or value.get("content"))
        return value

    def _raise_if_lost(self) -> None:
        if error := vars(self._context).pop("_sayso_mcp_error", None):
            raise_if_lost(error)

    async def _confirmation(
        self, values: dict[str, Any], state: RunState, answer: Decision | None
    ) -> ToolConfirmation | None:
        """The confirmation that the tool sees.

        Approving the call satisfies `require_confirmation`, but does not answer a question that the
        tool asks later.
        """
        if answer:
            return ToolConfirmation(confirmed=True, payload=answer.payload)
        if state.was_approved and await self.tool.check_require_confirmation(values, self._context):
            return ToolConfirmation(confirmed=True)
        return None


def _text_of(event: Event) -> str:
    """What the model wrote in an event, without its thoughts."""
    parts = event.content.parts if event.content else None
    return "".join(part.text or "" for part in parts or () if not part.thought)
