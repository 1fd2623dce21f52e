"""Requests as Slack's Block Kit. An agent's words go only in fields that Slack does not parse."""

import re
from datetime import UTC, datetime
from typing import Any

from sayso._contract.records import Person
from sayso._core.model.background import Background
from sayso._core.model.call import Request, RequestState, SentBack
from sayso._core.model.decision import Verdict
from sayso._core.rules.escalation import waited
from sayso._core.rules.quorum import may_count
from sayso._core.wording.sent_back import change_of, note_of
from sayso._notifications.base import SHARED, Notice
from sayso._notifications.wording import (
    asker,
    exact,
    how_to_answer,
    inert,
    literal,
    needs,
    outcome_text,
    title_of,
    words_of,
)
from sayso._previews.text import preview_text
from sayso._system.terminal import SHORT_ID

Block = dict[str, Any]

_MOST_CHARACTERS = 2500
_MOST_LINES = 25
_MOST_MENTIONS = 10
_MOST_EARLIER_VALUES = 5
_MOST_FACTS = 8
_VERBS: dict[Verdict, str] = {"approve": "Approve", "deny": "Deny", "revise": "Send back"}
_MARKS = {"approved": "✅ ", "denied": "⛔ ", "sent back": "↩ "}
USER_ID = re.compile("[UW][A-Z0-9]{2,30}")


def why_no_button(request: Request, *, is_private: bool = False) -> str | None:
    """Why a request gets no Approve button: nobody may approve what Slack does not show in full."""
    if request.payload_schema is not None:
        return "The tool asks for an answer in a form."
    if is_private:
        return "The arguments are not sent to Slack."
    return "The arguments don't fit here." if _shown(request) is None else None


def message(notice: Notice, link: str | None, *, is_private: bool) -> dict[str, Any]:
    """The content of a message, for both posting and updating it."""
    if len(notice.requests) == 1:
        [request] = notice.requests
        blocks = _card(notice, link, is_private)
        text = title_of(notice.event, request)
        if request.state is not RequestState.PENDING:
            text = f"{outcome_text(request)}: {inert(request.name, 80)}"
        text = f"{escape(text)} {_mentions(notice)}".strip()
    else:
        words = words_of(notice, is_private=is_private)
        text = escape(words.title)
        blocks = [_header(words.title), _text(words.body), *_actions(notice, link, [])]
    return {"text": text, "blocks": blocks, "parse": "none"}


def reminder(notice: Notice) -> str:
    return f"{escape(title_of('reminded', notice.requests[0]))}. {_mentions(notice)}".strip()


def reason_dialog(request: Request, verdict: Verdict, *, is_required: bool) -> Block:
    field = {
        "type": "plain_text_input",
        "action_id": "reason",
        "multiline": True,
        "max_length": 2000,
    }
    return {
        "type": "modal",
        "callback_id": verdict,
        "private_metadata": request.id,
        "title": _plain(f"{_VERBS[verdict]} {request.id[:SHORT_ID]}"),
        "submit": _plain(_VERBS[verdict]),
        "close": _plain("Cancel"),
        "blocks": [
            _text(inert(request.name, 80)),
            {
                "type": "input",
                "block_id": "reason",
                "optional": not is_required,
                "label": _plain(
                    "What should the agent change?" if verdict == "revise" else "Reason"
                ),
                "element": field,
            },
        ],
    }


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _card(notice: Notice, link: str | None, is_private: bool) -> list[Block]:
    [request] = notice.requests
    is_open = request.state is RequestState.PENDING
    outcome = f"{_MARKS.get(request.outcome, '')}{outcome_text(request)}"
    blocks = [_header(title_of(notice.event, request) if is_open else outcome)]
    if is_private:
        blocks.append(_text(inert(request.name, 80)))
    else:
        blocks.append(_text(inert(request.summary)))
        if shown := _shown(request):
            blocks.append(_text(shown, "rich_text_preformatted"))
    notes = [f"From: {asker(request, is_private=is_private)}"]
    if is_open:
        if request.background and not is_private:
            notes += _background(request.background)
        notes += _warnings(request, is_private)
        notes += filter(None, ("" if is_private else needs(request), outcome))
    elif request.decisions and (reason := request.decisions[-1].reason) and not is_private:
        notes.append(f"Reason: {inert(reason)}")
    buttons = []
    if is_open:
        readers = [each for each in notice.asked if notice.address in (SHARED, each.slack_id)]
        if why := _takes_passkey(request, readers) or why_no_button(request, is_private=is_private):
            notes.append(f"{why} Review it in {'the inbox' if link else 'Sayso'}.")
        elif readers or notice.address == SHARED:
            buttons.append(_button("Approve", "approve", request, style="primary"))
        buttons.append(_button("Deny", "deny", request, style="danger"))
        buttons.append(_button("Deny with a reason", "explain", request))
        buttons.append(_button("Send back", "revise", request))
    blocks += [_text("\n".join(notes)), *_actions(notice, link, buttons)]
    footer = f"Request {request.id[:SHORT_ID]}"
    if is_open:
        moment = request.expires_at
        when = f"{int(moment.timestamp())}^{{date_short_pretty}} at {{time}}"
        footer += f" expires <!date^{when}|{moment:%Y-%m-%d %H:%M} UTC>. {_mentions(notice)}"
    return [*blocks, {"type": "context", "elements": [{"type": "mrkdwn", "text": footer.strip()}]}]


