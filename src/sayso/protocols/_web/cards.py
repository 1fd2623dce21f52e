"""What a card shows, and the answer that it sends back.

Values travel as text both ways, since a browser would round a large integer.
"""

import json
from typing import Any

from msgspec import UNSET

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Request
from sayso._core.model.commands import Vote, read_vote
from sayso._core.rules.rulings import describe_requirement, might_decide
from sayso._core.values import parse
from sayso._previews.text import preview_text
from sayso._system.terminal import visible
from sayso._system.typed_values import Unreadable, read_argument, read_json, read_payload
from sayso.protocols._validation import Json, member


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


def vote_of(body: Json, request: Request) -> Vote:
    """Read a page's answer.

    A script sends `arguments` and `payload` as JSON, while a card sends `fields` with the text that
    the person typed.
    """
    edits = member(body, "arguments", dict, "", optional=True) or {}
    arguments = {name: parse(member(edits, name, str, "arguments"), name) for name in edits}
    given = member(body, "payload", str, "", optional=True)
    payload = UNSET if given is None else parse(given, "payload")
    names = list(request.arguments)
    for field in member(body, "fields", list, "", optional=True) or ():
        try:
            match field:
                case [int(index), str(text)] if index == len(names):
                    payload = read_payload(request, "Your answer", text)
                case [int(index), str(text)] if 0 <= index < len(names):
                    arguments[names[index]] = _read_edit(request, names[index], text)
                case _:
                    raise InvalidInput("fields must list the card's fields, each with its text.")
        except Unreadable as error:
            raise error.at(field[0]) from None
    return read_vote(
        member(body, "verdict", str, ""),
        reason=member(body, "reason", str, "", optional=True),
        arguments=arguments or None,
        payload=payload,
    )


def _read_edit(request: Request, name: str, text: str) -> Any:
    value = request.arguments[name]
    is_quoted = isinstance(value, str) and not _is_plain(value)
    if is_quoted or (value is None and text.startswith('"')):
        return read_json(name, text)
    return read_argument(request, name, text)


def _is_plain(value: Any) -> bool:
    """Whether it is text that a person can edit as it is, with no JSON escapes."""
    return isinstance(value, str) and (_shown(value) == value or not value)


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
        {
            "name": name,
            "label": visible(name),
            "text": _shown(value),
            "json": _json(value),
            "draft": value if _is_plain(value) else _json(value),
        }
        for name, value in values.items()
    ]


def _shown(value: Any) -> str:
    if isinstance(value, str) and value:
        return "\n".join(map(visible, value.split("\n")))
    return _json(value)


def _json(value: Any) -> str:
    return "\n".join(map(visible, json.dumps(value, ensure_ascii=False, indent=2).split("\n")))
