import inspect
import itertools
import pickle
import threading
import time
from datetime import timedelta

import pytest

import sayso
from tests.support import eventually, in_background

LARGE = {"amount": 5000}


def test_an_allowed_call_runs_at_once(ledger, transfer, effects):
    assert transfer(5, to="eve") == "sent 5"
    assert effects == [(5, "eve")]
    assert ledger.pending() == []


def test_a_held_call_runs_once_after_a_yes(ledger, gate, transfer, effects):
    held = gate.run("transfer", LARGE, chat="t1", user="u1")
    [request] = ledger.pending(chat="t1")
    assert (held.state, request.id, effects) == ("pending", held.request.id, [])
    assert request.arguments == {"amount": 5000, "to": "bob"}
    assert (request.summary, request.user, request.origin) == ("Send 5000 to bob", "u1", "python")
    assert ledger.pending(chat="t2") == []

    ledger.approve(held)
    assert effects == []  # until a caller returns for it
    assert [gate.resume(held.call_id).value for _ in range(3)] == ["sent 5000"] * 3
    assert effects == [(5000, "bob")]


def test_a_direct_call_waits_and_says_how_to_answer(ledger, transfer, caplog):
    waiting = in_background(transfer, 5000)
    [request] = eventually(ledger.pending)
    eventually(lambda: f"sayso approve {request.id[:8]}" in caplog.text)
    ledger.approve(request.id[:8])
    assert waiting.result(30) == "sent 5000"


def test_a_denial_carries_its_reason_to_code_and_model(ledger, transfer, effects):
    waiting = in_background(transfer, 5000)
    ledger.deny(eventually(ledger.pending)[0], by="ben", reason="use staging")
    with pytest.raises(sayso.Denied, match=r"did not run.*use staging") as raised:
        waiting.result(30)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.by, error.reason, effects) == ("ben", "use staging", [])


def test_a_repeat_of_a_denied_call_is_flagged(ledger, gate, transfer):
    first = gate.run("transfer", LARGE)
    ledger.deny(first)
    assert "did not run: a person denied it" in gate.resume(first.call_id).message
    second, third = gate.run("transfer", LARGE), gate.run("transfer", LARGE)
    assert [(each.call_id, each.state, each.by) for each in third.request.earlier] == [
        (second.call_id, "pending", None),
        (first.call_id, "denied", "ana"),
    ]
    assert gate.run("transfer", LARGE, user="someone else").request.earlier == ()


def test_a_caller_that_leaves_decides_nothing(ledger, define, effects):
    gate = ledger.gate(wait=timedelta(milliseconds=50))
    with pytest.raises(sayso.Pending) as raised:
        define(gate)(1)
    ledger.approve(ledger.pending()[0])
    assert gate.resume(raised.value.call_id).value == "sent 1"


def test_a_request_expires_with_nobody_watching(ledger, gate, define):
    define(gate, expires=0.05)
    held = gate.run("transfer", LARGE)
    time.sleep(0.1)
    with pytest.raises(sayso.Conflict, match="expired"):
        ledger.approve(held)
    assert ledger.pending() == []
    assert gate.receipt(held.call_id)["state"] == "expired"


def test_a_waiter_learns_that_its_request_expired(gate, define):
    with pytest.raises(sayso.Expired, match="nobody answered"):
        define(gate, expires=0.2)(1)


def test_an_approval_that_is_not_used_in_time_expires(ledger, gate, define, effects):
    define(gate, expires=2)
    held = gate.run("transfer", LARGE)
    ledger.approve(held)
    eventually(lambda: gate.receipt(held.call_id)["state"] != "approved")
    assert (gate.resume(held.call_id).state, effects) == ("expired", [])


def test_cancelling_leaves_no_card_and_refuses_a_late_yes(ledger, gate, transfer, effects):
    held, approved = gate.run("transfer", LARGE), gate.run("transfer", LARGE)
    ledger.approve(approved)
    for call in (held, approved):
        assert gate.cancel(call.call_id, reason="the user moved on").state == "cancelled"
        with pytest.raises(sayso.Cancelled, match="the user moved on"):
            _ = gate.resume(call.call_id).value
    with pytest.raises(sayso.Conflict, match="cancelled"):
        ledger.approve(held)
    assert (ledger.pending(), effects) == ([], [])


def test_the_loser_of_a_decision_is_told_the_winner(ledger, gate, transfer):
    held = gate.run("transfer", LARGE)
    ledger.deny(held, by="ben")
    with pytest.raises(sayso.Conflict, match="already denied by ben") as raised:
        ledger.approve(held)
    assert raised.value.by == "ben"


def test_a_made_up_id_runs_nothing(ledger, gate, transfer):
    held = gate.run("transfer", LARGE)
    with pytest.raises(sayso.NotFound):
        gate.resume("0" * 24)
    with pytest.raises(sayso.NotFound):
        ledger.approve("' OR 1=1 --")
    with pytest.raises(sayso.NotFound, match="call's id"):
        ledger.approve(held.call_id)
    with pytest.raises(sayso.InvalidInput):
        ledger.approve("")


def test_a_tool_s_own_error_comes_back_and_is_not_retried(gate, effects):
    @gate.tool(ask=False)
    def explode():
        effects.append("ran")
        raise KeyError("boom")

    with pytest.raises(KeyError):
        _ = gate.run("explode", key="k").value
    with pytest.raises(sayso.Failed, match="ran and failed: KeyError: 'boom'"):
        _ = gate.run("explode", key="k").value
    assert effects == ["ran"]


