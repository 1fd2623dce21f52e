"""The replies that tell a client what became of a call."""

from sayso._core.model.call import State
from sayso._core.values import truncate
from sayso._gate.outcome import Outcome
from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

OPEN = (State.PENDING, State.APPROVED, State.RUNNING)
CALL_AGAIN = "Call again with exactly the same arguments to go on waiting; it runs only once."


class ServerError(Exception):
    """The server answered that the call failed."""


def for_outcome(
    request: Packet, outcome: Outcome, reply: Packet | None, link: str | None
) -> Packet:
    """The reply for an outcome. `reply` is the server's own, if the call ran just now."""
    if reply is None and outcome.state is State.SUCCEEDED and isinstance(outcome.value, dict):
        reply = jsonrpc.result(request, outcome.value)
    if reply is None or (
        outcome.edit_notice and not isinstance(reply.at("result", "content"), list)
    ):
        text = status_of(outcome, link)
        return jsonrpc.text_result(
            request, f"{text} {CALL_AGAIN}" if outcome.state in OPEN else text
        )
    if outcome.edit_notice:
        content = [*reply.at("result", "content"), {"type": "text", "text": outcome.edit_notice}]
        return edit.put(reply, ("result", "content"), content)
    return reply


def status_of(outcome: Outcome, link: str | None) -> str:
    """The text for the model.

    It never names `sayso approve`, which a model with a shell could run.
    """
    if outcome.state is not State.PENDING:
        return outcome.message
    assert outcome.request
    where = f"at <{link}>" if link else "in Sayso's inbox, or in their terminal with `sayso watch`"
    return f"{outcome.message} They can answer request {outcome.request.id} {where}."


def did_not_run(request: Packet, why: str) -> Packet:
    return jsonrpc.text_result(
        request, f"{truncate(request.at('params', 'name'), 100)} did not run: {why}"
    )
