"""Agents that reach the ledger with an agent's token, which can't decide."""

import httpx2
import pytest

import sayso
from tests.adapters.drivers import Job, Use
from tests.support import eventually

FIVE = ["openai_agents", "adk", "pydantic_ai", "langchain", "claude"]
PAY = Use("pay", {"amount": 90})


@pytest.fixture
def ledger(open_ledger):
    return open_ledger("server")


def test_five_agents_wait_in_one_inbox_and_each_finishes_after_its_approval(ledger, tmp_path):
    agents = {}
    for amount, name in enumerate(FIVE, 7001):
        (tmp_path / name).mkdir()
        turns = [[Use("pay", {"amount": amount})]]
        agents[name] = Job(name, ledger.gate(name), tmp_path / name, turns, chat=f"chat-{name}")
    running = {name: agent.start() for name, agent in agents.items()}
    eventually(lambda: len(ledger.pending()) == 5, timeout=120)

    with httpx2.Client(follow_redirects=True, timeout=60, verify=False) as browser:
        inbox = browser.get(ledger.link()).text
    assert [request.id for request in ledger.pending() if request.id not in inbox] == []

    with ledger.client("ana", "approver") as ana:
        for request in reversed(ledger.pending()):
            agent, run = agents[request.agent], running[request.agent]
            assert (run.done(), agent.effects) == (False, [])
            ana.post(
                f"/requests/{request.id}/decision", json={"verdict": "approve"}
            ).raise_for_status()
            assert run.result(60) == "done"
            assert agent.effects == [f"pay {request.arguments['amount']} bob"]
            assert ana.get(f"/calls/{request.call_id}/receipt").json()["state"] == "succeeded"


@pytest.mark.parametrize("framework", FIVE)
def test_a_pause_an_edit_and_two_resumes(job, gate, ledger):
    turn = [Use("pay", {"amount": 90, "to": "FAKE-1"})]
    agent = job(turn, pause=True, tools={"pay": {"secret": "to"}})
    assert (agent.run(), agent.resume(), gate.ready(agent.chat)) == ("paused", "paused", False)
    ledger.approve(ledger.pending()[0], args={"amount": 9})
    assert gate.ready(agent.chat, wait=60)
    assert (agent.resume(), agent.resume(), agent.effects) == ("done", "done", ["pay 9 FAKE-1"])


@pytest.mark.parametrize("framework", ["openai_agents", "pydantic_ai", "langchain"])
def test_a_pause_inside_a_nested_agent(job, ledger):
    agent = job(
        [Use("helper", {"input": "go"})],
        nested=[[PAY]],
        pause=True,
        tools={"helper": {"ask": False}},
    )
    assert agent.run() == "paused"
    (request,) = ledger.pending()
    ledger.approve(request)
    assert (agent.resume(), agent.effects, request.agent_path) == (
        "done",
        ["pay 90 bob"],
        ("main", "helper"),
    )


@pytest.mark.parametrize("framework", ["adk"])
def test_only_a_decider_can_record_an_adk_reply(job, gate, ledger):
    from tests.adapters.test_adk import Chat

    work = job([PAY], pause=True)
    chat = Chat(work, work.functions())
    again = chat.reply(chat.send(), confirmed=True)
    assert "give the plugin a decider=" in again.args["toolConfirmation"]["hint"]
    assert (len(ledger.pending()), work.effects) == (1, [])

    ledger.deny(ledger.pending()[0])
    chat = Chat(work, work.functions(), plugin={"decider": ledger.person})
    asked = chat.send()
    (request,) = ledger.pending()
    assert (chat.reply(asked, confirmed=True), work.effects) == (None, ["pay 90 bob"])
    assert [each["by"] for each in gate.receipt(request.call_id)["decisions"]] == ["u1"]


def test_nothing_runs_once_the_server_is_gone(tmp_path):
    """All five at once, as each goes on trying for a while."""
    from tests.support.servers import ServedLedger

    with ServedLedger(f"sqlite:///{tmp_path}/gone.db", tmp_path).in_process() as gone:
        gate = sayso.Gate(gone.url, **gone.agent_options("default"))
    with gate:
        agents = [
            Job(name, gate, tmp_path, [[PAY]], tools={"pay": {"ask": False}}) for name in FIVE
        ]
        running = [agent.start() for agent in agents]
        assert [run.result(120) for run in running] == ["done"] * 5
    assert [agent.framework for agent in agents if "pay did not run" not in agent.told] == []
    assert agents[0].effects == []
