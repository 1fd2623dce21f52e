"""The API refuses what it would otherwise drop or guess."""

import json
import tracemalloc

import pytest

import sayso
from tests.support import in_background


@pytest.fixture
def ledger(open_ledger):
    return open_ledger("server")


def refusal(reply):
    assert reply.status_code == 400, reply.text
    return reply.json()["error"]["message"]


def approve(ana, call, **answer):
    path = f"/requests/{call['request']['id']}/decision"
    return ana.post(path, json={"verdict": "approve", **answer})


def test_a_filter_is_applied_or_refused(agent, ana, hold):
    hold()
    assert "no query parameter 'user'" in refusal(ana.get("/requests?user=ann"))
    assert "Did you mean 'chatId'?" in refusal(ana.get("/calls?chat_id=t1"))
    assert "given twice" in refusal(ana.get("/calls?state=denied&state=pending"))
    assert "mine" in refusal(ana.get("/requests?mine=true&state=denied"))
    assert agent.get("/requests?agent=another").json() == []


def test_a_token_cannot_act_as_someone_else(ledger, hold):
    ana, request_id = ledger.person("ana"), hold()["request"]["id"]
    for act in (ana.approve, ana.grant, lambda _, by: ana.pause(by=by)):
        with pytest.raises(sayso.InvalidInput, match="This token is ana's"):
            act(request_id, by="ben")
    assert (len(ana.pending()), ana.pauses()) == (1, [])


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        ({"amount": 150.5}, "amount must stay a whole number"),
        ({"order": None}, "order must stay text"),
        ({"lines": [{"sku": 7}]}, "lines[0].sku must stay text"),
        ({"lines": [{"sku": "b", "free": True}]}, "can't gain the field 'free'"),
        ({"force": True}, "no argument 'force'"),
    ],
)
def test_with_no_schema_an_edit_keeps_each_type(ana, hold, edit, problem):
    call = hold(arguments={"amount": 200, "order": "a7", "rate": 1.5, "lines": [{"sku": "a"}]})
    assert problem in refusal(approve(ana, call, arguments=edit))
    fitting = {"amount": 150, "rate": 2, "lines": [{"sku": "b"}, {"sku": "c"}]}
    assert approve(ana, call, arguments=fitting).status_code == 200


def test_a_claim_says_which_version_runs_and_a_report_how_it_ended(agent, ana, hold):
    call = hold(tool={"version": "1"})
    approve(ana, call)
    path, run = f"/calls/{call['id']}", {"runId": "r1"}
    assert "must send `tool`" in refusal(agent.post(f"{path}/claim", json=run))
    claim = run | {"tool": {"version": "2"}}
    approve(ana, agent.post(f"{path}/claim", json=claim).json())
    assert agent.post(f"{path}/claim", json=claim).json()["state"] == "running"
    report = run | {"reason": "the bank refused"}
    assert "needs an outcome" in refusal(agent.post(f"{path}/finish", json=report))
    ended = agent.post(f"{path}/finish", json=report | {"outcome": "failed"})
    assert ended.json()["state"] == "failed"


def test_a_wait_outlasts_a_pause(agent, ana, hold):
    call = hold()
    ana.post("/pauses", json={})
    approve(ana, call)
    path = f"/calls/{call['id']}"
    paused = agent.get(path, params={"wait": 0.3})
    assert paused.elapsed.total_seconds() >= 0.3
    assert paused.json()["pause"]["by"] == "ana"
    waiting = in_background(agent.get, path, params={"wait": 60})
    ana.post("/pauses/lift", json={})
    assert waiting.result(30).json()["pause"] is None


def test_too_many_small_objects_are_refused_unparsed(agent):
    objects = b"[" + b'{"a":1},' * 3_800_000 + b"{}]"
    running = agent.post("/calls", json={"name": "list", "ask": False, "runId": "r1"}).json()
    tracemalloc.start()
    try:
        refused = agent.post("/calls", content=b'{"name":"x","arguments":{"rows":%s}}' % objects)
        report = b'{"runId":"r1","result":%s}' % objects
        ended = agent.post(f"/calls/{running['id']}/finish", content=report).json()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "over the limit of 4 MB" in refusal(refused)
    assert (ended["state"], ended["result"]) == ("succeeded", None)
    assert peak < 300e6
    escaped = json.dumps({"name": "x", "arguments": {"text": "é" * 1_500_000}})
    assert agent.post("/calls", content=escaped).status_code == 200


def test_each_field_of_a_large_body_has_its_own_limit(agent):
    large = {"text": "x" * 3_500_000}
    assert agent.post("/calls", json={"name": "x", "arguments": large, "sent": large}).is_success
    late = {"name": "x", "sent": large, "arguments": {"text": "x" * 5_000_000}}
    assert "arguments: over the limit of 4 MB" in refusal(agent.post("/calls", json=late))
    early = {"name": "x", "context": {"text": "x" * 7_000_000}}
    assert "context: over the limit of 64 kB" in refusal(agent.post("/calls", json=early))


def test_a_malformed_list_of_decisions_decides_none(ana, hold):
    first = {"requestId": hold()["request"]["id"], "verdict": "approve"}
    for rest in ([first | {"verdict": "yes"}], [{"verdict": "deny"}], [first] * 1000):
        assert ana.post("/decisions", json={"decisions": [first, *rest]}).status_code == 400
    reply = ana.post("/decisions", json={"decisions": [first | {"verdict": "revise"}, first]})
    no_note, approved = reply.json()["results"]
    assert (no_note["error"]["code"], approved["state"]) == ("invalid_input", "approved")
