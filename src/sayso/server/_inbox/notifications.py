"""Notifications in the inbox: the web app, push to devices, and each channel's status."""

from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Request
from msgspec import Meta
from starlette.responses import FileResponse, JSONResponse, Response

from sayso._contract.bodies import Body
from sayso._core.errors import Forbidden
from sayso._notifications.channels.push import Push
from sayso._notifications.service import Notifications
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Admin, Person
from sayso.server.replies import json_reply
from sayso.server.state import own_url, state_of

from .rendering import render

router = APIRouter()

_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")


class Subscription(Body, frozen=True, kw_only=True):
    endpoint: Annotated[str, Meta(max_length=2048)]
    p256dh: Annotated[str, Meta(max_length=100)]
    auth: Annotated[str, Meta(max_length=100)]


@router.get("/manifest.webmanifest")
def manifest(request: Request) -> Response:
    icons = [
        {"src": f"static/app-{size}.png", "sizes": f"{size}x{size}", "purpose": "any maskable"}
        for size in (192, 512)
    ]
    home = f"{request.scope.get('root_path', '')}/"
    app = {
        "name": "Sayso",
        "description": "Approve, edit or deny what an AI agent is about to do.",
        **dict.fromkeys(("id", "start_url", "scope"), home),
        "display": "standalone",
        "background_color": "#f7f7f9",
        "icons": icons,
    }
    return JSONResponse(app, media_type="application/manifest+json")


@router.get("/worker.js")
def worker() -> Response:
    """The service worker.

    It is served from the root, as it controls only the pages below its URL.
    """
    return FileResponse(Path(__file__).parent / "static/worker.js", media_type="text/javascript")


@router.get("/notifications")
def notifications(request: Request, caller: Person) -> Response:
    own = Notifications(caller.ledger)
    return render(
        request,
        "notifications.html",
        caller=caller,
        is_admin=caller.is_admin,
        address=own_url(request),
        push=_push(request),
        devices=own.devices(),
        channels=own.statuses(),
        failures=own.failures(),
    )


@router.post("/notifications/devices")
def subscribe(request: Request, caller: Person, given: FromBody[Subscription]) -> Response:
    if not (push := _push(request)):
        raise Forbidden("Push is turned off in this server's settings.")
    device = push.subscribe(
        caller.name,
        given.endpoint,
        given.p256dh,
        given.auth,
        label=_label(request.headers.get("user-agent", "")),
        tenant=caller.token.tenant,
        credential=caller.token.lineage,
        origin=f"https://{request.url.hostname}",
    )
    state_of(request).sender.start()
    state_of(request).sender.refresh()
    return json_reply({"id": device})


@router.post("/notifications/devices/{device}/remove")
def unsubscribe(caller: Person, device: str) -> Response:
    Notifications(caller.ledger).remove_device(device)
    return Response(status_code=204)


@router.post("/notifications/channels/{name}/test")
def test(request: Request, caller: Person, name: str) -> Response:
    sender = state_of(request).sender
    said = Notifications(caller.ledger).test(name, sender.channels, sender.inbox)
    return json_reply({"message": said})


@router.post("/notifications/channels/{name}/{action}")
def manage(caller: Admin, name: str, action: Literal["retry", "dismiss", "forget"]) -> Response:
    Notifications(caller.ledger).manage(name, action)
    said = {"retry": "Trying again.", "dismiss": "Dismissed.", "forget": "The channel is removed."}
    return json_reply({"message": said[action]})


def _push(request: Request) -> Push | None:
    channels = state_of(request).sender.channels.values()
    return next((each for each in channels if isinstance(each, Push)), None)


def _label(user_agent: str) -> str:
    browser = next((name for mark, name in _BROWSERS.items() if mark in user_agent), "A browser")
    system = next((name for name in _SYSTEMS if name in user_agent), None)
    return f"{browser} on {system}" if system else browser
