"""Reading a request's body and query strictly, within limits."""

import contextlib
import functools
import json
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import msgspec
from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from sayso._contract.bodies import FinishBody
from sayso._core.errors import InvalidInput, suggest
from sayso._core.model.background import MAX_CONTEXT
from sayso._core.schemas import MAX_PAYLOAD
from sayso._core.values import MAX_BYTES, normalize, parse, truncate
from sayso._system.bodies import whole_body

MAX_BODY = 32 * 1024 * 1024  # arguments as sent and as validated, with room for escapes
_LIMITS = {"context": MAX_CONTEXT, "payload": MAX_PAYLOAD, "resultText": MAX_BODY}
_CHECKED_FIRST = 256 * 1024  # in a larger body, sizes are checked before it is parsed
_PART = 1 << 20
PROMPT_BODY = 0.2  # seconds; after a slower body, the caller is authenticated again


async def known_query(request: Request) -> None:
    """Refuse unknown query parameters, since a misspelt filter would seem to have been applied."""
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    known.append("tenant")  # every route takes it, and it is applied when the caller is admitted
    for name in request.query_params:
        if name not in known:
            hint = suggest(name, known)
            raise InvalidInput(f"This route has no query parameter {truncate(name, 60)!r}. {hint}")
        if len(request.query_params.getlist(name)) > 1:
            raise InvalidInput(f"The query parameter {name} is given twice. Give it once.")


class JSONBody:
    """A dependency that reads a body by the same strict rules as any other JSON."""

    def __init__(self, kind: type) -> None:
        self.kind = kind

    async def __call__(self, request: Request) -> Any:
        began = time.monotonic()
        async with _body_of(request, MAX_BODY) as content:
            # Otherwise a client could send its body slowly, and act after it was revoked.
            if time.monotonic() - began > PROMPT_BODY and hasattr(request.state, "authenticate"):
                await request.state.authenticate(request)
            if len(content) < 16_384:
                return self._convert(content)
            return await run_in_threadpool(self._convert, content)

    def _convert(self, content: bytes) -> Any:
        if len(content) > _CHECKED_FIRST:
            content = self._within_limits(content)
        try:
            document = parse(content or b"{}", "the body")
        except InvalidInput:
            if self.kind is not FinishBody or (document := _without_result(content)) is None:
                raise
        if not isinstance(document, dict) or len(document) > 100:
            raise InvalidInput("The body must be a JSON object with the documented fields.")
        # A result is left unchecked, so that a bad one can't lose the record of the run.
        checked = {}
        for name, value in document.items():
            limit = MAX_BODY if name == "resultText" else MAX_BYTES
            key = normalize(name, "a field's name")
            checked[key] = (
                value if name == "result" else normalize(value, truncate(name, 40), limit)
            )
        try:
            return msgspec.convert(checked, self.kind)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise InvalidInput(f"The body is not valid: {truncate(str(error), 300)}.") from None

    def _within_limits(self, content: bytes) -> bytes:
        """Check each field's size before parsing, which can take 30 times as much memory."""
        try:
            fields = msgspec.structs.asdict(msgspec.json.decode(content, type=_unparsed(self.kind)))
        except (msgspec.DecodeError, RecursionError) as error:
            raise InvalidInput(f"The body is not valid: {truncate(str(error), 300)}.") from None
        given = {name: raw for name, raw in fields.items() if raw}
        if len(content) - sum(map(len, given.values())) > MAX_BYTES:
            raise InvalidInput("The body is not valid: a field appears twice. Send it once.")
        for name, raw in given.items():
            most = _LIMITS.get(name, MAX_BYTES)
            if not _is_over(memoryview(raw), most):
                continue
            limit = f"over the limit of {f'{most >> 20} MB' if most >> 20 else f'{most >> 10} kB'}"
            if name != "result":
                raise InvalidInput(f"{name}: {limit}. Pass a reference to large data.")
            del given["result"]  # drop the result, but keep the record that the tool ran
            return msgspec.json.encode({"outcome": "succeeded", "reason": f"it is {limit}"} | given)
        return content


@functools.cache
def _unparsed(kind: type) -> Any:
    """A body's type, with each field left as the JSON text that was sent."""
    names = [field.encode_name for field in msgspec.structs.fields(kind)]
    fields = [(name, msgspec.Raw, msgspec.Raw()) for name in names]
    return msgspec.defstruct(kind.__name__, fields, forbid_unknown_fields=True)


def _is_over(text: memoryview, limit: int) -> bool:
    """Whether JSON text is surely over a limit, even once its spaces and escapes are removed."""
    least = 0
    for start in range(0, len(text) if len(text) > limit else 0, _PART):
        part = bytes(text[start : start + _PART]).translate(None, b" \t\r\n")
        # An escape that is split between two parts is missed, and the margin allows for it.
        least += len(part) - 5 * part.count(b"\\u") - part.count(b"\\/") - 5
        if least > limit:
            return True
    return False


def _without_result(content: bytes) -> dict[str, Any] | None:
    """A report without its result, for when that is not strict JSON. The run is still recorded."""
    try:
        document = dict(json.loads(content))
        del document["result"]
    except (KeyError, RecursionError, TypeError, ValueError):
        return None
    return {"outcome": "succeeded", "reason": "it is not JSON that can be kept exactly"} | document


if TYPE_CHECKING:
    T = TypeVar("T")
    FromBody = Annotated[T, JSONBody]
else:

    class FromBody:
        """`FromBody[Kind]` marks the parameter of a route that is read from the JSON body."""

        def __class_getitem__(cls, kind):
            return Annotated[kind, Depends(JSONBody(kind))]


async def read_body(request: Request, limit: int) -> bytes:
    async with _body_of(request, limit) as content:
        return content


@contextlib.asynccontextmanager
async def _body_of(request: Request, limit: int) -> AsyncIterator[bytes]:
    try:
        async with whole_body(
            request.stream(), request.headers.get("content-length"), limit
        ) as body:
            yield body
    except ClientDisconnect:
        raise InvalidInput("The body was cut short.") from None
