import pytest

import sayso


@pytest.fixture
def pay(gate, define):
    define(gate, summary="Send {amount} to {to}")
    return lambda amount=100, to="bob", **scope: gate.run(
        "transfer", {"amount": amount, "to": to}, **scope
    )


@pytest.fixture
def send_back(ledger):
    return lambda held, reason="too much": ledger.person("ana").send_back(
        held.request.id, by="ana", reason=reason
    )


def test_the_model_is_told_to_try_again(gate, pay, send_back, effects):
    held = pay()
    assert send_back(held, "at most 50").decisions[-1].verdict == "revise"
    ended = gate.resume(held.call_id)
    assert (ended.state, effects) == ("denied", [])
    assert ended.message == (
        "transfer did not run: a person sent it back. Revise the call as their note says, and try "
        "again. Their note: at most 50"
    )
    with pytest.raises(sayso.Denied, match="try again"):
        _ = ended.value
    with pytest.raises(sayso.Conflict, match="already sent back by ana"):
        send_back(held)


@pytest.mark.parametrize("reason", [None, "", " \n"])
def test_it_takes_a_reason(ledger, pay, send_back, reason):
    with pytest.raises(sayso.InvalidInput, match="Say what the agent should change"):
        send_back(pay(), reason)
    assert len(ledger.pending()) == 1


def test_it_never_counts_toward_a_block(ledger, pay, send_back):
    ledger.set_policy("denial_limit = 1")
    for _ in range(4):
        send_back(pay())
    again = pay().request
    assert (again.state, again.earlier, again.similar) == ("pending", (), ())
    assert again.sent_back.changed == ()


def test_the_next_attempt_shows_the_note_and_what_changed(pay, send_back):
    first = pay(100, chat="t1")
    send_back(first)
    assert pay(50, chat="t2").request.sent_back is None
    assert pay(50, chat="t1", user="u2").request.sent_back is None
    request = pay(50, chat="t1").request
    note = request.sent_back
    assert (note.call_id, note.by, note.reason) == (first.call_id, "ana", "too much")
    assert (note.changed, note.arguments) == (("amount",), {"amount": 100})
    assert request.arguments_before == {"amount": 100, "to": "bob"}
    assert pay(40, chat="t1").request.sent_back is None


def test_each_attempt_finds_its_own_note(pay, send_back):
    for held, reason in [(pay(1, "bob"), "b"), (pay(2, "eve"), "e"), (pay(3, "cy"), "to dee")]:
        send_back(held, reason)
    attempts = [pay(3, "dee"), pay(9, "bob"), pay(9, "eve")]
    assert [each.request.sent_back.reason for each in attempts] == ["to dee", "b", "e"]


def test_a_grant_does_not_approve_what_was_sent_back(ledger, pay, send_back):
    first, second = pay(100, chat="t1"), pay(100, chat="t1")
    send_back(first)
    ledger.person("ana").grant(second.request.id, by="ana")
    assert pay(100, chat="t1").state == "pending"


def test_the_note_is_only_for_those_who_could_see_the_attempt(ledger, pay, send_back):
    ledger.person("ana")
    ledger.set_policy(
        '[[rule]]\ntool = "transfer"\nwhen = "args.amount > 60"\neffect = "ask"\napprovers = "ana"'
    )
    send_back(pay(100))
    note = pay(50).request.sent_back
    assert (note.by, note.reason, note.changed, note.arguments) == ("ana", None, None, {})


def test_a_credential_is_neither_kept_nor_taken_for_a_change(gate, send_back):
    @gate.tool
    def fetch(url: str, password: str): ...

    send_back(gate.run("fetch", {"url": "a", "password": "FAKE-hunter2"}))
    note = gate.run("fetch", {"url": "b", "password": "FAKE-hunter2"}).request.sent_back
    assert note.arguments == {"url": "a"}
