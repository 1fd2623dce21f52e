"""JSON-RPC messages. Each is parsed so that Sayso can inspect it, but relayed as its own bytes."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from sayso._core.errors import InvalidInput
from sayso._core.values import parse, truncate

from .key_case import misspelt

MAX_LINE = 64 * 1024 * 1024
PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
CONNECTION_CLOSED = -32000
HEADER_MISMATCH = -32020

Message = dict[str, Any]
Id = str | int

META = "io.modelcontextprotocol/"
VERSION = f"{META}protocolVersion"
CAPABILITIES = f"{META}clientCapabilities"
CANCELLED = "notifications/cancelled"
LENIENT_DECODER = json.JSONDecoder(parse_int=float)

_MEMBERS = frozenset({"method", "result", "error"})
_ENVELOPE = frozenset({"jsonrpc", "id", "method", "params"})
_decode_quickly = msgspec.json.Decoder().decode


class Packet:
    """A parsed message, together with the line that it is sent as. It is never changed."""

    __slots__ = ("about", "id", "line", "message", "method", "status")

    def __init__(
        self, line: bytes, message: Message, about: Id | None = None, status: int | None = None
    ) -> None:
        self.line, self.message = line, message
        self.about = about  # the id of the client's request that it belongs to, if known
        self.status = status  # the HTTP status that the server answered with
        self.method: Any = message.get("method")
        given = message.get("id")
        self.id: Id | None = given if type(given) is int else id_of(message)

    def on_stream_of(self, about: Id | None) -> "Packet":
        return Packet(self.line, self.message, about, self.status)

    def with_status(self, status: int) -> "Packet":
        return Packet(self.line, self.message, self.about, status)

    def at(self, *path: str) -> Any:
        return dig(self.message, *path)


class Refusal(Exception):
    """A client's message that can't be passed on safely."""

    def __init__(self, code: int, text: str, request_id: Id | None = None) -> None:
        super().__init__(text)
        self.reply = error(request_id, code, f"Sayso refused this message: {text}")


def too_large() -> Refusal:
    return Refusal(INVALID_REQUEST, f"it is over the limit of {MAX_LINE >> 20} MB.")


def id_in_use(request_id: Id | None) -> Refusal:
    return Refusal(INVALID_REQUEST, f"the id {request_id!r} is still in use.")


def read_from_client(line: bytes) -> Packet:
    """Parse a client's message. Refuses any that only a server might read as a tool call."""
    try:
        text = line.decode()
        message, end = _STRICT_DECODER.raw_decode(text)
        if end < len(text) and text[end:].strip(" \t\r\n"):
            raise ValueError
    except (ValueError, RecursionError):
        message = _parse_or_explain(line)
    if not isinstance(message, dict):
        raise Refusal(INVALID_REQUEST, "send one JSON object at a time, and no batches.")
    read = Packet(as_one_line(line), message)
    method, request_id = (read.method, read.id) if "method" in message else ("", None)
    if not _ENVELOPE.issuperset(message) and (advice := misspelt(message, _ENVELOPE)):
        raise Refusal(INVALID_REQUEST, advice, request_id)
    if not isinstance(method, str) or not method.isprintable():
        raise Refusal(INVALID_REQUEST, "its method must be plain text.", request_id)
    if method.strip().casefold() == "tools/call":
        _check_call(message, request_id)
    return read


def _parse_or_explain(line: bytes) -> Any:
    try:
        return parse(line, "its JSON", exact=False)
    except InvalidInput as problem:
        raise Refusal(PARSE_ERROR, str(problem), id_of(read_leniently(line))) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Message:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError
    return members


# `int` refuses NaN and Infinity.
_STRICT_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_constant=int)


def read_from_server(line: bytes) -> Packet | None:
    message = read_leniently(line)
    is_rpc = isinstance(message, dict) and not _MEMBERS.isdisjoint(message)
    return Packet(as_one_line(line), message) if is_rpc else None


