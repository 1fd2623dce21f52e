"""What a card shows, and the answer that it sends back.

Values travel as text both ways, since a browser would round a large integer.
"""

import json
from typing import Any

from msgspec import UNSET

from .._core.commands import Vote
from .._core.model import Request
from .._core.rulings import describe_requirement, might_decide
from .._core.values import parse
from .._previews.showing import preview_text
from .._terminal import visible
from ._shapes import Json, member


def card(request: Request, user: str) -> Json:
    details = request.details or {}
    return {
        "id": request.id,
        "callId": request.call_id,
        "toolCallId": request.tool_call_id,
        "name": visible(request.name),
        "server": request.server and visible(request.server),
        "origin": request.origin,
        "summary": visible(request.summary),
        "message": request.message and _shown(request.message),
        "arguments": _fields(request.arguments),
        "metadata": _fields(request.metadata),
        "preview": _shown(preview_text(details)) if details else None,
        "payload": None if request.payload_schema is None else _json(request.payload),
        "notes": [visible(note) for note in _notes(request)],
        "editable": request.editable,
        "mayDecide": might_decide(user, request.requirements)
        and all(decision.by != user for decision in request.decisions),
        "expiresAt": request.expires_at.isoformat(),
    }


def vote_of(body: Json) -> Vote:
    edits = member(body, "arguments", dict, "", optional=True)
    payload = member(body, "payload", str, "", optional=True)
    return Vote(
        verdict=member(body, "verdict", str, ""),
        reason=member(body, "reason", str, "", optional=True),
        arguments=edits
        and {name: parse(member(edits, name, str, "arguments"), name) for name in edits},
        payload=UNSET if payload is None else parse(payload, "payload"),
    )


def _notes(request: Request) -> list[str]:
    return [
        *(f"Asked again: {change}." for change in request.changes),
        *(f"An identical call is already {each.state}." for each in request.earlier[:1]),
        *(
            f"A similar call was denied: {each.reason or each.summary}"
            for each in request.similar[:1]
        ),
        *(f"Needs {describe_requirement(each)}." for each in request.requirements),
        *(f"{each.by} has approved." for each in request.decisions),
    ]


def _fields(values: Any) -> list[Json]:
    if not isinstance(values, dict):
        values = {} if values is None else {"details": values}
    return [
        {"name": name, "label": visible(name), "text": _shown(value), "json": _json(value)}
        for name, value in values.items()
    ]


def _shown(value: Any) -> str:
    if isinstance(value, str) and value:
        return "\n".join(map(visible, value.split("\n")))
    return _json(value)


def _json(value: Any) -> str:
    return "\n".join(map(visible, json.dumps(value, ensure_ascii=False, indent=2).split("\n")))
