"""Proposing a call: find it if the ledger has it already, or else block, hold or allow it."""

from typing import NamedTuple

from msgspec.structs import replace

from sayso._core.errors import Conflict, PolicyError
from sayso._core.lifecycle import identity
from sayso._core.lifecycle import propose as core
from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.claim import hold_for_pause, start
from sayso._core.model.call import Call, Shadow, State
from sayso._core.model.commands import Proposal, Run, ToolChecks
from sayso._core.rules.denials import denial_keys
from sayso._core.rules.revisions import revision_keys
from sayso._core.values import digest, truncate
from sayso._ledger.database import Database, UnitOfWork
from sayso._ledger.tables import calls, denials, pauses, revisions
from sayso._policy.policy import Policy
from sayso._policy.preview_filter import screened
from sayso._store.transaction import Transaction
from sayso._system.ids import new_id

from .policy_check import PolicyCheck
from .secrets import Secrets, secret_names

ASK_THE_OPERATOR = "its operator can see why with: sayso policy check"


class _Masked(NamedTuple):
    """A proposal as it may be stored, with its secret arguments masked."""

    proposal: Proposal
    secrets: Secrets
    sent_hash: str  # the hash of the arguments as sent, which identifies a repeat


def propose(database: Database, given: Proposal) -> Call:
    proposal, secrets, sent_hash = _mask(database, given)
    check, is_judged = _check_policy(database, given, secrets)
    if proposal.review.preview:
        proposal = replace(proposal, review=screened(check.policy, proposal.review))
    fingerprint = identity.fingerprint(proposal, sent_hash)

    with database.unit_of_work() as work:
        transaction = work.transaction
        change = (
            _find_resent(work, proposal, fingerprint)
            or _find_by_key(work, proposal, sent_hash, replaces_others=is_judged)
            or _find_retried(work, proposal, fingerprint)
        )
        if change is None:
            check.count_budgets(transaction)
            change = core.propose(
                proposal.call_id or new_id(),
                proposal,
                check.ruling,
                transaction.now(),
                fingerprint=fingerprint,
                sent_hash=sent_hash if is_judged else None,
                sealed=secrets.sealed,
            )
            work.changes.append(change)
            if check.policy.shadow and not change.call.is_rejected:
                shadow = _try_draft(database, transaction, check.policy.shadow, given, secrets)
                change.update(shadow=shadow)
            _apply_ruling(transaction, change, check.policy, proposal.review)
            if change.call.state is State.APPROVED and proposal.run:
                _start_unless_paused(transaction, change, proposal.run)
                check.charge(change)
    return change.call


def find_by_key(database: Database, given: Proposal) -> Call | None:
    if (key_scope := identity.key_scope(given)) is None:
        return None
    proposal, _, sent_hash = _mask(database, given)
    with database.read() as reading:
        call = _same_among(calls.with_key(reading, key_scope), proposal, sent_hash)
    return database.current(call.id) if call and call.deadline else call


def would_allow(database: Database, proposal: Proposal) -> bool:
    """Whether the policy would allow this call now. This locks and spends nothing."""
    check, is_judged = _check_policy(database, proposal, Secrets(database.keys))
    if check.ruling.effect == "allow" and check.has_budgets:
        with database.read() as reading:
            check.count_budgets(reading, locks=False)
    return is_judged and check.ruling.effect == "allow"


def _mask(database: Database, proposal: Proposal) -> _Masked:
    secrets, checks = Secrets(database.keys), proposal.review
    sent_hash = digest(secrets.mask(proposal.sent, checks.definition.secret))
    if checks.definition.secret:
        sent = secrets.mask(proposal.sent, secret_names(checks))
        proposal = replace(proposal, sent=sent, review=secrets.mask_review(checks))
        proposal = replace(proposal, background=secrets.mask_background(proposal.background))
    return _Masked(proposal, secrets, sent_hash)


def _check_policy(
    database: Database, proposal: Proposal, secrets: Secrets
) -> tuple[PolicyCheck, bool]:
    """Evaluate the policy.

    The flag is false if invalid arguments or a broken file blocked the call.
    """
    checks = proposal.review
    try:
        policy = database.policies.current()
    except PolicyError as error:
        why = ASK_THE_OPERATOR if proposal.tenant else error  # it may quote another tenant's rule
        broken = replace(checks, rejection=f"the policy file is broken: {why}")
        return PolicyCheck(Policy(), proposal, broken, secrets), False
    return PolicyCheck(policy, proposal, checks, secrets), not checks.invalid


