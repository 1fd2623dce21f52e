"""One `tools/call`, from the client's request to its reply."""

import asyncio
import contextlib
from typing import Any, NamedTuple

from .._core.errors import Error, InvalidInput, OutcomeUnknown
from .._core.model import State
from .._core.values import clip, label, normalize_arguments, parse, same
from .._gate.attempt import Attempt
from .._gate.context import AsyncContext, Suspended
from .._gate.effects import adrive, query
from .._gate.outcome import Outcome
from .._gate.session import Scope, Session
from .._gate.tool import Tool
from . import wire
from .catalog import Catalog
from .two_phase import Phases
from .upstream import Gone, Reply, Upstream

_LISTING_TIME = 10.0
_LATE_RESULT_TIME = 120.0


class Route(NamedTuple):
    """What all calls through one gateway share."""

    session: Session
    upstream: Upstream
    catalog: Catalog
    scope: Scope
    place: str
    wait: float
    phases: Phases


class ServerError(Exception):
    """The server answered that the call failed."""


class GatedCall:
    def __init__(self, route: Route, line: bytes, request: wire.Message) -> None:
        self._route = route
        self._line = line
        self._request = request
        self._name: str = request["params"]["name"]
        self._sent = self._arguments()
        self._attempt = Attempt(route.session, self._find_tool, route.wait, match_retry=True)
        self._listed = False
        self._call_id: str | None = None
        self._patience: asyncio.Timeout | None = None
        self._reply: Reply | None = None
        self._schema: dict[str, Any] | None = None
        self.upstream_id: wire.Id | None = None
        self.is_cancelled = False

    @property
    def is_forwarded(self) -> bool:
        return self._call_id is not None

    @property
    def is_held(self) -> bool:
        return self._attempt.is_held and not self.is_forwarded

    async def answer(self) -> bytes | None:
        """The reply, or None if the client no longer wants one."""
        route = self._route
        try:
            outcome = await adrive(
                self._attempt.run(
                    label(self._name, "A tool's name"), self._sent, None, route.scope, route.place
                )
            )
        except Error as error:
            return self._did_not_run(str(error))
        except Gone:
            return self._did_not_run("the MCP server exited.")
        except TimeoutError:
            return self._did_not_run("the MCP server did not list its tools in time. Call again.")
        if self.is_cancelled:
            return None  # and the outcome is kept for a retry
        # First, or an identical call sent straight after the reply would pass for a retry.
        with contextlib.suppress(Error):
            await adrive(self._attempt.collect(outcome))
        return self._reply_for(outcome)

    async def cancel_in_mid_run(self) -> None:
        """The outcome is now unknown, unless the server still answers."""
        self.is_cancelled = True
        if self._patience:
            self._patience.reschedule(asyncio.get_running_loop().time() + _LATE_RESULT_TIME)
            with contextlib.suppress(Error):
                await adrive(query(self._route.session.service.cancel, self._call_id))

    async def _find_tool(self, name: str) -> Tool:
        # The first look may use the cache. A later one is a claim, and checks the server itself.
        afresh, self._listed = self._listed, True
        catalog, meta = self._route.catalog, wire.protocol_meta(self._request)
        async with asyncio.timeout(_LISTING_TIME):
            entry = await catalog.entry(name, meta, afresh=afresh)
        if self._route.upstream.is_gone:
            raise Gone
        tool = catalog.tool(name, entry, self._forward)
        self._schema = tool.binder.schema
        return tool

    async def _forward(self, arguments: dict[str, Any], context: AsyncContext) -> Any:
        self._call_id = context.call_id
        try:
            message = await self._route.phases.call(self._send, arguments, context, self._schema)
        except BaseException as error:
            self._reply = None  # it may be an envelope
            if isinstance(error, Suspended):
                self._call_id = None  # held again
            raise
        assert self._reply
        if message is not self._reply.message or self.upstream_id != self._request["id"]:
            message = message | {"id": self._request["id"]}
            self._reply = Reply(wire.encode(message), message)
        result = message.get("result")
        if isinstance(result, dict) and not result.get("isError"):
            return result
        problem = text_of(message)
        if self.is_cancelled:  # "cancelled" says nothing of how far it got
            raise OutcomeUnknown(f"it was cancelled while it ran ({problem})")
        raise ServerError(problem)

    async def _send(self, arguments: dict[str, Any]) -> wire.Message:
        request, line, upstream = self._request, self._line, self._route.upstream
        # MCP forbids using an id twice, so a later phase goes under one of our own.
        self.upstream_id = request["id"] if self.upstream_id is None else upstream.new_id()
        if self.upstream_id != request["id"] or not same(arguments, self._sent):
            params = request["params"] | {"arguments": arguments}
            line = wire.encode(request | {"id": self.upstream_id, "params": params})
        try:
            async with asyncio.timeout(None) as self._patience:
                self._reply = await upstream.exchange(self.upstream_id, line)
        except Gone:
            raise OutcomeUnknown("the MCP server exited before it answered") from None
        except TimeoutError:
            raise OutcomeUnknown("it was cancelled while it ran") from None
        finally:
            self._patience = None
        return self._reply.message

    def _arguments(self) -> Any:
        """What the client sent, or the reason why it can't be shown exactly."""
        try:
            arguments = parse(self._line, "arguments")["params"].get("arguments")
            return normalize_arguments({} if arguments is None else arguments)
        except InvalidInput as error:
            return error

    def _reply_for(self, outcome: Outcome) -> bytes:
        if self._reply and not outcome.edit_notice:
            return self._reply.line
        result = self._reply.message.get("result") if self._reply else None
        if result is None and outcome.state is State.SUCCEEDED:
            result = outcome.value
        if isinstance(result, dict):
            content = result.get("content")
            if outcome.edit_notice and isinstance(content, list):
                result = result | {
                    "content": [*content, {"type": "text", "text": outcome.edit_notice}]
                }
            return wire.result(self._request, result)
        text = outcome.message
        if outcome.state in (State.PENDING, State.APPROVED, State.RUNNING):
            text += (
                " Call again with exactly the same arguments to go on waiting; it runs only once."
            )
        return wire.text_result(self._request, text)

    def _did_not_run(self, why: str) -> bytes:
        return wire.text_result(self._request, f"{clip(self._name, 100)} did not run: {why}")


def text_of(reply: wire.Message) -> str:
    try:
        if "error" in reply:
            return clip(str(reply["error"]["message"]))
        return clip(" ".join(each["text"] for each in reply["result"]["content"] if "text" in each))
    except (LookupError, TypeError):
        return "its reply was not a tool result"
