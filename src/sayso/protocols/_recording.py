"""Putting a model's reply in the ledger. Only this makes calls: a client's history never does."""

from .._core.commands import Report
from .._core.model import Call, State
from .._core.values import clip
from .._gate import results
from .._gate.attempt import Attempt
from .._gate.effects import Flow, query
from ._chat import Chat, hosted_name, unique_id
from ._history import Use, is_failure, output_text
from ._shapes import Json, identifier, objects
from ._toolbox import Toolbox, provider_tool


def record_reply(
    chat: Chat, toolbox: Toolbox, reply: list[Json]
) -> Flow[tuple[list[Json], dict[str, Call]]]:
    """The reply with ids of its own, and its calls by those ids. Nothing runs yet."""
    approval_ids = {
        identifier(part, "toolCallId", where): identifier(part, "approvalId", where)
        for part, where in objects(reply, "reply")
        if part.get("type") == "tool-approval-request"
    }
    content: list[Json] = []
    calls: dict[str, Call] = {}
    for part, where in objects(reply, "reply"):
        if part.get("type") == "tool-approval-request":
            continue
        if part.get("type") == "tool-call":
            given_id = identifier(part, "toolCallId", where)
            name = identifier(part, "toolName", where)
            find = toolbox.find
            if part.get("providerExecuted") is True:
                if given_id not in approval_ids:  # it asks nobody, so there is nothing to hold
                    content.append(part)
                    continue
                # The ledger keeps the provider's approval id, to answer under it later.
                given_id, tool = approval_ids[given_id], provider_tool(*hosted_name(name))
                name, find = tool.name, {tool.name: tool}.__getitem__  # type: ignore[assignment]
            key, given = unique_id(given_id), part.get("input")
            attempt = Attempt(chat.session, find, 0)
            calls[key] = yield from attempt.propose(
                name, {} if given is None else given, key, chat.scope, claims=False
            )
            part = part | {"toolCallId": key, "input": {} if given is None else given}
        content.append(part)
    return content, calls


def record_result(chat: Chat, use: Use, output: Json) -> Flow[None]:
    """What a provider or a front end says became of a call that it was handed."""
    call = use.call
    if call is None or call.run_id is None or call.state not in (State.FORWARDED, State.UNKNOWN):
        return
    if is_failure(output):
        report = Report(run_id=call.run_id, outcome="failed", reason=clip(output_text(output)))
    else:
        report = results.success(call.run_id, output.get("value"))
    use.call = yield from query(chat.service.finish, call.id, report)
