"""Searching the history for the words that a call's card shows."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from sayso._card.rendering import as_json
from sayso._core.model.call import Call, State
from sayso._core.wording.summary import summary_of
from sayso._ledger.local import LocalLedger

_PAGE = 50
_MOST_SPANS = 10
_MOST_QUERIES = 100
_MOST_PIECES = 24
# An id, a number, a run of ASCII letters, or one other character.
_PIECE = re.compile(r"\b[0-9a-f]{6,}\b|(?P<whole>[0-9][0-9,]*)(?:\.[0-9]+)?|[a-z]+|[^\0-\x7f]")


class Results(NamedTuple):
    calls: list[Call]
    older: int | None


def search(ledger: LocalLedger, query: str, state: State | None, before: int | None) -> Results:
    words = _folded(query).replace("\0", " ").split()[:8]
    pieces = [spellings for word in words for spellings in _stored_pieces(word)][:_MOST_PIECES]
    found: list[Call] = []
    spans = 0
    # There is no text index, so each page searches a limited range and links to older calls.
    for _ in range(_MOST_QUERIES):
        calls, before = ledger.calls.containing(pieces, state, before, _PAGE)
        found += [call for call in calls if _mentions(call, words)]
        spans += len(calls) < _PAGE
        if before <= 1 or len(found) >= _PAGE or spans == _MOST_SPANS:
            break
    return Results(found, None if before is None or before <= 1 else before)


def _stored_pieces(word: str) -> Iterator[set[str]]:
    """What the record of a call that shows this word must hold: one spelling of each piece.

    A summary formats its numbers when it is shown, and SQL ignores case only in ASCII.
    """
    for found in _PIECE.finditer(word):
        piece = found[0]
        if found["whole"]:
            yield {piece, found["whole"].replace(",", "")}
        elif piece.isascii():
            yield {piece}
        else:
            yield {piece, piece.upper(), unicodedata.normalize("NFD", piece)}


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


def _mentions(call: Call, words: list[str]) -> bool:
    if not words:
        return True
    said = [part for each in call.decisions for part in (each.by, each.reason, each.request_id)]
    names = (call.id, call.key, call.name, call.server, call.agent, call.tenant, call.user)
    values: list[object] = [call.arguments, call.original_arguments or {}]
    if call.background:
        values += [call.background.context, call.background.model_said or ""]
    texts = (call.chat_id, call.state, call.reason, summary_of(call), as_json(values, None))
    text = _folded(" ".join(filter(None, (*names, *texts, *said))))
    return all(any(each in text for each in _spellings(word)) for word in words)


def _spellings(word: str) -> tuple[str, ...]:
    return word, as_json(word)[1:-1], re.sub(r"(?<=\d),(?=\d{3})", "", word)
