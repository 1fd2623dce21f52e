"""Reading a turn's later calls from the transcript. A hook is told of one call at a time."""

import json
from pathlib import Path
from typing import Any

Event = dict[str, Any]

_TAIL = 2**20


def calls_after(event: Event) -> list[Event]:
    """As their own hooks will get them. Nothing runs on this word, so any doubt gives none."""
    try:
        return _later(_entries(_path_of(event)), event)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return []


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
    return [json.loads(line) for line in lines[bool(start) : -1]]  # the outer ones may be cut off
