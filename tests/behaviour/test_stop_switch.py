import pytest

import sayso
from sayso._gate.flow import run_sync
from sayso._gate.runtime import Scope
from sayso.protocols import propose
from tests.protocols.support import call, user
from tests.support import eventually, in_background


def test_a_pause_holds_allowed_and_approved_calls_until_it_is_lifted(
    ledger, gate, transfer, effects
):
    ana = ledger.person("ana")
    approved = gate.run("transfer", {"amount": 5000})
    ledger.approve(approved)
    ana.pause(by="ana", reason="incident")
    held = [gate.resume(approved.call_id), gate.run("transfer", {"amount": 1})]
    assert {each.message for each in held} == {
        "transfer has not run: a person has paused such calls until further notice. "
        "Their reason: incident"
    }
    waiting = in_background(transfer, 2)
    with ledger.connect() as connection:
        eventually(lambda: sum(bool(call.pause) for call in connection.calls.list()) == 3)
    assert effects == []
    ana.unpause(by="ana")
    assert waiting.result(30) == "sent 2"
    assert [gate.resume(each.call_id).value for each in held] == ["sent 5000", "sent 1"]
    assert ana.pauses() == []


def test_a_pause_can_name_an_agent_or_a_tool_and_each_is_lifted_by_itself(
    ledger, gate, transfer, define
):
    ana, other = ledger.person("ana"), ledger.gate("other")
    define(other, ask=False)
    ana.pause(agent="def*", by="ana")
    held = gate.run("transfer", {"amount": 1})
    assert (held.state, other.run("transfer", {"amount": 1}).state) == ("approved", "succeeded")
    ana.pause(tool="transfer", by="ana")
    with pytest.raises(sayso.NotFound, match=r"Paused now: .*calls of transfer"):
        ana.unpause(by="ana")
    ana.unpause(agent="def*", by="ana")
    assert gate.resume(held.call_id).state == "approved"
    ana.unpause(tool="transfer", by="ana")
    assert gate.resume(held.call_id).state == "succeeded"


def test_a_pause_decides_nothing_and_outranks_a_grant(ledger, gate, transfer, effects):
    ana = ledger.person("ana")
    ana.pause(by="ana")
    held = gate.run("transfer", {"amount": 5000})
    assert held.state == "pending"
    ana.grant(held.request.id, by="ana")
    assert (gate.run("transfer", {"amount": 5000}).state, effects) == ("approved", [])


def test_retries_during_a_pause_are_one_call_and_one_use_of_a_grant(
    ledger, gate, transfer, effects
):
    def retry():  # as a hook, the gateway and `sayso run` do
        runner = gate._runtime.runner(match_retry=True)
        outcome = run_sync(runner.run("transfer", {"amount": 5000}, None, Scope()))
        run_sync(runner.collect(outcome))
        return outcome

    ana = ledger.person("ana")
    ana.grant(gate.run("transfer", {"amount": 5000}).request.id, by="ana", uses=2)
    ana.pause(by="ana")
    [call_id] = {retry().call_id for _ in range(3)}
    ana.unpause(by="ana")
    assert (retry().call_id, len(effects), ana.grants()[0].uses) == (call_id, 1, 1)
    assert (retry().state, len(effects)) == ("succeeded", 2)


def test_a_chat_s_turn_stays_for_a_pause_to_be_lifted(ledger, gate, transfer, effects):
    ledger.person("ana").pause(by="ana")
    reply = [call("transfer", amount=1)]
    turn = in_background(lambda: propose(gate, [user("Pay")], reply, chat="t1", user="ana"))
    with ledger.connect() as connection:
        eventually(lambda: any(each.pause for each in connection.calls.list()))
    ledger.person("ana").unpause(by="ana")
    assert (turn.result(60).needs_model, effects) == (True, [(1, "bob")])


@pytest.mark.parametrize(
    "scope", [{"agent": "Default"}, {"agent": "default "}, {"tool": "refund, TRANS*"}]
)
def test_a_name_pauses_as_people_type_it(ledger, gate, transfer, effects, scope):
    ledger.person("ana").pause(by="ana", **scope)
    assert (gate.run("transfer", {"amount": 5}).state, effects) == ("approved", [])


def test_a_misspelt_name_is_refused_with_the_near_one(ledger, gate, transfer):
    gate.run("transfer", {"amount": 5})
    with pytest.raises(sayso.InvalidInput, match="Did you mean 'transfer'"):
        ledger.person("ana").pause(tool="tranfser", by="ana")
    assert ledger.person("ana").pause(tool="tranfser*", by="ana")


def test_each_persons_pause_stands_until_it_is_lifted(ledger, gate, transfer, effects):
    for name in ("ana", "ben"):
        ledger.person(name).pause(by=name)
    held = gate.run("transfer", {"amount": 5})
    assert ledger.person("ana").unpause(by="ana").by == "ana"
    with pytest.raises(sayso.NotFound):
        ledger.person("ana").unpause(by="ana", made_by="ana")
    assert (gate.resume(held.call_id).state, effects) == ("approved", [])
    ledger.person("ben").unpause(by="ben")
    assert gate.resume(held.call_id).value == "sent 5"
