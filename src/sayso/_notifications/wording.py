"""The text of a notice. An agent's words stay on one line, and can't mention or link."""

import json
import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sayso._core.durations import roughly
from sayso._core.model.call import Request, RequestState
from sayso._core.rules.rulings import describe_needs
from sayso._receipts.keys import is_mask
from sayso._system.terminal import SHORT_ID, visible

from .base import Notice

_LISTED = 10
_OPENINGS = {"escalated": "Escalated", "reminded": "Still waiting"}
_MASK = re.compile(r"\[secret [0-9a-f]{1,32}(?:\]|(?=…))")
_DEFUSING = (
    (re.compile(r":(?=//)|(?<=mailto):", re.I), "[:]"),
    # The dot in a host name that has a path or starts with "www", which apps turn into a link.
    (re.compile(r"\.(?=[\w-]{2,63}(?::\d+)?/)|(?<=\bwww)\.", re.I), "[.]"),
    (re.compile(r"(?<![^\W_])@(?=[\w\"&*])|@(?=everyone|here|channel|all\b)", re.I), "\uff20"),
    (re.compile(r"<(?=[!@#/a-z])", re.I), "\u2039"),
    (re.compile(r"\]\("), "] ("),
)
# Some apps also link a bare domain name or IP address. File extensions are not domains.
_FILES = "csv|docx?|gif|html?|jpe?g|js|json|log|pdf|png|sql|toml|tsx?|txt|xlsx?|xml|ya?ml"
_BARE_HOST = re.compile(
    rf"(\w@[\w.-]+)|(?<=\w)\.(?=[^\W\d_]{{2}}|\d+\.\d+\.\d)(?!(?:{_FILES})(?![\w-]))", re.I
)


class Words(NamedTuple):
    title: str
    lines: list[str]

    @property
    def body(self) -> str:
        return "\n".join(self.lines)


def inert(text: str, limit: int = 300) -> str:
    """Text with its mentions, links and markup defused, and cut to `limit` characters."""
    text = visible(_MASK.sub("[secret]", text[: limit + 50]))
    for pattern, replacement in _DEFUSING:
        text = pattern.sub(replacement, text)
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def unlinked(text: str, limit: int = 300) -> str:
    """Like `inert`, and also defuses bare host names, for text that the model wrote."""
    return _BARE_HOST.sub(lambda found: found[1] or "[.]", inert(text, limit))


def exact(value: Any) -> str:
    """A value as one line of JSON, with nothing left out except a secret's mask."""
    if is_mask(value):
        return "[secret]"
    return literal(json.dumps(value, ensure_ascii=False))


def literal(text: str) -> str:
    """Text on one line, uncut, with whatever Slack could read as a mention or a link escaped."""
    return re.sub(r"<(?=[!@#]|[A-Za-z]+:)", r"\\u003c", visible(text))


def words_of(notice: Notice, *, is_private: bool) -> Words:
    if not notice.requests:
        return Words("Test from Sayso", ["This channel works. There is nothing to decide."])
    if len(notice.requests) > 1:
        listed = notice.requests[:_LISTED]
        texts = (f"{each.agent}: {each.name if is_private else each.summary}" for each in listed)
        lines = [f"- {unlinked(text, 140)}" for text in texts]
        if more := len(notice.requests) - len(listed):
            lines.append(f"and {more:,} more")
        return Words(f"{len(notice.requests):,} requests need a decision", lines)
    [request] = notice.requests
    lines = [] if is_private else [f"Call: {unlinked(request.summary)}"]
    if request.message and not is_private:
        lines.append(f"It asks: {unlinked(request.message)}")
    lines.append(f"From: {asker(request, is_private=is_private)}")
    if (wanted := needs(request)) and not is_private:
        lines.append(wanted)
    left = (request.expires_at - datetime.now(UTC)).total_seconds()
    lines.append(f"Request {request.id[:SHORT_ID]} expires in {roughly(left)}.")
    return Words(title_of(notice.event, request), lines)


def title_of(event: str, request: Request) -> str:
    return f"{_OPENINGS.get(event, 'Approval needed')}: {inert(request.name, 80)}"


def asker(request: Request, *, is_private: bool) -> str:
    agent = inert(request.agent, 80)
    if request.tenant:
        agent += f" in {inert(request.tenant, 100)}"
    if request.user and not is_private:
        agent += f", for {inert(request.user, 80)}"
    return f"{agent}, to the server {inert(request.server, 80)}" if request.server else agent


def needs(request: Request) -> str:
    """A line that says who must approve. It is empty if one approval from anyone is enough."""
    wanted = describe_needs(request.requirements)
    return "" if wanted in ("", "1 approval") else f"Needs: {inert(wanted)}"


def how_to_answer(notice: Notice, link: str | None) -> list[str]:
    if link:
        return [f"Review: {link}" if notice.requests else f"The inbox: {link}"]
    if len(notice.requests) == 1:
        return [f"To review it, run: sayso show {notice.requests[0].id[:SHORT_ID]}"]
    return ["To review them, run: sayso watch"] if notice.requests else []


def outcome_text(request: Request) -> str:
    """How a request ended, or who has approved it so far."""
    if request.state is RequestState.DENIED:
        return f"{request.outcome.capitalize()} by {inert(request.decisions[-1].by, 80)}"
    names = ", ".join(dict.fromkeys(each.by for each in request.decisions))
    if request.state is RequestState.APPROVED:
        edited = any(each.edited for each in request.decisions)
        return f"Approved{' with an edit' if edited else ''} by {inert(names)}"
    if request.state is RequestState.PENDING:
        return f"Approved so far by {inert(names)}" if names else ""
    if request.state is RequestState.SUPERSEDED:
        return "Replaced by a newer request"
    return "Expired with no decision" if request.state is RequestState.EXPIRED else "Cancelled"
