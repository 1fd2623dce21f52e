import pytest

import sayso
from sayso.testing import Approver, approve, deny, temporary_gate


def test_a_temporary_gate_uses_its_own_ledger_and_policy(ledger, define, effects):
    with temporary_gate('default = "allow"') as gate:
        assert define(gate)(5) == "sent 5"
    with ledger.connect() as connection:
        assert connection.calls.list() == []


def test_answers_go_to_the_tools_they_name(gate, define, effects):
    transfer, other = define(gate), define(gate, name="other")
    script = deny("other", reason="no"), approve("transfer", args={"amount": 9}, by="ana")
    with Approver(gate, *script) as approver:
        assert transfer(90) == "sent 9"
        with pytest.raises(sayso.Denied, match="no"):
            other(1)
    assert [request.name for request in approver.requests] == ["transfer", "other"]


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ([], "no answer for transfer"),
        ([approve(), deny("wipe")], r"Nothing asked for deny\('wipe'\)"),
        ([approve(args={"amount": "many"})], r"approve\(\) was refused"),
    ],
)
def test_a_script_that_does_not_fit_fails_the_test_and_never_hangs(gate, define, script, complaint):
    define(gate)
    with pytest.raises(AssertionError, match=complaint), Approver(gate, *script):
        gate.run("transfer", {"amount": 90}, wait=None)


def test_the_test_s_own_error_is_not_hidden(gate, define):
    with pytest.raises(sayso.Cancelled) as raised, Approver(gate):
        define(gate)(90)
    assert "no answer for transfer" in raised.value.__notes__[0]


def test_a_quorum_takes_one_answer_each(ledger, gate, define):
    rule = 'name = "two"\ntool = "*"\neffect = "ask"\napprovers = ["ana", "ben"]\nquorum = 2'
    ledger.set_policy(f"[[rule]]\n{rule}")
    with Approver(gate, approve(by="ana"), approve(by="ben")) as approver:
        assert define(gate)(90) == "sent 90"
    assert len(approver.requests) == 1
