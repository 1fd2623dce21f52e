"""The API as an agent in another language would use it."""

import itertools

import httpx2
import pytest

import sayso
from tests.support import in_background
from tests.support.events import read_events

APPROVE = {"verdict": "approve"}
only_sqlite = pytest.mark.parametrize("ledger", ["server"], indirect=True)


def error(reply):
    assert reply.json()["error"]["message"]
    return reply.status_code, reply.json()["error"]["code"]


def decision(call):
    return f"/requests/{call['request']['id']}/decision"


def test_a_whole_call(ledger, agent, ana, hold):
    call = hold(arguments={"order": 7000000000000000003, "amount": 90})
    path = f"/calls/{call['id']}"
    assert error(agent.post(f"{path}/claim")) == (409, "conflict")
    assert agent.get(path, params={"wait": 0.05}).json()["state"] == "pending"
    waiting = in_background(agent.get, path, params={"wait": 60})
    assert error(ana.post(decision(call), json=APPROVE | {"by": "boss"})) == (400, "invalid_input")
    decided = ana.post(decision(call), json=APPROVE | {"arguments": {"amount": 9}})
    assert decided.json()["decisions"][0]["by"] == "ana"
    assert waiting.result(30).json()["state"] == "approved"

    claimed = agent.post(f"{path}/claim").json()
    assert claimed["state"] == "running"
    assert claimed["arguments"] == {"order": 7000000000000000003, "amount": 9}
    assert error(agent.post(f"{path}/claim")) == (409, "conflict")
    assert error(agent.post(f"{path}/finish", json={"runId": "another"})) == (409, "conflict")
    done = agent.post(f"{path}/finish", json={"runId": claimed["runId"], "result": 0}).json()
    assert (done["state"], done["result"]) == ("succeeded", 0)
    assert agent.get(f"{path}/receipt").json()["decisions"][0]["authentication"] == "token"
    assert ledger.verify().ok


def test_a_conflict_names_who_decided_first(ledger, ana, hold):
    call = hold()
    ledger.deny(call["request"]["id"], by="ben")
    late = ana.post(decision(call), json=APPROVE)
    assert (late.status_code, late.json()["error"]["by"]) == (409, "ben")
    assert error(ana.post(f"/requests/{'0' * 24}/decision", json=APPROVE)) == (404, "not_found")


def test_a_claim_with_other_arguments_asks_again(agent, ana, hold):
    call = hold()
    ana.post(decision(call), json=APPROVE)
    after = agent.post(f"/calls/{call['id']}/claim", json={"arguments": {"order": 8}}).json()
    assert (after["state"], after["request"]["changes"]) == (
        "pending",
        ["the arguments changed: order"],
    )


def test_the_server_s_policy_binds(ledger, hold):
    ledger.set_policy(
        'default = "allow"\n[[rule]]\ntool = "refund"\neffect = "ask"\nexpires = "1h"'
    )
    loosened = hold(ask=False, runId="r", tool={"expires": 10**6})
    assert loosened["state"] == "pending"
    assert loosened["request"]["expiresAt"] < hold(name="read", ask=True)["request"]["expiresAt"]
    assert hold(name="read")["state"] == "approved"


def test_an_agent_s_own_policy_only_adds_care(ledger, define, tmp_path):
    own = tmp_path / "own.toml"
    for server, local, state in [
        ("allow", "ask", "pending"),
        ("allow", "deny", "blocked"),
        ("ask", "allow", "pending"),
    ]:
        ledger.set_policy(f'default = "{server}"')
        own.write_text(f'default = "{local}"')
        gate = ledger.gate(policy=own)
        define(gate)
        assert gate.run("transfer", {"amount": 1}).state == state


def test_a_late_joiner_gets_what_the_live_event_had(ana, hold):
    with ana.stream("GET", "/events") as stream:
        call = hold(
            chatId="team/a b",
            server="shop",
            origin="mcp",
            preview={"type": "text", "text": "1 row"},
        )
        name, live, _ = next(read_events(stream))
    hold(chatId="quiet", ask=False)
    assert (name, [live]) == ("request", ana.get("/chats/team/a b").json()["pendingToolCalls"])
    expected = {"name": "refund", "server": "shop", "origin": "mcp", "manualApproval": True}
    assert live.items() >= (expected | {"summary": "refund(order=7)"}).items()
    assert live == call["request"] == ana.get("/requests").json()[0]
    assert ana.get("/chats/quiet").json()["pendingToolCalls"] == []
    assert error(ana.get("/chats/nowhere")) == (404, "chat_not_found")


