"""What every adapter does, through its framework's real runner."""

import asyncio
import contextlib
import itertools
import json
import shutil
import sqlite3
from pathlib import Path
from typing import Annotated

import pytest

import sayso
from sayso.testing import Approver, approve, deny, send_back
from tests.adapters.drivers import CHAT, Use
from tests.support import eventually, in_background, soon

FIVE = ["openai_agents", "adk", "pydantic_ai", "langchain", "claude"]
ALL = [*FIVE, "openai_streamed", "langgraph"]

PAY = Use("pay", {"amount": 90})
NOTE = Use("note", {"text": "hi"}, "n0")
ALLOW = '[[rule]]\nname = "free"\ntool = {}\neffect = "allow"\n'.format


def only(frameworks):
    return pytest.mark.parametrize("framework", frameworks)


def all_but(*left_out):
    return only([name for name in ALL if name not in left_out])


@pytest.fixture(params=ALL)
def framework(request):
    return request.param


def states(ledger, name="pay"):
    with ledger.connect() as connection:
        return [call.state for call in reversed(connection.calls.list()) if call.name == name]


# The cases that the TypeScript adapters run too

SHARED = json.loads(Path(__file__).with_name("contract.json").read_text())


def shared(kind):
    return pytest.mark.parametrize("case", SHARED[kind], ids=lambda case: case["name"])


def set_up(case, ledger):
    if "policy" in case:
        ledger.set_policy(case["policy"])
    return [[Use(**use) for use in turn] for turn in case["turns"]]


def check_ending(case, agent, ledger):
    assert agent.effects == case["effects"]
    assert [text for text in case["told"] if text.lower() not in agent.told.lower()] == []
    assert all(agent.told.count(text) == 1 for text in case.get("toldOnce", ()))
    assert "states" not in case or states(ledger) == case["states"]


@shared("answered")
def test_a_run_that_a_person_answers(finish, ledger, case):
    answers = [
        approve(args=each.get("arguments"))
        if each["verdict"] == "approve"
        else {"deny": deny, "revise": send_back}[each["verdict"]](reason=each.get("reason"))
        for each in case["answers"]
    ]
    tools = {"pay": {"secret": case["secret"]}} if "secret" in case else None
    agent, asked = finish(set_up(case, ledger), *answers, tools=tools)
    check_ending(case, agent, ledger)
    notes = [each["reason"] for each in case["answers"] if each["verdict"] == "revise"]
    assert [request.sent_back.reason for request in asked if request.sent_back] == notes
    assert [text for text in case.get("hidden", ()) if text in f"{asked} {ledger.export()}"] == []


def guarded(version, verdict=None):
    return {"pay": {"guards": [sayso.Guard(lambda _: verdict, version, name="limit")]}}


@shared("paused")
def test_a_run_that_pauses(job, gate, ledger, case):
    turns = set_up(case, ledger)
    for step in case["steps"]:
        if "ends" in step:
            tools = guarded(**step["guard"]) if "guard" in step else None
            agent = job(*turns, pause=True, tools=tools)
            assert getattr(agent, step["do"])() == step["ends"]
            continue
        (request,) = ledger.pending()
        assert (list(request.changes), agent.effects) == (step.get("changes", []), [])
        if step["do"] == "approve":
            ledger.approve(request)
        else:
            gate.cancel(request.call_id, reason=step["reason"])
    check_ending(case, agent, ledger)


# Approve, edit and deny


def test_an_approved_call_runs_once_and_leaves_a_receipt(finish, gate):
    agent, (request,) = finish([[PAY]], approve(by="ana"))
    assert (request.arguments, request.chat_id) == ({"amount": 90, "to": "bob"}, CHAT)
    assert agent.effects == ["pay 90 bob"]
    assert "did pay 90 bob" in agent.told
    receipt = gate.receipt(request.call_id)
    assert (receipt["state"], receipt["revalidation"]["result"]) == ("succeeded", "passed")
    assert (request.user, [each["by"] for each in receipt["decisions"]]) == ("u1", ["ana"])
    assert receipt["toolCallId"].startswith("c0@")


