"""A live server, scripted models, and the real JavaScript clients."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from tests.support import eventually
from tests.support.node import node_modules

NODE = Path(__file__).parent / "node"
ANA = {"chat": "t1", "user": "ana"}


@contextmanager
def serving(build):
    """Serve `build(url)` on a free loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(build(url), log_config=None, ws="none", timeout_graceful_shutdown=2)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: server.started)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(30)


def chat_routes(server):
    """The tests' sign-in is a query parameter."""

    async def vercel(request):
        query = request.query_params
        major = int(query["major"]) if "major" in query else None
        return await server.vercel(request, user=query.get("user", "ana"), major=major)

    async def ag_ui(request):
        return await server.ag_ui(request, user=request.query_params.get("user", "ana"))

    return [Route("/vercel", vercel, methods=["POST"]), Route("/ag-ui", ag_ui, methods=["POST"])]


def user(text="go"):
    return {"role": "user", "content": text}


def call(name, tool_call_id="c0", **arguments):
    return {"type": "tool-call", "toolCallId": tool_call_id, "toolName": name, "input": arguments}


def hosted(approval_id="mcpr_1", **arguments):
    return [
        call("mcp.shop.refund", "p0", **arguments) | {"providerExecuted": True},
        {"type": "tool-approval-request", "approvalId": approval_id, "toolCallId": "p0"},
    ]


def response(request, approved=True, **more):
    approval_id = getattr(request, "id", request)
    part = {"type": "tool-approval-response", "approvalId": approval_id, "approved": approved}
    return {"role": "tool", "content": [part | more]}


def parts_of(messages, kind):
    lists = (each["content"] for each in messages if isinstance(each["content"], list))
    return [part for content in lists for part in content if part["type"] == kind]


def outputs(messages):
    return [part["output"] for part in parts_of(messages, "tool-result")]


def final_states(ledger):
    with ledger.connect() as connection:
        return [each.state for each in reversed(connection.calls.list())]


class Model:
    """Gives its `replies` in order, then says "Done."; `heard` is what it was sent."""

    def __init__(self):
        self.replies = []
        self.heard = []

    async def __call__(self, messages, tools):
        self.heard.append(messages)
        self.tools = tools
        reply = self.replies.pop(0) if self.replies else ["Done."]
        if isinstance(reply, Exception):
            raise reply
        for part in reply:
            yield part


class Provider:
    """A scripted OpenAI endpoint. Like the real one, it runs a hosted call when it gets a yes."""

    def __init__(self):
        self.replies = []
        self.requests = []
        self.ran = []
        self.failures = 0
        self.error = None
        self.ending = [{"type": "response.completed", "response": {}}]

    def app(self, _):
        return Starlette(
            routes=[
                Route("/responses", self._responses, methods=["POST"]),
                Route("/chat/completions", self._completions, methods=["POST"]),
            ]
        )

    def items(self, kind):
        return [item for item in self.requests[-1]["input"] if item.get("type") == kind]

    async def _responses(self, request):
        self.requests.append(await request.json())
        if self.failures:
            self.failures -= 1
            return JSONResponse({"error": {"message": "key sk-123 is overloaded"}}, 500)
        asked = {item["id"]: item for item in self.items("mcp_approval_request")}
        output = []
        for answer in self.items("mcp_approval_response"):
            item = asked.pop(answer["approval_request_id"])
            if answer["approve"]:
                self.ran.append(json.loads(item["arguments"]))
                ran = {"type": "mcp_call", "id": "mcp_1", "approval_request_id": item["id"]}
                ending = {"error": self.error} if self.error else {"output": "refunded"}
                output.append(item | ran | ending)
        assert not asked, "the API refuses a request without its response"
        made, answered = (self.items(kind) for kind in ("function_call", "function_call_output"))
        assert [item["call_id"] for item in made] == [item["call_id"] for item in answered]
        reply = self.replies.pop(0) if self.replies else []
        events = [{"type": "response.output_item.done", "item": item} for item in output + reply]
        if not reply:
            events.append({"type": "response.output_text.delta", "delta": "Done."})
        return _stream([*events, *self.ending])

    async def _completions(self, request):
        self.requests.append(await request.json())
        deltas = self.replies.pop(0) if self.replies else [{"content": "Do"}, {"content": "ne."}]
        choices = (each.get("choice", {"delta": each}) for each in deltas)
        return _stream({"choices": [{"index": 0} | choice]} for choice in choices)


def _stream(events):
    lines = [f"data: {json.dumps(event)}\n\n" for event in events]
    return StreamingResponse(iter(lines), media_type="text/event-stream")


REFUND = {
    "type": "mcp_approval_request",
    "id": "mcpr_1",
    "server_label": "shop",
    "name": "refund",
    "arguments": '{"order":7}',
}
TRANSFER = {
    "type": "function_call",
    "call_id": "call_1",
    "name": "transfer",
    "arguments": '{"amount":5000}',
}


class Clients:
    """The npm clients, in one Node process. Each command answers when its client is at rest."""

    def __init__(self):
        node_modules(NODE)
        self._process = subprocess.Popen(
            ["node", NODE / "clients.js"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __call__(self, command, **options):
        print(json.dumps({"command": command, **options}), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline())
        assert "crash" not in reply, reply["crash"]
        return reply

    def close(self):
        self._process.kill()
        self._process.communicate()
