"""What the client is told of a call."""

from .._core.model import State
from .._core.values import clip
from .._gate.outcome import Outcome
from . import splicing, wire
from .wire import Packet

OPEN = (State.PENDING, State.APPROVED, State.RUNNING)
CALL_AGAIN = "Call again with exactly the same arguments to go on waiting; it runs only once."


class ServerError(Exception):
    """The server answered that the call failed."""


def for_outcome(request: Packet, outcome: Outcome, said: Packet | None, link: str | None) -> Packet:
    """`said` is the server's own reply, if the call ran just now."""
    if said is None and outcome.state is State.SUCCEEDED and isinstance(outcome.value, dict):
        said = wire.result(request, outcome.value)
    if said is None or (outcome.edit_notice and not isinstance(said.at("result", "content"), list)):
        text = status_of(outcome, link)
        return wire.text_result(request, f"{text} {CALL_AGAIN}" if outcome.state in OPEN else text)
    if outcome.edit_notice:
        content = [*said.at("result", "content"), {"type": "text", "text": outcome.edit_notice}]
        return splicing.put(said, ("result", "content"), content)
    return said


def status_of(outcome: Outcome, link: str | None) -> str:
    """It never names the command that approves: a model with a shell might run it."""
    if outcome.state is not State.PENDING:
        return outcome.message
    assert outcome.request
    where = f"at <{link}>" if link else "in Sayso's inbox, or in their terminal with `sayso watch`"
    return f"{outcome.message} They can answer request {outcome.request.id} {where}."


def did_not_run(request: Packet, why: str) -> Packet:
    return wire.text_result(
        request, f"{clip(request.at('params', 'name'), 100)} did not run: {why}"
    )


def text_of(reply: wire.Message) -> str:
    try:
        if "error" in reply:
            return clip(str(reply["error"]["message"]))
        return clip(" ".join(each["text"] for each in reply["result"]["content"] if "text" in each))
    except (LookupError, TypeError):
        return "its reply was not a tool result"
