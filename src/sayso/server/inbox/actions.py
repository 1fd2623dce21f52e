"""What the inbox's buttons do."""

from typing import Annotated, Literal

from fastapi import APIRouter
from msgspec import UNSET, Meta
from starlette.responses import Response

from ..._core.errors import Error
from ..._service.wire import Body, DecisionBody, Text
from ..api.people import decide_as
from ..context import Person, body
from ..replies import json_reply
from .forms import read_form

router = APIRouter()


class Answer(Body, frozen=True, kw_only=True):
    verdict: Literal["approve", "deny"]
    reason: Text | None = None
    fields: list[tuple[int, str]] = []  # noqa: RUF012 (msgspec copies it)


class Answers(Body, frozen=True, kw_only=True):
    verdict: Literal["approve", "deny"]
    reason: Text | None = None
    ids: Annotated[list[str], Meta(max_length=100)]


@router.post("/requests/{request_id}/answer")
def answer(caller: Person, request_id: str, given: Annotated[Answer, body(Answer)]) -> Response:
    request = caller.service.request(request_id)
    arguments, payload = None, UNSET
    if given.verdict == "approve":
        arguments, payload = read_form(request, dict(given.fields))
    decision = DecisionBody(
        verdict=given.verdict, reason=given.reason, arguments=arguments, payload=payload
    )
    decided = decide_as(caller, request.id, decision)
    return json_reply({"id": decided.id, "state": decided.state})


@router.post("/review")
def answer_several(caller: Person, given: Annotated[Answers, body(Answers)]) -> Response:
    """Each is decided on its own, so one that has moved on does not hold up the rest."""
    decision = DecisionBody(verdict=given.verdict, reason=given.reason)
    problems = []
    for request_id in given.ids:
        try:
            decide_as(caller, request_id, decision)
        except Error as error:
            problems.append(str(error))
    return json_reply({"decided": len(given.ids) - len(problems), "problems": problems})
