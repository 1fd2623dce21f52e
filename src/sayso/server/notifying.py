"""Sending notices from a server, and receiving answers from Slack."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from sayso._core.errors import Forbidden, NotFound
from sayso._notifications import stored
from sayso._notifications.config import load_channels
from sayso._notifications.delivery.sender import Sender

from ._auth.body import read_body
from .replies import json_reply

router = APIRouter()

_LONGEST_FROM_SLACK = 256 * 1024


def sender_of(app: FastAPI) -> Sender:
    """The app's sender.

    The first call reads the channels' settings, and raises if they are wrong.
    """
    if not hasattr(app.state, "sender"):
        channels = load_channels(app.state.channels_file, app.state.public_url)
        app.state.sender = Sender(app.state.shared.ledger, channels)
    sender: Sender = app.state.sender
    return sender


def link_to(app: FastAPI, url: str) -> None:
    """Make notices link to this URL, unless a public URL is set."""
    sender = sender_of(app)
    sender.inbox = sender.inbox or url.rstrip("/")
    for channel in sender.channels.values():
        channel.inbox = channel.inbox or url.rstrip("/")


@asynccontextmanager
async def sending(app: FastAPI) -> AsyncIterator[None]:
    sender = sender_of(app)
    await run_in_threadpool(sender.start)
    try:
        yield
    finally:
        await run_in_threadpool(sender.stop)


@router.post("/slack/{name:path}")
async def receive_from_slack(request: Request, name: str) -> Response:
    """Receive an interaction from Slack. Its signature is its only credential."""
    sender, ledger = sender_of(request.app), request.app.state.shared.ledger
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
