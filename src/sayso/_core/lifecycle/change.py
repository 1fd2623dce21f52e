"""What one command does to one call, collected so that one transaction can save it."""

from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec.structs import replace

from sayso._core import credentials
from sayso._core.errors import Conflict
from sayso._core.model.call import Call, Event, Question, Request, RequestState, State
from sayso._core.values import digest, hash_text
from sayso._core.wording.summary import summarize

from .transitions import ENDED, TRANSITIONS

_encode = msgspec.json.Encoder().encode
# These fields are cleared when a call ends. Steps are too, as their results may repeat a secret.
_ONLY_FOR_RUNS: dict[str, Any] = {
    "lease_until": None,
    "pause": None,
    "rerunnable": False,
    "sealed": {},
    "steps": (),
}
_FREE_TEXT = ("reason", "message", "error", "changes")


class Change:
    """A call being changed: its new value, and the events and requests to save with it."""

    def __init__(self, call: Call, now: datetime) -> None:
        self.before = call
        self.call = call
        self.now = now
        self.requests: dict[str, Request] = {}
        self.events: list[str] = []  # as the exact text that is hashed and stored
        self._credentials: tuple[str, set[str]] | None = None

    @property
    def credentials(self) -> set[str]:
        """The credentials in the call. Large arguments are slow to search, so this is cached."""
        if self._credentials is None or self._credentials[0] != self.call.input_hash:
            self._credentials = (self.call.input_hash, credentials.of_call(self.call))
        return self._credentials[1]

    def update(self, **fields: Any) -> None:
        self.call = replace(self.call, **fields)

    def note(self, kind: str, **data: Any) -> None:
        """Append an event to the call's hash chain, without changing its state."""
        self._append(kind, self.call.state, data, {})

    def move(
        self,
        kind: str,
        fields: dict[str, Any] | None = None,
        /,
        *,
        reason: str | None = None,
        by: str | None = None,
        **data: Any,
    ) -> None:
        """Make the transition `kind`, set `fields`, and append an event that holds `data`.

        This is the only way that a call's state changes. It raises `Conflict` if the transition
        table does not allow the move.
        """
        call = self.call
        state = TRANSITIONS[call.state].get(kind)
        if state is None:
            raise Conflict(f"Call {call.id} is {call.state}, so it can't be {kind}.")
        fields = dict(fields or (), state=state, reason=reason, by=by)
        if state in ENDED:
            fields.update(_ONLY_FOR_RUNS, ended_at=self.now)
        elif state is State.UNKNOWN:
            fields["lease_until"] = None
        if call.state is State.PENDING and state is not State.PENDING:
            self.close_request(
                RequestState.EXPIRED if state is State.EXPIRED else RequestState.CANCELLED
            )
        self._append(kind, state, {"reason": reason, "by": by, **data}, fields)

    def _append(
        self, kind: str, state: State, data: dict[str, Any], fields: dict[str, Any]
    ) -> None:
        call = self.call
        if kind != "allowed":
            # An error or a question may repeat a credential, and an event can't be masked later.
            data = data | {name: self._masked(data[name]) for name in _FREE_TEXT if data.get(name)}
        event = Event(
            call_id=call.id,
            number=call.version + 1,
            type=kind,
            state=state,
            at=self.now,
            previous=call.head,
            data={name: value for name, value in data.items() if value is not None},
        )
        text = _encode(event).decode()
        self.events.append(text)
        self.call = replace(call, version=event.number, head=hash_text(text), **fields)

    def _masked(self, text: str | tuple[str, ...]) -> Any:
        value = list(text) if isinstance(text, tuple) else text
        return credentials.without(value, self.credentials)

    def save_request(self, request: Request) -> None:
        self.requests[request.id] = request
        self.call = replace(self.call, request=request)

    def close_request(self, state: RequestState) -> None:
        request = self.call.request
        if request and request.state is RequestState.PENDING:
            self.save_request(replace(request, state=state))

    def open_request(self, question: Question | None = None, **shown: Any) -> None:
        """Ask people about the call in its current form. Any open request is superseded."""
        self.close_request(RequestState.SUPERSEDED)
        call = self.call
        shown["editable"] = call.definition.editable
        if question:
            shown |= msgspec.structs.asdict(question)
        request = Request(
            id=hash_text(call.id + call.head)[: len(call.id)],
            call_id=call.id,
            tool_call_id=call.key,
            chat_id=call.chat_id,
            agent=call.agent,
            agent_path=call.agent_path,
            tenant=call.tenant,
            user=call.user,
            name=call.name,
            server=call.server,
            origin=call.origin,
            arguments=call.arguments,
            input_hash=call.input_hash,
            background=call.background,
            summary=summarize(call.definition.summary, call.name, call.arguments),
            reason="the tool asks in mid-run" if question else call.ruling.reason,
            explanation=None if question else call.ruling.explanation,
            requirements=call.ruling.requirements,
            created_at=self.now,
            expires_at=self.after(call.ruling.expires),
            **shown,
        )
        self.save_request(request)
        self.move(
            "requested",
            {"expires_at": request.expires_at},
            reason=request.reason,
            requestId=request.id,
            inputHash=request.input_hash,
            previewHash=None if question else call.preview_hash,
            message=request.message,
            questionHash=question_hash(question) if question else None,
            changes=request.changes or None,
        )

    def after(self, seconds: float) -> datetime:
        return self.now + timedelta(seconds=seconds)


def question_of(request: Request | None) -> Question | None:
    """The question that a running tool asked in this request, if it asked one."""
    if request is None or request.message is None:
        return None
    return Question(**{name: getattr(request, name) for name in Question.__struct_fields__})


def question_hash(question: Question) -> str:
    return digest(msgspec.structs.astuple(question))
