"""Keeping a call that was sent back until its next attempt arrives.

The rows are in `denials`, under keys that no denial has, so they never count toward a block.
"""

from typing import NamedTuple

from sayso._core.lifecycle.change import Change
from sayso._core.model.call import Call, SentBack, State
from sayso._core.rules.denials import denial_keys
from sayso._core.rules.revisions import OTHER_TARGET_WINDOW, RevisionKeys, closest, revision_keys
from sayso._store.transaction import Transaction

from .calls import find_if_readable
from .denials import Row

_MOST_COMPARED = 20


class Revision(NamedTuple):
    """What a new call seems to revise."""

    of: SentBack | None = None
    has_same_target: bool = False


def remember(transaction: Transaction, change: Change) -> None:
    if change.before.state is State.PENDING and change.call.is_sent_back:
        for mark in revision_keys(change.call, denial_keys(change.call)):
            sql = "INSERT INTO denials (mark, call_id, at) VALUES (?, ?, ?)"
            transaction.defer(sql, (mark, change.call.id, change.now.timestamp()))


def find(
    transaction: Transaction, call: Call, keys: RevisionKeys, rows: list[Row], window: float
) -> Revision:
    if not rows:
        return Revision()
    now = transaction.now().timestamp()
    for key, seconds in ((keys.target, window), (keys.tool, min(window, OTHER_TARGET_WINDOW))):
        ids = [call_id for at, mark, call_id in rows if mark == key and at > now - seconds]
        found = (find_if_readable(transaction, call_id) for call_id in ids[:_MOST_COMPARED])
        if sent_back := closest(call, (each for each in found if each and not each.erasure)):
            return Revision(sent_back, key == keys.target)
    return Revision()


def forget(transaction: Transaction, keys: RevisionKeys, sent_back: SentBack) -> None:
    """Record that the attempt has come. One on another target leaves the first target's row."""
    sql = "DELETE FROM denials WHERE mark IN (?, ?) AND call_id = ?"
    transaction.defer(sql, (*keys, sent_back.call_id))
