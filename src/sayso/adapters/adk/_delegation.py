"""Pausing the agent of an `AgentTool`, whose session ADK discards when the tool returns.

When that agent pauses, Sayso keeps its events in the state of the outer session. When the tool
starts again, Sayso puts them into the new session, which then resumes like any other.
"""

from typing import Any

from google.adk.agents import LlmAgent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.sessions import Session
from google.adk.tools.tool_context import ToolContext
from google.genai import types

from sayso._core.errors import Conflict
from sayso.adapters._nesting import NestedRun

from ._confirmations import CONFIRMATION, resume_message


class Delegation(NestedRun):
    def __init__(self, key: str, context: ToolContext) -> None:
        super().__init__(key)
        self._context = context
        self._name = f"_adk_sayso_{key}"  # ADK hands no state with this prefix down to the agent
        self._saved: dict[str, Any] = context.state.get(self._name) or {}
        self._events = [Event.model_validate_json(each) for each in self._saved.get("events", ())]
        self._session: Session | None = None

    def waits_for(self, request_id: str) -> bool:
        return request_id in self._saved.get("requests", ())

    def progress(self) -> list[Any]:
        return [
            event.id
            for event in (self._session.events if self._session else self._events)
            if any(call.name != CONFIRMATION for call in event.get_function_calls())
        ]

    async def begin(self, run: InvocationContext) -> types.Content | None:
        """Restore the saved events. If there are any, return the message that resumes them."""
        if self._session:
            return None  # this is another runner, which a callback started
        self._session = run.session
        for event in self._events:
            await run.session_service.append_event(run.session, event)
        return resume_message(self._events) if self._events else None

    def may_pause(self, run: InvocationContext) -> bool:
        """Whether this nested run can pause. ADK can't resume a nested workflow midway."""
        if self._events and not self._session:
            raise Conflict("Another plugin replaced the agent's message. List Sayso's before it.")
        agent: Any = run.agent
        while isinstance(agent, LlmAgent) and agent.mode in (None, "chat"):
            agent = agent.parent_agent
        return agent is None and self._session is not None and self._session.id == run.session.id

    def save(self) -> None:
        assert self._session
        self._context.state[self._name] = {
            "events": [event.model_dump_json(exclude_none=True) for event in self._session.events],
            "requests": [request.id for request in self.held],
        }

    def forget(self) -> None:
        if self._saved:
            self._context.state[self._name] = None
