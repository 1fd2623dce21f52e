"""Receiving answers from Slack."""

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from sayso._core.errors import Forbidden, NotFound
from sayso._notifications import stored

from ._auth.body import read_body
from .replies import json_reply
from .state import state_of

router = APIRouter()

_LONGEST_FROM_SLACK = 256 * 1024


@router.post("/slack/{name:path}")
async def receive_from_slack(request: Request, name: str) -> Response:
    """Receive an interaction from Slack. Its signature is its only credential."""
    sender, ledger = state_of(request).sender, state_of(request).ledger
    channel = sender.channels.get(name)
    if "/" in name:  # a tenant's, as TENANT/NAME
        channel = await run_in_threadpool(stored.find, ledger, name, sender.inbox)
        if channel is None or channel.kind != "slack":  # the same answer as to a wrong signature
            raise Forbidden("This request is refused: its signature is wrong or too old.")
    if channel is None or channel.kind != "slack":
        raise NotFound("There is no Slack channel with that name in this server's settings.")
    from sayso._notifications.channels.slack.channel import Slack

    assert isinstance(channel, Slack)
    reply = await run_in_threadpool(
        channel.receive_signed,
        await read_body(request, _LONGEST_FROM_SLACK),
        request.headers.get("x-slack-request-timestamp"),
        request.headers.get("x-slack-signature"),
    )
    return json_reply(reply) if reply else Response()
