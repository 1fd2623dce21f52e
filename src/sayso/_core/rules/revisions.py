"""Recognising the next attempt at a call that a person sent back.

No way in says which call an attempt revises, so Sayso takes the most similar call of the same tool
that was sent back in the same chat.
"""

from collections.abc import Iterable
from typing import NamedTuple

from sayso._core.credentials import masked
from sayso._core.model.call import Call, SentBack
from sayso._core.values import changed_names, hash_text, in_tenant

from .denials import DenialKeys, is_visible_to_approvers_of

# An agent revises at once. After this many seconds, a call on another target is a new matter.
OTHER_TARGET_WINDOW = 15 * 60


class RevisionKeys(NamedTuple):
    """The hashes under which a call that was sent back is found again."""

    target: str  # the same tool on the same thing
    tool: str  # the same tool on anything, as the note may have asked for another target


def revision_keys(call: Call, denial: DenialKeys) -> RevisionKeys:
    def key(*parts: str | None) -> str:
        labels = ("sent back", call.agent, call.user, call.chat_id, call.server, call.name, *parts)
        return hash_text(in_tenant(call.tenant, "\0".join(each or "" for each in labels)))[:32]

    return RevisionKeys(target=key(denial.target), tool=key())


def closest(call: Call, sent_back: Iterable[Call]) -> SentBack | None:
    """The call that differs least from this one, and of several such the first."""
    if not (sent_back := list(sent_back)):
        return None
    arguments = masked(call.arguments)  # as those of a call that has ended are
    compared = ((changed_names(each.arguments, arguments), each) for each in sent_back)
    changed, earlier = min(compared, key=lambda pair: len(pair[0]))
    note = earlier.decisions[-1]
    if not is_visible_to_approvers_of(call, earlier):
        return SentBack(call_id=earlier.id, by=note.by, decided_at=note.decided_at)
    return SentBack(
        call_id=earlier.id,
        by=note.by,
        decided_at=note.decided_at,
        reason=earlier.reason,
        changed=tuple(changed),
        arguments={name: earlier.arguments[name] for name in changed if name in earlier.arguments},
    )
