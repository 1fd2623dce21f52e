"""A person is slower than a client: progress, rounds, elicitation and tasks."""

import json
import sys

import pytest

from tests.mcp.support import META, stateless, states
from tests.support import eventually

INBOX = "https://sayso.example"
WHO = {"who": {"action": "accept", "content": {"name": "Ana"}}}
TASKS = stateless(extensions={f"{META}tasks": {}})


@pytest.fixture(autouse=True)
def inbox(monkeypatch):
    monkeypatch.setenv("SAYSO_PUBLIC_URL", INBOX)


def test_a_held_call_delays_no_other_and_its_progress_only_rises(ledger, connect):
    client = connect()
    client.send("tools/call", 1, name="write", _meta={"progressToken": "p"})
    said = [client.read()]
    [request] = ledger.pending()
    assert f"{INBOX}/requests/{request.id}" in said[0]["params"]["message"]
    client.call(2, "read")
    while said[-1].get("id") != 2:
        said.append(client.read())
    ledger.approve(request)
    while said[-1].get("id") != 1:
        said.append(client.read())
    progress = [each["params"]["progress"] for each in said if "method" in each]
    assert (progress, len(progress) > 1) == (sorted(set(progress)), True)
    assert client.ran() == ["read", "write"]


def test_a_client_that_timed_out_is_answered_in_time_even_once_its_call_runs(ledger, connect):
    ledger.set_policy('default = "ask"')
    client = connect("--wait", "1000", "--policy", ledger.policy_file)
    client.send("tools/call", 1, name="slow", _meta={"progressToken": "p"})
    client.read()
    client.send("notifications/cancelled", requestId=1, reason="Request timed out")
    client.call(2, "slow")
    while "id" not in (reply := client.read()):
        pass
    assert "pending" in reply["result"]["content"][0]["text"]
    [request] = ledger.pending()
    ledger.approve(request)
    client.call(3, "slow")
    assert "is running" in client.text()
    eventually(client.ran)
    own_id = json.loads(client.received()[-1])["id"]
    client.send("test/say", line=json.dumps({"id": own_id, "result": {"content": [], "n": 7}}))
    eventually(lambda: states(ledger) == ["succeeded"])
    assert (client.ask("tools/call", name="slow")["n"], client.ran()) == (7, ["slow"])


SLOW_TO_COLLECT = """
import sys, time, sayso.cli
from sayso._ledger.calls.service import LocalCalls
collect = LocalCalls.collect
LocalCalls.collect = lambda *given: (collect(*given), time.sleep(1.5))[0]
sys.exit(sayso.cli.main())
"""


def test_a_result_that_counts_as_delivered_is_not_put_off(ledger, connect, monkeypatch):
    monkeypatch.setattr("tests.mcp.support.SAYSO", [sys.executable, "-c", SLOW_TO_COLLECT])
    client = connect("--wait", "1000")
    client.send("tools/call", 1, name="write", _meta={"progressToken": "p"})
    client.read()
    client.send("notifications/cancelled", requestId=1, reason="Request timed out")
    client.send("ping", 2)
    while "id" not in client.read():
        pass
    ledger.approve(ledger.pending()[0])
    while (result := client.ask("tools/call", name="write")).get("isError"):
        assert not ledger.pending(), result
    assert states(ledger) == ["succeeded"]


def test_one_approval_covers_the_servers_rounds_and_no_more(ledger, connect):
    client = connect("--wait", "0")

    def call(n=1, **more):
        return client.ask("tools/call", name="ask", arguments={"n": n}, _meta=stateless(), **more)

    assert call()["isError"]
    ledger.approve(ledger.pending()[0], args={"n": 2})
    assert call()["requestState"] == "s1"
    assert call()["requestState"] == "s1"  # a client that lost the question gets it again
    assert call(n=9, requestState="s1", inputResponses=WHO)["isError"]
    assert call(requestState="forged", inputResponses=WHO, n=8)["isError"]
    done = call(requestState="s1", inputResponses=WHO)
    assert (done["got"], "n=2" in done["content"][0]["text"]) == ({"n": 2}, True)
    assert "pending" in call(requestState="s1", inputResponses=WHO)["content"][0]["text"]
    assert [each["arguments"] for each in client.calls()] == [{"n": 2}, {"n": 2}]
    assert states(ledger) == ["succeeded", "pending", "pending", "pending"]


def test_a_later_round_is_sent_with_the_very_arguments_that_were_approved(ledger, connect):
    client, call = connect("--wait", "0"), {"name": "ask", "arguments": {"x": 0.1}}
    client.ask("tools/call", **call, _meta=stateless())
    ledger.approve(ledger.pending()[0])
    client.ask("tools/call", **call, _meta=stateless())
    again = call | {"_meta": stateless(), "requestState": "s1", "inputResponses": WHO}
    line = json.dumps({"id": 1, "method": "tools/call", "params": again})
    client.write(line.replace("0.1", "0.100000000000000000007"))
    assert (client.read()["result"]["got"], "00007" in client.received()[-1]) == ({"x": 0.1}, False)


def test_a_link_to_the_inbox_is_shown_once_and_accepting_it_decides_nothing(ledger, connect):
    client = connect("--wait", "0")
    client.shake_hands(elicitation={"url": {}, "form": {}})
    client.call(1, "write")
    [asked] = [each for each in (client.read(), client.read()) if "method" in each]
    [request] = ledger.pending()
    assert asked["params"]["url"] == f"{INBOX}/requests/{request.id}"
    client.reply(asked, action="accept", content={"verdict": "approve"})
    client.call(2, "write")
    assert ("pending" in client.text(), ledger.pending()) == (True, [request])
    ledger.deny(request)
    assert client.read()["params"] == {"elicitationId": asked["params"]["elicitationId"]}
    assert not any("accept" in line for line in client.received())