def test_counts_follow_decisions_and_expiry(ana, hold):
    def counts():
        assert ana.get("/session").json()["chats"] == ana.get("/chats").json()
        return [(chat["id"], chat["pendingApprovalCount"]) for chat in ana.get("/chats").json()]

    first, second, _ = hold(chatId="a"), hold(chatId="a"), hold(chatId="b")
    ana.get(f"/calls/{hold(chatId='a', tool={'expires': 0.1})['id']}", params={"wait": 30})
    assert counts() == [("a", 2), ("b", 1)]
    assert ana.post(f"/chats/a/approve/{first['request']['id']}").status_code == 204
    assert error(ana.post(f"/chats/b/reject/{second['request']['id']}")) == (
        404,
        "tool_call_not_found",
    )
    assert ana.post(f"/chats/a/reject/{second['request']['id']}").status_code == 204
    assert error(ana.post(f"/chats/a/approve/{second['request']['id']}")) == (409, "conflict")
    assert counts() == [("b", 1), ("a", 0)]
    assert [ana.get(f"/calls/{c['id']}").json()["state"] for c in (first, second)] == [
        "approved",
        "denied",
    ]


def test_requests_are_paged(ana, hold):
    ids = [hold()["request"]["id"] for _ in range(5)]
    page = lambda **query: [each["id"] for each in ana.get("/requests", params=query).json()]  # noqa: E731
    assert (page(limit=2), page(limit=2, after=ids[1]), page(state="denied")) == (
        ids[:2],
        ids[2:4],
        [],
    )


def test_events_go_on_from_a_snapshot_and_from_the_last_id_with_no_gap(ana, hold):
    def calls(stream, count):
        events = (each for each in read_events(stream) if each[0] == "call")
        return [(data["id"], position) for _, data, position in itertools.islice(events, count)]

    hold(chatId="a")
    cursor = ana.get("/chats/a").json()["cursor"]
    missed = [hold()["id"] for _ in range(3)]
    with ana.stream("GET", "/events", params={"cursor": cursor}) as stream:
        seen = calls(stream, 2)
    with ana.stream(
        "GET", "/events", params={"cursor": cursor}, headers={"Last-Event-ID": seen[-1][1]}
    ) as stream:
        missed.append(hold()["id"])
        seen += calls(stream, 2)
    assert [call_id for call_id, _ in seen] == missed


def test_expiry_is_an_event_with_nobody_asking(ana, hold):
    with ana.stream("GET", "/events") as stream:
        hold(tool={"expires": 0.2})
        assert any(
            name == "request" and data["state"] == "expired"
            for name, data, _ in read_events(stream)
        )


@only_sqlite
@pytest.mark.e2e  # slow
def test_a_slow_reader_is_dropped_delays_nobody_and_catches_up(ledger, ana, hold, monkeypatch):
    from tests.support import eventually

    monkeypatch.setattr("sayso.server._api.events.SLOW_READER", 0.2)
    feed, seen, last = ledger.app.state.shared.feed, [], ana.get("/session").json()["cursor"]
    with ana.stream("GET", "/events") as stalled:
        eventually(lambda: feed._listeners)
        held = [hold(arguments={"text": "x" * 1_000_000})["id"] for _ in range(30)]
        eventually(lambda: not feed._listeners)
        with pytest.raises(httpx2.RemoteProtocolError):
            for name, data, position in read_events(stalled):
                if name == "call":
                    seen, last = [*seen, data["id"]], position
    monkeypatch.undo()
    with ana.stream("GET", "/events", headers={"Last-Event-ID": last}) as stream:
        rest = (data["id"] for name, data, _ in read_events(stream) if name == "call")
        assert seen + list(itertools.islice(rest, len(held) - len(seen))) == held


