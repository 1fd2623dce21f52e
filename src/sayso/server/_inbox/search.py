"""Searching the history."""

from typing import NamedTuple

from sayso._card.rendering import as_json
from sayso._core.model.call import Call, State
from sayso._ledger.local import LocalLedger

_PAGE = 50


class Results(NamedTuple):
    calls: list[Call]
    older: int | None


def search(ledger: LocalLedger, query: str, state: State | None, before: int | None) -> Results:
    words = query.replace("\0", " ").split()[:8]
    found: list[Call] = []
    # There is no text index, so each page searches a limited range and links to older calls.
    for _ in range(10):
        calls, before = ledger.calls.containing(words, state, before, _PAGE)
        # The database also matches field names, so check the values here.
        found += [call for call in calls if _mentions(call, words)]
        if before <= 1 or len(found) >= _PAGE:
            break
    return Results(found, None if before is None or before <= 1 else before)


def _mentions(call: Call, words: list[str]) -> bool:
    if not words:
        return True
    said = [part for each in call.decisions for part in (each.by, each.reason, each.request_id)]
    names = (
        call.id,
        call.key,
        call.name,
        call.server,
        call.agent,
        call.tenant,
        call.user,
        call.chat_id,
    )
    arguments = [call.arguments, call.original_arguments or {}]
    texts = (call.state, call.reason, call.definition.summary, as_json(arguments, None))
    text = " ".join(filter(None, (*names, *texts, *said))).lower()
    return all(word.lower() in text or as_json(word)[1:-1].lower() in text for word in words)
