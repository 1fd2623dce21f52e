"""JSON-RPC lines. A message is parsed to decide about it, and passed on as the bytes it was."""

import json
from typing import Any

from .._core.errors import InvalidInput
from .._core.values import parse

MAX_LINE = 64 * 1024 * 1024
PARSE_ERROR = -32700
INVALID_REQUEST = -32600
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
CONNECTION_CLOSED = -32000

Message = dict[str, Any]
Id = str | int

_PROTOCOL_META = "io.modelcontextprotocol/"


class Refusal(Exception):
    """A client's message that can't be passed on safely."""

    def __init__(self, code: int, text: str, request_id: Id | None = None) -> None:
        super().__init__(text)
        self.reply = error(request_id, code, f"Sayso refused this message: {text}")


def read_from_client(line: bytes) -> Message:
    """Refuse whatever a server might read as a tool call where we would not."""
    if len(line) > MAX_LINE:
        raise Refusal(INVALID_REQUEST, f"it is over the limit of {MAX_LINE >> 20} MB.")
    try:
        message = parse(line, "its JSON", exact=False)
    except InvalidInput as problem:
        raise Refusal(PARSE_ERROR, str(problem), id_of(read_leniently(line))) from None
    if not isinstance(message, dict):
        raise Refusal(INVALID_REQUEST, "send one JSON object on each line, and no batches.")
    request_id = id_of(message) if "method" in message else None
    _refuse_other_spellings(message, ("id", "method", "params"), request_id)
    method = message.get("method", "")
    if not isinstance(method, str) or not method.isprintable():
        raise Refusal(INVALID_REQUEST, "its method must be plain text.", request_id)
    if method.strip().casefold() == "tools/call":
        _check_call(message, request_id)
    return message


def _check_call(message: Message, request_id: Id | None) -> None:
    if message["method"] != "tools/call" or request_id is None:
        problem = "a tool call needs the method tools/call and a string or integer id."
        raise Refusal(INVALID_REQUEST, problem, request_id)
    params = message.get("params")
    if not isinstance(params, dict) or not isinstance(params.get("name"), str):
        raise Refusal(INVALID_PARAMS, "a tool call needs params.name, as a string.", request_id)
    _refuse_other_spellings(params, ("name", "arguments"), request_id)


def _refuse_other_spellings(
    members: Message, names: tuple[str, ...], request_id: Id | None
) -> None:
    # Go's JSON decoder, for one, takes "Method" for "method".
    for key in members:
        if key not in names and (name := key.partition("\0")[0].casefold()) in names:
            raise Refusal(INVALID_REQUEST, f"write the key {key!r} as {name!r}.", request_id)


def as_one_line(line: bytes) -> bytes:
    """To JSON a carriage return is a space, but some servers would end a message there."""
    return line.strip().replace(b"\r", b" ") + b"\n"


def read_leniently(line: bytes) -> Any:
    try:
        return json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def id_of(message: Any, member: str = "id") -> Id | None:
    value = message.get(member) if isinstance(message, dict) else None
    if type(value) is float and value.is_integer():
        return int(value)  # a JavaScript server answers 1.0 as 1
    return value if type(value) in (str, int) else None


def protocol_meta(message: Message) -> Message:
    """What each request must carry in the stateless revisions. Empty in the others."""
    params = message.get("params")
    meta = params.get("_meta") if isinstance(params, dict) else None
    if not isinstance(meta, dict) or f"{_PROTOCOL_META}protocolVersion" not in meta:
        return {}
    return {key: value for key, value in meta.items() if key.startswith(_PROTOCOL_META)}


def encode(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def error(request_id: Id | None, code: int, text: str) -> bytes:
    return encode({"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": text}})


def result(request: Message, value: Any) -> bytes:
    return encode({"jsonrpc": "2.0", "id": request["id"], "result": value})


def text_result(request: Message, text: str) -> bytes:
    """Always `isError` and text alone: nothing else is valid for every `outputSchema`."""
    value: Message = {"content": [{"type": "text", "text": text}], "isError": True}
    if protocol_meta(request):
        value["resultType"] = "complete"
    return result(request, value)
