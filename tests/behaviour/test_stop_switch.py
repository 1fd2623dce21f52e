import pytest

import sayso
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
    with ledger.service() as service:
        eventually(lambda: sum(bool(call.pause) for call in service.calls()) == 3)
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
