"""`resume` and `propose`: the two halves of a chat loop, on a history of model messages."""

from dataclasses import dataclass, field
from typing import Any

from sayso._core.durations import Duration, seconds
from sayso._core.errors import InvalidInput
from sayso._core.model.call import Request, State
from sayso._gate.flow import Flow, query, run_async, run_sync
from sayso._gate.gate import Gate
from sayso._gate.runtime import GateRuntime
from sayso.protocols._validation import Json

from .chat import Chat, Decider
from .history import History
from .record import record_reply, record_result
from .resume import Resumption, RunCall
from .running import run_detached, run_in_place
from .toolbox import Toolbox, runs_at_provider


@dataclass(frozen=True)
class Turn:
    """The state of a conversation after `propose` or `resume`."""

    messages: list[dict[str, Any]]
    """The history, up to date. Send it to the model if `needs_model`, and else to the client. If it
    holds a yes for a provider's tool, send it to the model only once, with retries off."""
    needs_model: bool
    """No call is open, and the model has something to answer."""
    pending: list[Request]
    """The requests that wait for a person."""
    notices: list[str] = field(default_factory=list)
    """Show these to the user. Each names a call that they approved and that did not run."""


def resume(
    gate: Gate,
    messages: list[dict[str, Any]],
    *,
    chat: str,
    user: str,
    tenant: str | None = None,
    decider: Decider = None,
    wait: Duration = 30,
) -> Turn:
    """Act on the approval responses in a history that came back from the client.

    This records the user's decisions, runs the approved calls, and returns the updated history. The
    client is not trusted: a response counts only for a request that `propose` made in this user's
    chat, with the same arguments.

    If `gate` may not decide, as behind a server, `decider` records the decisions. `wait` is how
    long to wait for a call that is running somewhere else.
    """
    return run_sync(_resume(Chat(gate, chat, user, decider, tenant), messages, wait, run_in_place))


async def aresume(
    gate: Gate,
    messages: list[dict[str, Any]],
    *,
    chat: str,
    user: str,
    tenant: str | None = None,
    decider: Decider = None,
    wait: Duration = 30,
) -> Turn:
    """The async version of `resume`. If it is cancelled, a tool that has started keeps running."""
    return await run_async(
        _resume(Chat(gate, chat, user, decider, tenant), messages, wait, run_detached)
    )


def propose(
    gate: Gate,
    messages: list[dict[str, Any]],
    reply: list[dict[str, Any]],
    *,
    chat: str,
    user: str,
    tenant: str | None = None,
    browser_tools: list[dict[str, Any]] | None = None,
    wait: Duration = 30,
) -> Turn:
    """Add the model's `reply` to `messages`, and take its tool calls through the gate.

    Allowed calls run at once, and held ones get an approval request in the history. `reply` must
    come from the model, and never from a client. `browser_tools` is the page's `sayso.tools()`.
    """
    flow = _propose(
        Chat(gate, chat, user, None, tenant), messages, reply, browser_tools, wait, run_in_place
    )
    return run_sync(flow)


async def apropose(
    gate: Gate,
    messages: list[dict[str, Any]],
    reply: list[dict[str, Any]],
    *,
    chat: str,
    user: str,
    tenant: str | None = None,
    browser_tools: list[dict[str, Any]] | None = None,
    wait: Duration = 30,
) -> Turn:
    """The async version of `propose`."""
    flow = _propose(
        Chat(gate, chat, user, None, tenant), messages, reply, browser_tools, wait, run_detached
    )
    return await run_async(flow)


def page_toolbox(runtime: GateRuntime, names: list[str] | None, declared: Any) -> Toolbox:
    """A toolbox that accepts only page tools from `defineTool`.

    Only AG-UI can take plain front-end tools, since other formats can't hide a call from the client
    until it is approved.
    """
    toolbox = Toolbox(runtime, names, declared)
    for tool in toolbox:
        if tool.origin == "browser" and tool.server:
            raise InvalidInput(f"tools: {tool.name!r} was not made by defineTool. Define it there.")
    return toolbox


def _resume(chat: Chat, messages: list[Json], wait: Duration, run_call: RunCall) -> Flow[Turn]:
    timeout = seconds(wait, "wait", zero=True)
    resumption = Resumption(chat, History(messages), Toolbox(chat.runtime), timeout, run_call)
    yield from resumption.flow()
    return _turn(resumption)


def _propose(
    chat: Chat,
    messages: list[Json],
    reply: list[Json],
    declared: list[Json] | None,
    wait: Duration,
    run_call: RunCall,
) -> Flow[Turn]:
    timeout, history = seconds(wait, "wait", zero=True), History(messages)
    toolbox = page_toolbox(chat.runtime, None, declared)
    handed = [use for step in history.steps()[-1:] for use in step.uses if use.result is None]
    content, calls = yield from record_reply(chat, toolbox, reply)
    history.add({"role": "assistant", "content": content}, "reply")
    for use in handed:
        if use.result:
            yield from query(chat.locate, use)
            if use.call and runs_at_provider(use.call):
                yield from record_result(chat, use, use.result["output"])
    resumption = Resumption(chat, history, toolbox, timeout, run_call, calls)
    yield from resumption.flow()
    return _turn(resumption)


def _turn(resumption: Resumption) -> Turn:
    calls = [use.call for use in resumption.waiting if use.call]
    return Turn(
        messages=resumption.history.messages(),
        needs_model=resumption.needs_model,
        pending=[call.request for call in calls if call.request and call.state is State.PENDING],
        notices=resumption.notices,
    )
