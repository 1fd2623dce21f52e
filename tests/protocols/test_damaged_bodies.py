"""Each value in a real request is swapped for junk. The server refuses it, or copes."""

import json

import httpx2
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from sayso.protocols import BrowserApp, ChatServer, propose
from sayso.protocols._formats.openai import _chat_messages, _input_items
from tests.protocols.support import ANA, call, chat_routes, hosted, serving, user

JUNK = ["null", '""', '"\\ud800"', "1e999", "true", "[[1e999]]", '{"type":{}}']
TOOL = {
    "name": "wipe",
    "description": "",
    "parameters": {},
    "metadata": {"sayso": {"summary": "x"}},
}


def damaged(value):
    """JSON texts, each with one value replaced."""
    yield from JUNK
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            holed = value.copy()
            holed[key] = "HOLE"
            yield from (json.dumps(holed).replace('"HOLE"', text) for text in damaged(value[key]))


async def model(messages, tools):
    """Whatever is let through must also be fit to send to a provider."""
    json.dumps([*_input_items(messages), *(m for e in messages for m in _chat_messages(e))])
    yield "Done."


def vercel(local, remote, page_call):
    said = [{"type": "text", "text": "hi"}, {"type": "file", "mediaType": "a/b", "url": "data:,"}]
    parts = [
        {
            "type": "tool-old",
            "toolCallId": "c",
            "state": "output-available",
            "input": {},
            "output": 1,
        },
        {"type": "step-start"},
        {
            "type": "dynamic-tool",
            "toolName": "mcp.shop.refund",
            "toolCallId": remote.tool_call_id,
            "providerExecuted": True,
            "state": "approval-responded",
            "input": {"order": 7},
            "approval": {"id": remote.id, "approved": False, "reason": "no"},
        },
    ]
    messages = [{"role": "user", "parts": said}, {"id": "m", "role": "assistant", "parts": parts}]
    return {"/vercel": {"id": "t1", "messageId": "m", "messages": messages, "tools": [TOOL]}}


def ag_ui(local, remote, page_call):
    made = {
        "id": local.tool_call_id,
        "function": {"name": "transfer", "arguments": '{"amount":5000}'},
    }
    image = {"type": "image", "source": {"type": "data", "value": "", "mimeType": "image/png"}}
    messages = [
        {"role": "user", "content": [image]},
        {"id": "m", "role": "assistant", "content": "hi", "toolCalls": [made, made | {"id": "c"}]},
        {"id": "sayso-provider-denied-c", "role": "tool", "toolCallId": "c", "content": "no"},
    ]
    entry = {"interruptId": local.id, "status": "resolved", "payload": {"approved": False}}
    return {"/ag-ui": {"threadId": "t1", "runId": "r", "messages": messages, "resume": [entry]}}


def page(local, remote, page_call):
    run, at = {"runId": "r"}, f"/sayso/calls/{page_call}"
    return {
        "/sayso/sync": {"seen": "", "runs": [run | {"callId": page_call}], "shown": [{"id": "x"}]},
        f"/sayso/requests/{remote.id}/decision": {
            "verdict": "approve",
            "reason": "",
            "arguments": {"order": "1"},
            "payload": "1",
        },
        f"{at}/claim": run | {"tool": TOOL},
        f"{at}/step": run | {"name": "s", "result": 1, "error": "e"},
        f"{at}/ask": run | {"message": "?", "metadata": 1, "payload": {"a": 1}, "used": [0]},
        f"{at}/finish": run | {"outcome": "failed", "reason": "e"},
    }


@pytest.mark.parametrize("bodies", [vercel, ag_ui, page])
def test_junk_never_breaks_the_server_or_runs_a_tool(
    gate, transfer, effects, stack, caplog, bodies
):
    reply = [call("transfer", amount=5000), *hosted(order=7), call("wipe", "c2")]
    turn = propose(gate, [user()], reply, **ANA, browser_tools=[TOOL], wait=0)
    browser = BrowserApp(gate, origins=["https://app.example"])
    routes = [*chat_routes(ChatServer(gate, model, wait=0)), Mount("/sayso", browser)]
    url = stack.enter_context(serving(lambda _: Starlette(routes=routes)))
    headers = {
        "content-type": "application/json",
        "authorization": f"Bearer {browser.token(**ANA)}",
    }
    statuses = set()
    with httpx2.Client(base_url=url, headers=headers, timeout=30) as client:
        [ready] = client.post("/sayso/sync", json={}).json()["ready"]
        for path, body in bodies(*turn.pending, ready["id"]).items():
            for text in damaged(body):
                statuses.add(status := client.post(path, content=text).status_code)
                assert (status < 500, caplog.text) == (True, ""), text
    assert ({200, 400} <= statuses, effects) == (True, [])
