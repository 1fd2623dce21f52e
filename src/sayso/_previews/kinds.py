"""What a `preview` function can return, besides text and JSON."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from sayso._core.errors import InvalidInput


class Unread(NamedTuple):
    """Stands in for contents that are not shown, because they are too large, binary or secret."""

    description: str
    hash: str


Contents = str | bytes | Unread | None


class Diff:
    """A preview of one text turning into another. Return a list of them for several.

    `before` is `None` for something new, and `after` for something deleted.
    """

    def __init__(self, before: Contents, after: Contents, name: object = "", *, note: str = ""):
        for side in (before, after):
            if not isinstance(side, Contents):
                raise InvalidInput(f"A Diff compares text or bytes, not {type(side).__name__}.")
        self.before = before
        self.after = after
        self.name = str(name)
        self.note = note

    def __repr__(self) -> str:
        return f"Diff(name={self.name!r})"


class Excerpt(Diff):
    """An edit that does not fit its file. The preview's hash still covers the `whole` file."""

    def __init__(self, old: str, new: str, name: object, note: str, whole: Contents) -> None:
        super().__init__(old, new, name, note=note)
        self.whole = whole


def current_of(diff: Diff) -> Contents:
    return diff.whole if isinstance(diff, Excerpt) else diff.before


class Table:
    """A preview of rows. Each is a mapping, or a sequence in the order of `columns`."""

    def __init__(self, rows: Iterable[Any], columns: Iterable[object] | None = None) -> None:
        given = [dict(row) if hasattr(row, "keys") else row for row in rows]
        if columns is None and not all(isinstance(row, Mapping) for row in given):
            raise InvalidInput("A Table needs columns=, unless its rows are mappings.")
        names = list(dict.fromkeys(n for row in given for n in row) if columns is None else columns)
        self.columns = [str(name) for name in names]
        self.rows = [_cells(row, names) for row in given]

    def __repr__(self) -> str:
        return f"Table({len(self.rows)} rows, columns={self.columns})"


def _cells(row: Any, names: list[Any]) -> list[Any]:
    if isinstance(row, Mapping):
        return [row.get(name, "") for name in names]
    cells = list(row) if isinstance(row, Iterable) and not isinstance(row, str | bytes) else [row]
    if len(cells) != len(names):
        raise InvalidInput(f"A Table's row has {len(cells)} cells for {len(names)} columns.")
    return cells
