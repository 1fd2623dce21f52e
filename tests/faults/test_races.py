import json
import multiprocessing

import pytest

ORDERS = [f"o-{number}" for number in range(30)]


def race(start, actions, ids):
    processes = [start(action, *ids) for action in actions]
    for process in processes:
        assert process.stdout.readline() == "ready\n"
    for process in processes:
        print(file=process.stdin, flush=True)
    return list(zip(*(json.loads(process.stdout.read()) for process in processes), strict=True))


def test_of_racing_deciders_one_wins_and_the_rest_are_told_who(ledger, gate, start, effects):
    held = [gate.run("refund", {"order": order}) for order in ORDERS]
    actions = ["approve", "deny"] * 2
    results = race(start, actions, [call.request.id for call in held])
    approved = []
    for order, call, answers in zip(ORDERS, held, results, strict=True):
        winner = actions[answers.index("won")]
        assert sorted(answers) == [f"lost to {winner}"] * 3 + ["won"]
        assert gate.resume(call.call_id).state == {"approve": "succeeded", "deny": "denied"}[winner]
        approved += [order] * (winner == "approve")
    assert effects() == approved


def test_of_racing_claimers_one_runs_and_all_get_its_result(ledger, gate, start, effects):
    held = [gate.run("refund", {"order": order}) for order in ORDERS]
    for call in held:
        ledger.approve(call)
    results = race(start, ["resume"] * 4, [call.call_id for call in held])
    assert results == [(order,) * 4 for order in ORDERS]
    assert sorted(effects()) == sorted(ORDERS)
    assert ledger.verify().ok


def test_racing_first_starts_make_one_ledger_one_key_and_one_call_for_each_key(ledger, start):
    results = race(start, ["run"] * 4, ORDERS)
    assert all(len(set(call_ids)) == 1 for call_ids in results)
    assert len(ledger.pending()) == len(ORDERS)
    assert ledger.verify().ok


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
@pytest.mark.posix
def test_a_gate_made_before_a_fork_works_on_both_sides(ledger, gate, effects):
    held = gate.run("refund", {"order": "o-1"}, wait=0.01)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: gate.resume(held.call_id, wait=60).value
    )
    child.start()
    gate.close()
    ledger.approve(held)
    child.join(60)
    assert (child.exitcode, gate.resume(held.call_id).value, effects()) == (0, "o-1", ["o-1"])
