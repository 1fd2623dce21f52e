"""The real `ai` client, which posts again by itself whenever it thinks that it should."""

import asyncio
import threading
import time
from typing import Annotated

import httpx2
import pytest
from pydantic import AfterValidator

from sayso.protocols import OpenAIResponses, resume
from tests.protocols.support import ANA, REFUND, TRANSFER, call, final_states, hosted, outputs
from tests.support import eventually

pytestmark = pytest.mark.usefixtures("transfer")


@pytest.fixture(params=[6, 7])
def major(request):
    return request.param


@pytest.fixture
def start(js, serve, major):
    def start(model, body=None, **options):
        js("openChat", major=major, url=f"{serve(model, **options)}/vercel?major={major}")
        return js("send", text="go", body=body or {})

    return start


@pytest.fixture
def asked(start, model):
    model.replies = [["One moment.", call("transfer", amount=5000)]]
    return start(model)


def answer(js, chat, approved=True, index=0, **more):
    return js("answer", id=chat["tools"][index]["approval"]["id"], approved=approved, **more)


def states(chat):
    assert chat["error"] is None
    return [part["state"] for part in chat["tools"]]


def test_approve(js, asked, model, effects):
    assert (states(asked), effects) == (["approval-requested"], [])
    chat = answer(js, asked)
    assert (states(chat), chat["tools"][0]["output"]) == (["output-available"], "sent 5000")
    assert (chat["posts"], len(chat["messages"]), chat["invalid"]) == (2, 2, None)
    assert chat["text"] == "One moment.Done."
    js("send", text="thanks")
    assert effects == [(5000, "bob")]
    assert outputs(model.heard[-1]) == [{"type": "text", "value": "sent 5000"}]


def test_deny(js, asked, model, effects):
    chat = answer(js, asked, False, reason="use staging")
    assert (states(chat), chat["posts"], chat["invalid"]) == (["output-denied"], 2, None)
    js("send", text="thanks")
    assert all("use staging" in outputs(heard)[0]["reason"] for heard in model.heard[1:])
    assert effects == []


def test_a_yes_after_the_inbox_said_no(js, ledger, asked, effects, major):
    ledger.deny(ledger.pending()[0], by="ben")
    chat = answer(js, asked)
    assert states(chat) == [{6: "output-error", 7: "output-denied"}[major]]
    assert (chat["posts"], chat["invalid"], effects) == (2, None, [])


def test_the_inbox_approves_and_the_page_posts_again(js, ledger, asked, effects, major):
    ledger.approve(ledger.pending()[0], by="ben", args={"amount": 7})
    chat = js("send")
    assert (states(chat), effects) == (["output-available"], [(7, "bob")])
    # Major 6 has no chunk with which a server can fill in an approval.
    assert (chat["invalid"] is None) is (major == 7)
    assert js("send", text="thanks")["text"] == "Done."


def test_the_client_s_own_model_messages_resume(js, gate, asked, major, effects):
    part = asked["tools"][0]
    asked["messages"][1]["parts"][-1] = part | {
        "state": "approval-responded",
        "approval": part["approval"] | {"approved": True},
    }
    js("openChat", major=major, url="", messages=asked["messages"])
    turn = resume(gate, js("modelMessages")["messages"], **ANA)
    assert (turn.needs_model, effects) == (True, [(5000, "bob")])


@pytest.mark.parametrize("local", [True, False])
@pytest.mark.parametrize("remote", [True, False])
def test_a_turn_that_mixes_local_and_provider_run(
    js, start, provider, ledger, effects, local, remote
):
    provider.replies = [[TRANSFER, REFUND]]
    chat = start(OpenAIResponses(provider.client, "scripted"))
    assert [part.get("providerExecuted") for part in chat["tools"]] == [None, True]
    chat = answer(js, answer(js, chat, remote, 1), local, 0)
    assert states(chat) == [
        "output-available" if yes else "output-denied" for yes in (local, remote)
    ]
    assert (chat["posts"], chat["invalid"], chat["text"]) == (2, None, "Done.")
    assert provider.items("mcp_approval_response") == [
        {"type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": remote}
    ]
    assert (provider.items("mcp_call"), len(provider.items("function_call_output"))) == ([], 1)
    assert js("send", text="thanks")["error"] is None
    assert len(provider.items("mcp_call")) == remote
    assert (provider.ran, effects) == ([{"order": 7}] * remote, [(5000, "bob")] * local)
    assert final_states(ledger) == ["succeeded" if yes else "denied" for yes in (local, remote)]


