"""What budgets have spent. Each row holds a running total, so a window's sum is a subtraction."""

from decimal import Decimal

from sayso._policy.amounts import ZERO, add, subtract
from sayso._policy.budgets import Tally
from sayso._store.transaction import Transaction

_LATEST = (
    "SELECT at, number, total FROM spending WHERE account = ?{}"
    " ORDER BY at DESC, number DESC LIMIT 1"
)


class Spending:
    def __init__(
        self, transaction: Transaction, tally: Tally, prefix: str = "", *, locks: bool = True
    ) -> None:
        """Lock the tally's accounts and fill in their spending. A draft's names get `prefix`."""
        self._transaction, self._tally, self._prefix = transaction, tally, prefix
        self._latest: dict[str, tuple[float, int, Decimal]] = {}
        for account in sorted(tally.charges):
            name = prefix + account.id
            if locks:
                transaction.lock(f"account {name}")
            self._latest[account.id] = latest = self._row(_LATEST.format(""), name)
            start = transaction.now().timestamp() - account.window
            before = self._row(_LATEST.format(" AND at < ?"), name, start)
            tally.spent[account] = subtract(latest[2], before[2])

    def charge(self) -> None:
        now = self._transaction.now().timestamp()
        amounts = {account.id: amount for account, amount in self._tally.charges.items()}
        for account_id, amount in amounts.items():
            at, number, total = self._latest[account_id]
            self._transaction.defer(
                "INSERT INTO spending (account, at, number, total) VALUES (?, ?, ?, ?)",
                (self._prefix + account_id, max(at, now), number + 1, str(add(total, amount))),
            )

    def _row(self, sql: str, *values: object) -> tuple[float, int, Decimal]:
        rows = self._transaction.select(sql, values)
        return (rows[0][0], rows[0][1], Decimal(rows[0][2])) if rows else (0, 0, ZERO)
