"""A history of model messages, in which each tool call is grouped with its approvals and result."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Call
from sayso._core.values import canonical, truncate
from sayso.protocols._validation import Json, choice, identifier, member, objects, present

_ROLES = ("system", "user", "assistant", "tool")
_UNKNOWN = {"sayso": {"outcome": "unknown"}}


@dataclass(slots=True, eq=False)
class ToolUse:
    """One tool call in a history. Its parts come from the client, and `call` from the ledger."""

    part: Json
    is_provider_run: bool
    requests: dict[str, Json] = field(default_factory=dict)  # by approval id
    responses: dict[str, Json] = field(default_factory=dict)  # the first, by approval id
    result: Json | None = None
    call: Call | None = None
    is_exact: bool = True  # false if the client shows other arguments than the open request has
    saw_request: bool = False  # the client was shown the request itself, as in an interrupt
    is_handed_over: bool = False  # this resume forwarded it to a provider or a front end
    is_answered: bool = False  # the provider will be sent its approval response
    refusal: str | None = None  # why the user's answer did not count

    @property
    def id(self) -> str:
        tool_call_id: str = self.part["toolCallId"]
        return tool_call_id

    @property
    def name(self) -> str:
        name: str = self.part["toolName"]
        return name

    @property
    def is_finished(self) -> bool:
        return self.result is not None or self.is_answered

    @property
    def denial(self) -> Json | None:
        """The call's first approval response, if that is a denial."""
        first = next(iter(self.responses.values()), None)
        return first if first and not first["approved"] else None

    @property
    def ending(self) -> Json | None:
        """The output to show the client: the result, or the denial that a provider is sent."""
        if self.result:
            output: Json = self.result["output"]
            return output
        return (
            denied_output(self.denial.get("reason")) if self.is_answered and self.denial else None
        )

    def finish(self, output: Json) -> None:
        self.result = result_part(self.id, self.name, output)
        self.requests, self.responses, self.is_answered = {}, {}, False

    def answer(self, approval_id: str, approved: bool, reason: str | None = None) -> None:
        """Replace the call's approval parts with the one request and response for the provider."""
        self.requests = {approval_id: request_part(approval_id, self.id)}
        self.responses = {approval_id: response_part(approval_id, approved, reason)}
        self.result, self.is_answered = None, True


@dataclass(slots=True, eq=False)
class Step:
    """One reply of the model."""

    message: Json
    content: list[Json | ToolUse] = field(default_factory=list)
    uses: list[ToolUse] = field(default_factory=list)
    unmatched: list[Json] = field(default_factory=list)  # tool message parts that match no call


class History:
    def __init__(self, messages: Any) -> None:
        self.items: list[Json | Step] = []
        self.turn_start = 0  # the index of the first item after the last user message
        self._uses: dict[str, ToolUse] = {}  # providers reuse ids, so the latest under each
        self._asked: dict[str, ToolUse] = {}
        for message, where in objects(messages, "messages"):
            self.add(message, where)

    def add(self, message: Json, where: str) -> None:
        role, content = choice(message, "role", _ROLES, where), message.get("content")
        if role == "tool":
            self._add_results(content, where)
        elif role == "assistant":
            self._add_step(message, content, where)
        else:
            if not isinstance(content, str):
                for part, place in objects(content, f"{where}.content"):
                    member(part, "type", str, place)
            self.items.append(message)
            if role == "user":
                self.turn_start = len(self.items)

    def steps(self, start: int = 0, stop: int | None = None) -> list[Step]:
        return [item for item in self.items[start:stop] if isinstance(item, Step)]

    def messages(self) -> list[Json]:
        """The history as messages, with each call followed by its one result."""
        forwarded: set[str] = set()
        messages: list[Json] = []
        for item in self.items:
            messages += _messages_of(item, forwarded) if isinstance(item, Step) else (item,)
        return messages

    def _add_step(self, message: Json, content: Any, where: str) -> None:
        step = Step(message)
        self.items.append(step)
        if isinstance(content, str):
            return
        own: set[str] = set()
        for part, place in objects(content, f"{where}.content"):
            kind = member(part, "type", str, place)
            if kind == "tool-call":
                identifier(part, "toolName", place)
                if identifier(part, "toolCallId", place) in own:
                    raise InvalidInput(f"{place} repeats the toolCallId of another call beside it.")
                use = ToolUse(part, part.get("providerExecuted") is True)
                own.add(use.id)
                self._uses[use.id] = use
                step.content.append(use)
                step.uses.append(use)
            elif kind == "tool-approval-response":
                raise InvalidInput(f"{place} is an approval response. Put it in a tool message.")
            elif not self._attach(kind, part, place):
                step.content.append(part)

    def _add_results(self, content: Any, where: str) -> None:
        for part, place in objects(content, f"{where}.content"):
            member(part, "type", str, place)
            kind = choice(part, "type", ("tool-result", "tool-approval-response"), place)
            if not self._attach(kind, part, place):
                last = self.items[-1] if self.items else None
                if not isinstance(last, Step):
                    self.items.append(last := Step({"role": "assistant", "content": []}))
                last.unmatched.append(part)

    def _attach(self, kind: str, part: Json, place: str) -> bool:
        """Attach a part to its call. Returns False if it belongs to none."""
        if kind == "tool-result":
            member(member(part, "output", dict, place), "type", str, f"{place}.output")
            use = self._uses.get(identifier(part, "toolCallId", place))
            if use is None:
                wanted = truncate(repr(part["toolCallId"]), 80)
                raise InvalidInput(f"{place} is the result of {wanted}, but no such call precedes.")
            use.result = use.result or part
        elif kind == "tool-approval-request":
            approval_id = identifier(part, "approvalId", place)
            if use := self._uses.get(identifier(part, "toolCallId", place)):
                use.requests.setdefault(approval_id, part)
                self._asked[approval_id] = use
        elif kind == "tool-approval-response":
            member(part, "approved", bool, place)
            member(part, "reason", str, place, optional=True)
            member(part, "revise", bool, place, optional=True)
            member(part, "editedInput", dict, place, optional=True)
            if use := self._asked.get(identifier(part, "approvalId", place)):
                use.responses.setdefault(part["approvalId"], part)
        else:
            return False
        return use is not None


