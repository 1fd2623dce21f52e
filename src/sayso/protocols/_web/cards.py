"""What a card shows, and the answer that it sends back.

Values travel as text both ways, since a browser would round a large integer.
"""

import json
from typing import Any

from msgspec import UNSET

from sayso._card.answers import Typed, read_form
from sayso._card.view import ApprovalProgress, render_card
from sayso._core.errors import InvalidInput
from sayso._core.model.call import Request
from sayso._core.model.commands import Vote, read_vote
from sayso._core.rules.rulings import describe_requirement, might_decide
from sayso._core.values import parse
from sayso._core.wording.sent_back import change_of, note_of
from sayso._previews.text import preview_text
from sayso._system.terminal import visible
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
        "mayDecide": _may_decide(request, user),
        "expiresAt": request.expires_at.isoformat(),
    }


def card_html(request: Request, user: str) -> str:
    approvals = ApprovalProgress(
        progress=[(each, None) for each in request.requirements],
        approved_by=list(dict.fromkeys(each.by for each in request.decisions)),
        obstacle=None if _may_decide(request, user) else "Waiting for someone else to decide.",
        needs_reason=any(each.needs_reason for each in request.requirements),
    )
    return render_card(request, approvals, in_chat=True)


def _may_decide(request: Request, user: str) -> bool:
    has_voted = any(decision.by == user for decision in request.decisions)
    return might_decide(user, request.requirements) and not has_voted


def vote_of(body: Json, request: Request) -> Vote:
    """Read a page's answer.

    A script sends `arguments` and `payload` as JSON, while a card sends `fields` with the text that
    the person typed.
    """
    verdict = member(body, "verdict", str, "")
    if verdict == "approve" and "fields" in body:
        arguments, payload = read_form(request, typed_fields(body))
    else:
        edits = member(body, "arguments", dict, "", optional=True) or {}
        arguments = {name: parse(member(edits, name, str, "arguments"), name) for name in edits}
        given = member(body, "payload", str, "", optional=True)
        payload = UNSET if given is None else parse(given, "payload")
    reason = member(body, "reason", str, "", optional=True)
    return read_vote(verdict, reason=reason, arguments=arguments or None, payload=payload)


def typed_fields(body: Json) -> Typed:
    if not isinstance(typed := body.get("fields"), list | str):
        raise InvalidInput("fields must list the changes of the card's fields.")
    return typed


def _is_plain(value: Any) -> bool:
    """Whether it is text that a person can edit as it is, with no JSON escapes."""
    return isinstance(value, str) and (_shown(value) == value or not value)


def _notes(request: Request) -> list[str]:
    sent_back = request.sent_back
    return [
        *(filter(None, (note_of(sent_back), change_of(sent_back))) if sent_back else ()),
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
