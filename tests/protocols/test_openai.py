"""The real `openai` client, against a scripted endpoint."""

import openai
import pytest
from openai.types.responses import ResponseInputItem
from pydantic import TypeAdapter

import sayso
from sayso.protocols import OpenAIChat, OpenAIResponses
from tests.protocols.support import REFUND, TRANSFER, final_states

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


@pytest.mark.parametrize(
    ("error", "state"),
    [
        ({"type": "mcp_tool_execution_error", "content": "shop is down"}, "failed"),
        ({"type": "http_error", "code": 401, "message": "shop is down"}, "failed"),
        ({"type": "http_error", "code": 504, "message": "shop is down"}, "unknown"),
        ({"type": "mcp_protocol_error", "code": -32001, "message": "shop is down"}, "unknown"),
    ],
)
def test_an_mcp_call_has_failed_only_if_that_is_known(js, start, provider, ledger, error, state):
    provider.error = error
    chat = approve(js, approve(js, start(REFUND, TRANSFER)), 1)
    assert "shop is down" in chat["tools"][0]["errorText"]
    assert final_states(ledger) == [state, "succeeded"]
    js("send", text="thanks")
    for request in provider.requests:
        TypeAdapter(list[ResponseInputItem]).validate_python(request["input"])


def test_a_provider_never_gets_a_yes_twice(js, start, provider, ledger):
    chat = start(REFUND)
    provider.failures = 1
    chat = approve(js, chat)
    assert "sk-123" not in chat["error"]
    assert (len(provider.requests), final_states(ledger)) == (2, ["forwarded"])
    assert "It may have run" in js("send")["tools"][0].get("errorText", "")
    assert provider.items("mcp_approval_response") == []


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


def piece(arguments, name="transfer", **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}} | more]}


def ending(reason):
    return {"choice": {"delta": {}, "finish_reason": reason}}


@pytest.mark.parametrize(
    ("last", "said"),
    [([ending("length")], "length limit"), ([ending("content_filter")], "filter"), ([], "the end")],
)
def test_a_reply_that_is_cut_off_runs_nothing(start, gate, ledger, last, said):
    gate.tool(lambda where="everywhere": where, name="wipe", ask=False)
    chat = start(piece("", "wipe", index=0, id="c1"), *last, kind=OpenAIChat)
    assert final_states(ledger) == []
    assert said in chat["error"]


@pytest.mark.parametrize("is_dropped", [False, True])
def test_a_response_that_is_incomplete_runs_nothing(start, provider, ledger, is_dropped):
    details = {"incomplete_details": {"reason": "max_output_tokens"}}
    provider.ending = [] if is_dropped else [{"type": "response.incomplete", "response": details}]
    chat = start(TRANSFER | {"arguments": '{"amount":5}'})
    assert final_states(ledger) == []
    assert "was cut off" in chat["error"]


def test_a_refusal_is_shown(start):
    chat = start({"refusal": "I can't help."}, ending("stop"), kind=OpenAIChat)
    assert chat["text"] == "I can't help."


@pytest.mark.parametrize(
    "marks",
    [[{"id": "a"}, {"id": "b"}], [{"index": 0, "id": "a"}, {"index": 0, "id": "b"}], [{}, {}]],
    ids=["no index", "one index", "nothing"],
)
def test_calls_stay_apart_however_an_endpoint_marks_them(start, effects, marks):
    first, second = marks
    pieces = [piece('{"amount":1}', **first), piece('{"amo', **second), piece('unt":2}', None)]
    start(*pieces, ending("stop"), kind=OpenAIChat)
    assert effects == [(1, "bob"), (2, "bob")]


def test_a_choice_with_no_delta_is_passed_over(start):
    filtered = {"choice": {"content_filter_results": {}}}
    chat = start(filtered, {"content": "Hello."}, filtered, kind=OpenAIChat)
    assert (chat["text"], chat["error"]) == ("Hello.", None)


@pytest.mark.parametrize("client", [6, 7, "ag-ui"])
def test_reasoning_goes_back_to_the_provider_after_an_approval(js, serve, provider, client):
    signature = {"google": {"thought_signature": "c2ln"}}
    call = piece('{"amount":5000}', index=0, id="c1", extra_content=signature)
    provider.replies = [[{"reasoning_content": "Pay "}, {"reasoning_content": "Bob."}, call]]
    url = serve(OpenAIChat(provider.client, "scripted"))
    if client == "ag-ui":
        js("openAgent", url=f"{url}/ag-ui")
        [asked] = js("run", add=[{"role": "user", "content": "go"}])["interrupts"]
        yes = {"interruptId": asked["id"], "status": "resolved", "payload": {"approved": True}}
        js("run", resume=[yes])
    else:
        js("openChat", major=client, url=f"{url}/vercel")
        assert approve(js, js("send", text="go"))["invalid"] is None
    _, made, _ = provider.requests[-1]["messages"]
    assert made.get("reasoning_content") == "Pay Bob."
    assert made["tool_calls"][0]["extra_content"] == signature


def test_the_sync_client_is_refused():
    with openai.OpenAI(api_key="test") as client, pytest.raises(sayso.InvalidInput, match="Async"):
        OpenAIChat(client, "scripted")