def _check_call(message: Message, request_id: Id | None) -> None:
    if message["method"] != "tools/call" or request_id is None:
        problem = "a tool call needs the method tools/call and a string or integer id."
        raise Refusal(INVALID_REQUEST, problem, request_id)
    params = message.get("params")
    if not isinstance(params, dict) or not isinstance(params.get("name"), str):
        raise Refusal(INVALID_PARAMS, "a tool call needs params.name, as a string.", request_id)
    if advice := misspelt(params, ("name", "arguments")):
        raise Refusal(INVALID_REQUEST, advice, request_id)


def as_one_line(text: bytes) -> bytes:
    """Replace line breaks, which are only spaces to JSON but would end a message on stdio."""
    return text.strip().replace(b"\r", b" ").replace(b"\n", b" ") + b"\n"


def read_leniently(line: bytes) -> Any:
    try:
        return _decode_quickly(line)
    except (ValueError, RecursionError, msgspec.DecodeError):  # such as 1e400, or half a pair
        text = line.decode(errors="replace")
    for decode in (json.loads, LENIENT_DECODER.decode):
        try:
            return decode(text)
        except (json.JSONDecodeError, RecursionError):
            break
        except ValueError:  # an integer of more digits than Python reads
            continue
    return None


def dig(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def id_of(message: Any, member: str = "id") -> Id | None:
    value = message.get(member) if isinstance(message, dict) else None
    if type(value) is float and value.is_integer():
        return int(value)  # a JavaScript server answers 1.0 as 1
    return value if type(value) in (str, int) else None


def cancelled_id(notice: Packet) -> Id | None:
    """The id of the request that this message cancels, if it is a cancellation."""
    return id_of(notice.at("params"), "requestId") if notice.method == CANCELLED else None


def is_stateless(request: Packet) -> bool:
    return request.at("params", "_meta", VERSION) is not None


def protocol_meta(request: Packet) -> Message:
    """What each request must carry in the stateless revisions. Empty in the others."""
    if not is_stateless(request):
        return {}
    meta = request.at("params", "_meta")
    return {key: meta[key] for key in (VERSION, CAPABILITIES, f"{META}clientInfo") if key in meta}


def packet(**members: Any) -> Packet:
    message = {"jsonrpc": "2.0", **members}
    return Packet(json.dumps(message, separators=(",", ":")).encode() + b"\n", message)


def error(request_id: Id | None, code: int, text: str) -> Packet:
    return packet(id=request_id, error={"code": code, "message": text})


def result(request: Packet, value: Message) -> Packet:
    marked = {"resultType": "complete"} | value if is_stateless(request) else value
    return packet(id=request.id, result=marked)


def text_result(request: Packet, text: str) -> Packet:
    """A result with only text and `isError`. No other form is valid for every `outputSchema`."""
    return result(request, {"content": [{"type": "text", "text": text}], "isError": True})


def model_as_json(model: Any) -> Message:
    """An object of the MCP SDK as it would be sent."""
    data: Message = model.model_dump(mode="json", by_alias=True, exclude_none=True)
    return data


def text_of(reply: Message) -> str:
    try:
        if "error" in reply:
            return truncate(str(reply["error"]["message"]))
        return truncate(
            " ".join(each["text"] for each in reply["result"]["content"] if "text" in each)
        )
    except (LookupError, TypeError):
        return "its reply was not a tool result"


class Lines:
    """Cuts a stream of bytes into lines, in bounded memory."""

    def __init__(self) -> None:
        self._begun = bytearray()
        self._is_skipping = False

    def feed(self, chunk: bytes) -> Iterable[bytes | None]:
        """The lines that this chunk completes. None stands for a line that is over the limit."""
        ended = chunk.split(b"\n")
        rest = ended.pop()
        if rest or self._begun or self._is_skipping or len(chunk) > MAX_LINE:
            return self._joined(ended, rest)
        return ended

    def _joined(self, ended: list[bytes], rest: bytes) -> Iterator[bytes | None]:
        for line in ended:
            if self._begun:
                self._begun += line
                line, self._begun = bytes(self._begun), bytearray()
            if self._is_skipping:
                self._is_skipping = False
            else:
                yield line if len(line) <= MAX_LINE else None
        if rest and not self._is_skipping:
            self._begun += rest
            if len(self._begun) > MAX_LINE:
                self._begun, self._is_skipping = bytearray(), True
                yield None
