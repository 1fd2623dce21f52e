"""The whole ledger as a stream of signed statements: checkpoints, receipts, and a last line."""

from collections.abc import Iterator
from typing import Any

from .._core.values import hash_text
from .._receipts import jws
from .._receipts.receipt import FORMAT, receipt_of
from .._store.queries import Account
from .ledger import Ledger

_PAGE = 50


def _entry(ledger: Ledger, account: Account) -> dict[str, Any]:
    if account.call is None:
        return {"type": "damaged", "callId": account.call_id}
    return {"type": "receipt"} | receipt_of(
        ledger.keys, account.call, account.signature, account.events
    )


def export(ledger: Ledger) -> Iterator[dict[str, Any]]:
    """Calls may move on meanwhile: a checkpoint vouches for a link, not for the chain's end."""
    ledger.sweep()
    ledger.checkpoints.catch_up()
    number, last_checkpoint = 0, ""
    while True:
        with ledger.store.read() as reading:
            checkpoints = reading.checkpoints_after(number, _PAGE)
        for checkpoint in checkpoints:
            number, last_checkpoint = checkpoint.number, hash_text(checkpoint.signature)
            yield {"type": "checkpoint", "jws": checkpoint.signature}
        if len(checkpoints) < _PAGE:
            break

    seq = receipts = 0
    while True:
        with ledger.store.read() as reading:
            accounts = reading.accounts_after(seq, _PAGE)
            now = reading.now()
        for account in accounts:
            seq = account.seq
            receipts += account.call is not None
            yield _entry(ledger, account)
        if len(accounts) < _PAGE:
            break

    end = {"format": FORMAT, "createdAt": now, "receipts": receipts}
    signature = ledger.keys.sign(jws.EXPORT, end | {"lastCheckpoint": last_checkpoint})
    yield {"type": "end", "jws": signature}
