"""An MCP server and its authorization server, both on the official SDK.

It serves Streamable HTTP at /mcp and HTTP+SSE at /sse behind a sign-in, and the same two under
/open without one. Tests read its `state` at /test, and change it with a POST.
"""

import asyncio
import json
import secrets
import socket
import time

import uvicorn
from mcp.server.auth import provider as oauth
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.requests import Request
from starlette.responses import JSONResponse

SCOPES = ["tools", "admin"]
START = {"lifetime": 3600, "answer": "allow", "hang_up": False, "documents": {}}
START |= {"ran": [], "issued": [], "seen": []}
state = json.loads(json.dumps(START))
listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
ORIGIN = f"http://127.0.0.1:{listener.getsockname()[1]}"


class KnownClient(OAuthClientInformationFull):
    def validate_redirect_uri(self, redirect_uri):
        return redirect_uri


class Provider:
    """It approves each sign-in at once, and a refresh token works only once."""

    def __init__(self):
        known = KnownClient(
            client_id="known",
            client_secret="the-client-secret",
            token_endpoint_auth_method="client_secret_post",
            scope=" ".join(SCOPES),
        )
        self.clients, self.codes, self.access, self.refresh = {"known": known}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        state["seen"].append("authorize")
        if state["answer"] == "refuse":
            raise oauth.AuthorizeError("access_denied")
        if state["answer"] == "wait":
            return f"{ORIGIN}/test"
        code = secrets.token_hex()
        self.codes[code] = oauth.AuthorizationCode(
            code=code,
            expires_at=time.time() + 60,
            client_id=client.client_id,
            **params.model_dump(exclude={"state"}),
        )
        return oauth.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, client, code):
        return self.issue(client, self.codes.pop(code.code).scopes)

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        state["seen"].append("refresh")
        return self.issue(client, self.refresh.pop(token.token).scopes)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        state["seen"].append("revoke")

    def issue(self, client, scopes):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        state["issued"] += [access, refresh]
        of = {"client_id": client.client_id, "scopes": scopes}
        ends = int(time.time() + state["lifetime"] + 1)
        self.access[access] = oauth.AccessToken(token=access, expires_at=ends, **of)
        self.refresh[refresh] = oauth.RefreshToken(token=refresh, **of)
        return OAuthToken(
            access_token=access,
            refresh_token=refresh,
            expires_in=state["lifetime"],
            scope=" ".join(scopes),
        )


def with_tools(server):
    @server.tool()
    def pay(amount: int) -> str:
        state["ran"].append(amount)
        return f"Paid {amount}"

    @server.tool()
    def close_account() -> str:
        state["ran"].append("close")
        return "Closed"

    @server.tool()
    def whoami() -> str:
        return f"You sent {get_access_token().token}"

    return server


def protected(path):
    settings = AuthSettings(
        issuer_url=ORIGIN,
        resource_server_url=ORIGIN + path,
        validate_token_resource=False,
        required_scopes=["tools"],
        client_registration_options=ClientRegistrationOptions(enabled=True, default_scopes=SCOPES),
        revocation_options=RevocationOptions(enabled=True),
    )
    return with_tools(MCPServer("bank", auth=settings, auth_server_provider=provider))


provider, streams = Provider(), set()
bank, open_bank = protected("/mcp"), with_tools(MCPServer("bank"))
apps = {
    "/open/mcp": open_bank.streamable_http_app(streamable_http_path="/open/mcp"),
    "/open/": open_bank.sse_app(sse_path="/open/sse", message_path="/open/messages/"),
    ("/sse", "/messages/", "/.well-known/oauth-protected-resource/sse"): protected(
        "/sse"
    ).sse_app(),
    "/": bank.streamable_http_app(),
}


async def hang_up():
    """End every stream of the older transport, and with it the session."""
    for stream in streams:
        stream.cancel()
    await asyncio.sleep(0.1)


async def control(request):
    if request.method == "POST":
        asked = await request.json()
        if asked.pop("reset", False):
            state.update(json.loads(json.dumps(START)))
        for kind in asked.pop("forget", ()):
            getattr(provider, kind).clear()
        if asked.get("hang_up") is True:
            await hang_up()
        state.update(asked)
    return JSONResponse(state)


async def app(scope, receive, send):
    request, path = Request(scope, receive), scope["path"]
    if path == "/test":
        return await (await control(request))(scope, receive, send)
    if path in state["documents"]:
        return await JSONResponse(state["documents"][path])(scope, receive, send)
    body = await request.body()
    token = provider.access.get(request.headers.get("authorization", "").removeprefix("Bearer "))
    if b'"close_account"' in body and token and "admin" not in token.scopes:
        challenge = {"www-authenticate": 'Bearer error="insufficient_scope", scope="admin"'}
        return await JSONResponse({}, 403, challenge)(scope, receive, send)
    if path.endswith("/sse"):
        streams.add(asyncio.current_task())
    if b'"tools/call"' in body and state["hang_up"] == "in a call":
        await hang_up()
        return await JSONResponse({}, 202)(scope, receive, send)
    unread = [{"type": "http.request", "body": body}]

    async def replay():
        return unread.pop() if unread else await receive()

    chosen = next(each for prefix, each in apps.items() if path.startswith(prefix))
    return await chosen(scope, replay, send)


async def serve():
    config = uvicorn.Config(app, log_level="critical", lifespan="off", timeout_graceful_shutdown=1)
    async with bank.session_manager.run(), open_bank.session_manager.run():
        print(f"{ORIGIN}/mcp", flush=True)
        await uvicorn.Server(config).serve([listener])


if __name__ == "__main__":
    asyncio.run(serve())