def test_a_repeat_of_a_denied_call_is_flagged(finish):
    agent, (first, again) = finish([[PAY], [PAY._replace(id="c1")]], deny(), deny())
    assert agent.effects == []
    assert "a person denied it. Do not try it again" in agent.told
    assert [each.call_id for each in again.earlier] == [first.call_id]


def test_an_edit_that_breaks_the_schema_is_refused(job, ledger):
    agent = job([PAY], pause=True)
    agent.run()
    with pytest.raises(sayso.InvalidInput, match="amount"):
        ledger.approve(ledger.pending()[0], args={"amount": "many"})
    assert (len(ledger.pending()), agent.effects) == (1, [])


# The policy and the tool's own flag


@pytest.mark.parametrize("policy", ["# no rules", ALLOW('"wipe"')], ids=["asked", "allowed"])
def test_a_tool_s_own_flag_asks_once(job, gate, ledger, policy):
    ledger.set_policy(policy)
    agent = job([Use("wipe", {"table": "logs"})])
    with Approver(gate, approve("wipe")):
        assert agent.run() == "done"
    assert agent.effects == ["wipe logs"]


def test_a_function_that_is_also_a_gate_tool_asks_once(finish, ledger):
    def limit(call):
        return call.args["amount"] < 100 or "over the limit"

    turns = [[PAY], [Use("pay", {"amount": 900}, "c1")]]
    options = {"ask": True, "summary": "Send {amount}", "guards": [limit]}
    agent, (request,) = finish(turns, approve(args={"amount": 9}), decorate=options)
    assert (request.summary, agent.effects) == ("Send 90", ["pay 9 bob"])
    assert states(ledger) == ["succeeded", "blocked"]


@pytest.mark.parametrize("answer", [approve(payload="eve"), deny()], ids=["yes", "no"])
def test_a_gate_tool_s_own_question_belongs_to_the_same_call(job, gate, ledger, answer, request):
    agent = job([PAY], decorate={}, asks_in_mid_run=True)
    with Approver(gate, approve(), answer) as approver:
        agent.run()
    assert [each.message for each in approver.requests] == [None, "To whom?"]
    is_yes = "yes" in request.node.name
    assert agent.effects == ["pay 90 eve"] * is_yes
    assert states(ledger) == ["succeeded" if is_yes else "denied"]


# Parallel calls, reused ids and nested agents

THREE = [Use("pay", {"amount": amount}, f"c{amount}") for amount in (1, 2, 3)]


@all_but("claude")  # which runs a turn's calls in their order
def test_parallel_calls_wait_together_and_are_answered_in_any_order(job, ledger):
    agent = job(THREE)
    running = agent.start()
    eventually(lambda: len(ledger.pending()) == 3)
    a, b, c = sorted(ledger.pending(), key=lambda request: request.arguments["amount"])
    ledger.approve(c)
    ledger.deny(a)
    eventually(lambda: agent.effects)
    assert (agent.effects, ledger.pending(), running.done()) == (["pay 3 bob"], [b], False)
    ledger.approve(b)
    assert (running.result(60), agent.effects) == ("done", ["pay 3 bob", "pay 2 bob"])


@all_but("claude")
def test_parallel_calls_can_be_answered_days_apart(job, ledger, gate):
    ledger.set_policy(ALLOW('"note"'))
    agent = job([*THREE, NOTE], pause=True)
    assert (agent.run(), agent.effects) == ("paused", ["note hi"])
    a, b, c = sorted(ledger.pending(), key=lambda request: request.arguments["amount"])
    ledger.approve(c)
    ledger.deny(a, reason="too small")
    assert not gate.ready(CHAT)
    assert (agent.resume(), agent.effects) == ("paused", ["note hi", "pay 3 bob"])
    assert ledger.pending() == [b]
    ledger.approve(b)
    assert (agent.resume(), agent.effects) == ("done", ["note hi", "pay 3 bob", "pay 2 bob"])
    for expected in ("too small", "did pay 2", "did pay 3", "did note hi"):
        assert expected in agent.told
    assert "pending" not in agent.told


