"""Reading and checking the event that a coding agent sends to a hook."""

import re

from sayso._coding_agents.background import AFTER_A_TOOL
from sayso._coding_agents.base import Body, CodingAgent, HookPhase
from sayso._coding_agents.limits import MAX_EVENT
from sayso._coding_agents.registry import sender_of
from sayso._core.errors import InvalidInput
from sayso._core.values import check_name, parse, storable, truncate
from sayso._system.text import decode

_TOOL_FIELDS = ("tool_name", "tool_input", "toolName", "toolArgs", "command")
_BEFORE_WORK = r"(?i)(pre|before).*(tool(?!selection)|shell|command|exec|mcp|file|read)"


class StartsNoTool(InvalidInput):
    """An event that Sayso does not handle, and that it can safely leave to the agent."""


def read_body(agent: CodingAgent, data: bytes) -> tuple[CodingAgent, HookPhase, Body]:
    """Parse an event. The agent that is returned sent it; it may be running another's hooks."""
    if len(data) > MAX_EVENT:
        raise InvalidInput(f"the hook's input is over the limit of {MAX_EVENT >> 20} MB.")
    if not data.strip():
        raise InvalidInput(f"the hook's input is empty. {agent.title} sends it as JSON on stdin.")
    try:
        text = decode(data)
    except UnicodeDecodeError as error:
        raise InvalidInput(f"the hook's input: not valid JSON ({error}).") from None
    body = parse(text, "the hook's input", exact=False)  # the agent already read numbers as floats
    if not isinstance(body, dict):
        raise InvalidInput("the hook's input must be a JSON object.")
    sender = sender_of(body, agent)
    if sender.name != agent.name and body.get("hookName") == "permissionRequest":
        raise StartsNoTool("")  # Copilot goes on to its own prompt
    fix = f"Take Sayso's hook off that event, and run: sayso hook install {sender.name}"
    if "hook_event_name" not in body:
        raise InvalidInput(f"this event of {sender.title} has no hook_event_name. {fix}")
    name = check_name(body["hook_event_name"], "hook_event_name")
    if name not in sender.events:
        problem = InvalidInput if _could_start_a_tool(name, body) else StartsNoTool
        raise problem(f"Sayso handles no event {truncate(name, 60)!r} of {sender.title}. {fix}")
    return sender, sender.events[name], sender.standard_form(body)


def _could_start_a_tool(name: str, body: Body) -> bool:
    """Going by an unknown event's name and fields. In doubt, it could."""
    if re.match(AFTER_A_TOOL, name):
        return False
    return bool(re.match(_BEFORE_WORK, name)) or any(field in body for field in _TOOL_FIELDS)


class Event:
    def __init__(self, agent: CodingAgent, phase: HookPhase, body: Body) -> None:
        self.agent, self.phase, self.body = agent, phase, body
        check_name(body.get("tool_name"), "tool_name")
        self.server, self.name = agent.tool(body)
        check_name(self.name, "A tool's name")
        if self.server is not None:
            check_name(self.server, "A server's name")
        self.chat = self._optional("session_id") or self._optional("conversation_id")
        self.use_id = self._optional("tool_use_id")
        if phase is HookPhase.SKILL and self.use_id:
            # The id is the Skill tool's own, followed by a colon and a number.
            self.use_id = self.use_id.partition(":")[0]
        subagent = self._optional("agent_id") and (self._optional("agent_type") or "subagent")
        self.agent_path = ("main", subagent) if subagent else ()
        self.arguments: Body = body.get("tool_input")  # type: ignore[assignment]
        if not isinstance(self.arguments, dict):
            raise InvalidInput("tool_input must be a JSON object.")
        self.cwd: str | None = body.get("cwd") or None
        path = self.cwd or ""
        if not isinstance(path, str) or "\0" in path or storable(path) != path:
            raise InvalidInput("cwd must be a path.")

    def is_among(self, own_tools: tuple[str, ...]) -> bool:
        """A server's tool is none of the agent's own, whatever it is called."""
        return self.server is None and self.name in own_tools

    def without_description(self, arguments: Body) -> Body:
        """A model words a command's description afresh each time, and it changes nothing."""
        if not self.is_among((self.agent.shell_tool,)):
            return arguments
        return {name: value for name, value in arguments.items() if name not in self.agent.remarks}

    def _optional(self, name: str) -> str | None:
        value = self.body.get(name)
        return None if value in (None, "") else check_name(value, name)
