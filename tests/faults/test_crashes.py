import os
import signal

import psutil
import pytest

from tests.support import eventually

# For each commit: the outcome and the effects once someone carries on, if the process was
# killed just before it, and if just after it.
DONE, BOOKED = ("succeeded", ["o-7"]), ("succeeded", ["reserve", "o-7"])
COMMITS = {
    "refund": {
        "propose": (DONE, DONE),
        "approve": (DONE, DONE),
        "claim": (DONE, ("unknown", [])),
        "finish": (("unknown", ["o-7"]), DONE),
    },
    "book": {
        "propose and claim": (BOOKED, ("unknown", [])),
        "begin step": (("unknown", []), ("unknown", [])),
        "end step": (("unknown", ["reserve"]), ("unknown", ["reserve"])),
        "ask": (("unknown", ["reserve"]), BOOKED),
        "approve": (BOOKED, BOOKED),
        "claim": (BOOKED, ("unknown", ["reserve"])),
        "finish": (("unknown", ["reserve", "o-7"]), BOOKED),
    },
}
CASES = [
    pytest.param(tool, number, moment, expected, id=f"{tool}, {moment} {name}")
    for tool, commits in COMMITS.items()
    for number, (name, outcomes) in enumerate(commits.items(), 1)
    for moment, expected in zip(("before", "after"), outcomes, strict=True)
]


@pytest.mark.parametrize(("tool", "number", "moment", "expected"), CASES)
@pytest.mark.e2e  # slow
def test_sigkill_around_each_commit(ledger, gate, start, effects, tool, number, moment, expected):
    process = start("life", tool, number, moment, LEASE="1.5")
    acknowledged = process.stdout.read().split()
    assert process.wait() == (signal.SIGTERM if os.name == "nt" else -signal.SIGKILL)

    def carry_on():
        outcome = gate.run(tool, {"order": "o-7"}, key="k")
        if outcome.state == "pending":
            assert "approved" not in acknowledged, "a decision was lost"
            ledger.approve(outcome)
        return outcome if outcome.state in ("succeeded", "unknown") else None

    outcome = eventually(carry_on)
    assert (outcome.state, effects()) == expected
    if outcome.state == "unknown":
        settled = ledger.settle(outcome, ran="o-7" in effects())
        assert gate.run(tool, {"order": "o-7"}, key="k").state == settled.state != "unknown"
    findings = ledger.verify()
    assert (findings.ok, findings.receipts, findings.open_calls, effects()) == (
        True,
        1,
        0,
        expected[1],
    )


def test_a_process_that_dies_while_it_waits_in_place_withdraws_its_question(ledger, gate, start):
    process = start("hang", "ask", LEASE="1.5")
    [request] = eventually(ledger.pending)
    process.kill()
    assert gate.resume(request.call_id, wait=30).state == "unknown"
    assert ledger.pending() == []


def test_a_process_stopped_past_its_lease_is_not_rerun_and_settles_the_call(
    ledger, gate, start, effects, tmp_path
):
    process = start("hang", "no", LEASE="1.5")
    eventually(effects)
    psutil.Process(process.pid).suspend()
    assert gate.run("hang", {"ask": False}, key="k", wait=30).state == "unknown"
    (tmp_path / "effects.go").touch()
    psutil.Process(process.pid).resume()
    assert process.stdout.read() == "succeeded\n"
    assert (gate.run("hang", {"ask": False}, key="k").value, effects()) == ("finished", ["entered"])