@all_but("openai_agents", "openai_streamed")  # whose runner ends at an unknown tool
def test_a_gated_call_never_runs_unasked_whatever_is_beside_it(job, gate, ledger):
    ledger.set_policy(ALLOW('"note"'))
    for number, order in enumerate(itertools.permutations(range(3))):
        pay = Use("pay", {"amount": 90, "to": f"payee {number}"})  # denials of one payee stick
        agent = job([(pay, NOTE, Use("missing", {}, "m0"))[position] for position in order])
        with Approver(gate, deny("pay")):
            agent.run()
    assert agent.effects == ["note hi"] * 6


def test_two_runs_that_send_the_same_id_are_two_calls(finish, ledger):
    finish([[PAY]], approve())
    agent, _ = finish([[PAY]], deny())
    assert (agent.effects, states(ledger)) == (["pay 90 bob"], ["succeeded", "denied"])


@only(["adk", "pydantic_ai", "langchain", "langgraph"])  # the others drop such a turn themselves
def test_an_id_used_again_in_a_later_turn_is_a_new_call(finish, ledger):
    agent, _ = finish([[PAY], [PAY]], approve(), approve())
    assert agent.effects == ["pay 90 bob"] * 2


def delegation(framework):
    return Use("helper", {"request" if framework == "adk" else "input": "go"})


def test_a_nested_agent_s_card_shows_its_path(job, framework, gate, ledger):
    ledger.set_policy(ALLOW('"helper"'))
    agent = job([delegation(framework)], nested=[[PAY]])
    with Approver(gate, approve("pay")) as approver:
        agent.run()
    path = ("helper",) if framework == "langgraph" else ("main", "helper")
    assert [(each.agent_path, each.chat_id) for each in approver.requests] == [(path, CHAT)]
    assert agent.effects == ["pay 90 bob"]
    assert "did pay 90 bob" in agent.told


@all_but("claude")  # whose subagents can't be deferred
def test_a_pause_inside_an_approved_delegation_asks_for_neither_again(job, framework, ledger):
    agent = job(
        [delegation(framework)], nested=[[PAY]], pause=True, tools={"helper": {"ask": True}}
    )
    assert agent.run() == "paused"
    ledger.approve(ledger.pending()[0])
    assert (agent.resume(), agent.resume()) == ("paused", "paused")
    (inner,) = ledger.pending()
    ledger.approve(inner)
    assert (states(ledger), agent.effects) == (["approved"], [])
    assert (agent.resume(), agent.resume(), agent.effects) == ("done", "done", ["pay 90 bob"])
    assert "did pay 90 bob" in agent.told
    assert (states(ledger), states(ledger, "helper")) == (["succeeded"], ["succeeded"])


@only(["openai_agents", "adk", "pydantic_ai", "langchain"])
def test_a_nested_agent_that_pauses_twice_repeats_nothing(job, framework, ledger):
    ledger.set_policy(ALLOW('["helper", "note"]'))
    agent = job([delegation(framework)], nested=[[NOTE], THREE[:2], [PAY]], pause=True)
    assert (agent.run(), agent.effects) == ("paused", ["note hi"])
    a, b = sorted(ledger.pending(), key=lambda request: request.arguments["amount"])
    ledger.approve(b, args={"amount": 20})
    assert (agent.resume(), ledger.pending()) == ("paused", [a])
    ledger.deny(a, reason="too small")
    assert agent.resume() == "paused"
    ledger.approve(ledger.pending()[0])
    assert (agent.resume(), agent.effects) == ("done", ["note hi", "pay 20 bob", "pay 90 bob"])
    for expected in ("did note hi", "too small", "did pay 20", "did pay 90"):
        assert expected in agent.told
    assert states(ledger, "helper") == ["succeeded"]


