"""Eight processes race for what only some of them may have."""

import multiprocessing

import sayso

BUDGET = """
[[rule]]
tool = "refund"
effect = "allow"

[[rule]]
name = "daily"
tool = "refund"
effect = "ask"
budget = { sum = "amount", over = 2000, window = "1d" }
"""


def open_gate(url, policy, effects):
    gate = sayso.Gate(url, policy=policy)

    def act(tool, amount):
        with effects.open("a") as file:
            file.write(f"{tool}:{amount}\n")

    @gate.tool
    def refund(amount: int):
        act("refund", amount)

    @gate.tool
    def restart(amount: int):
        act("restart", amount)

    return gate


def spend(url, policy, effects, barrier):
    with open_gate(url, policy, effects) as gate:
        for tool, amount in (("restart", 1), ("refund", 99)):
            barrier.wait(150)
            for _ in range(6):
                gate.run(tool, {"amount": amount})


def test_neither_a_grant_nor_a_budget_is_overspent(ledger, effects, tmp_path):
    ledger.set_policy(BUDGET)
    place = (ledger.url, ledger.policy_file, tmp_path / "effects")
    with open_gate(*place) as gate:
        gate.grant(gate.run("restart", {"amount": 1}).request.id, by="ana", uses=10)
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(8)
    processes = [context.Process(target=spend, args=(*place, barrier)) for _ in range(8)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(170)
    assert [process.exitcode for process in processes] == [0] * 8
    assert sorted(effects()) == ["refund:99"] * 20 + ["restart:1"] * 10
    assert len(ledger.pending()) == 96 - 30
    assert ledger.verify().ok
