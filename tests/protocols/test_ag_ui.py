"""The real `@ag-ui/client`, which checks the order and shape of every event."""

import httpx2
import pytest

from sayso.protocols import OpenAIResponses
from tests.protocols.support import REFUND, TRANSFER, call, final_states, outputs, user

pytestmark = pytest.mark.usefixtures("transfer")

PAINT = {
    "name": "paint",
    "description": "Paint the page.",
    "parameters": {"type": "object", "properties": {"color": {"type": "string"}}},
}


@pytest.fixture
def start(js, serve):
    def start(model, **parameters):
        js("openAgent", url=f"{serve(model)}/ag-ui")
        return js("run", add=[user()], **parameters)

    return start


def resolved(interrupt, **payload):
    return {"interruptId": interrupt["id"], "status": "resolved", "payload": payload}


def events(run, kind):
    return [event for event in run["events"] if event["type"] == kind]


def test_approve_with_an_edit(js, start, model, effects):
    model.replies = [["One moment.", call("transfer", amount=5000)]]
    run = start(model)
    [interrupt] = run["interrupts"]
    assert (interrupt["message"], effects) == ("Send 5000 to bob", [])
    assert interrupt["toolCallId"] == run["messages"][1]["toolCalls"][0]["id"]
    answer = resolved(interrupt, approved=True, editedArgs={"amount": 2000})
    run = js("run", resume=[answer])
    assert [each["role"] for each in run["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert "amount=2000" in run["messages"][2]["content"]
    assert len(js("run", resume=[answer])["messages"]) == 4
    js("run", add=[user()])
    assert (effects, len(outputs(model.heard[-1]))) == ([(2000, "bob")], 1)


def test_resolved_alone_is_no_approval(js, start, model, ledger, effects):
    model.replies = [[call("transfer", amount=5000)]]
    [interrupt] = start(model)["interrupts"]
    assert js("run", resume=[resolved(interrupt)])["interrupts"] == [interrupt]
    assert effects == []
    ledger.approve(interrupt["id"], by="ben")
    assert js("run", resume=[resolved(interrupt)])["interrupts"] == []
    assert effects == [(5000, "bob")]


@pytest.mark.parametrize("add", [[], [user("Never mind")]])
def test_a_cancelled_interrupt_cancels_its_call(js, start, model, ledger, add):
    model.replies = [[call("transfer", amount=5000)]]
    [interrupt] = start(model)["interrupts"]
    run = js("run", add=add, resume=[{"interruptId": interrupt["id"], "status": "cancelled"}])
    assert "did not run" in run["messages"][2]["content"]
    assert (final_states(ledger), len(outputs(model.heard[-1]))) == (["cancelled"], 1)


@pytest.mark.parametrize("local", [True, False])
@pytest.mark.parametrize("remote", [True, False])
def test_a_turn_that_mixes_local_and_provider_run(
    js, start, provider, ledger, effects, local, remote
):
    provider.replies = [[TRANSFER, REFUND]]
    first, second = start(OpenAIResponses(provider.client, "scripted"))["interrupts"]
    run = js("run", resume=[resolved(first, approved=local), resolved(second, approved=remote)])
    assert (len(events(run, "TOOL_CALL_RESULT")), run["messages"][-1]["content"]) == (2, "Done.")
    assert [item["approve"] for item in provider.items("mcp_approval_response")] == [remote]
    assert js("run", add=[user()])["messages"][-1]["content"] == "Done."
    assert (len(provider.items("mcp_call")), len(provider.items("function_call"))) == (remote, 1)
    assert (provider.ran, effects) == ([{"order": 7}] * remote, [(5000, "bob")] * local)
    assert final_states(ledger) == ["succeeded" if yes else "denied" for yes in (local, remote)]


def test_a_frontend_tool_is_told_of_its_call_only_once_approved(js, start, model, gate, ledger):
    model.replies = [[call("paint", color="red")]]
    run = start(model, tools=[PAINT])
    assert (events(run, "TOOL_CALL_START"), model.tools[-1]["name"]) == ([], "paint")
    call_id = ledger.pending()[0].call_id
    answer = resolved(run["interrupts"][0], approved=True, editedArgs={"color": "blue"})
    run = js("run", tools=[PAINT], resume=[answer])
    [made] = run["messages"][-1]["toolCalls"]
    assert made["function"]["arguments"] == '{"color":"blue"}'
    assert events(run, "RUN_FINISHED")[0]["outcome"]["pendingToolCallIds"] == [made["id"]]
    assert events(js("run", tools=[PAINT], resume=[answer]), "TOOL_CALL_START") == []

    result = {"role": "tool", "toolCallId": made["id"], "content": "painted"}
    assert js("run", tools=[PAINT], add=[result])["messages"][-1]["content"] == "Done."
    receipt = gate.receipt(call_id)
    assert (receipt["state"], receipt["origin"]) == ("succeeded", "browser")
    assert "painted" in outputs(model.heard[-1])[0]["value"]


def test_a_denied_frontend_tool_never_hears_of_its_call(js, start, model):
    model.replies = [[call("paint", color="red")]]
    [interrupt] = start(model, tools=[PAINT])["interrupts"]
    run = js("run", tools=[PAINT], resume=[resolved(interrupt, approved=False)])
    assert (events(run, "TOOL_CALL_START"), run["messages"][-1]["content"]) == ([], "Done.")
    assert outputs(model.heard[-1])[0]["type"] == "execution-denied"


def test_a_call_that_is_asked_about_again_says_why(js, start, model, gate):
    rate = [1]
    gate.tool(lambda: "done", name="swap", ask=True, preview=lambda _: f"at {rate[0]}")
    model.replies = [[call("swap")]]
    [first] = start(model)["interrupts"]
    rate[0] = 2
    [again] = js("run", resume=[resolved(first, approved=True)])["interrupts"]
    assert again["message"] == "Asked again, because the preview changed. swap()"


def test_a_call_can_be_sent_back(js, start, model):
    model.replies = [[call("transfer", amount=5000)]]
    [interrupt] = start(model)["interrupts"]
    js("run", resume=[resolved(interrupt, approved=False, revise=True, reason="half of it")])
    assert "and try again. Their note: half of it" in outputs(model.heard[-1])[0]["reason"]


def test_an_allowed_frontend_tool_beside_a_held_call(js, start, model, ledger):
    ledger.set_policy('[[rule]]\ntool = "paint"\neffect = "allow"')
    model.replies = [[call("paint", color="red"), call("transfer", "c1", amount=5000)]]
    [interrupt] = start(model, tools=[PAINT])["interrupts"]
    run = js("run", tools=[PAINT], resume=[resolved(interrupt, approved=True)])
    [handed] = events(run, "RUN_FINISHED")[0]["outcome"]["pendingToolCallIds"]
    failure = {"role": "tool", "toolCallId": handed, "content": "", "error": "no canvas"}
    js("run", tools=[PAINT], add=[failure])
    assert (final_states(ledger), len(outputs(model.heard[-1]))) == (["failed", "succeeded"], 2)


def test_a_tool_from_define_tool_is_left_to_its_page(js, serve, model, ledger):
    tool = PAINT | {"metadata": {"sayso": {"destructiveHint": True}}}
    model.replies = [[call("paint", color="red")]]
    js("openAgent", url=f"{serve(model, wait=0)}/ag-ui")
    [interrupt] = js("run", add=[user()], tools=[tool])["interrupts"]
    run = js("run", tools=[tool], resume=[resolved(interrupt, approved=True)])
    assert events(run, "RUN_FINISHED")[0]["outcome"] == {"type": "success"}
    assert final_states(ledger) == ["approved"]


def test_another_thread_s_interrupt_decides_nothing(js, start, serve, model, ledger):
    model.replies = [[call("transfer", amount=5000)]]
    run = start(model)
    [interrupt] = run["interrupts"]
    url = f"{serve(model)}/ag-ui"
    for entry in (
        resolved(interrupt, approved=True),
        resolved(interrupt) | {"status": "cancelled"},
    ):
        js("openAgent", url=url, id="t2", messages=run["messages"])
        js("run", resume=[entry])
    assert final_states(ledger) == ["pending"]


def test_bad_input_gets_a_4xx_that_names_the_part(serve, model):
    cases = {
        "threadId": {"threadId": 7},
        "messages[0].toolCalls[0].function": {
            "messages": [{"role": "assistant", "toolCalls": [{}]}]
        },
        "messages[0].toolCallId": {"messages": [{"role": "tool"}]},
        "resume[0].status": {"resume": [{"interruptId": "i", "status": "approved"}]},
        "resume[0].payload.approved": {"resume": [resolved({"id": "i"}, approved="false")]},
    }
    with httpx2.Client(base_url=serve(model)) as client:
        for place, body in cases.items():
            reply = client.post(
                "/ag-ui", json={"threadId": "t", "runId": "r", "messages": []} | body
            )
            assert (reply.status_code, place in reply.json()["error"]["message"]) == (400, True), (
                place
            )