@only(["adk", "pydantic_ai"])
def test_a_state_older_than_its_nested_agent_s_last_pause_is_refused(job, framework, ledger):
    ledger.set_policy(ALLOW('["helper", "note"]'))
    agent = job([delegation(framework)], nested=[[PAY], [NOTE], THREE[:1]], pause=True)
    agent.run()
    saved, old = agent.folder / f"saved-{framework}", agent.folder / "old"
    shutil.copytree(saved, old)
    ledger.approve(ledger.pending()[0])
    assert agent.resume() == "paused"
    new = saved.rename(agent.folder / "new")
    old.rename(saved)
    with pytest.raises(sayso.Conflict, match="Resume the latest state"):
        agent.resume()
    shutil.rmtree(saved)
    new.rename(saved)
    ledger.approve(ledger.pending()[0])
    assert (agent.resume(), agent.effects) == ("done", ["pay 90 bob", "note hi", "pay 1 bob"])


# Resuming


def test_a_state_saved_with_another_ledger_approves_nothing(job, ledger):
    with sayso.testing.temporary_gate() as elsewhere, Approver(elsewhere, approve()):
        job([PAY], pause=True, gate=elsewhere).run()
    agent = job([PAY], pause=True)
    assert (agent.resume(), agent.effects, states(ledger)) == ("paused", [], ["pending"])


@only([*FIVE, "langgraph"])
def test_neither_a_second_process_nor_a_kill_gives_a_second_run(job, ledger, tmp_path):
    """Two cases share one process, as loading a framework is most of their cost."""
    agent, doomed = job([PAY], pause=True), job([PAY], pause=True)
    doomed.folder = tmp_path / "doomed"
    doomed.folder.mkdir()
    with agent.in_another_process(ledger, lease=2) as other:
        for each, to in ((agent, "bob"), (doomed, "crash")):
            each.run()
            ledger.approve(ledger.pending()[0], args={"to": to})
        assert other.stdout.readline() == "ready\n"

        print(agent.folder, file=other.stdin)
        here, there = agent.resume(), other.stdout.readline()
        assert (here, there[:4]) == ("done", "done")
        assert "did pay 90 bob" in agent.told
        assert "did pay 90 bob" in there

        other.communicate(f"{doomed.folder}\n")
    assert (agent.resume(), agent.effects) == ("done", ["pay 90 bob"])
    assert "did pay 90 bob" in agent.told
    assert other.returncode == -9
    assert (doomed.resume(), doomed.effects) == ("done", ["pay 90 crash"])
    assert "its outcome is unknown" in doomed.told
    assert states(ledger) == ["succeeded", "unknown"]


# Calls that are given up


@all_but("langgraph")  # a thread can't be cancelled
def test_cancelling_a_run_leaves_no_live_card(job, ledger):
    agent = job(THREE[:2])

    async def cancel_it():
        running = asyncio.create_task(agent.arun())
        held = await soon(lambda: len(ledger.pending()) == 2 and ledger.pending())
        running.cancel()
        await asyncio.wait([running])
        await soon(lambda: not ledger.pending())
        return held

    with pytest.raises(sayso.Conflict):
        ledger.approve(asyncio.run(cancel_it())[0])
    assert agent.effects == []


def test_a_wait_that_runs_out_withdraws_the_request(job, ledger):
    agent = job([PAY], gate=ledger.gate(wait=0.05))
    assert (agent.run(), agent.effects, states(ledger)) == ("done", [], ["cancelled"])
    assert "pay did not run" in agent.told


# Bad input, failures and values


