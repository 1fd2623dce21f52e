"""Chats, for clients that connect late. The shapes and verbs follow ECA's remote API."""

from typing import Annotated

import msgspec
from fastapi import Query
from fastapi import Request as HTTPRequest
from starlette.responses import Response

from sayso._contract.records import Chat, Role
from sayso._core.errors import InvalidInput, NotFound
from sayso._core.model.call import Request
from sayso._core.model.commands import Approve, Deny, Vote
from sayso._core.record import Record
from sayso.server._auth.caller import Anyone, Caller, Person
from sayso.server.replies import json_reply
from sayso.server.state import state_of

from .openapi import documented
from .shared import CURSOR_HEADER, Limit, api_router

router = api_router("Chats")

Offset = Annotated[int, Query(ge=0, le=10**9)]


class ChatNotFound(NotFound):
    code = "chat_not_found"


class ToolCallNotFound(NotFound):
    code = "tool_call_not_found"


class ChatSnapshot(Chat, frozen=True, kw_only=True):
    pending_tool_calls: list[Request]
    cursor: str  # pass it to `/events` to follow on from this snapshot


class Session(Record, frozen=True, kw_only=True):
    name: str
    tenant: str | None = None  # the token's
    role: Role
    version: str
    chats: list[Chat]
    cursor: str


@router.get("/session", **documented(Session))
def get_session(request: HTTPRequest, caller: Anyone, limit: Limit = 100) -> Response:
    """Who you are, and the first page of `/chats`."""
    cursor = str(state_of(request).feed.cursor())
    listed = caller.ledger.chats.list(0, limit)
    role, version = caller.token.role, request.app.version
    return json_reply(
        Session(
            name=caller.name,
            tenant=caller.token.tenant,
            role=role,
            version=version,
            chats=listed,
            cursor=cursor,
        )
    )


@router.get("/chats", **documented(list[Chat]))
def list_chats(
    request: HTTPRequest, caller: Anyone, offset: Offset = 0, limit: Limit = 100
) -> Response:
    """Chats with pending requests first, and then the most recently updated."""
    cursor = str(state_of(request).feed.cursor())
    return json_reply(caller.ledger.chats.list(offset, limit), headers={CURSOR_HEADER: cursor})


@router.get("/chats/{chat_id:path}", **documented(ChatSnapshot))
def get_chat(request: HTTPRequest, caller: Anyone, chat_id: str) -> Response:
    """A chat, with every request that is pending in it."""
    cursor = str(state_of(request).feed.cursor())
    chat, *others = _named(caller, chat_id)
    if others:
        raise InvalidInput(f"Several tenants have a chat {chat_id!r}. Name one with ?tenant=.")
    listed = caller.ledger.within(chat.tenant).requests.list(chat=chat_id)
    # For a chat without a tenant, the operator's list still has every tenant's requests.
    pending = [each for each in listed if each.tenant == chat.tenant]
    fields = msgspec.structs.asdict(chat)
    fields["pending_approval_count"] = len(pending)
    return json_reply(ChatSnapshot(**fields, pending_tool_calls=pending, cursor=cursor))


@router.post("/chats/{chat_id:path}/approve/{request_id}", status_code=204, **documented())
def approve(caller: Person, chat_id: str, request_id: str) -> Response:
    """Approve a request. `request_id` is the `id` of one of the chat's `pendingToolCalls`."""
    return _decide(caller, chat_id, request_id, Approve())


@router.post("/chats/{chat_id:path}/reject/{request_id}", status_code=204, **documented())
def reject(caller: Person, chat_id: str, request_id: str) -> Response:
    return _decide(caller, chat_id, request_id, Deny())


def _decide(caller: Caller, chat_id: str, request_id: str, vote: Vote) -> Response:
    _named(caller, chat_id)
    try:
        request = caller.ledger.requests.get(request_id)
    except (InvalidInput, NotFound):
        request = None
    if request is None or (request.id, request.chat_id) != (request_id, chat_id):
        raise ToolCallNotFound(f"The chat has no request {request_id!r}.")
    caller.ledger.requests.decide(request.id, vote)
    return Response(status_code=204)


def _named(caller: Caller, chat_id: str) -> list[Chat]:
    if not (found := caller.ledger.chats.named(chat_id)):
        raise ChatNotFound(f"There is no chat {chat_id!r}.")
    return found
