"""The state and actions of `sayso watch`, apart from how it is drawn."""

import time
from typing import Any, NamedTuple

from msgspec import UNSET

from sayso._contract.ledger import Ledger
from sayso._core.errors import Error
from sayso._core.model.call import Request, RequestState
from sayso._core.model.commands import Approve, Deny, SendBack, Vote
from sayso._core.schemas import Schema
from sayso._core.values import Arguments, truncate
from sayso._system.terminal import SHORT_ID, visible
from sayso._system.typed_values import read_argument, read_json, read_payload, read_payload_member
from sayso.cli._commands.requests import confirmation
from sayso.cli._display.cards import always_means, as_json
from sayso.cli._display.prompts import TOO_SOON


class Field(NamedTuple):
    name: str
    text: str
    is_json: bool


class Queue:
    def __init__(self, ledger: Ledger, *, chat: str | None, by: str | None) -> None:
        self._ledger = ledger
        self._chat = chat
        self._by = by
        self._shown_at = 0.0
        self.requests: list[Request] = []
        self.selected: Request | None = None
        self.status, self.status_style = "", "dim"

    def say(self, text: str, style: str = "dim") -> None:
        self.status, self.status_style = text, style

    def refresh(self, *, pinned: bool = False) -> None:
        """Reload the requests.

        New ones never move the selection, and with `pinned` nothing does.
        """
        position, selected = self.position, self.selected
        try:
            self.requests = self._ledger.requests.list(chat=self._chat)
            current = next((r for r in self.requests if selected and r.id == selected.id), None)
            if current:
                self._select(current)
                return
            if selected:
                self.say(_describe_ending(self._ledger.requests.get(selected.id)), "yellow")
        except Error as error:
            self.say(str(error), "red")
            return
        if not pinned:
            last = len(self.requests) - 1
            self._select(self.requests[min(position, last)] if self.requests else None)

    def _select(self, request: Request | None) -> None:
        if request != self.selected:
            self.ignore_keys_briefly()
        self.selected = request

    def ignore_keys_briefly(self) -> None:
        """Ignore keys for a moment.

        The screen has changed, so they were meant for something else.
        """
        self._shown_at = time.monotonic()

    @property
    def position(self) -> int:
        ids = [request.id for request in self.requests]
        return ids.index(self.selected.id) if self.selected and self.selected.id in ids else 0

    def move(self, step: int) -> None:
        if self.requests:
            self._select(self.requests[max(0, min(self.position + step, len(self.requests) - 1))])

    def is_ready(self) -> bool:
        """Whether a request is selected, and has been shown for long enough to be decided."""
        if self.selected and time.monotonic() - self._shown_at < TOO_SOON:
            self.say("This request has only just appeared. Read it, then press again.", "yellow")
            self.ignore_keys_briefly()  # so that a key that is held down never decides
            return False
        return self.selected is not None

    def fields(self) -> list[Field]:
        """The payload's form if the tool asks for one, and otherwise the arguments'."""
        request = self.selected
        assert request
        if request.payload_schema is not None and not _has_members(request):
            return [Field("payload", as_json(request.payload), True)]
        if request.payload_schema is None and not request.editable:
            return []
        values, schema = _form_of(request)
        names = dict.fromkeys([*values, *schema.get("properties", ())])
        return [_field(name, values) for name in names]

    def approve(self, typed: dict[Field, str] | None = None) -> bool:
        request = self.selected
        assert request
        try:
            arguments, payload = _read_form(request, typed) if typed else (None, UNSET)
        except Error as error:
            self.say(str(error), "red")
            return False
        return self._decide(Approve(by=self._by, arguments=arguments, payload=payload))

    def approve_always(self) -> bool:
        assert self.selected
        means = always_means(self.selected)
        if is_done := self._decide(Approve(by=self._by, always=True)):
            self.say(f"{truncate(self.status, 100)}. {means}", "green")
        return is_done

    def deny(self, reason: str | None = None) -> bool:
        return self._decide(Deny(by=self._by, reason=reason))

    def send_back(self, note: str) -> bool:
        return self._decide(SendBack(by=self._by, reason=note))

    def _decide(self, vote: Vote) -> bool:
        assert self.selected
        try:
            request = self._ledger.requests.decide(self.selected.id, vote)
            said = confirmation(request, self._ledger.calls.get(request.call_id).arguments)
        except Error as error:
            self.say(str(error), "red")
            return False
        self.refresh()
        self.ignore_keys_briefly()
        self.say(said, "green" if vote.verdict == "approve" else "yellow")
        return True


def _describe_ending(request: Request) -> str:
    decided = request.state in (RequestState.APPROVED, RequestState.DENIED)
    by = f" by {request.decisions[-1].by}" if decided else ""
    return f"Request {request.id[:SHORT_ID]} is now {request.outcome}{by}."


def _has_members(request: Request) -> bool:
    properties = (request.payload_schema or {}).get("properties")
    return isinstance(request.payload, dict) and bool(properties)


def _form_of(request: Request) -> tuple[Arguments, Schema]:
    if request.payload_schema is None:
        return request.arguments, request.input_schema or {}
    return request.payload, request.payload_schema


def _field(name: str, values: Arguments) -> Field:
    if name not in values:
        return Field(name, "", False)
    value = values[name]
    if isinstance(value, str) and visible(value) == value:
        return Field(name, value, False)
    return Field(name, as_json(value), isinstance(value, str))


def _read_form(request: Request, typed: dict[Field, str]) -> tuple[Arguments | None, Any]:
    if request.payload_schema is not None and not _has_members(request):
        [text] = typed.values()
        return None, read_payload(request, "payload", text)
    values, _ = _form_of(request)
    read = read_argument if request.payload_schema is None else read_payload_member
    edits = {}
    for field, text in typed.items():
        if text != field.text:
            name = field.name
            edits[name] = read_json(name, text) if field.is_json else read(request, name, text)
    return (edits, UNSET) if request.payload_schema is None else (None, values | edits)
