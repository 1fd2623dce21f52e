"""The chat endpoint, which resumes the turn, asks the model, gates its calls and streams it all."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from sayso._core.durations import Duration, seconds
from sayso._core.errors import Error, InvalidInput
from sayso._core.model.call import State
from sayso._gate.flow import aquery, run_async
from sayso._gate.gate import Gate, runtime_of
from sayso.protocols._formats import ag_ui as _ag_ui
from sayso.protocols._formats import vercel as _vercel
from sayso.protocols._formats.completions import UnfinishedReply
from sayso.protocols._turns.api import page_toolbox
from sayso.protocols._turns.chat import Chat, Decider
from sayso.protocols._turns.history import History, ToolUse
from sayso.protocols._turns.record import record_reply, record_result
from sayso.protocols._turns.results import write_call
from sayso.protocols._turns.resume import Resumption
from sayso.protocols._turns.running import detach, run_detached
from sayso.protocols._turns.toolbox import Toolbox
from sayso.protocols._validation import Json, identifier

from .http import as_events, error_response, read_json

Model = Callable[[list[Json], list[Json]], AsyncIterator[str | Json]]

_HEARTBEAT = 15.0
_HEADERS = {"cache-control": "no-cache", "x-accel-buffering": "no"}


class ClientStream(Protocol):
    """A front end's wire format. Each method yields what to send at one point of a turn."""

    def start(self) -> Iterator[Json]: ...
    def start_step(self) -> Iterator[Json]: ...
    def text(self, delta: str) -> Iterator[Json]: ...
    def call(self, use: ToolUse) -> Iterator[Json]: ...
    def update(self, use: ToolUse) -> Iterator[Json]: ...
    def finish(self, waiting: list[ToolUse]) -> Iterator[Json | str]: ...
    def fail(self, text: str) -> Iterator[Json | str]: ...


class _Options(NamedTuple):
    model: Model
    system: list[Json]  # the messages that go before every history
    wait: float
    max_steps: int


class ChatServer:
    """Answers a chat front end with `model`, and passes every tool call through `gate`.

    `model(messages, tools)` is an async generator of text and parts, such as `OpenAIChat`.
    `instructions` is its system message. `tools` names the gate's tools that it may use, and the
    default is all of them. `decider` and `wait` are the same as for `resume`. One HTTP request
    calls the model at most `max_steps` times.
    """

    def __init__(
        self,
        gate: Gate,
        model: Model,
        *,
        instructions: str | None = None,
        tools: Iterable[str] | None = None,
        decider: Decider = None,
        wait: Duration = 30,
        max_steps: int = 20,
    ) -> None:
        if not callable(model):
            raise InvalidInput("model must be an async generator function, or like OpenAIChat.")
        if type(max_steps) is not int or max_steps < 1:
            raise InvalidInput(f"max_steps must be a whole number from 1, not {max_steps!r}.")
        self._gate = gate
        system = [{"role": "system", "content": instructions}] if instructions else []
        self._tools = (
            None if tools is None else [runtime_of(gate).find_tool(name).name for name in tools]
        )
        self._decider = decider
        self._options = _Options(model, system, seconds(wait, "wait", zero=True), max_steps)

    async def vercel(
        self, request: Request, *, user: str, tenant: str | None = None, major: int | None = None
    ) -> Response:
        """Answer a request from the Vercel AI SDK's `useChat`.

        `major` is the SDK's major version, 6 or 7. By default, Sayso infers it from the history.
        """
        if major not in (6, 7, None):
            raise InvalidInput(f"major must be 6 or 7, not {major!r}.")
        try:
            body = await read_json(request)
            chat = Chat(self._gate, identifier(body, "id", ""), user, self._decider, tenant)
            toolbox = page_toolbox(chat.runtime, self._tools, body.get("tools"))
            history, stream = _vercel.read(body, major)
            return self._respond(chat, history, toolbox, stream, _vercel.HEADERS)
        except Error as error:
            return error_response(error)

    async def ag_ui(self, request: Request, *, user: str, tenant: str | None = None) -> Response:
        """Answer a request from an AG-UI `HttpAgent`."""
        try:
            body = await read_json(request)
            chat = Chat(self._gate, identifier(body, "threadId", ""), user, self._decider, tenant)
            toolbox = Toolbox(chat.runtime, self._tools, body.get("tools"))
            history, stream = await aquery(_ag_ui.read, body, chat)
            return self._respond(chat, history, toolbox, stream, {})
        except Error as error:
            return error_response(error)

    def _respond(
        self,
        chat: Chat,
        history: History,
        toolbox: Toolbox,
        stream: ClientStream,
        headers: dict[str, str],
    ) -> Response:
        first = Resumption(chat, history, toolbox, self._options.wait, run_detached)
        events = as_events(self._stream(chat, toolbox, first, stream))
        return StreamingResponse(events, headers=_HEADERS | headers, media_type="text/event-stream")

    async def _stream(
        self, chat: Chat, toolbox: Toolbox, first: Resumption, stream: ClientStream
    ) -> AsyncIterator[Json | str | None]:
        """Stream a turn. It runs as its own task, so a client that leaves can't cut off a call."""
        queue: asyncio.Queue[Json | str | None] = asyncio.Queue()
        exchange = _Exchange(self._options, chat, toolbox, stream, queue.put_nowait)
        detach(exchange.run(first)).add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while True:
                try:
                    async with asyncio.timeout(_HEARTBEAT):
                        chunk = await queue.get()
                except TimeoutError:
                    yield None
                    continue
                if chunk is None:
                    return
                yield chunk
        finally:
            exchange.has_client_left = True


