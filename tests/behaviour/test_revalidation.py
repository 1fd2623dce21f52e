import pytest

import sayso

LARGE = {"amount": 5000}


def test_a_guard_s_rejection_is_the_output_and_nobody_is_asked(ledger, gate, define, effects):
    transfer = define(gate, guards=[lambda call: "account is frozen"])
    outcome = gate.run("transfer", LARGE)
    assert (outcome.state, outcome.request) == ("blocked", None)
    assert outcome.message == "transfer did not run: account is frozen"
    with pytest.raises(sayso.Blocked, match="frozen"):
        transfer(1)
    assert (ledger.pending(), effects) == ([], [])


@pytest.mark.parametrize(
    "check", [lambda _: False, lambda _: "", lambda _: 0, lambda _: 1, lambda _: 1 / 0]
)
def test_a_guard_passes_only_with_none_or_true(gate, define, effects, check):
    define(gate, ask=False, guards=[lambda _: True, lambda _: None, check])
    assert (gate.run("transfer", LARGE).state, effects) == ("blocked", [])


@pytest.mark.parametrize("ask", [True, False])
def test_guards_run_before_asking_and_again_before_running(ledger, gate, define, effects, ask):
    early = sayso.Guard(lambda call: effects.append("early"))
    late = sayso.Guard(lambda call: effects.append("late"), before_asking=False)
    define(gate, ask=ask, guards=[early, late])
    outcome = gate.run("transfer", LARGE, key="k")
    if ask:
        assert effects == ["early"]
        ledger.approve(outcome)
    gate.run("transfer", LARGE, key="k")
    assert effects == ["early", "early", "late", (5000, "bob")]


def test_a_precondition_that_fails_during_the_wait_blocks(ledger, gate, effects):
    file = {"version": 3}

    def unchanged(call):
        return None if call.args["base"] == file["version"] else "the file moved on"

    gate.tool(lambda base: effects.append(base), name="edit", guards=[unchanged])
    held = gate.run("edit", {"base": 3})
    file["version"] = 4
    ledger.approve(held)
    assert (gate.resume(held.call_id).message, effects) == (
        "edit did not run: the file moved on",
        [],
    )
    assert gate.receipt(held.call_id)["revalidation"]["result"] == "blocked"


def test_a_check_cannot_change_what_runs(gate):
    def meddle(call):
        call.args["paths"].append("/")

    gate.tool(lambda paths: paths, name="remove", ask=False, guards=[meddle], preview=meddle)
    assert gate.run("remove", {"paths": ["tmp"]}).value == ["tmp"]


def limit(call):
    return None


def other_source(call):
    return True


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ({"version": 1}, {"version": 2}, "version changed from '1' to '2'"),
        ({}, {"idempotent": True}, "idempotent changed"),
        ({}, {"guards": [limit]}, "guard limit was added"),
        ({"guards": [limit]}, {}, "guard limit was removed"),
        (
            {"guards": [sayso.Guard(limit, 1)]},
            {"guards": [sayso.Guard(limit, 2)]},
            "guard limit changed from version 1 to 2",
        ),
        (
            {"guards": [limit]},
            {"guards": [sayso.Guard(other_source, name="limit")]},
            "guard limit changed",
        ),
        ({"preview": lambda _: "10 rows"}, {"preview": lambda _: "9000 rows"}, "preview changed"),
    ],
)
def test_a_yes_is_no_authority_for_a_changed_tool(ledger, define, effects, before, after, change):
    old, new = ledger.gate(), ledger.gate()
    define(old, **before)
    define(new, **after)
    first = old.run("transfer", LARGE)
    ledger.approve(first)

    second = new.resume(first.call_id)
    assert (second.state, second.request.supersedes, effects) == ("pending", first.request.id, [])
    assert change in second.request.changes[0]
    assert change in second.message
    with pytest.raises(sayso.Conflict):  # a stale screen can't approve the new question
        ledger.approve(first, by="ben")
    ledger.approve(second)
    assert new.resume(first.call_id).value == "sent 5000"


def test_a_new_default_is_shown_before_it_runs(ledger, gate, transfer):
    held = gate.run("transfer", LARGE)
    ledger.approve(held)

    gate = ledger.gate()

    @gate.tool(name="transfer")
    def deployed(amount: int, to: str = "bob", fee: int = 25):
        return fee

    again = gate.resume(held.call_id).request
    assert again.changes[:2] == ("the arguments changed: fee", "the tool's schema changed")
    assert (again.arguments["fee"], again.previous_arguments) == (25, held.request.arguments)


def test_the_receipt_names_the_guards_and_the_second_check(ledger, gate, define):
    define(gate, guards=[sayso.Guard(limit, version="v7")])
    held = gate.run("transfer", LARGE, key="c1")
    ledger.approve(held, reason="invoice 12")
    gate.resume(held.call_id)
    receipt = gate.receipt(held.call_id)
    assert receipt["guards"] == [{"name": "limit", "version": "v7"}]
    assert (receipt["toolCallId"], receipt["inputHash"]) == ("c1", held.request.input_hash)
    [decision] = receipt["decisions"]
    assert (decision["by"], decision["verdict"], decision["reason"]) == (
        "ana",
        "approve",
        "invoice 12",
    )
    assert receipt["revalidation"]["result"] == "passed"
    assert receipt["revalidation"]["checkedAt"] > decision["decidedAt"]
    assert receipt["policyVersion"]