def test_a_flood_is_refused_and_others_go_on(ledger, agent, hold):
    ledger.app.state.shared.ledger.database.pending_limit = 3
    body = {"name": "refund"}
    replies = [
        each.result(60)
        for each in [in_background(agent.post, "/calls", json=body) for _ in range(8)]
    ]
    assert sorted(reply.status_code for reply in replies) == [200] * 3 + [429] * 5
    assert "3 pending requests" in agent.post("/calls", json=body).json()["error"]["message"]
    assert hold(ask=False)["state"] == "approved"
    with ledger.client("other", "agent") as other:
        assert other.post("/calls", json=body).json()["state"] == "pending"
    ledger.deny(ledger.pending()[0])
    assert hold()["state"] == "pending"


@only_sqlite
def test_bad_bodies_get_a_4xx_in_the_one_shape_and_change_nothing(ledger, agent, ana, hold):
    call = hold()
    for body in [
        b"{", b"[]", b"null", b"\xff", b"[" * 200_000, b'{"verdict": NaN}', b'{"\\ud800": 1}',
        b'{"verdict": "deny", "verdict": "approve"}', b'{"verdict": "approve", "argumnets": {}}',
        b'{"verdict": null}', b'{"verdict": 1}', b'{"verdict": "false"}', b'{"verdict": {}}', b"",
        b'{"name": "t", "arguments": {"a": %s}}' % (b"[" * 64 + b"]" * 64),
        b'{"name": "t", "arguments": {"a": "%s"}}' % (b"x" * 4_200_000),
        b'{"name": "t", "arguments": {"a": %s}}' % (b"9" * 5000),
        b'{"name": "t\\u0000"}', b'{"name": " "}', b'{"name": "t", "tool": {"summary": "{"}}',
    ]:  # fmt: skip
        assert error(agent.post("/calls", content=body)) == (400, "invalid_input"), body[:60]
        assert error(ana.post(decision(call), content=body)) == (400, "invalid_input"), body[:60]
    assert error(agent.post("/calls", content=iter([b" " * 2**20] * 33))) == (413, "too_large")
    assert error(ana.get("/requests", params={"limit": "all"})) == (400, "invalid_input")
    assert (error(ana.get("/nothing")), error(ana.put("/calls"))[0]) == ((404, "not_found"), 405)
    assert [request.id for request in ledger.pending()] == [call["request"]["id"]]


@only_sqlite
def test_a_result_that_is_hard_to_hold_never_loses_the_record(agent, hold):
    for result in (
        b'"\\ud800"',
        b"NaN",
        b"1e999",
        b"[" * 600 + b"]" * 600,
        b'"%s"' % (b"x" * 4_200_000),
    ):
        call = hold(ask=False, runId="r", tool={"secret": ["k"]}, arguments={"k": "FAKE"})
        path = f"/calls/{call['id']}"
        assert agent.post(
            f"{path}/finish", content=b'{"runId": "r", "result": %s}' % result
        ).is_success
        assert agent.get(path).json()["state"] == "succeeded"


def test_an_edit_cannot_break_a_rule_that_spans_arguments(ana, hold):
    schema = {
        "if": {"properties": {"env": {"const": "prod"}}},
        "then": {"properties": {"n": {"maximum": 5}}},
    }
    call = hold(arguments={"env": "dev", "n": 99}, inputSchema=schema)
    assert error(ana.post(decision(call), json=APPROVE | {"arguments": {"env": "prod"}}))[0] == 400
    assert hold(arguments={"env": "prod", "n": 99}, inputSchema=schema)["state"] == "blocked"


def test_a_claim_may_echo_the_call_and_a_question_keeps_its_secrets(agent, hold):
    call = hold(ask=False, arguments={"k": "FAKE-1"}, tool={"secret": ["k"]}, preview={"text": "x"})
    path = f"/calls/{call['id']}"
    claimed = agent.post(
        f"{path}/claim", json={"arguments": call["arguments"], "runId": "r"}
    ).json()
    assert (claimed["state"], agent.get(f"{path}/inputs").json()["arguments"]) == (
        "running",
        {"k": "FAKE-1"},
    )
    question = {"message": "Use FAKE-1?", "payload": {"k": "FAKE-1"}}
    assert error(agent.post(f"{path}/ask", json={"runId": "other", "question": question}))[0] == 409
    asked = agent.post(f"{path}/ask", json={"runId": "r", "question": question})
    assert (asked.json()["state"], "FAKE" in asked.text) == ("pending", False)