def _takes_passkey(request: Request, readers: list[Person]) -> str | None:
    """A note if approving needs a passkey, so that no reader's click here would count."""
    after, wanted = waited(request, datetime.now(UTC)), request.requirements
    is_needed = wanted and all(each.needs_passkey for each in wanted)
    if is_needed or (readers and not any(may_count(p.as_voter(after), wanted) for p in readers)):
        return "Approving this takes a passkey."
    return None


def _shown(request: Request) -> str | None:
    """Everything that an approval would cover, as text, or None if it is too long to show."""
    lines = [
        f"{name if name.isidentifier() and name.isascii() else exact(name)} = {exact(value)}"
        for name, value in request.arguments.items()
    ]
    beside = {"It asks": request.message, "About": request.metadata}
    lines += [f"{label}: {exact(value)}" for label, value in beside.items() if value is not None]
    if request.details:
        preview = preview_text(request.details)[: _MOST_CHARACTERS + 1]
        lines += ["Preview:", *(f"│ {literal(line)}" for line in preview.split("\n"))]
    text = "\n".join(lines)
    return text if len(lines) <= _MOST_LINES and len(text) <= _MOST_CHARACTERS else None


def _background(background: Background) -> list[str]:
    """The start of the context and of the model's words. An approval covers neither."""
    facts = list(background.context.items())
    lines = [f"• {inert(f'{name} = {exact(value)}', 200)}" for name, value in facts[:_MOST_FACTS]]
    if more := len(facts) - len(lines):
        lines.append(f"• and {more:,} more")
    if facts:
        lines.insert(0, "Context, from the application:")
    if background.model_said:
        lines.append(f"What the model said, which may not be true: {inert(background.model_said)}")
    return lines


def _warnings(request: Request, is_private: bool) -> list[str]:
    warnings = [] if is_private else [f"Why: {inert(request.reason)}"]
    if request.changes and not is_private:
        warnings.append(f"⚠ Asked again: {inert('; '.join(request.changes))}")
    if request.sent_back:
        warnings += _revision(request.sent_back, is_private)
    if states := dict.fromkeys(each.state.value for each in request.earlier):
        warnings.append(f"⚠ An identical earlier call is {' or '.join(states)}.")
    return warnings


def _revision(sent_back: SentBack, is_private: bool) -> list[str]:
    """The note on the earlier attempt, and the values that it had."""
    if is_private:
        return ["↩ An earlier attempt was sent back."]
    earlier = list(sent_back.arguments.items())[:_MOST_EARLIER_VALUES]
    values = (inert(f"{name} was {exact(value)}", 200) for name, value in earlier)
    return [
        f"↩ {inert(note_of(sent_back), 600)}",
        *filter(None, [inert(change_of(sent_back))]),
        *values,
    ]


def _mentions(notice: Notice) -> str:
    """Mentions of the people whom a rule names. They are used in a room, not in direct messages."""
    if notice.address or not any(each.approvers for each in notice.requests[0].requirements):
        return ""
    ids = [
        each.slack_id for each in notice.asked if each.slack_id and USER_ID.fullmatch(each.slack_id)
    ]
    return " ".join(f"<@{each}>" for each in ids[:_MOST_MENTIONS])


def _actions(notice: Notice, link: str | None, buttons: list[Block]) -> list[Block]:
    if link:
        opens = {"type": "button", "text": _plain("Open in Sayso"), "action_id": "open"}
        return [{"type": "actions", "elements": [*buttons, opens | {"url": link}]}]
    hints = [_text(line) for line in how_to_answer(notice, None)]
    return [{"type": "actions", "elements": buttons}, *hints] if buttons else hints


def _button(text: str, action: str, request: Request, **more: str) -> Block:
    button = {"type": "button", "text": _plain(text), "action_id": action, "value": request.id}
    return button | more


def _header(text: str) -> Block:
    return {"type": "header", "text": _plain(text[:140])}


def _plain(text: str) -> Block:
    return {"type": "plain_text", "text": text, "emoji": False}


def _text(text: str, kind: str = "rich_text_section") -> Block:
    element = {"type": kind, "elements": [{"type": "text", "text": text or " "}]}
    return {"type": "rich_text", "elements": [element]}