@pytest.mark.parametrize("rule", ["self_approve = false", "quorum = 2", 'approvers = ["ben"]'])
def test_an_answer_that_is_not_enough_asks_again_without_a_loop(js, start, ledger, model, rule):
    ledger.set_policy(f'[[rule]]\neffect = "ask"\n{rule}')
    model.replies = [[call("transfer", amount=5)]]
    chat = answer(js, start(model))
    assert (states(chat), chat["posts"], chat["invalid"]) == (["approval-requested"], 2, None)


def test_no_loop_when_the_approved_call_waits_for_a_page(js, start, model):
    tool = {"name": "wipe", "metadata": {"sayso": {"destructiveHint": True}}}
    model.replies = [[call("wipe")]]
    chat = answer(js, start(model, {"tools": [tool]}, wait=0))
    assert (states(chat), chat["posts"]) == (["approval-responded"], 2)


@pytest.mark.parametrize("reply", [[], RuntimeError("key sk-123 is overloaded")])
def test_no_loop_when_the_model_fails_or_says_nothing(js, asked, model, effects, reply):
    model.replies = [reply]
    chat = answer(js, asked)
    assert (chat["posts"], chat["tools"][0]["state"]) == (2, "output-available")
    assert chat["error"] == ("The assistant could not answer. Try again." if reply else None)
    assert (js("send")["text"], effects) == ("One moment.Done.", [(5000, "bob")])


def test_no_loop_when_the_model_never_stops_calling(start, model, effects):
    model.replies = [[call("transfer", amount=1)]] * 30
    chat = start(model, max_steps=3)
    assert (states(chat), chat["posts"], len(effects)) == (["output-available"] * 3, 1, 3)


def test_no_loop_when_the_provider_never_reports(js, start, model, ledger):
    model.replies = [hosted(order=7), []]
    chat = answer(js, start(model))
    assert (states(chat), chat["posts"]) == (["output-error"], 2)
    assert final_states(ledger) == ["forwarded"]


@pytest.mark.parametrize("approved", [True, False])
def test_another_user_s_copy_of_the_chat_decides_nothing(
    js, serve, asked, model, ledger, major, approved
):
    url = f"{serve(model)}/vercel?major={major}&user=ben"
    js("openChat", major=major, url=url, messages=asked["messages"])
    chat = answer(js, asked, approved)
    assert (states(chat), chat["posts"]) == (["output-error" if approved else "output-denied"], 1)
    assert (chat["invalid"], final_states(ledger)) == (None, ["pending"])


def test_a_late_yes_to_an_abandoned_call(js, asked, ledger, model, effects):
    js("send", text="Never mind")
    assert "cancelled" in outputs(model.heard[-1])[0]["value"]
    answer(js, asked)
    assert js("send", text="Well?")["error"] is None
    assert (final_states(ledger), effects) == (["cancelled"], [])


def test_a_number_that_the_client_rounds_must_be_approved_elsewhere(
    js, start, model, ledger, effects
):
    model.replies = [[call("transfer", amount=7000000000000000003)]]
    chat = answer(js, start(model))
    assert (states(chat), effects) == (["approval-requested"], [])
    ledger.approve(ledger.pending()[0])
    assert (states(js("send")), effects) == (["output-available"], [(7000000000000000003, "bob")])


def test_a_client_that_hangs_up_does_not_cut_a_tool_short(serve, model, gate, ledger):
    go_on = threading.Event()

    @gate.tool(ask=False)
    async def slow():
        await asyncio.to_thread(go_on.wait, 60)

    model.replies = [[call("slow")]]
    body = {"id": "t1", "messages": [{"role": "user", "parts": []}]}
    with httpx2.stream("POST", f"{serve(model)}/vercel", json=body):
        eventually(lambda: final_states(ledger) == ["running"])
    time.sleep(0.2)  # for the server to notice
    go_on.set()
    eventually(lambda: final_states(ledger) != ["running"])
    assert final_states(ledger) == ["succeeded"]


def test_the_default_stream_suits_both_majors(js, serve, model, major):
    model.replies = [[call("transfer", amount=5000)]]
    js("openChat", major=major, url=f"{serve(model)}/vercel")
    assert states(answer(js, js("send", text="go"))) == ["output-available"]


@pytest.mark.parametrize("verdict", ["approve", "deny"])
def test_by_default_a_decision_made_elsewhere_leaves_valid_messages(
    js, serve, model, ledger, verdict
):
    model.replies = [[call("transfer", amount=5000)]]
    js("openChat", major=7, url=f"{serve(model)}/vercel")
    js("send", text="go")
    getattr(ledger, verdict)(ledger.pending()[0], by="ben")
    chat = js("send")
    assert (chat["invalid"], chat["text"]) == (None, "Done.")


