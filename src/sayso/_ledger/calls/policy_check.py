"""One policy's ruling on one call, with its budgets counted."""

from msgspec.structs import replace

from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.transitions import EXECUTING
from sayso._core.model.call import Ruling, Shadow
from sayso._core.model.commands import ToolChecks
from sayso._ledger.tables.budgets import Spending
from sayso._policy.budgets import Tally
from sayso._policy.policy import Policy
from sayso._policy.rules import Subject
from sayso._store.transaction import Transaction

from .secrets import Secrets


class PolicyCheck:
    """Evaluates the policy when it is created. If a budget applies, call `count_budgets` next."""

    def __init__(
        self, policy: Policy, subject: Subject, checks: ToolChecks, secrets: Secrets
    ) -> None:
        self.policy = policy
        self._subject, self._checks, self._secrets = subject, checks, secrets
        self._tally = Tally()
        self._spending: Spending | None = None
        self.ruling = self._judge()

    @property
    def has_budgets(self) -> bool:
        return bool(self._tally.charges)

    def count_budgets(
        self, transaction: Transaction, prefix: str = "", *, locks: bool = True
    ) -> None:
        """Evaluate again with what each budget has spent. Its account stays locked until commit."""
        if self.has_budgets:
            self._spending = Spending(transaction, self._tally, prefix, locks=locks)
            self.ruling = self._judge()

    def charge(self, change: Change) -> None:
        """Charge the budgets if the call has started. How it ends makes no difference."""
        if self._spending and change.call.state in EXECUTING:
            self._spending.charge()
            change.update(charged=change.call.input_hash)

    def as_shadow(self, transaction: Transaction) -> Shadow:
        """The ruling as a draft policy's.

        A draft has its own accounts, so real budgets are safe.
        """
        self.count_budgets(transaction, "shadow ")
        if self._spending and self.ruling.effect != "deny":
            self._spending.charge()
        ruling = self.ruling
        return Shadow(version=ruling.policy_version, effect=ruling.effect, reason=ruling.reason)

    def _judge(self) -> Ruling:
        ruling = self.policy.judge(self._subject, self._checks, self._tally)
        return replace(ruling, reason=self._secrets.scrub(ruling.reason))
