"""The auditor's routes: exports, the change log and the public keys."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

from fastapi import Query
from starlette.responses import Response, StreamingResponse

from sayso._contract.records import LoggedChange
from sayso._receipts.csv import Sheet, csv_lines
from sayso._receipts.period import Period
from sayso.server._auth.caller import Admin, Anyone
from sayso.server.replies import json_reply

from .openapi import documented
from .shared import Limit, api_router

router = api_router("Auditing")

_CHUNK = 128 * 1024
_TEXT = {"schema": {"type": "string"}}
_EXPORT = documented()
_EXPORT["responses"][200] = {"content": {"application/jsonl": _TEXT, "text/csv": _TEXT}}


@router.get("/keys", **documented(dict[str, Any]))
def get_keys(caller: Anyone) -> Response:
    """The keys that verify receipts, as a JWKS. `/.well-known/jwks.json` needs no token."""
    return json_reply(caller.ledger.public_keys())


@router.get("/export", response_class=StreamingResponse, **_EXPORT)
def get_export(
    caller: Admin,
    since: str | None = None,
    until: str | None = None,
    form: Annotated[Literal["jsonl", "csv"], Query(alias="format")] = "jsonl",
    sheet: Sheet = "calls",
) -> Response:
    """The calls and changes from `since` up to `until`. Only JSON Lines can be verified."""
    rest = caller.ledger.audit.export(Period.parse(since, until))
    # So that an early failure still gets an error status.
    lines = itertools.chain([next(rest)], rest)
    if form == "jsonl":
        return StreamingResponse(_chunks(lines), media_type="application/jsonl")
    return StreamingResponse(
        _chunks(csv_lines(map(json.loads, lines), sheet)),
        headers={"Content-Disposition": f'attachment; filename="sayso-{sheet}.csv"'},
        media_type="text/csv",
    )


def _chunks(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Join lines into chunks.

    Starlette reads each item on a thread, so single lines would be slow.
    """
    chunk = bytearray()
    for line in lines:
        chunk += line
        if len(chunk) >= _CHUNK:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


@router.get("/changes", **documented(list[LoggedChange]))
def list_changes(
    caller: Admin,
    kind: Annotated[str | None, Query(pattern="^[a-z_]{1,60}$")] = None,
    since: str | None = None,
    until: str | None = None,
    before: Annotated[int | None, Query(ge=1, le=2**62)] = None,
    limit: Limit = 100,
) -> Response:
    """Changes to policy, people, tokens, grants and pauses, and refusals, the newest first.

    For the next page, pass the last `number` as `before`.
    """
    return json_reply(caller.ledger.audit.changes(kind, Period.parse(since, until), limit, before))