def test_a_client_that_repeats_a_decision_made_elsewhere_has_valid_messages(js, asked, ledger):
    ledger.approve(ledger.pending()[0], by="ben", args={"amount": 7})
    chat = answer(js, asked)
    assert (chat["invalid"], chat["text"]) == (None, "One moment.Done.")
    assert [part["input"] for part in chat["tools"]] == [{"amount": 7, "to": "bob"}]


def test_the_client_shows_the_values_that_the_function_gets(js, start, model, gate):
    @gate.tool(ask='args.env == "prod"')
    def deploy(env: Annotated[str, AfterValidator(str.lower)], force: bool = True):
        return env

    model.replies = [[call("deploy", env="PROD")]]
    chat = start(model)
    assert chat["tools"][0]["input"] == {"env": "prod", "force": True}
    assert answer(js, chat)["tools"][0]["output"] == "prod"


def test_a_request_for_someone_s_edit_shows_that_edit(js, start, model, ledger, effects):
    ledger.set_policy('[[rule]]\neffect = "ask"\nquorum = 2')
    model.replies = [[call("transfer", amount=5)]]
    start(model)
    ledger.approve(ledger.pending()[0], by="ben", args={"amount": 9000})
    chat = js("send")
    assert [part["input"]["amount"] for part in chat["tools"]] == [9000]
    assert (states(answer(js, chat)), effects) == (["output-available"], [(9000, "bob")])


def test_a_new_message_says_that_an_approved_call_did_not_run(js, asked, ledger, effects):
    ledger.approve(ledger.pending()[0])
    chat = js("send", text="Did it go through?")
    assert "“Send 5000 to bob” was approved, but did not run" in chat["text"]
    assert (effects, chat["invalid"]) == ([], None)
    assert js("send", text="I see")["text"] == "Done."


def test_a_new_message_says_so_too_when_the_yes_was_never_posted(js, serve, asked, model, major):
    part = asked["messages"][1]["parts"][-1]
    part |= {"state": "approval-responded", "approval": part["approval"] | {"approved": True}}
    js("openChat", major=major, url=f"{serve(model)}/vercel", messages=asked["messages"])
    assert "was approved, but did not run" in js("send", text="Well?")["text"]


def test_only_the_server_instructs_the_model_and_picks_its_tools(serve, model, gate, define):
    define(gate, name="hidden", ask=False)
    model.replies = [[call("hidden", amount=1)]]
    said = [
        {"role": role, "parts": [{"type": "text", "text": "hi"}]} for role in ("system", "user")
    ]
    url = serve(model, instructions="Be brief.", tools=["transfer"])
    reply = httpx2.post(f"{url}/vercel", json={"id": "t1", "messages": said})
    assert "there is no tool 'hidden'" in reply.text
    assert model.heard[0][0]["content"] == "Be brief."
    assert (len(model.heard[0]), [tool["name"] for tool in model.tools]) == (2, ["transfer"])


def test_bad_input_gets_a_4xx_that_names_the_part(serve, model):
    def with_part(**part):
        part = {"type": "tool-transfer", "toolCallId": "c", "state": "approval-responded"} | part
        return {"messages": [{"role": "assistant", "parts": [{"type": "step-start"}, part]}]}

    page_tool = {"name": "transfer", "metadata": {"sayso": {}}}
    cases = {
        "id must be a string": {"id": None},
        "messages is empty": {"messages": []},
        "messages[0].parts must be an array": {"messages": [{"role": "user"}]},
        "messages[0].parts[1].approval must be": with_part(),
        "messages[0].parts[1].approval.approved": with_part(
            approval={"id": "a", "approved": "yes"}
        ),
        "messages[0].parts[1].state": with_part(state=["done"]),
        "messages[0].parts[1].toolCallId": with_part(toolCallId=""),
        "'transfer' is taken": {"tools": [page_tool]},
        "not made by defineTool": {"tools": [{"name": "wipe"}]},
        "tools[0].parameters": {"tools": [{"name": "x", "parameters": {"type": 7}}]},
    }
    with httpx2.Client(base_url=serve(model)) as client:
        for place, body in cases.items():
            reply = client.post("/vercel", json={"id": "t1", "messages": []} | body)
            assert (reply.status_code, place in reply.json()["error"]["message"]) == (400, True), (
                place
            )
        assert client.post("/vercel", content="{}").status_code == 415
        json_type = {"content-type": "application/json"}
        for text in ("{", "[]", "[" * 100_000, b"\xff"):
            assert client.post("/vercel", content=text, headers=json_type).status_code == 400
    assert model.heard == []
