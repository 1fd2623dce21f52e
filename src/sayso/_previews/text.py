"""A request's preview as plain text, and how it differs from the one before."""

import json
from collections.abc import Iterator

from sayso._core.model.call import Request
from sayso._core.model.previews import (
    Details,
    DiffPreview,
    FileDiff,
    JSONPreview,
    Preview,
    TablePreview,
    read_preview,
)

from .hunks import Line, lines_of, read_hunks, unified

_VERBS = {"create": "Create", "edit": "Change", "delete": "Delete"}


def preview_text(details: Details) -> str:
    """A preview as plain text. It is untrusted, and may hold any character."""
    return "\n".join(_lines(read_preview(details)))


def _lines(preview: Preview) -> Iterator[str]:
    if isinstance(preview, DiffPreview):
        for file in preview.files:
            yield f"{heading(file)} ({tally(file)})" if tally(file) else heading(file)
            yield from filter(None, (file.note, file.hunks, cut_mark(file.cut)))
    elif isinstance(preview, TablePreview):
        yield from (" | ".join(row) for row in (preview.columns, *preview.rows))
    elif isinstance(preview, JSONPreview):
        yield json.dumps(preview.value, ensure_ascii=False, indent=2)
    else:
        yield preview.text
    if preview.cut:
        yield cut_mark(preview.cut)


def heading(file: FileDiff) -> str:
    return f"{_VERBS[file.change]} {file.name}".rstrip()


def tally(file: FileDiff) -> str:
    return f"+{file.added:,} -{file.removed:,}" if file.added or file.removed else ""


def cut_mark(cut: str) -> str:
    return cut and f"Not shown: {cut}. An approval covers the whole."


def changes_since(request: Request) -> list[tuple[str, list[Line]]]:
    """What differs from the preview that was approved, as a list of titles and diff lines."""
    if not request.previous_details or not request.details:
        return []
    now = read_preview(request.details)
    files = now.files if isinstance(now, DiffPreview) else []
    if changed := [file for file in files if file.since]:
        return [
            (f"{file.name or 'It'} changed in the meantime", list(read_hunks(file.since)))
            for file in changed
        ]
    if files and request.previous_arguments is None:  # a diff of two diffs would be unreadable
        return [("What it would change is no longer as it was when last asked", [])]
    if files:
        return []
    old, new = (preview_text(each) + "\n" for each in (request.previous_details, request.details))
    if old == new:
        return [("The preview changed in a part that is not shown", [])]
    hunks = "\n".join(unified(lines_of(old), lines_of(new)))
    return [("The preview changed since it was approved", list(read_hunks(hunks)))]


def is_command_line(value: object) -> bool:
    """Whether an argument named `command` is a command line, and not a patch or a masked secret."""
    return isinstance(value, str) and bool(value) and not value.startswith(("*** ", "[secret "))