def test_a_ledger_that_can_t_be_written_means_that_nothing_runs(finish, ledger):
    ledger.set_policy(ALLOW('"pay"'))
    ledger.pending()
    refusal = "BEFORE INSERT ON calls BEGIN SELECT RAISE(FAIL, 'the disk is gone'); END"
    with contextlib.closing(sqlite3.connect(ledger.url.removeprefix("sqlite:///"))) as database:
        database.execute(f"CREATE TRIGGER broken {refusal}")
    agent, _ = finish([[PAY]])
    assert agent.effects == []
    assert "pay did not run" in agent.told


def test_a_tool_that_raises_is_recorded_as_failed(job, ledger):
    ledger.set_policy(ALLOW('"pay"'))
    agent = job([Use("pay", {"amount": 1, "to": "nobody"})])
    with contextlib.suppress(LookupError):  # each framework keeps its own way with errors
        agent.run()
    assert (agent.effects, states(ledger)) == (["pay 1 nobody"], ["failed"])


@all_but("claude")  # whose command line reads every number as a float
def test_a_large_integer_keeps_every_digit_through_an_edit(finish):
    agent, _ = finish([[Use("pay", {"amount": 7000000000000000003})]], approve(args={"to": "eve"}))
    assert agent.effects == ["pay 7000000000000000003 eve"]


@only(FIVE)
@pytest.mark.parametrize("is_asked", [False, True])
def test_the_stop_switch_holds_a_pausing_run_in_place(job, gate, ledger, is_asked):
    """`gate.ready` is true meanwhile, so a run that paused for it would be resumed without end."""
    agent = job([PAY], pause=True)
    if is_asked:
        agent.run()
        ledger.approve(ledger.pending()[0])
    else:
        ledger.set_policy(ALLOW('"pay"'))
    gate.pause()
    running = in_background(agent.resume if is_asked else agent.run)
    with ledger.connect() as connection:
        eventually(lambda: any(call.pause for call in connection.calls.list()))
    assert agent.effects == []
    gate.unpause()
    assert (running.result(60), agent.effects) == ("done", ["pay 90 bob"])


@only(FIVE)
def test_a_broken_policy_holds_a_resumed_run_in_place_and_says_so(job, ledger, caplog):
    ledger.set_policy("# no rules")
    agent = job([PAY], pause=True)
    agent.run()
    ledger.approve(ledger.pending()[0])
    ledger.set_policy("[[rule")
    running = in_background(agent.resume)
    eventually(lambda: "pay is approved but can't run yet: the policy file" in caplog.text)
    assert (agent.effects, running.done()) == ([], False)
    ledger.set_policy("# no rules")
    assert (running.result(60), agent.effects) == ("done", ["pay 90 bob"])


def test_a_call_has_the_scope_s_context_the_model_s_words_and_its_tool_s_ask(finish, gate):
    def needs(call):
        if call.args["amount"] > call.context["limit"]:
            return sayso.Ask(reason="Over the limit")
        return None

    turns = [[Use("pay", {"amount": 5})], [Use("pay", {"amount": 90}, "c1")]]
    with gate.scope(context={"limit": 10}):
        agent, [request] = finish(
            turns, approve(), tools={"pay": {"ask": needs}}, says="Bob is owed."
        )
    assert request.reason == "the tool asks: Over the limit"
    assert request.background.context == {"limit": 10}
    assert request.background.model_said == "Bob is owed."
    assert agent.effects == ["pay 5 bob", "pay 90 bob"]


def test_a_gate_tool_s_injected_parameter_is_hidden_from_the_framework(finish, gate, effects):
    def open_db(call):
        yield f"{call.user}'s {call.context['db']}"

    @gate.tool(ask=True)
    def refund(amount: int, db: Annotated[str, sayso.Inject(open_db)]) -> str:
        """Give money back."""
        effects.append((amount, db))
        return "done"

    with gate.scope(context={"db": "orders"}):
        _, [request] = finish([[Use("refund", {"amount": 5})]], approve(), more=[refund])
    assert (request.arguments, effects) == ({"amount": 5}, [(5, "u1's orders")])
