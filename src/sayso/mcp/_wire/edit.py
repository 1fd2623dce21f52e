"""Changing one member of a message. The rest keeps its bytes, so no number is rounded."""

import json
import re
from typing import Any

from .jsonrpc import LENIENT_DECODER, Packet

_BETWEEN = re.compile(r"[ \t\r\n:,]*")
_ABSENT: Any = object()


def put(packet: Packet, path: tuple[str, ...], value: Any) -> Packet:
    return _splice(packet, path, value, json.dumps(value, separators=(",", ":")))


def drop(packet: Packet, path: tuple[str, ...]) -> Packet:
    return _splice(packet, path, _ABSENT, None)


def graft(packet: Packet, path: tuple[str, ...], source: Packet, *source_path: str) -> Packet:
    """Copy a member of another message to `path`, byte for byte."""
    text = _text_of(source)
    for name in source_path:
        text = _members(text)[name]
    return _splice(packet, path, source.at(*source_path), text)


def with_id(packet: Packet, request_id: Any) -> Packet:
    return packet if packet.id == request_id else put(packet, ("id",), request_id)


def _splice(packet: Packet, path: tuple[str, ...], value: Any, text: str | None) -> Packet:
    line = _in_text(_text_of(packet), path, text).encode(errors="surrogateescape") + b"\n"
    return Packet(line, _in_value(packet.message, path, value), packet.about, packet.status)


def _text_of(packet: Packet) -> str:
    return packet.line.decode(errors="surrogateescape").strip()


def _in_text(outer: str, path: tuple[str, ...], text: str | None) -> str:
    members, name = _members(outer), path[0]
    if path[1:]:
        members[name] = _in_text(members.get(name, "{}"), path[1:], text)
    elif text is None:
        members.pop(name, None)
    else:
        members[name] = text
    return "{" + ",".join(f"{json.dumps(key)}:{each}" for key, each in members.items()) + "}"


def _in_value(outer: Any, path: tuple[str, ...], value: Any) -> dict[str, Any]:
    members, name = dict(outer) if isinstance(outer, dict) else {}, path[0]
    if path[1:]:
        members[name] = _in_value(members.get(name), path[1:], value)
    elif value is _ABSENT:
        members.pop(name, None)
    else:
        members[name] = value
    return members


def _members(text: str) -> dict[str, str]:
    """The raw text of each member of a JSON object. Any other JSON value has none."""
    members: dict[str, str] = {}
    if not text.startswith("{"):
        return members
    position = _skip(text, 1)
    while text[position] != "}":
        name, position = LENIENT_DECODER.raw_decode(text, position)
        start = _skip(text, position)
        _, end = LENIENT_DECODER.raw_decode(text, start)
        members[name], position = text[start:end], _skip(text, end)
    return members


def _skip(text: str, position: int) -> int:
    gap = _BETWEEN.match(text, position)
    return gap.end() if gap else position
