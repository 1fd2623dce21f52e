"""Every move that a call can make.

An event either moves a call along this table or, if it is a note, leaves it where it is. Only
`claimed` and `forwarded` let a tool run, and they lead out of `approved`, so an approval is spent
by using it. The one way back into `running` without a new approval is `rerun`, for tools whose
author declared them idempotent.

A tool that asks in mid-run and waits in place still holds its lease, so its call can end or be
lost from `pending` and `approved` as it can from `running`.
"""

from sayso._core.model.call import State

_RUN_ENDS = {"succeeded": State.SUCCEEDED, "failed": State.FAILED, "lost": State.UNKNOWN}
_WAIT_ENDS = {"expired": State.EXPIRED, "cancelled": State.CANCELLED}

TRANSITIONS: dict[State, dict[str, State]] = {
    State.PROPOSED: {
        "blocked": State.BLOCKED,
        "allowed": State.APPROVED,
        "approved": State.APPROVED,  # by a grant
        "requested": State.PENDING,
    },
    State.PENDING: {
        "approved": State.APPROVED,
        "denied": State.DENIED,
        "requested": State.PENDING,
        **_WAIT_ENDS,
        **_RUN_ENDS,
    },
    State.APPROVED: {
        "claimed": State.RUNNING,
        "forwarded": State.FORWARDED,
        "blocked": State.BLOCKED,
        "requested": State.PENDING,
        **_WAIT_ENDS,
        **_RUN_ENDS,
    },
    State.RUNNING: {
        "requested": State.PENDING,
        "paused": State.APPROVED,  # a resumable tool was left, and is claimed again to go on
        "cancelled": State.CANCELLED,
        **_RUN_ENDS,
    },
    State.FORWARDED: {"cancelled": State.CANCELLED, **_RUN_ENDS},
    State.UNKNOWN: {
        "succeeded": State.SUCCEEDED,
        "failed": State.FAILED,
        "cancelled": State.CANCELLED,
        "rerun": State.RUNNING,
    },
    # The run's own late report outranks what a person settled.
    State.SUCCEEDED: {"succeeded": State.SUCCEEDED, "failed": State.FAILED},
    State.FAILED: {"succeeded": State.SUCCEEDED, "failed": State.FAILED},
    State.BLOCKED: {},
    State.DENIED: {},
    State.EXPIRED: {},
    State.CANCELLED: {},
}

WAITING = frozenset({State.PENDING, State.APPROVED})
EXECUTING = frozenset({State.RUNNING, State.FORWARDED})
ENDED = frozenset(TRANSITIONS) - WAITING - EXECUTING - {State.PROPOSED, State.UNKNOWN}
