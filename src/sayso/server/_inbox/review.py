"""Deciding many requests in one step: a table for each tool, and a result for each row."""

from collections import defaultdict
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter
from fastapi import Request as HTTPRequest
from msgspec import Meta
from starlette.responses import Response

from sayso._contract.bodies import MOST_DECISIONS, Body, Label, Text
from sayso._core.errors import Error, InvalidInput, NotFound
from sayso._core.model.background import context_of
from sayso._core.model.call import Request, RequestState
from sayso._core.model.commands import read_vote
from sayso._core.model.decision import Verdict
from sayso._core.rules.rulings import describe_needs
from sayso._core.values import canonical
from sayso._system.terminal import visible
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Caller, Person
from sayso.server.replies import json_reply

from .rendering import render

router = APIRouter()

Ids = Annotated[tuple[Label, ...], Meta(max_length=MOST_DECISIONS)]

_NEEDS_ITS_CARD = "It asks for an answer of your own, so approve it on its card."


class Selection(Body, frozen=True, kw_only=True):
    ids: Ids
    drafted: Ids = ()  # those that the reader has begun to answer, whose work must not be lost


class Answers(Body, frozen=True, kw_only=True):
    verdict: Verdict
    reason: Text | None = None
    ids: Ids


class Column(NamedTuple):
    """`is_argument` keeps an argument from being taken for one of Sayso's own facts."""

    name: str
    is_argument: bool = False


class Row(NamedTuple):
    request: Request
    cells: dict[Column, Any]
    obstacle: str | None  # why it can't be approved together with others


class Table(NamedTuple):
    """Requests for one tool. Each value is either in a column or in `shared`."""

    rows: list[Row]
    columns: list[Column]
    shared: dict[Column, Any]


@router.post("/review/tables")
def tables(request: HTTPRequest, caller: Person, given: FromBody[Selection]) -> Response:
    by_tool: dict[tuple[str | None, str], list[Request]] = defaultdict(list)
    left_out = []
    for each in _visible_requests(caller, given.ids):
        if each.state is RequestState.PENDING and each.id not in given.drafted:
            by_tool[each.server, each.name].append(each)
        else:
            left_out.append(each)
    found = [_table_of(requests, caller) for requests in by_tool.values()]
    return render(request, "review.html", tables=found, left_out=left_out)


@router.post("/review")
def decide(caller: Person, given: FromBody[Answers]) -> Response:
    """Decide each request by itself, and say what became of it."""
    vote = read_vote(given.verdict, reason=given.reason)
    results: dict[str, Request | Error] = {}
    if given.verdict == "approve":
        for each in _visible_requests(caller, given.ids):
            if obstacle := _obstacle(each):
                results[each.id] = InvalidInput(obstacle)
    rest = [each for each in dict.fromkeys(given.ids) if each not in results]
    decided = caller.ledger.requests.decide_many([(each, vote) for each in rest])
    results.update(zip(rest, decided, strict=True))
    return json_reply({each: _in_words(each, result) for each, result in results.items()})


def _visible_requests(caller: Caller, ids: tuple[str, ...]) -> list[Request]:
    found = []
    for request_id in dict.fromkeys(ids):
        with suppress(NotFound):
            found.append(caller.ledger.requests.get(request_id))
            if found[-1].id != request_id:
                raise InvalidInput(f"{request_id!r} is only part of a request's id.")
    return found


def _obstacle(request: Request) -> str | None:
    return None if request.payload_schema is None else _NEEDS_ITS_CARD


def _table_of(requests: list[Request], caller: Caller) -> Table:
    rows = [Row(each, _cells_of(each, caller), _obstacle(each)) for each in requests]
    columns, shared = [], {}
    for column in dict.fromkeys(column for row in rows for column in row.cells):
        texts = {canonical(row.cells[column]) if column in row.cells else None for row in rows}
        if len(texts) == 1:
            shared[column] = rows[0].cells[column]
        else:
            columns.append(column)
    return Table(rows, sorted(columns, key=lambda column: not column.is_argument), shared)


def _cells_of(request: Request, caller: Caller) -> dict[Column, Any]:
    facts = {
        "It asks": request.message,
        "About": request.metadata,
        "Tenant": caller.foreign(request.tenant),
        "Agent": request.agent,
        "For": request.user,
        "Folder": request.description if request.origin == "hook" else None,
        "Context": context_of(request.background) or None,
        "Needs": describe_needs(request.requirements) or "1 approval",
    }
    cells = {Column(name, is_argument=True): value for name, value in request.arguments.items()}
    return cells | {Column(name): value for name, value in facts.items() if value is not None}


def _in_words(request_id: str, result: Request | Error) -> dict[str, str]:
    if isinstance(result, Error):
        why = str(result).replace(f"Request {request_id}", "It")
        return {"outcome": "refused", "why": visible(why.replace(f"request {request_id}", "it"))}
    if result.state is RequestState.PENDING:
        why = f"In all, it needs {describe_needs(result.requirements)}."
        return {"outcome": "counted", "why": visible(why)}
    return {"outcome": result.outcome, "why": ""}
