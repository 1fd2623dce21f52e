"""A tenant's own notification channels."""

from typing import Literal

import msgspec
from fastapi import Request
from starlette.responses import Response

from sayso._contract.bodies import Body, Label, Labels, Text
from sayso._notifications.service import Notifications
from sayso._notifications.status import Status
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Admin
from sayso.server.replies import json_reply
from sayso.server.state import state_of

from .openapi import documented
from .shared import api_router

router = api_router("Channels")


class ChannelBody(Body, frozen=True, kw_only=True):
    """A channel's settings. They are stored sealed, and no route returns them."""

    type: Literal["webhook", "ntfy", "slack"]
    url: Text | None = None
    secret: Label | None = None
    token: Label | None = None
    priority: int | None = None
    bot_token: Label | None = None
    signing_secret: Label | None = None
    channel: Label | None = None
    direct: bool | None = None
    tools: Labels | None = None
    agents: Labels | None = None
    approvers: Labels | None = None
    per_minute: int | None = None
    private: bool | None = None


@router.get("/channels", **documented(list[Status]))
def list_channels(caller: Admin) -> Response:
    """The status of each of the tenant's channels or, for the operator, of the server's."""
    return json_reply(Notifications(caller.ledger).statuses())


@router.put("/channels/{name}", status_code=204, **documented(None, ChannelBody))
def put_channel(
    request: Request, caller: Admin, name: str, given: FromBody[ChannelBody]
) -> Response:
    """Add or replace a channel. It is told of the tenant's requests from now on."""
    fields = msgspec.structs.asdict(given).items()
    settings = {key: list(v) if type(v) is tuple else v for key, v in fields if v is not None}
    Notifications(caller.ledger).put(name, settings)
    state_of(request).sender.start()
    return Response(status_code=204)


@router.delete("/channels/{name}", status_code=204, **documented())
def remove_channel(caller: Admin, name: str) -> Response:
    Notifications(caller.ledger).remove(name)
    return Response(status_code=204)
