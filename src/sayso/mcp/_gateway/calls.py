"""Taking one `tools/call` through the gate, and sending it to the server if it may run."""

import asyncio
import contextlib
from typing import Any

from sayso._core.errors import Error, InvalidInput, OutcomeUnknown, describe
from sayso._core.model.call import Call
from sayso._core.values import check_name, normalize_arguments, parse, same
from sayso._gate.context import RunState, Suspended
from sayso._gate.flow import aquery, run_async
from sayso._gate.outcome import Outcome, call_of
from sayso._gate.running.runner import CallRunner
from sayso._gate.running.waiting import warn
from sayso._gate.tools.tool import Tool
from sayso._system.lost_replies import may_be_lost
from sayso._system.terminal import visible
from sayso.mcp._upstream.base import LATE_RESULT_TIME, NoAnswer, NotSent
from sayso.mcp._wire import edit, jsonrpc
from sayso.mcp._wire.jsonrpc import Packet

from . import replies, server_tasks
from .catalog import ListingRefused
from .client_state import Caller, ClientState
from .replies import ServerError


class GatedCall:
    """One tool call. Its `caller` is how the client waits: on an open request, or on a task."""

    def __init__(self, client_state: ClientState, caller: Caller) -> None:
        self.caller = caller
        self.work: asyncio.Task[None] | None = None
        self.is_held = self.has_outcome = False
        self._client_state = client_state
        self._request = client_state.elicitations.without_answer(caller.request)
        self._sent = _arguments_of(self._request)
        self._is_claim = False
        self._running: Call | None = None
        self._in_flight: Packet | None = None
        self._give_up_timer: asyncio.TimerHandle | None = None
        self._is_cancelled = False
        self._reply: Packet | None = None
        self._schema: dict[str, Any] | None = None

    @property
    def is_running(self) -> bool:
        return self._running is not None

    def start(self, call: Call | None = None) -> asyncio.Task[None]:
        """Propose the call in the background. Given a `call` from the ledger, continue that one."""
        self.work = self._client_state.background.spawn(self._answer(call))
        return self.work

    def cancel(self, notice: Packet) -> None:
        """Handle the client's cancel.

        Before the run, it only ends the waiting. During the run, the outcome is unknown until the
        server answers.
        """
        if self._running is None:
            if self.work:
                self.work.cancel()
            return
        self._is_cancelled = True
        if self._in_flight and not self._give_up_timer:
            self._give_up_timer = asyncio.get_running_loop().call_later(
                LATE_RESULT_TIME,
                self._client_state.upstream.fail,
                self._in_flight,
                NoAnswer("it was cancelled while it ran"),
            )
            self._client_state.background.spawn(self._record_cancel(self._running))
            request_id = self._in_flight.id
            self._client_state.upstream.send(edit.put(notice, ("params", "requestId"), request_id))

    async def _record_cancel(self, call: Call) -> None:
        with contextlib.suppress(Error):
            await aquery(self._client_state.ledger.calls.cancel, call.id)

    async def _answer(self, call: Call | None) -> None:
        client_state, request = self._client_state, self._request
        runner = client_state.settings.runtime.runner(self._find_tool, match_retry=call is None)
        try:
            outcome = await self._follow(runner, call)
            self.has_outcome = True
            if not self.caller.is_listening:
                return  # the ledger keeps the outcome for a retry
            # Mark the outcome as collected before replying. Otherwise an identical call that
            # follows the reply at once would be taken for a retry.
            with contextlib.suppress(Error):
                await run_async(runner.collect(outcome))
            link = client_state.settings.link_to(outcome.request)
            reply = replies.for_outcome(request, outcome, self._reply, link)
            self.caller.finish(reply, outcome.call_id)
        except ListingRefused as refused:
            self.caller.finish(refused.reply)
        except (Error, NotSent) as error:
            self.caller.finish(replies.did_not_run(request, f"{str(error).rstrip('.')}."))
        except Exception as error:  # a client must never be left waiting
            warn(f"A tool call failed inside Sayso: {visible(describe(error))}")
            text = f"Sayso failed: {describe(error)}"
            self.caller.finish(jsonrpc.error(request.id, jsonrpc.INTERNAL_ERROR, text))

    async def _follow(self, runner: CallRunner, call: Call | None) -> Outcome:
        settings, self._is_claim = self._client_state.settings, call is not None
        if call is None:
            await self._client_state.elicitations.take_answer(self.caller.request)
            name = check_name(self._request.at("params", "name"), "A tool's name")
            flow = runner.run(name, self._sent, None, settings.scope, self.caller.place)
        else:
            flow = runner.resume(call)
        outcome = await run_async(flow)
        self._client_state.catalog.read_only.note(call_of(outcome))
        while outcome.state in replies.OPEN and self._reply is None:
            self.is_held = True
            call = await self.caller.hold(outcome)
            self.is_held = False
            if call is None:
                break
            outcome = await run_async(runner.resume(call))
        return outcome

    async def _find_tool(self, name: str) -> Tool:
        # Proposing may use the cached tool list. A claim must ask the server again.
        afresh, self._is_claim = self._is_claim, True
        meta = jsonrpc.protocol_meta(self._request)
        tool = await self._client_state.catalog.tool(name, meta, self._run, afresh=afresh)
        self._schema = tool.binder.schema
        return tool

    async def _run(self, arguments: dict[str, Any], state: RunState) -> Any:
        self._running = state.call
        self.caller.started(self._running)
        try:
            message = await self._client_state.two_phase.call(
                self._send, arguments, state, self._schema
            )
        except BaseException as error:
            self._reply = None  # it may be an envelope
            if isinstance(error, Suspended):
                self._running = None  # held again
            raise
        assert self._reply
        if message is not self._reply.message:
            self._reply = jsonrpc.packet(**message)
        result = message.get("result")
        if isinstance(result, dict) and not result.get("isError"):
            return result
        problem = jsonrpc.text_of(message)
        if self._is_cancelled:  # the error does not say how far the tool got
            raise OutcomeUnknown(f"it was cancelled while it ran ({problem})")
        if not isinstance(result, dict) and may_be_lost(jsonrpc.dig(message, "error", "code")):
            self._reply = None  # the error alone would invite the client to try again
            raise OutcomeUnknown(f"the MCP server gave no result ({problem})")
        raise ServerError(problem)

    async def _send(self, arguments: dict[str, Any]) -> jsonrpc.Message:
        """Send the call, and return its final reply.

        If the server asks the client for input, the same approval covers those rounds.
        """
        request: Packet | None = self._request
        while request:
            reply = await self._exchange(self._for_server(request, arguments))
            if task := server_tasks.created_by(request, reply):
                reply = await server_tasks.follow(self._client_state, self.caller, reply, task)
            if (
                not jsonrpc.is_stateless(request)
                or reply.at("result", "resultType") != "input_required"
            ):
                self._reply = reply
                return reply.message
            request = await self.caller.next_round(reply)
        raise ServerError("the server asked the client for input, and got none")

    def _for_server(self, request: Packet, arguments: dict[str, Any]) -> Packet:
        assert self._running
        about = request.id
        sent = self._sent if request is self._request else _arguments_of(request)
        # MCP forbids using an id twice, and a held call may outlive the request that made it.
        if self._running.request or self.caller.is_task or self._reply:
            request = edit.with_id(request, self._client_state.upstream.new_id())
        if isinstance(sent, InvalidInput) or not same(arguments, sent):
            request = edit.put(request, ("params", "arguments"), arguments)
        if self.caller.is_task and not server_tasks.are_offered(self._client_state, request):
            request = edit.drop(request, ("params", "task"))
        return request.on_stream_of(about)

    async def _exchange(self, request: Packet) -> Packet:
        if self._is_cancelled:
            raise ServerError("it was cancelled before its next step")
        self._in_flight = request
        try:
            return await self._client_state.upstream.exchange(request, self._schema)
        except NotSent as problem:
            raise ServerError(f"it was not delivered, as {problem}") from None
        except NoAnswer as problem:
            raise OutcomeUnknown(str(problem)) from None
        finally:
            if self._give_up_timer:
                self._give_up_timer.cancel()
            self._in_flight = self._give_up_timer = None


def _arguments_of(request: Packet) -> Any:
    """The arguments that the client sent, or an error if they can't be shown exactly."""
    try:
        arguments = parse(request.line, "arguments")["params"].get("arguments")
        return normalize_arguments({} if arguments is None else arguments)
    except InvalidInput as error:
        return error
