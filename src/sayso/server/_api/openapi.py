"""The OpenAPI document, from the same types that read the bodies and write the replies."""

from typing import Any

import msgspec
from fastapi import FastAPI

from sayso.server.replies import ErrorReply

_REFERENCE = "#/components/schemas/{name}"
_described: list[Any] = [ErrorReply]


def documented(
    reply: Any = None, body: type | None = None, *, public: bool = False
) -> dict[str, Any]:
    """The options for a route's decorator that document its reply and its body."""
    extra: dict[str, Any] = {"security": []} if public else {}
    if body:
        extra["requestBody"] = {"content": _content(body)}
    responses: dict[int | str, Any] = {
        "4XX": {"description": "Refused. Nothing was changed.", "content": _content(ErrorReply)},
        503: {
            "description": "The ledger or the policy can't be used.",
            "content": _content(ErrorReply),
        },
    }
    if reply:
        responses[200] = {"content": _content(reply)}
    return {"responses": responses, "openapi_extra": extra, "response_model": None}


def _content(kind: Any) -> dict[str, Any]:
    _described.append(kind)
    [schema], _ = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    return {"application/json": {"schema": schema}}


def describe_api(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        if "security" not in document:
            _, schemas = msgspec.json.schema_components(_described, ref_template=_REFERENCE)
            bearer = {"bearer": {"type": "http", "scheme": "bearer"}}
            document["components"] = {"schemas": schemas, "securitySchemes": bearer}
            document["security"] = [{"bearer": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]