def test_an_answer_in_the_client_counts_only_if_it_is_a_filled_in_form(ledger, connect):
    client = connect("--answer-in-client")
    client.shake_hands("2025-06-18", elicitation={})
    answers = [
        {"action": "cancel"},
        {"action": "decline"},
        {"action": "accept", "content": {}},
        {"action": "decline", "content": {"verdict": "approve"}},
        {"action": "accept", "content": {"verdict": "deny", "reason": "not today"}},
        {"action": "accept", "content": {"verdict": "approve"}},
    ]
    for n, answer in enumerate(answers):
        client.call(n, "write", n=n)
        while (asked := client.read()).get("method") != "elicitation/create":
            assert "not today" in asked["result"]["content"][0]["text"]
        assert f"n = {n}" in asked["params"]["message"]
        client.reply(asked, **answer)
    eventually(lambda: states(ledger) == ["pending"] * 4 + ["denied", "succeeded"])
    with ledger.connect() as connection:
        [decision] = connection.calls.list(state="succeeded")[0].decisions
    assert (decision.authentication, client.ran()) == ("mcp-client", ["write"])


def test_a_call_can_be_sent_back_in_the_client(connect):
    client = connect("--answer-in-client")
    client.shake_hands("2025-06-18", elicitation={})
    client.call(1, "write", n=1)
    client.reply(client.read(), action="accept", content={"verdict": "send back", "reason": "n=2"})
    assert "and try again. Their note: n=2" in client.text()
    client.call(2, "write", n=2)
    assert "earlier attempt: n=2\nChanged since: n." in client.read()["params"]["message"]


@pytest.mark.parametrize("flags", [[], ["--answer-in-client"]])
def test_a_stateless_client_is_invited_in_a_reply(ledger, connect, flags):
    client, meta = connect("--wait", "0", *flags), stateless(elicitation={"url": {}, "form": {}})
    invited = client.ask("tools/call", name="write", _meta=meta)
    [(key, asked)] = invited["inputRequests"].items()
    assert ("url" in asked["params"]) == (not flags)
    yes = {key: {"action": "accept", "content": {"verdict": "approve"}}}
    state = invited["requestState"]
    client.ask("tools/call", name="write", _meta=meta, requestState=state, inputResponses=yes)
    assert client.calls() == ([{"name": "write", "_meta": meta}] if flags else [])


def poll(client, task, status):
    def reached():
        state = client.ask("tasks/get", taskId=task["taskId"], _meta=TASKS)
        return state if state["status"] == status else None

    return eventually(reached)


def test_a_task_outlives_the_gateway_and_runs_only_when_it_is_polled(ledger, connect):
    client = connect()
    assert (
        f"{META}tasks" in client.ask("server/discover", _meta=TASKS)["capabilities"]["extensions"]
    )
    task = client.ask("tools/call", name="write", arguments={"n": 2**70}, _meta=TASKS)
    assert (task["resultType"], INBOX in task["statusMessage"]) == ("task", True)
    assert client.ask("tasks/list", _meta=TASKS)["tasks"] == []  # it may be another client's
    ledger.approve(ledger.pending()[0])
    client.sync()
    client.close()
    assert states(ledger) == ["approved"]

    other = connect(log="other.log")
    assert other.ask("tasks/get", taskId=task["taskId"], _meta=TASKS)["error"]["code"] == -32602
    client = connect()
    for _ in range(2):
        assert poll(client, task, "completed")["result"]["got"] == {"n": 2**70}
    assert (client.ran(), other.ran()) == (["write"], [])


@pytest.mark.parametrize("tool", ["ask", "job"])
def test_a_task_passes_on_the_questions_of_the_server(ledger, connect, tool):
    client = connect()
    task = client.ask("tools/call", name=tool, _meta=TASKS)
    ledger.approve(ledger.pending()[0])
    [key] = poll(client, task, "input_required")["inputRequests"]
    assert states(ledger) == ["running"]
    client.ask("tasks/update", taskId=task["taskId"], inputResponses={key: WHO["who"]}, _meta=TASKS)
    assert not poll(client, task, "completed")["result"].get("isError")
    assert states(ledger) == ["succeeded"]


def test_the_receipt_of_a_servers_own_task_says_how_it_ended(ledger, connect):
    ledger.set_policy('default = "allow"')
    client = connect("--policy", ledger.policy_file)
    assert client.ask("tools/call", name="job", _meta=TASKS)["taskId"] == "j1"
    assert states(ledger) == ["running"]
    client.ask("tasks/update", taskId="j1", inputResponses=WHO, _meta=TASKS)
    eventually(lambda: states(ledger) == ["succeeded"])


def test_tasks_are_offered_for_a_server_that_has_none(ledger, connect):
    client = connect()
    assert client.shake_hands(tasks={})["capabilities"]["tasks"]["requests"]["tools"] == {
        "call": {}
    }
    assert client.ask("tools/list")["tools"][0]["execution"] == {"taskSupport": "optional"}

    def call(n):
        task = client.ask("tools/call", name="write", arguments={"n": n}, task={})["task"]
        return {"taskId": task["taskId"]}

    assert "integer" in client.ask("tasks/result", **call("many"))["content"][0]["text"]
    cancelled = call(1)
    assert client.ask("tasks/cancel", **cancelled)["status"] == "cancelled"
    ledger.approve(ledger.pending()[0])
    assert (client.ask("tasks/get", **cancelled)["status"], client.ran()) == ("cancelled", [])
    assert client.ask("tasks/result", **call(1))["got"] == {"n": 1}
    assert client.calls() == [{"name": "write", "arguments": {"n": 1}}]
