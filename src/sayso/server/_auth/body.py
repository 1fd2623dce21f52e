"""Reading a request's body strictly, within limits."""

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
from sayso._core.errors import InvalidInput
from sayso._core.model.background import MAX_CONTEXT
from sayso._core.schemas import MAX_PAYLOAD
from sayso._core.values import MAX_BYTES, RESULT_TOO_LARGE, normalize, parse, too_large, truncate
from sayso._system.bodies import MAX_BODY, whole_body

PROMPT_BODY = 0.2  # seconds; after a slower body, the caller is authenticated again

_LIMITS = {"context": MAX_CONTEXT, "payload": MAX_PAYLOAD, "resultText": MAX_BODY}
_CHECKED_FIRST = 256 * 1024  # in a larger body, sizes are checked before it is parsed
_START = 3 * MAX_BYTES // 2  # enough to show that a field is too large, even with some spaces
_PART = 1 << 20


class JSONBody:
    """A dependency that reads a body by the same strict rules as any other JSON."""

    def __init__(self, kind: type) -> None:
        self.kind = kind

    async def __call__(self, request: Request) -> Any:
        began = time.monotonic()
        async with _body_of(request, _checking_start(request.stream()), MAX_BODY) as content:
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
        for name, value in document.items():
            if name != "result" and value is not None and type(value) is not bool:
                document[name] = normalize(value, truncate(name, 40), _limit_of(name))
        try:
            return msgspec.convert(document, self.kind)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise _invalid(error) from None

    def _within_limits(self, content: bytes) -> bytes:
        """Check each field's size before parsing, which can take 30 times as much memory."""
        try:
            fields = msgspec.structs.asdict(msgspec.json.decode(content, type=_unparsed(self.kind)))
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise _invalid(error) from None
        given = {name: raw for name, raw in fields.items() if raw}
        if len(content) - sum(map(len, given.values())) > MAX_BYTES:
            raise _invalid("a field appears twice. Send it once")
        result = given.pop("result", b"")
        for name, raw in given.items():
            _check_size(name, memoryview(raw))
        if _is_over(memoryview(result), MAX_BYTES):
            return msgspec.json.encode(_result_not_kept(RESULT_TOO_LARGE) | given)
        return content


def _invalid(problem: Exception | str) -> InvalidInput:
    return InvalidInput(f"The body is not valid: {truncate(str(problem), 300)}.")


def _limit_of(name: str) -> int:
    return _LIMITS.get(name, MAX_BYTES)


def _check_size(name: str, text: memoryview) -> None:
    limit = _limit_of(name)
    if name != "result" and _is_over(text, limit):
        raise too_large(truncate(name, 40), limit)


async def _checking_start(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Pass on a body, but refuse it once one field fills its start, as the rest is slow to read."""
    start = bytearray()
    async for chunk in chunks:
        if len(start) < _START:
            start += chunk
            if len(start) >= _START:
                _check_start(memoryview(start))
        yield chunk


def _check_start(start: memoryview) -> None:
    names = _names_in(start[:_CHECKED_FIRST])
    if names and names == _names_in(start):  # so the last of them spans all that follows
        _check_size(names[-1], start[_CHECKED_FIRST:])


class _Name:
    """A type that msgspec does not know, so that it passes each key to a hook as it reads it."""


def _names_in(start: memoryview) -> list[str]:
    """The names of the fields that begin in the first part of a body."""
    names = []

    def note(_: type, name: str) -> _Name:
        names.append(name)
        return _Name()

    with contextlib.suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        msgspec.json.decode(start, type=dict[_Name, msgspec.Raw], dec_hook=note)
    return names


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
        least += len(part) - 5  # the margin is for an escape that is split between two parts
        if b"\\" in part:
            least -= 5 * part.count(b"\\u") + part.count(b"\\/")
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
    return _result_not_kept("it is not JSON that can be kept exactly") | document


def _result_not_kept(why: str) -> dict[str, Any]:
    return {"outcome": "succeeded", "reason": why}


if TYPE_CHECKING:
    T = TypeVar("T")
    FromBody = Annotated[T, JSONBody]
else:

    class FromBody:
        """`FromBody[Kind]` marks the parameter of a route that is read from the JSON body."""

        def __class_getitem__(cls, kind):
            return Annotated[kind, Depends(JSONBody(kind))]


async def read_body(request: Request, limit: int) -> bytes:
    async with _body_of(request, request.stream(), limit) as content:
        return content


@contextlib.asynccontextmanager
async def _body_of(
    request: Request, chunks: AsyncIterator[bytes], limit: int
) -> AsyncIterator[bytes]:
    try:
        async with whole_body(chunks, request.headers.get("content-length"), limit) as body:
            yield body
    except ClientDisconnect:
        raise InvalidInput("The body was cut short.") from None
