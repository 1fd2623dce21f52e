"""Which key file belongs to a ledger, and rotating the key that signs."""

import json
from pathlib import Path
from typing import Any

from sayso._core.errors import Conflict, LedgerError
from sayso._receipts import jws
from sayso._receipts.keys import Key, Keys, new_key, public_half
from sayso._receipts.period import ALL_TIME
from sayso._store.transaction import Store, Transaction
from sayso._system.settings import env

from .tables import changelog, journal

_ROTATED = "key_rotated"
_MOST_ROTATIONS = 10_000


def open_keys(store: Store) -> Keys:
    """Open this ledger's key: `SAYSO_KEY`, or else a file, which is created for a new ledger.

    Any other key is refused unless `SAYSO_NEW_KEY=1`, because it can't verify the earlier receipts.
    """
    path = Path(env("SAYSO_KEY_FILE") or store.key_file).expanduser()
    source = env("SAYSO_KEY") or path
    if source is not path and env("SAYSO_KEY_FILE"):
        raise LedgerError("SAYSO_KEY and SAYSO_KEY_FILE are both set. Unset one of them.")
    may_replace = env("SAYSO_NEW_KEY") == "1"
    with store.read() as reading:
        signers = journal.signers(reading)
    if may_replace or not signers:
        # Create the file under the lock, so that of two first processes only one makes a key.
        with store.write() as writing:
            writing.lock("signers")
            signers = journal.signers(writing)
            if (may_replace or not signers) and not _is_among(keys := Keys(source), signers):
                journal.add_signer(writing, keys.id)
                if signers:
                    changelog.record(writing, "key_replaced", None, kid=keys.id)
                return keys
    if (source is not path or path.exists()) and _is_among(keys := Keys(source), signers):
        return keys
    if source is not path:
        raise LedgerError(
            "SAYSO_KEY is not this ledger's key. Set it to the key that the ledger was first "
            "opened with, or to the contents of its key file. "
            "If that is lost for good, run one command with SAYSO_NEW_KEY=1."
        )
    found = "the file there is another ledger's" if path.exists() else "there is no such file"
    raise LedgerError(
        f"This ledger's key is not at {path}: {found}. The process that first opened the ledger "
        "made its key. Copy that key file here, or set SAYSO_KEY_FILE. "
        "If it is lost for good, run one command with SAYSO_NEW_KEY=1."
    )


def _is_among(keys: Keys, signers: list[str]) -> bool:
    """Whether any key in the file is a signer.

    The ledger may be a backup from before a rotation.
    """
    return any(key["kid"] in signers for key in keys.public()["keys"])


def public_keys(store: Store, keys: Keys) -> dict[str, Any]:
    """The public keys in the key file, and any newer ones from a rotation on another replica."""
    own = keys.public()["keys"]
    with store.read() as reading:
        return {"keys": own + successors(reading, own[-1])}


def successors(transaction: Transaction, key: Key) -> list[Key]:
    """The keys that followed `key`.

    Each is signed by the last, so a database write can't add one.
    """
    found: list[Key] = []
    for row in reversed(changelog.newest(transaction, _ROTATED, ALL_TIME, None, _MOST_ROTATIONS)):
        try:
            handover = json.loads(row.record)["data"]["handover"]
            key = jws.TrustedKeys({"keys": [key]}).open(handover, jws.NEXT_KEY)
        except (jws.BadSignature, LookupError, TypeError, ValueError):
            continue
        found.append(key)
    return found


def rotate(writing: Transaction, keys: Keys, by: str) -> Key:
    """Sign with a new key from now on, and return its public half."""
    writing.lock("signers")
    current = keys.public()["keys"][-1]
    if successors(writing, current):
        raise Conflict(
            f"The key was already rotated in another copy of {keys.place}. Put that copy here."
        )
    key = new_key()
    handover = keys.sign(jws.NEXT_KEY, public_half(key))
    journal.add_signer(writing, key["kid"])
    changelog.record(
        writing, _ROTATED, by, kid=key["kid"], previous=current["kid"], handover=handover
    )
    keys.rotate_to(key)  # last, so that the transaction rolls back if this fails
    return public_half(key)
