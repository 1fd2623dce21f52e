"""One user's chat in the ledger: finding its calls, and deciding in that user's name."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from sayso._core.errors import Forbidden, InvalidInput, NotFound
from sayso._core.model.call import Call, Definition, Request, State
from sayso._core.model.commands import Vote
from sayso._core.rules.rulings import describe_needs, is_named, might_decide
from sayso._core.values import check_name, digest, normalize_arguments, parse, same
from sayso._gate.gate import Gate, runtime_of
from sayso._system.ids import ID_LENGTH, new_id

from .history import ToolUse

Decider = Gate | Callable[[str], Gate] | None

FRONT_END = "ag-ui"  # the `server` of a tool that an AG-UI client runs by itself

_SUFFIX = re.compile(r"-s[0-9a-f]{12}\Z")
_MOST_CALLS = 500  # the most that a server lists at once
_LARGEST_EXACT = 2**53


def unique_id(model_id: str) -> str:
    """Add a random suffix to a call's id, so that a reused id can't find an earlier approval."""
    return f"{model_id}-s{new_id()[:12]}"


def model_id(tool_call_id: str) -> str:
    """The id that the model gave a call, without the suffix of `unique_id`."""
    return _SUFFIX.sub("", tool_call_id)


def hosted_name(tool_name: str) -> tuple[str, str | None]:
    """The name and the server of a provider's tool, from `mcp.<server>.<name>`."""
    pieces = tool_name.split(".", 2)
    is_hosted = len(pieces) == 3 and pieces[0] == "mcp" and all(pieces)
    return (pieces[2], pieces[1]) if is_hosted else (tool_name, None)


def as_javascript(value: Any) -> Any:
    """A JSON value as it comes back from a browser, which rounds large integers."""
    if isinstance(value, dict):
        return {key: as_javascript(each) for key, each in value.items()}
    if isinstance(value, list):
        return [as_javascript(each) for each in value]
    if type(value) is int and abs(value) > _LARGEST_EXACT:
        return float(value) if value.bit_length() < 1024 else None
    return value


class Chat:
    def __init__(
        self, gate: Gate, chat: str, user: str, decider: Decider = None, tenant: str | None = None
    ) -> None:
        self.runtime = runtime_of(gate)
        self.id = check_name(chat, "chat")
        self.user = check_name(user, "user")
        self.scope = self.runtime.scope.get().narrowed(self.user, self.id, tenant)
        self.ledger = self.runtime.ledger.within(self.scope.tenant)
        self._decider = decider

    def owns(self, record: Call | Request) -> bool:
        own = (self.runtime.agent, self.user, self.id)
        return (record.agent, record.user, record.chat_id) == own and self.runtime.is_in_tenant(
            record, self.scope
        )

    def call(self, call_id: str) -> Call:
        call: Call = self._own(self.ledger.calls.get, call_id, "call")
        return call

    def request(self, request_id: str) -> Request:
        request: Request = self._own(self.ledger.requests.get, request_id, "request")
        return request

    def calls(self, *states: State | None) -> list[Call]:
        """The calls in these states that a model made in this chat, the newest first."""
        return [
            call
            for state in states
            for call in self.ledger.calls.list(state=state, chat=self.id, limit=_MOST_CALLS)
            if self.owns(call) and _SUFFIX.search(call.key or "")
        ]

    def decide(self, request: Request, vote: Vote) -> Request:
        decider = self._decider(self.user) if callable(self._decider) else self._decider
        runtime = runtime_of(decider) if decider else self.runtime
        has_one_name = runtime.is_remote and not callable(self._decider)
        # If one token decides for all users, the server can't see the user. So the rule is also
        # checked against the user here.
        if not (is_named if has_one_name else might_decide)(self.user, request.requirements):
            needs = describe_needs(request.requirements)
            raise Forbidden(f"{self.user} may not decide this here: it needs {needs}.")
        if has_one_name and any(each.quorum > 1 for each in request.requirements):
            # The user could vote twice: here under the app's name, and there under their own.
            raise Forbidden("This needs several approvals, so decide it in the inbox.")
        by = None if runtime.is_remote else self.user  # a server accepts only the token's name
        return runtime.ledger.requests.decide(request.id, replace(vote, by=by))

    def locate(self, use: ToolUse) -> None:
        """Set `use.call` to the call in this chat that has the same id, tool and arguments."""
        if not _SUFFIX.search(use.id):
            return
        try:
            given = use.part.get("input")
            sent = normalize_arguments(parse(given or "{}", "") if type(given) is str else given)
        except InvalidInput:
            return
        find = self.runtime.find_call
        found = (find(*tool, sent, use.id, self.scope) for tool in self._tools_named(use.name))
        use.call = call = next(filter(None, found), None) or self._shown_as(use, sent)
        use.is_exact = not (call and call.request) or same(call.request.arguments, sent)

    def _shown_as(self, use: ToolUse, sent: dict[str, Any]) -> Call | None:
        """Find a call by its arguments as a client has them: validated, masked or rounded."""
        if use.id not in self._ids_by_key:
            return None
        call = self.call(self._ids_by_key[use.id])
        known = [call.inputs, call.arguments, call.original_arguments, call.original_sent]
        hashes = [call.input_hash]  # an ended call's record has its credentials masked
        if call.request:
            hashes.append(call.request.input_hash)
            known += [call.request.arguments, call.request.previous_arguments]
        is_named = call.name in (use.name, hosted_name(use.name)[0])
        is_known = any(same(as_javascript(each), as_javascript(sent)) for each in known)
        return call if is_named and (is_known or digest(sent) in hashes) else None

    @functools.cached_property
    def _ids_by_key(self) -> dict[str | None, str]:
        return {call.key: call.id for call in self.calls(None)}

    def _tools_named(self, name: str) -> Iterable[tuple[str, str | None, Definition]]:
        """The name, server and definition of each tool that a name in a history may stand for."""
        tools: list[tuple[str, str | None, Definition]] = []
        if tool := self.runtime.tools.get(name):
            tools.append((tool.name, tool.server, Definition(secret=tool.definition.secret)))
        tools += [(*hosted_name(name), Definition()), (name, FRONT_END, Definition())]
        return dict.fromkeys(tools)

    def _own(self, read: Callable[[str], Any], record_id: str, kind: str) -> Any:
        """Read one of this chat's records. Another chat's is reported as not found."""
        try:
            if len(record_id) == ID_LENGTH and self.owns(record := read(record_id)):
                return record
        except NotFound:
            pass
        raise NotFound(f"This chat has no such {kind}.")
