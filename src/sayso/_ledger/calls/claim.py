"""Claiming an approved call: check all of it again, and start it only if nothing has changed."""

from functools import partial

from msgspec.structs import replace

from sayso._core.lifecycle import claim as core
from sayso._core.lifecycle.change import Change
from sayso._core.model.call import Call, Ruling
from sayso._core.model.commands import Claim
from sayso._core.values import digest
from sayso._ledger.database import Database
from sayso._ledger.tables import pauses
from sayso._policy.policy import Policy
from sayso._policy.preview_filter import screened
from sayso._store.transaction import Transaction

from .policy_check import PolicyCheck
from .secrets import Secrets


def claim_call(database: Database, call: Call, command: Claim) -> Call:
    """Try to start a call, and return it.

    It may come back running, blocked, pending again or paused. If the claim was for an older
    version of the call, it comes back unchanged.
    """
    policy = database.policies.current()
    return database.update(call, partial(_claim, database, policy, command))


def _claim(
    database: Database, policy: Policy, command: Claim, transaction: Transaction, change: Change
) -> None:
    if not core.is_current(change, command):
        return
    call, secrets = change.call, Secrets(database.keys, change.call)

    # Rules judge the real arguments, and the ledger compares and stores the masked ones.
    arguments = secrets.reveal(command.review.arguments, call.definition.secret)
    checks = replace(command.review, arguments=arguments)
    masked = secrets.mask_review(screened(policy, checks))
    input_hash = digest(masked.arguments)

    check = None
    if not core.ruling_stands(call, checks, input_hash, policy.version):
        check = PolicyCheck(policy, call, checks, secrets)
        if call.charged != input_hash:  # a call that asks in mid-run is claimed more than once
            check.count_budgets(transaction)
    ruling = check.ruling if check else call.ruling

    # Check pauses after budgets. Proposing takes their locks in that order, so this can't deadlock.
    if pause := pauses.over(transaction, call):
        core.hold_for_pause(change, pause)
        return
    if call.pause:  # lifting a pause does not update a call whose outcome is unknown
        change.update(pause=None)

    if secrets.sealed:
        change.update(sealed=secrets.sealed)
    run = None if command.check_only else command.run
    core.claim(change, masked, input_hash, run, ruling, _lapsed(transaction, call, ruling))
    if check:
        check.charge(change)


def _lapsed(transaction: Transaction, call: Call, ruling: Ruling) -> list[str]:
    """Why the approvals that this call was given no longer count."""
    if not call.decisions:
        return []
    from sayso._ledger.tables import always, eligibility, grants  # only a held call needs them

    by_people = eligibility.lapsed(transaction, call)
    by_grant = grants.lapsed(transaction, call, ruling.forbids_grants)
    return by_people + (by_grant or always.lapsed(transaction, call, ruling))
