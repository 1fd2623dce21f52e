"""Reading a request's JSON, and answering with an error or a stream."""

import json
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import Response

from sayso._core.errors import Conflict, Error, Forbidden, InvalidInput, NotFound
from sayso._core.values import parse
from sayso._system.bodies import MAX_BODY, TooLarge, whole_body
from sayso.protocols._validation import Json, present

_STATUS = {InvalidInput: 400, Forbidden: 403, NotFound: 404, Conflict: 409}


class Refused(Error):
    def __init__(self, status: int, kind: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind


async def read_json(request: Request) -> Json:
    # Another site's form can post text with the user's cookies, but not JSON.
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise Refused(415, "unsupported_media_type", "Send Content-Type: application/json.")
    declared = request.headers.get("content-length")
    try:
        async with whole_body(request.stream(), declared, MAX_BODY) as body:
            value = parse(body, "The body")
    except TooLarge:
        raise Refused(413, "too_large", f"The body is over {MAX_BODY >> 20} MB.") from None
    if not isinstance(value, dict):
        raise InvalidInput("The body must be a JSON object.")
    return value


def json_response(value: object, status: int = 200) -> Response:
    headers = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
    return Response(json.dumps(value), status, headers, "application/json")


def error_response(error: Error) -> Response:
    if isinstance(error, Refused):
        return json_response({"error": {"code": error.kind, "message": str(error)}}, error.status)
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 503)
    # Other errors describe the server's own files, which a page should not see.
    message = "Approvals are unavailable. Try again shortly." if status == 503 else str(error)
    problem = present(code=error.code, message=message, field=getattr(error, "field", None))
    return json_response({"error": problem}, status)


async def as_events(chunks: AsyncIterator[Json | str | None]) -> AsyncIterator[str]:
    """Server-sent events. None is a comment, which keeps a quiet connection open."""
    async for chunk in chunks:
        if chunk is None:
            yield ": waiting\n\n"
        else:
            yield f"data: {chunk if isinstance(chunk, str) else json.dumps(chunk)}\n\n"
