from sayso._core.lifecycle.transitions import ENDED, EXECUTING, TRANSITIONS
from sayso._core.model.call import State

MOVES = [(start, event, end) for start, row in TRANSITIONS.items() for event, end in row.items()]


def test_every_state_has_a_row_and_can_be_reached():
    assert set(TRANSITIONS) == set(State) == {end for _, _, end in MOVES} | {State.PROPOSED}


def test_a_tool_starts_only_from_an_approval_or_as_an_idempotent_rerun():
    starts = {(start, event) for start, event, end in MOVES if end in EXECUTING}
    assert starts == {("approved", "claimed"), ("approved", "forwarded"), ("unknown", "rerun")}


def test_only_the_policy_or_a_person_approves_and_a_pause_keeps_that():
    approvals = {(start, event) for start, event, end in MOVES if end is State.APPROVED}
    assert approvals == {
        ("proposed", "allowed"),
        ("proposed", "approved"),
        ("pending", "approved"),
        ("running", "paused"),
    }


def test_an_ended_call_stays_ended():
    assert {end for start, _, end in MOVES if start in ENDED} <= ENDED
