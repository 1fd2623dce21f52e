"""Converting a tool's reply to and from the ledger's JSON, and adding Sayso's messages to it."""

import dataclasses
from typing import Any

from langchain_core.messages import (
    BaseMessage,
    ToolCall,
    ToolMessage,
    message_to_dict,
    messages_from_dict,
)
from langgraph.types import Command

from sayso.adapters._bridge import broken_json_refusal

Reply = ToolMessage | Command[Any]


@dataclasses.dataclass
class Stored:
    """A reply in the form that the ledger keeps, for when LangGraph runs the node again."""

    reply: Any

    def model_dump(self, mode: str) -> Any:
        """The reply as JSON data. The gate looks for a method of this name on a result."""
        reply = self.reply
        if isinstance(reply, ToolMessage) and reply.artifact is None:
            return {"content": reply.content}
        return {"reply": _packed(reply)}


def restored(call: ToolCall, stored: Any) -> Reply:
    if isinstance(stored, dict) and "reply" in stored:
        reply: Reply = _unpacked(stored["reply"])
        return reply
    content = stored["content"] if isinstance(stored, dict) else stored
    return ToolMessage(content, name=call["name"], tool_call_id=call["id"])


def refusal(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")


def broken_json(call: Any) -> ToolMessage:
    return refusal(call, broken_json_refusal(call["name"]))


def with_notice(value: Any, call: ToolCall, notice: str) -> Any:
    """Put the notice in this call's message, wherever in the reply that is."""
    if isinstance(value, ToolMessage) and value.tool_call_id == call["id"]:
        if isinstance(value.content, str):
            return value.model_copy(update={"content": f"{notice}\n\n{value.content}"})
        blocks = [{"type": "text", "text": notice}, *value.content]
        return value.model_copy(update={"content": blocks})
    if isinstance(value, Command):
        return dataclasses.replace(value, update=with_notice(value.update, call, notice))
    if type(value) is dict:
        return {name: with_notice(each, call, notice) for name, each in value.items()}
    if type(value) is list:
        return [with_notice(each, call, notice) for each in value]
    return value


def _packed(value: Any) -> Any:
    if isinstance(value, BaseMessage):
        return {"$message": message_to_dict(value)}
    if isinstance(value, Command):
        return {"$command": _packed({n: getattr(value, n) for n in ("graph", "update", "goto")})}
    if isinstance(value, dict):
        return {"$dict": {name: _packed(each) for name, each in value.items()}}
    if isinstance(value, list | tuple):
        return [_packed(each) for each in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"a {type(value).__name__} would not come back the same from JSON")


def _unpacked(value: Any) -> Any:
    if isinstance(value, list):
        return [_unpacked(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "$message" in value:
        return messages_from_dict([value["$message"]])[0]
    if "$command" in value:
        return Command(**_unpacked(value["$command"]))
    return {name: _unpacked(each) for name, each in value["$dict"].items()}
