"""The shapes of a preview, which a request holds as its `details`."""

from typing import Any, Literal

import msgspec

from sayso._core.record import Record

Details = dict[str, Any]


class _Preview(
    Record,
    frozen=True,
    kw_only=True,
    tag_field="type",
    omit_defaults=True,
    forbid_unknown_fields=True,
):
    cut: str = ""  # what is not shown, such as "900 more rows"
    hash: str = ""  # the hash of the whole preview, if only a part is shown

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class TextPreview(_Preview, frozen=True, kw_only=True, tag="text"):
    text: str


class JSONPreview(_Preview, frozen=True, kw_only=True, tag="json"):
    value: Any


class TablePreview(_Preview, frozen=True, kw_only=True, tag="table"):
    columns: list[str]
    rows: list[list[str]]


class FileDiff(Record, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    change: Literal["create", "edit", "delete"]
    hunks: str = ""  # a unified diff, without the lines that name the files
    added: int = 0
    removed: int = 0
    cut: str = ""
    note: str = ""
    since: str = ""  # hunks that show how the file changed since the previous request
    marks: str = ""  # a short checksum of each current line, for computing `since` later


class DiffPreview(_Preview, frozen=True, kw_only=True, tag="diff"):
    files: list[FileDiff]


Preview = TextPreview | JSONPreview | TablePreview | DiffPreview


def read_preview(details: Details) -> Preview:
    """Parse `details`. Any client can send them, so an unknown shape is shown whole, as JSON."""
    try:
        preview: Preview = msgspec.convert(details, Preview)
    except msgspec.ValidationError:
        return JSONPreview(value=details)
    return preview


def as_details(preview: Preview) -> Details:
    details: Details = msgspec.to_builtins(preview)
    return details


def without_contents(details: Details) -> Details:
    """Remove a diff's contents. Its hash stays, so a change to the files is still noticed."""
    preview = read_preview(details)
    if not isinstance(preview, DiffPreview):
        return details
    note = "The contents are not shown, since a rule denies access to a file of this call."
    files = [FileDiff(name=file.name, change=file.change, note=note) for file in preview.files]
    return as_details(msgspec.structs.replace(preview, files=files))