def test_only_the_run_that_holds_a_call_hears_that_it_is_running(agent, hold):
    call = hold(ask=False, key="k", runId="first")
    again = {
        "name": "refund",
        "arguments": {"order": 7},
        "ask": False,
        "key": "k",
        "runId": "second",
    }
    assert error(agent.post("/calls", json=again))[0] == 409
    assert error(agent.post(f"/calls/{call['id']}/renew", json={"runId": "second"}))[0] == 409


def test_expired_requests_do_not_count_towards_the_cap(ledger, hold):
    ledger.app.state.shared.ledger.database.pending_limit = 1
    hold(tool={"expires": 0.001})
    assert hold()["state"] == "pending"


def test_every_client_s_arguments_are_checked_and_its_questions_scrubbed(agent, ana, hold):
    schema = {"properties": {"order": {"type": "integer"}}}
    assert hold(arguments={"order": "x"}, inputSchema=schema)["state"] == "blocked"
    assert hold(sent={"order": "7"}, inputSchema=schema)["state"] == "pending"
    call = hold(ask=False, runId="r", arguments={"k": "FAKE-1"}, tool={"secret": ["k"]})
    question = {"message": "Use FAKE-1?", "metadata": ["FAKE-1"]}
    agent.post(f"/calls/{call['id']}/ask", json={"runId": "r", "question": question})
    shown = ana.get(f"/calls/{call['id']}").json()["request"]
    assert (shown["message"], shown["metadata"]) == ("Use [secret]?", ["[secret]"])


def test_a_submitted_call_shows_that_it_waits_for_a_worker(ledger, agent, ana, hold):
    call = hold(ask=False, submitted=True)
    assert agent.get(f"/calls/{call['id']}").json()["waitingForWorker"] is True
    assert "It waits for a worker" in ana.get(f"{ledger.url}/calls/{call['id']}").text
    agent.put("/workers/w1", json={"tools": {"refund": "1"}}).raise_for_status()
    assert agent.get(f"/calls/{call['id']}").json()["waitingForWorker"] is False
    assert [agent.post("/workers/w1/take").json() for _ in range(2)] == [[call["id"]], []]
    assert agent.post(f"/calls/{call['id']}/claim").json()["state"] == "running"


def test_a_question_that_both_sides_scrub_is_asked_once(ledger, gate):
    @gate.tool(ask=True, secret="word", resumable=True)
    def unlock(ctx: sayso.Context, word: str):
        return ctx.request_approval(f"Use {word}, and not first?").by

    held = gate.run("unlock", {"word": "first"})
    ledger.approve(held, args={"word": "secret"})
    asked = gate.resume(held.call_id)
    assert asked.request.message == "Use [secret], and not [secret]?"
    ledger.approve(asked)
    assert gate.resume(held.call_id).value == "ana"


@only_sqlite
def test_a_stream_ends_in_good_order_when_the_ledger_goes_away(ledger, ana, monkeypatch):
    async def away(_):
        raise sayso.LedgerError("It is away.")

    monkeypatch.setattr(ledger.app.state.shared.feed, "after", away)
    assert "connected" in ana.get("/events").text


def test_another_language_sends_context_and_says_who_decides(ledger):
    ask = {"approvers": ["ben"], "requireReason": True, "reason": "Over the limit"}
    body = {"name": "refund", "ask": ask, "context": {"limit": 5}, "modelSaid": "Ann is owed."}
    with ledger.client("bot", "agent") as agent:
        call = agent.post("/calls", json=body).json()
        request = call["request"]
        assert request["background"] == {"context": {"limit": 5}, "modelSaid": "Ann is owed."}
        ledger.approve(request["id"], by="ben", reason="Checked")
        stricter = {"ask": {"approvers": "cy"}}
        assert agent.post(f"/calls/{call['id']}/claim", json=stricter).json()["state"] == "pending"
        for bad in ({"ask": {"aprovers": "ben"}}, {"context": {"a": "x" * 70_000}}):
            assert agent.post("/calls", json=body | bad).status_code in (400, 422)
        nobody = agent.post("/calls", json=body | {"ask": {"approvers": []}}).json()["request"]
        assert nobody["requirements"][0]["approvers"] == ["group:sayso-admins"]
