"""Recording a model's reply in the ledger. Calls are made only here, and never from a history."""

import re
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Call, State
from sayso._core.redaction import scrub
from sayso._core.values import parse
from sayso._gate import results
from sayso._gate.flow import Flow, query
from sayso._gate.running.runner import Tools
from sayso.protocols._validation import Json, identifier, objects

from .chat import Chat, hosted_name, unique_id
from .history import ToolUse, is_failure, is_unknown, output_text
from .toolbox import Toolbox, provider_tool, runs_at_provider

_MASK = re.compile(r"\[secret( [0-9a-f]{32})?\]")


def record_reply(
    chat: Chat, toolbox: Toolbox, reply: list[Json]
) -> Flow[tuple[list[Json], dict[str, Call]]]:
    """Propose a reply's calls, without running them.

    Returns the reply with new, unique call ids, and the calls by those ids.
    """
    approval_ids = {
        identifier(part, "toolCallId", where): identifier(part, "approvalId", where)
        for part, where in objects(reply, "reply")
        if part.get("type") == "tool-approval-request"
    }
    content: list[Json] = []
    calls: dict[str, Call] = {}
    hidden: list[Any] = []
    for part, where in objects(reply, "reply"):
        if part.get("type") == "tool-approval-request":
            continue
        if part.get("type") == "tool-call":
            given_id = identifier(part, "toolCallId", where)
            name = identifier(part, "toolName", where)
            tools: Tools = toolbox.find
            if part.get("providerExecuted") is True:
                if given_id not in approval_ids:  # the provider ran it without asking
                    content.append(part)
                    continue
                # The ledger keeps the provider's approval id, to answer under it later.
                given_id, tool = approval_ids[given_id], provider_tool(*hosted_name(name))
                name, tools = tool.name, tool
            given = {} if part.get("input") is None else part["input"]
            key, secrets = unique_id(given_id), _secrets_in(given, toolbox.secret_names(name))
            calls[key] = call = yield from chat.runtime.propose(
                name, _copied_mask(secrets) or given, key, chat.scope, tools
            )
            part = part | {"toolCallId": key, "input": _to_show(call, given, toolbox, name)}
            hidden += secrets.values()
        content.append(part)
    return [_without(part, hidden) for part in content], calls


def _to_show(call: Call, given: Any, toolbox: Toolbox, name: str) -> Any:
    """The arguments to put in the history. That goes to the client, so secrets are masked."""
    if runs_at_provider(call):
        return given
    if call.request:
        return call.request.arguments  # as the function will get them
    return call.inputs if toolbox.secret_names(name) else given


def _secrets_in(given: Any, names: set[str]) -> Json:
    try:
        arguments = parse(given, "arguments") if names and isinstance(given, str) else given
    except InvalidInput:
        return {}
    return {n: arguments[n] for n in names if isinstance(arguments, dict) and n in arguments}


def is_mask(value: Any) -> bool:
    return isinstance(value, str) and bool(_MASK.fullmatch(value))


def _copied_mask(secrets: Json) -> InvalidInput | None:
    """An error if the model sent a mask as a value, having seen it in an earlier call."""
    for name, value in secrets.items():
        if is_mask(value):
            return InvalidInput(f"invalid arguments: {name} is only a mask. Send the real value.")
    return None


def _without(part: Json, secrets: list[Any]) -> Json:
    """Blank secret arguments in the model's reasoning, which is kept with its call."""
    if "providerOptions" not in part:
        return part
    return part | {"providerOptions": scrub(part["providerOptions"], secrets)}


def record_result(chat: Chat, use: ToolUse, output: Json) -> Flow[None]:
    """Record the result that a provider or a front end reports for a forwarded call."""
    call = use.call
    if call is None or call.run_id is None or call.state not in (State.FORWARDED, State.UNKNOWN):
        return
    if is_unknown(output) or is_failure(output):
        outcome = "unknown" if is_unknown(output) else "failed"
        report = results.ended(call.run_id, outcome, output_text(output))
    else:
        report = results.success(call.run_id, output.get("value"))
    use.call = yield from query(chat.ledger.calls.finish, call.id, report)