def _messages_of(step: Step, forwarded: set[str]) -> Iterator[Json]:
    if isinstance(step.message["content"], str):
        yield step.message
    content: list[Json] = []
    after: list[Json] = []
    for use in step.content:
        if not isinstance(use, ToolUse):
            content.append(use)
            continue
        if use.is_answered:
            if not forwarded.isdisjoint(use.responses):
                continue  # a copy of a call that the provider already hears about
            forwarded.update(use.responses)
        is_as_claimed = use.part.get("providerExecuted", False) is use.is_provider_run
        content.append(
            use.part if is_as_claimed else use.part | {"providerExecuted": use.is_provider_run}
        )
        content += use.requests.values()
        after += (_with_provider_flag(each, use.is_answered) for each in use.responses.values())
        if use.result:
            (content if use.is_provider_run else after).append(use.result)
    after += (_with_provider_flag(each, False) for each in step.unmatched)
    if content:
        yield step.message | {"content": content}
    if after:
        yield {"role": "tool", "content": after}


def _with_provider_flag(response: Json, is_forwarded: bool) -> Json:
    """Set `providerExecuted` as Sayso decided.

    A response with this flag is sent to the provider, so a client must not be able to set it.
    """
    if is_forwarded or response.get("providerExecuted"):
        return response | {"providerExecuted": is_forwarded}
    return response


def call_part(tool_call_id: str, name: str, given: Any, *, provider_run: bool = False) -> Json:
    part = {"type": "tool-call", "toolCallId": tool_call_id, "toolName": name, "input": given}
    return part | {"providerExecuted": True} if provider_run else part


def request_part(approval_id: str, tool_call_id: str) -> Json:
    return {"type": "tool-approval-request", "approvalId": approval_id, "toolCallId": tool_call_id}


def response_part(approval_id: str, approved: bool, reason: str | None = None) -> Json:
    return present(
        type="tool-approval-response", approvalId=approval_id, approved=approved, reason=reason
    )


def result_part(tool_call_id: str, name: str, output: Json) -> Json:
    return {"type": "tool-result", "toolCallId": tool_call_id, "toolName": name, "output": output}


def value_output(value: Any) -> Json:
    return {"type": "text" if isinstance(value, str) else "json", "value": value}


def error_output(text: str) -> Json:
    return {"type": "error-text", "value": text}


def unknown_output(text: str) -> Json:
    """An error that leaves open whether the tool acted."""
    return error_output(text) | {"providerOptions": _UNKNOWN}


def is_unknown(output: Json) -> bool:
    return output.get("providerOptions") == _UNKNOWN


def denied_output(reason: str | None) -> Json:
    return present(type="execution-denied", reason=reason)


def is_failure(output: Json) -> bool:
    kind: str = output["type"]
    return kind.startswith("error") or kind == "execution-denied"


def output_text(output: Json) -> str:
    if output["type"] == "execution-denied":
        return str(output.get("reason") or "It did not run: it was denied.")
    return as_text(output.get("value"))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else canonical(value)