def test_parallel_calls_are_answered_apart(ledger, gate, transfer, effects):
    a, b, c = (gate.run("transfer", {"amount": 5000, "to": to}, key=to) for to in "abc")
    ledger.approve(c)
    ledger.deny(a)
    assert [gate.resume(x.call_id).state for x in (a, b, c)] == ["denied", "pending", "succeeded"]
    ledger.approve(b)
    assert [gate.resume(x.call_id).state for x in (b, c)] == ["succeeded"] * 2
    assert effects == [(5000, "c"), (5000, "b")]


def test_no_order_of_calls_lets_the_gated_one_through(gate, transfer, effects):
    calls = {"blocked": ("transfr", {}), "succeeded": ("transfer", {"amount": 1})}
    calls["pending"] = ("transfer", LARGE)
    for order in itertools.permutations(calls):
        assert tuple(gate.run(*calls[state]).state for state in order) == order
    assert effects == [(1, "bob")] * 6
    assert "Did you mean 'transfer'?" in gate.run("transfr").message


def test_a_call_runs_as_its_user_whoever_approves_and_resumes(ledger, effects):
    def open_gate():
        gate = ledger.gate()
        inner = gate.tool(lambda: None, name="inner", ask=False, guards=[effects.append])

        @gate.tool(ask=True)
        def outer(ctx: sayso.Context):
            inner()
            return ctx.user

        return gate

    first, worker = open_gate(), open_gate()
    with first.scope(user="u1", chat="t1"):
        held = first.run("outer")
    ledger.approve(held, by="u2")
    with worker.scope(user="u3"):
        assert worker.resume(held.call_id).value == "u1"
    assert (effects[0].user, effects[0].chat) == ("u1", "t1")
    receipt = worker.receipt(held.call_id)
    assert (receipt["user"], receipt["decisions"][0]["by"]) == ("u1", "u2")


def test_a_process_without_the_tool_leaves_the_approval_alone(ledger, gate, transfer):
    held = gate.run("transfer", LARGE)
    ledger.approve(held)
    with pytest.raises(sayso.NotFound, match="no tool 'transfer'"):
        ledger.gate().resume(held.call_id)
    assert gate.resume(held.call_id).value == "sent 5000"


def test_a_slow_tool_keeps_its_lease(ledger):
    gate = ledger.gate(lease=1.5)
    gate.tool(lambda: time.sleep(3.2), name="slow", ask=False)
    running = in_background(gate.run, "slow", key="k")
    time.sleep(2)
    assert gate.run("slow", key="k", wait=30).state == running.result(30).state == "succeeded"
    assert not any("lost" in event for event in gate.receipt(running.result().call_id)["events"])


@pytest.fixture
def cancelled_in_mid_run(ledger, gate):
    release, calls = threading.Event(), []

    @gate.tool(ask=False, idempotent=True)
    def slow(ctx: sayso.Context):
        calls.append(ctx.call_id)
        release.wait(30)
        return "done"

    running = in_background(gate.run, "slow")
    outcome = gate.cancel(eventually(lambda: calls)[0])
    assert outcome.state == gate.resume(outcome.call_id).state == "unknown"
    yield outcome, lambda: release.set() or running.result(30)
    assert len(calls) == 1


def test_a_late_result_settles_an_unknown_outcome(gate, cancelled_in_mid_run):
    outcome, finish = cancelled_in_mid_run
    assert "may have taken effect" in outcome.message
    assert finish().value == gate.resume(outcome.call_id).value == "done"


def test_a_late_result_outranks_a_person_s_wrong_guess(ledger, gate, cancelled_in_mid_run):
    outcome, finish = cancelled_in_mid_run
    assert ledger.settle(outcome, ran=False).state == "failed"
    with pytest.raises(sayso.Conflict, match="already settled by ana"):
        ledger.settle(outcome, ran=True, by="ben")
    assert finish().state == gate.receipt(outcome.call_id)["state"] == "succeeded"


def test_only_an_unknown_outcome_can_be_settled(ledger, gate, transfer):
    held = gate.run("transfer", LARGE)
    with pytest.raises(sayso.Conflict, match="is pending"):
        ledger.settle(held, ran=True)
    with pytest.raises(sayso.InvalidInput):
        ledger.settle(held, ran="no")


@pytest.mark.parametrize("idempotent", [False, True])
def test_an_interrupted_tool_runs_again_only_if_idempotent(gate, effects, idempotent):
    @gate.tool(ask=False, idempotent=idempotent)
    def fragile(ctx: sayso.Context):
        effects.append(ctx.idempotency_key)
        if len(effects) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gate.run("fragile", key="k")
    again = gate.run("fragile", key="k")
    assert again.state == ("succeeded" if idempotent else "unknown")
    assert effects == [again.call_id] * (1 + idempotent)


def test_a_gated_function_keeps_its_signature_less_the_context(gate):
    @gate.tool(ask=False)
    def find(text: str, /, ctx: sayso.Context, *, limit: int = 3, **more: int) -> list:
        """Look something up."""
        return [text, limit, more]

    assert str(inspect.signature(find)) == "(text: str, /, *, limit: int = 3, **more: int) -> list"
    assert (find.__name__, find.__doc__) == ("find", "Look something up.")
    assert find("x", page="2") == ["x", 3, {"page": 2}]
    assert gate.run("find", {"text": "x", "ctx": 1}).state == "blocked"


def test_a_long_result_outlasts_one_failed_commit(gate, monkeypatch):
    @gate.tool(ask=False)
    def report():
        return "x" * 5000

    finish, failures = gate._ledger.calls.finish, [sayso.LedgerError("The ledger is away.")]

    def fail_once(*arguments):
        if failures:
            raise failures.pop()
        return finish(*arguments)

    monkeypatch.setattr(gate._ledger.calls, "finish", fail_once)
    assert gate.resume(gate.run("report", {}, key="k").call_id).value == "x" * 5000
