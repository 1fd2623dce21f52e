"""The real `openai` client, against a scripted endpoint."""

import openai
import pytest
from openai.types.responses import ResponseInputItem
from pydantic import TypeAdapter

import sayso
from sayso.protocols import OpenAIChat, OpenAIResponses
from tests.chat.support import REFUND, TRANSFER, final_states

pytestmark = pytest.mark.usefixtures("transfer")

SHOP = {"type": "mcp", "server_label": "shop", "server_url": "https://shop.example/mcp"}


@pytest.fixture
def start(js, serve, provider):
    def start(*reply, kind=OpenAIResponses, **options):
        provider.replies = [list(reply)]
        url = serve(kind(provider.client, "scripted", **options), wait=0, instructions="Be brief.")
        js("openChat", major=7, url=f"{url}/vercel?major=7")
        return js("send", text="go")

    return start


def approve(js, chat, index=0):
    return js("answer", id=chat["tools"][index]["approval"]["id"], approved=True)


def test_the_later_mcp_call_completes_the_receipt(js, start, provider, gate, ledger):
    chat = start(REFUND, tools=[SHOP])
    assert provider.requests[0]["tools"][1] == SHOP | {"require_approval": "always"}
    [request] = ledger.pending()
    assert (request.name, request.server, request.arguments) == ("refund", "shop", {"order": 7})
    assert approve(js, chat)["tools"][0]["output"] == "refunded"
    assert provider.items("mcp_approval_request") == [REFUND]
    receipt = gate.receipt(request.call_id)
    assert (receipt["state"], receipt["origin"]) == ("succeeded", "provider")
    assert receipt["contents"]["result"] == '"refunded"'


def test_a_failed_mcp_call_fails_the_receipt(js, start, provider, ledger):
    provider.error = {"type": "http_error", "code": 502, "message": "shop is down"}
    chat = approve(js, approve(js, start(REFUND, TRANSFER)), 1)
    assert "shop is down" in chat["tools"][0]["errorText"]
    assert final_states(ledger) == ["failed", "succeeded"]
    js("send", text="thanks")
    for request in provider.requests:
        TypeAdapter(list[ResponseInputItem]).validate_python(request["input"])


def test_a_yes_is_repeated_only_when_the_user_tries_again(js, start, provider, ledger):
    chat = start(REFUND)
    provider.failures = 1
    chat = approve(js, chat)
    assert "sk-123" not in chat["error"]
    assert (len(provider.requests), final_states(ledger)) == (2, ["forwarded"])
    assert js("send")["tools"][0]["output"] == "refunded"
    assert provider.requests[1]["input"] == provider.requests[2]["input"]


@pytest.mark.parametrize(("effect", "state"), [("allow", "succeeded"), ("deny", "blocked")])
def test_the_policy_answers_the_provider(start, provider, ledger, effect, state):
    ledger.set_policy(f'[[rule]]\nserver = "shop"\neffect = "{effect}"')
    chat = start(REFUND)
    assert (chat["text"], chat["invalid"], final_states(ledger)) == ("Done.", None, [state])
    assert len(provider.ran) == (effect == "allow")


def test_a_hosted_call_that_asked_nobody_passes_through(start, provider, ledger):
    chat = start(REFUND | {"type": "mcp_call", "id": "mcp_9", "output": "found"})
    assert (chat["tools"][0]["output"], chat["error"], final_states(ledger)) == ("found", None, [])


def test_chat_completions(js, start, provider, effects):
    pieces = [
        {"id": "call_1", "function": {"name": "transfer", "arguments": '{"amo'}},
        {"function": {"arguments": 'unt":5000}'}},
    ]
    chat = start(*({"tool_calls": [{"index": 0} | piece]} for piece in pieces), kind=OpenAIChat)
    assert (approve(js, chat)["text"], effects) == ("Done.", [(5000, "bob")])
    system, _, asked, result = provider.requests[-1]["messages"]
    assert (system["content"], asked["tool_calls"][0]["id"]) == ("Be brief.", "call_1")
    assert result == {"role": "tool", "tool_call_id": "call_1", "content": "sent 5000"}


def test_the_sync_client_is_refused():
    with openai.OpenAI(api_key="test") as client, pytest.raises(sayso.InvalidInput, match="Async"):
        OpenAIChat(client, "scripted")