class _Exchange:
    """The work for one HTTP request: resume, then call the model until a call is held."""

    def __init__(
        self,
        options: _Options,
        chat: Chat,
        toolbox: Toolbox,
        stream: ClientStream,
        put: Callable[[Json | str], None],
    ) -> None:
        self._options = options
        self._chat = chat
        self._toolbox = toolbox
        self._client = stream
        self._put = put
        self.has_client_left = False

    async def run(self, turn: Resumption) -> None:
        self._send(self._client.start())
        try:
            await self._resume(turn)
            for _ in range(self._options.max_steps):
                if not turn.needs_model or not (following := await self._step(turn)):
                    break
                await self._resume(turn := following)
            self._send(self._client.finish(turn.waiting))
        except UnfinishedReply as error:
            logging.getLogger("sayso").warning("In chat %r: %s", self._chat.id, error)
            self._send(self._client.fail(str(error)))
        except Exception:
            # A provider's error may quote keys or prompts, so it goes only to the log.
            logging.getLogger("sayso").exception("A turn of chat %r failed.", self._chat.id)
            self._send(self._client.fail("The assistant could not answer. Try again."))

    async def _resume(self, turn: Resumption) -> None:
        await run_async(turn.flow())
        for use in (*turn.abandoned, *turn.open):
            self._send(self._client.update(use))
        for notice in turn.notices:
            self._send(self._client.text(f"{notice}\n\n"))

    async def _step(self, turn: Resumption) -> Resumption | None:
        """Get and record one model reply. None if the client left before it could see it."""
        options, history = self._options, turn.history
        handed = {use.id: use for use in turn.open if use.is_answered and not use.ending}
        if self.has_client_left and not handed:
            return None
        self._send(self._client.start_step())
        reply = await self._reply(options.system + history.messages(), handed)
        if self.has_client_left:
            return None
        content, calls = await run_async(record_reply(self._chat, self._toolbox, reply))
        history.add({"role": "assistant", "content": content}, "reply")
        turn = Resumption(self._chat, history, self._toolbox, options.wait, run_detached, calls)
        for use in turn.open:
            use.call = calls.get(use.id)
            self._send(self._client.call(use))
        return turn

    async def _reply(self, messages: list[Json], handed: dict[str, ToolUse]) -> list[Json]:
        reply: list[Json] = []
        text: list[str] = []
        parts = self._options.model(messages, self._toolbox.for_model())
        try:
            async for part in parts:
                if isinstance(part, str) or part.get("type") == "text":
                    text.append(part if isinstance(part, str) else part["text"])
                    self._send(self._client.text(text[-1]) if text[-1] else ())
                elif part.get("type") == "tool-result" and part["toolCallId"] in handed:
                    # Record it now, so that the receipt does not depend on the rest of the reply.
                    use = handed.pop(part["toolCallId"])
                    await run_async(record_result(self._chat, use, part["output"]))
                    use.finish(part["output"])
                    if use.call and use.call.state is State.UNKNOWN:
                        write_call(use, use.call)
                    self._send(self._client.update(use))
                else:
                    reply.append(part)
                if self.has_client_left and not handed:
                    break
        finally:
            close: Any = getattr(parts, "aclose", None)
            if close:
                await close()
        return [{"type": "text", "text": "".join(text)}, *reply] if any(text) else reply

    def _send(self, chunks: Iterable[Json | str]) -> None:
        for chunk in chunks:
            self._put(chunk)
