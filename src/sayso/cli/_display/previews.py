"""Commands, diffs and tables, as lines for a terminal. A bar marks each as the tool's own text."""

from collections.abc import Iterable, Iterator

from sayso._core.model.previews import FileDiff, TablePreview
from sayso._previews.hunks import Line, read_hunks
from sayso._previews.text import cut_mark, heading, tally
from sayso._system.terminal import visible

from .output import pad, paint, width

_STYLES = {"added": "green", "removed": "red", "gap": "dim"}
_WIDEST_COLUMN = 40


def command_rows(command: str) -> Iterator[str]:
    for number, line in enumerate(command.split("\n")):
        yield f"    {paint('│' if number else '$', 'dim')} {paint(line, 'bold')}"


def file_rows(file: FileDiff) -> Iterator[str]:
    yield f"  {paint(heading(file), 'bold')}  {paint(tally(file), 'dim')}".rstrip()
    if file.note:
        yield f"  {paint(f'Note: {file.note}', 'yellow')}"
    yield from diff_rows(read_hunks(file.hunks))
    yield from cut_rows(file.cut)


def diff_rows(lines: Iterable[Line]) -> Iterator[str]:
    for line in lines:
        text = line.text if line.kind == "gap" else line.sign + line.text
        yield _barred(paint(text, _STYLES.get(line.kind)))


def table_rows(table: TablePreview) -> Iterator[str]:
    rows = [[visible(cell) for cell in row] for row in (table.columns, *table.rows)]
    sizes: dict[int, int] = {}
    for row in rows:
        for at, cell in enumerate(row):
            sizes[at] = min(_WIDEST_COLUMN, max(sizes.get(at, 0), width(cell)))
    for number, row in enumerate(rows):
        text = "  ".join(pad(cell, sizes[at]) for at, cell in enumerate(row)).rstrip()
        yield _barred(paint(text, None if number else "cyan"))


def cut_rows(cut: str) -> Iterator[str]:
    if cut:
        yield f"  {paint(f'! {cut_mark(cut)}', 'yellow')}"


def _barred(text: str) -> str:
    return f"  {paint('│', 'dim')} {text}"
