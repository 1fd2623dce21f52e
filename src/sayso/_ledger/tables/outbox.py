"""The outbox: notices to send, written in the same transaction as the change that they report."""

from sayso._core.lifecycle.change import Change
from sayso._core.model.call import RequestState
from sayso._store.transaction import Transaction

from .tenancy import unconfined

# A row is added only if a channel exists. So agents need no notification settings, and rows don't
# pile up when nothing sends them.
_ENQUEUE = (
    "INSERT INTO outbox (request_id, event, created_at, tenant)"
    " SELECT ?, ?, ?, ? WHERE EXISTS (SELECT 1 FROM channels WHERE tenant = '')"
    " OR EXISTS (SELECT 1 FROM channels WHERE tenant = ?)"
)


def enqueue(transaction: Transaction, change: Change) -> None:
    """Add a row for each thing that happened to a request. Senders turn the rows into notices."""
    before, tenant = change.before.request, change.call.tenant or ""
    for request in change.requests.values():
        was = before if before and before.id == request.id else None
        events = [] if was else ["requested"]
        if request.state is not RequestState.PENDING:
            if not was or was.state is not request.state:
                events.append(str(request.state))
        elif was and was.decisions != request.decisions:
            events.append("voted")
        for event in events:
            row = (request.id, event, change.now.timestamp(), tenant)
            unconfined(transaction).defer(_ENQUEUE, (*row, tenant))


def backlog(transaction: Transaction) -> dict[str, tuple[int, int]]:
    """For each channel, how many notices are waiting, and how many were given up."""
    rows = transaction.select(
        "SELECT name,"
        " (SELECT COUNT(*) FROM notices WHERE channel = name AND state = 'waiting'),"
        " (SELECT COUNT(*) FROM notices"
        " WHERE channel = name AND problem IS NOT NULL AND state = 'failed')"
        " FROM channels WHERE tenant = ?",
        (transaction.tenant or "",),
    )
    return {name: (waiting, failed) for name, waiting, failed in rows}
