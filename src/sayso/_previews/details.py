"""Turning what a `preview` function returned into a request's `details`: cut to size and hashed."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from sayso._core.model.previews import (
    Details,
    DiffPreview,
    FileDiff,
    JSONPreview,
    Preview,
    TablePreview,
    TextPreview,
    as_details,
    read_preview,
)
from sayso._core.redaction import scrub
from sayso._core.values import canonical, digest, hash_text, normalize, storable, truncate

from .hunks import lines_of, marks_of, read_hunks, recall, unified
from .kinds import Contents, Diff, Excerpt, Table, Unread, current_of

_MOST_CHARACTERS = 60_000
_MOST_LINES = 1000
_LONGEST_LINE = 2000
_MOST_ROWS = 200
_MOST_COLUMNS = 30
_LONGEST_CELL = 300
_MOST_FILES = 50
_LARGEST_JSON = 64 << 20


def details_of(value: Any, secrets: Sequence[Any], earlier: Details | None) -> Details | None:
    """The details for a preview's value.

    `earlier` is what the previous request showed. Secrets are blanked first, because they could not
    be found after the text is cut or split.
    """
    if value is None:
        return None
    diffs = [value] if isinstance(value, Diff) else value
    if isinstance(diffs, list | tuple) and diffs and all(isinstance(d, Diff) for d in diffs):
        return _diffs([_without(secrets, diff) for diff in diffs], earlier)
    if isinstance(value, Table):
        return as_details(_table(value, secrets))
    if isinstance(value, str):
        return as_details(_text(storable(scrub(value, secrets))))
    value = scrub(normalize(value, "preview", _LARGEST_JSON), secrets)
    if len(canonical(value)) > _MOST_CHARACTERS:
        return as_details(_text(json.dumps(value, ensure_ascii=False, indent=2, sort_keys=True)))
    return as_details(JSONPreview(value=value))


def _text(text: str) -> Preview:
    if (over := len(text) - _MOST_CHARACTERS) <= 0:
        return TextPreview(text=text)
    cut = _more(over, "character")
    return TextPreview(text=text[:_MOST_CHARACTERS], cut=cut, hash=hash_text(text))


def _table(table: Table, secrets: Sequence[Any]) -> Preview:
    whole: list[list[str]] = [table.columns, *([_cell(c) for c in row] for row in table.rows)]
    whole = [list(map(storable, row)) for row in scrub(whole, secrets)]
    shown, room = list[list[str]](), _MOST_CHARACTERS
    for row in whole[: _MOST_ROWS + 1]:
        if room < 0:
            break
        shown.append([truncate(cell, _LONGEST_CELL) for cell in row[:_MOST_COLUMNS]])
        room -= sum(map(len, shown[-1]))
    cuts = (
        _more(len(whole) - len(shown), "row"),
        _more(len(table.columns) - _MOST_COLUMNS, "column"),
    )
    return TablePreview(
        columns=shown[0],
        rows=shown[1:],
        cut=" and ".join(filter(None, cuts)),
        hash="" if shown == whole else digest(whole),
    )


def _cell(value: Any) -> str:
    if value is None or isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _without(secrets: Sequence[Any], diff: Diff) -> Diff:
    before, after = (scrub(_decoded(side), secrets) for side in (diff.before, diff.after))
    name, note = (storable(scrub(text, secrets)) for text in (diff.name, diff.note))
    if isinstance(diff, Excerpt):
        return Excerpt(before, after, name, note, scrub(_decoded(diff.whole), secrets))
    return Diff(before, after, name, note=note)


def _decoded(contents: Contents) -> str | Unread | None:
    if not isinstance(contents, str | bytes):
        return contents
    data = contents if isinstance(contents, bytes) else contents.encode(errors="surrogatepass")
    try:
        if b"\0" not in data:
            return data.decode()
    except UnicodeDecodeError:
        pass
    return Unread(f"{len(data):,} bytes that are not text", hashlib.sha256(data).hexdigest())


def _diffs(diffs: list[Diff], earlier: Details | None) -> Details:
    whole = digest([[d.name, d.note, _hash(current_of(d)), _hash(d.after)] for d in diffs])
    shown = read_preview(earlier) if earlier else None
    if earlier and isinstance(shown, DiffPreview) and shown.hash == whole:
        return earlier  # unchanged; a new `since` would look like a change
    seen = {file.name: file for file in shown.files} if isinstance(shown, DiffPreview) else {}
    share = _MOST_CHARACTERS // min(len(diffs), 10)
    files = [
        _file(diff, share, seen.get(truncate(diff.name, 1000))) for diff in diffs[:_MOST_FILES]
    ]
    cut = _more(len(diffs) - _MOST_FILES, "file")
    return as_details(DiffPreview(files=files, cut=cut, hash=whole))


def _hash(contents: Contents) -> object:
    return hash_text(contents) if isinstance(contents, str) else contents


def _file(diff: Diff, room: int, earlier: FileDiff | None) -> FileDiff:
    before, after = diff.before, diff.after
    named: dict[str, Any] = {
        "name": truncate(diff.name, 1000),
        "change": "create" if before is None else "delete" if after is None else "edit",
    }
    if isinstance(before, Unread) or isinstance(after, Unread):
        sides = f"{_described(before)} before, and {_described(after)} after"
        return FileDiff(**named, note=truncate(diff.note), cut=f"the contents ({sides})")
    old, new = lines_of(str(before or "")), lines_of(str(after or ""))
    lines = list(unified(old, new))
    hunks, left_out = _fitted(lines, room)
    since, current = "", current_of(diff)
    now = lines_of(current) if isinstance(current, str) else []
    was_shown = earlier and (earlier.marks or earlier.change == "create")
    if earlier and was_shown and not isinstance(current, Unread):
        once_shown = [f"{line.text}\n" for line in read_hunks(earlier.hunks)]
        known = [*once_shown, *(line[:-1] for line in once_shown), *old, *new, *now]
        since, unseen = _fitted(list(unified(recall(earlier.marks, known), now)), room // 4)
        since += f"\n… and {_more(unseen, 'line')}" if unseen else ""
    return FileDiff(
        **named,
        hunks=hunks,
        added=sum(line[0] == "+" for line in lines),
        removed=sum(line[0] == "-" for line in lines),
        cut=_more(left_out, "line"),
        note=truncate(diff.note) or ("Nothing in it would change." if before == after else ""),
        since=since,
        marks=marks_of(now, room // 3),
    )


def _fitted(lines: Sequence[str], room: int) -> tuple[str, int]:
    """The lines that fit in `room` characters, and how many were left out."""
    kept = []
    for line in lines[:_MOST_LINES]:
        if room < 0:
            break
        kept.append(truncate(line, _LONGEST_LINE))
        room -= len(kept[-1])
    return "\n".join(kept), len(lines) - len(kept)


def _described(contents: Contents) -> str:
    if isinstance(contents, Unread):
        return contents.description
    return "nothing" if contents is None else f"{len(contents):,} characters"


def _more(number: int, noun: str) -> str:
    return f"{number:,} more {noun}{'s' if number > 1 else ''}" if number > 0 else ""
