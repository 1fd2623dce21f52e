"""Telling the person in a chat about calls that are not going ahead."""

import itertools
from typing import NamedTuple

from sayso._core.model.call import Call, State
from sayso._core.wording import for_user
from sayso._system.terminal import visible

from .chat import Chat
from .resume import MOVED_ON

_LATEST = 20


class Notices(NamedTuple):
    texts: list[str]
    paused: list[str]  # the ids of the calls that a pause holds
    dropped: list[str]  # the ids of those whose end the model has yet to hear of


def notices_of(chat: Chat, approved: list[Call]) -> Notices:
    """A notice for each paused call, and for each of the newest that was held and never ran."""
    latest = filter(chat.owns, chat.ledger.calls.list(chat=chat.id, limit=_LATEST))
    dropped = list(itertools.takewhile(_was_dropped, latest))
    paused = [call for call in approved if call.pause]
    texts = [for_user.did_not_run(call, was_approved=_was_approved(call)) for call in dropped]
    return Notices(
        texts=[visible(text) for text in (*texts, *map(for_user.paused, paused))],
        paused=[call.id for call in paused],
        dropped=[call.id for call in dropped if call.reason != MOVED_ON],
    )


def _was_dropped(call: Call) -> bool:
    if not (call.was_held and call.ended_at) or call.started_at or call.state is State.DENIED:
        return False
    # Someone who writes a new message instead of answering knows that nothing ran.
    return _was_approved(call) or call.was_paused or call.reason != MOVED_ON


def _was_approved(call: Call) -> bool:
    return call.request is not None and call.request.state == "approved"
