"""Judging a call against what the ledger holds: budgets, denials, grants and pauses."""

from msgspec.structs import replace

from sayso._core.lifecycle import claim as claiming
from sayso._core.lifecycle import propose
from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.transitions import EXECUTING
from sayso._core.model.call import Call, Ruling, Shadow, State
from sayso._core.model.commands import Claim, Proposal, ToolChecks
from sayso._core.rules.pauses import hold
from sayso._core.values import digest
from sayso._ledger.tables import pauses
from sayso._ledger.tables.budgets import Spending
from sayso._ledger.tables.calls import Transaction
from sayso._policy.budgets import Tally
from sayso._policy.policy import Policy
from sayso._policy.preview_filter import screened
from sayso._policy.rules import Subject
from sayso._store.base import Store

from . import asking
from .secrets import Secrets


class Judgement:
    """One policy's ruling on one call. Only budgets need a transaction."""

    def __init__(
        self, policy: Policy, subject: Subject, review: ToolChecks, secrets: Secrets
    ) -> None:
        self.policy, self.review = policy, review
        self._subject, self._secrets = subject, secrets
        self._tally = Tally()
        self._spending: Spending | None = None
        self.ruling = self._judge()

    def _judge(self) -> Ruling:
        ruling = self.policy.judge(self._subject, self.review, self._tally)
        if self._secrets.sealed:
            return replace(ruling, reason=self._secrets.scrub(ruling.reason))
        return ruling

    def count_budgets(self, transaction: Transaction, prefix: str = "") -> None:
        if self._tally.charges:
            self._spending = Spending(transaction, self._tally, prefix)
            self.ruling = self._judge()

    def charge(self, change: Change) -> None:
        """Whatever starts counts, however it ends."""
        if self._spending and change.call.state in EXECUTING:
            self._spending.charge()
            change.update(charged=change.call.input_hash)

    def as_shadow(self, transaction: Transaction) -> Shadow:
        self.count_budgets(transaction, "shadow ")
        if self._spending and self.ruling.effect != "deny":
            self._spending.charge()
        ruling = self.ruling
        return Shadow(version=ruling.policy_version, effect=ruling.effect, reason=ruling.reason)


def would_allow(store: Store, policy: Policy, proposal: Proposal) -> bool:
    """A forecast, which locks and counts nothing."""
    tally = Tally()
    ruling = policy.judge(proposal, proposal.review, tally)
    if ruling.effect == "allow" and tally.charges:
        with store.read() as reading:
            Spending(reading, tally, locks=False)
        ruling = policy.judge(proposal, proposal.review, tally)
    return ruling.effect == "allow"


def admit(
    transaction: Transaction,
    change: Change,
    judgement: Judgement,
    proposal: Proposal,
) -> None:
    """Block a new call, hold it for a person, or let it through."""
    ruling = judgement.ruling
    if ruling.effect == "deny":
        propose.block(change, ruling.reason)
    elif ruling.effect == "allow":
        propose.allow(change)
    else:
        asking.ask(transaction, change, judgement.policy.patience, proposal.review)
    if change.call.state is State.APPROVED and proposal.run:
        if pause := pauses.over(transaction, change.call):
            hold(change, pause)
        else:
            claiming.start(change, proposal.run)
            judgement.charge(change)


def revalidate(
    transaction: Transaction, change: Change, claim: Claim, policy: Policy, secrets: Secrets
) -> None:
    """Start a claimed call, unless something has changed since it was approved."""
    call, review = change.call, claim.review
    if call.decisions:
        asking.read_ahead(transaction, call)
    masked = secrets.mask_review(screened(policy, review))
    input_hash = digest(masked.arguments)
    ruling, judgement = call.ruling, None
    if not claiming.ruling_stands(call, review, input_hash, policy.version):
        judgement = Judgement(policy, call, review, secrets)
        if not _is_counted(call, input_hash):
            judgement.count_budgets(transaction)
        ruling = judgement.ruling
    # After the budgets, as `admit` takes their locks first too.
    if pause := pauses.over(transaction, call):
        hold(change, pause)
        return
    if call.pause:  # a lift passes by a call whose outcome is unknown
        change.update(pause=None)
    if secrets.sealed:
        change.update(sealed=secrets.sealed)
    lapsed = asking.lapsed(transaction, call, ruling) if call.decisions else []
    claiming.claim(change, masked, input_hash, claim.run, ruling, lapsed)
    if judgement:
        judgement.charge(change)


def _is_counted(call: Call, input_hash: str) -> bool:
    """A call that asks in mid-run is claimed more than once."""
    return call.charged == input_hash