def _find_resent(work: UnitOfWork, proposal: Proposal, fingerprint: str) -> Change | None:
    """Find the call if this same HTTP request already arrived under its Idempotency-Key."""
    if proposal.call_id is None:
        return None
    work.transaction.lock(proposal.call_id)
    if (call := calls.find(work.transaction, proposal.call_id)) is None:
        return None
    if (call.fingerprint, call.chat_id, call.key) != (fingerprint, proposal.chat_id, proposal.key):
        raise Conflict("That Idempotency-Key was used for another call. Make a new one.")
    return work.begin(call)


def _find_by_key(
    work: UnitOfWork, proposal: Proposal, sent_hash: str, *, replaces_others: bool
) -> Change | None:
    """Find the call that has this key and these arguments.

    If there is none and `replaces_others` is set, cancel the key's earlier calls.
    """
    if (key_scope := identity.key_scope(proposal)) is None:
        return None
    work.transaction.lock(key_scope)
    earlier = calls.with_key(work.transaction, key_scope)
    if same := _same_among(earlier, proposal, sent_hash):
        return work.load(same.id)
    if replaces_others:
        for call in earlier:
            core.replace_under_key(work.load(call.id))
    return None


def _same_among(earlier: list[Call], proposal: Proposal, sent_hash: str) -> Call | None:
    return next((call for call in earlier if identity.is_same(call, proposal, sent_hash)), None)


def _find_retried(work: UnitOfWork, proposal: Proposal, fingerprint: str) -> Change | None:
    """For a caller with no key, take over an identical call whose outcome nobody has collected."""
    if proposal.waiter is None or proposal.key is not None:
        return None
    work.transaction.lock(fingerprint)
    for call in calls.identical(work.transaction, fingerprint):
        if identity.is_retried_by(call, proposal, work.transaction.now()):
            change = work.load(call.id)  # check again, now that the call is locked
            if identity.is_retried_by(change.call, proposal, change.now):
                core.rejoin(change, proposal.waiter)
                return change
    return None


def _try_draft(
    database: Database, transaction: Transaction, file: str, proposal: Proposal, secrets: Secrets
) -> Shadow:
    """Evaluate the shadow policy. Its ruling is only recorded, so a broken one stops no call."""
    try:
        draft = database.policies.draft(file)
    except PolicyError as error:
        return Shadow(version=None, effect=None, reason=truncate(str(error), 300))
    return PolicyCheck(draft, proposal, proposal.review, secrets).as_shadow(transaction)


def _apply_ruling(
    transaction: Transaction, change: Change, policy: Policy, checks: ToolChecks
) -> None:
    match change.call.ruling.effect:
        case "deny":
            core.block(change, change.call.ruling.reason)
        case "allow":
            core.allow(change)
        case "ask":
            _ask(transaction, change, policy, checks)


def _ask(transaction: Transaction, change: Change, policy: Policy, checks: ToolChecks) -> None:
    """Open a request, unless repeated denials block the call or a grant approves it."""
    from sayso._ledger.tables import always, eligibility, grants  # only a held call needs them

    call, limit = change.call, policy.denial_limit
    as_repeat = denial_keys(call)
    as_revision = revision_keys(call, as_repeat)
    rows = denials.rows_under(transaction, (*as_repeat.all, *as_revision))
    denied = denials.weigh_against(transaction, call, as_repeat, rows, limit)
    if denied.refusal:
        core.block(change, denied.refusal)
        return
    earlier = identity.earlier_calls(calls.identical(transaction, call.fingerprint), change.now)
    may_have_run = any(each.state is State.UNKNOWN for each in earlier)
    revision = revisions.find(transaction, call, as_revision, rows, limit.window)
    needs_person = denied.bars_grants or revision.has_same_target or may_have_run
    may_answer = not (needs_person or grants.obstacle(call))
    doubts = grants.answer_new(transaction, change, may_answer=may_answer)
    if change.call.state is State.PROPOSED and may_answer:
        always.answer(transaction, change)
    if change.call.state is State.PROPOSED:
        ruling = change.call.ruling
        if checks.asks:
            doubts += eligibility.unknown_approvers(transaction, change.call)
        change.update(ruling=replace(ruling, reason="; ".join([ruling.reason, *doubts])))
        core.hold(change, checks, earlier, denied.similar, revision.of)
        if revision.of:
            revisions.forget(transaction, as_revision, revision.of)


def _start_unless_paused(transaction: Transaction, change: Change, run: Run) -> None:
    if pause := pauses.over(transaction, change.call):
        hold_for_pause(change, pause)
    else:
        start(change, run)
