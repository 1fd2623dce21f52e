"""A chat whose gate is an agent's token at a Sayso server, and so can't decide."""

import pytest

from sayso.protocols import propose, resume
from tests.protocols.support import ANA, call, final_states, hosted, response, user

pytestmark = pytest.mark.usefixtures("transfer")


@pytest.fixture
def ledger(open_ledger):
    return open_ledger("server")


def answered(gate, *reply):
    turn = propose(gate, [user()], [call("transfer", amount=5000), *reply], **ANA)
    return [*turn.messages, *map(response, turn.pending)], turn.pending[0]


def test_only_a_decider_can_record_the_user_s_answer(gate, ledger, effects):
    history, request = answered(gate, *hosted(order=7))
    assert (len(resume(gate, history, **ANA).pending), effects) == (2, [])
    assert resume(gate, history, **ANA, decider=ledger.person).needs_model
    assert (effects, final_states(ledger)) == ([(5000, "bob")], ["succeeded", "forwarded"])
    assert gate.receipt(request.call_id)["decisions"][0]["by"] == "ana"


def test_one_token_for_all_users_is_named_in_the_receipt(gate, ledger):
    history, request = answered(gate)
    assert resume(gate, history, **ANA, decider=ledger.person("chat-app")).needs_model
    assert gate.receipt(request.call_id)["decisions"][0]["by"] == "chat-app"


@pytest.mark.parametrize("rule", ["self_approve = false", "quorum = 2", 'approvers = ["chat-app"]'])
def test_that_token_gets_the_user_past_no_rule(gate, ledger, rule):
    ledger.set_policy(f'[[rule]]\neffect = "ask"\n{rule}')
    history, _ = answered(gate)
    [request] = resume(gate, history, **ANA, decider=ledger.person("chat-app")).pending
    assert request.decisions == ()
