"""Printing. Text from agents, tools and people reaches a terminal only through `visible`."""

import json
import os
import re
import shutil
import sys
import unicodedata
from argparse import Namespace
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from sayso._core.durations import roughly
from sayso._core.errors import Error, PolicyError
from sayso._system.terminal import visible

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
STATE_STYLES = {
    **dict.fromkeys(("succeeded", "approved"), "green"),
    **dict.fromkeys(("pending", "unknown"), "yellow"),
    **dict.fromkeys(("denied", "blocked", "failed"), "red"),
}


def paint(text: str, style: str | None) -> str:
    """Make text safe to show, in a style if the output is a terminal."""
    safe = visible(text)
    if style is None or not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return safe
    return f"\x1b[{_CODES[style]}m{safe}\x1b[0m"


def print_json(value: Any, *, indent: int | None = 2) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=indent))


def report(options: Namespace, value: Any, *lines: str) -> None:
    """Print a command's result: the value with --json, and otherwise the lines."""
    if options.json:
        print_json(value)
    else:
        for line in lines:
            print(visible(line))


def report_list(
    options: Namespace, value: Any, titles: str, rows: Sequence[Sequence[str]], if_empty: str
) -> None:
    """Like `report`, with a table."""
    if rows and not options.json:
        print_table(titles, rows)
    else:
        report(options, value, if_empty)


def report_error(error: Error, *, as_json: bool) -> None:
    if as_json:
        print_json({"error": {"code": error.code, "message": str(error)}})
    lines = str(error).split("\n") if isinstance(error, PolicyError) else [str(error)]
    for line in lines:
        print(f"sayso: {visible(line)}", file=sys.stderr)


def print_table(titles: str, rows: Sequence[Sequence[str]]) -> None:
    """Print a table whose `titles` are two spaces apart. A terminal cuts the last column to fit."""
    header = titles.split("  ")
    table = [[visible(cell) for cell in row] for row in (header, *rows)]
    widths = [min(40, max(width(row[i]) for row in table)) for i in range(len(header) - 1)]
    room = max(20, shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths))
    for number, (*cells, last) in enumerate(table):
        padded = [pad(cut(cell, size), size) for cell, size in zip(cells, widths, strict=True)]
        padded.append(cut(last, room) if sys.stdout.isatty() else last)
        styles = [
            "dim" if number == 0 else STATE_STYLES.get(cell.strip()) if title == "STATE" else None
            for title, cell in zip(header, padded, strict=True)
        ]
        print("  ".join(map(paint, padded, styles)))


def width(text: str) -> int:
    return sum(map(_columns, text))


def _columns(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def pad(text: str, size: int) -> str:
    return text + " " * (size - width(text))


def cut(text: str, size: int) -> str:
    if width(text) <= size:
        return text
    text = text[: size - 1]
    while width(text) >= size:
        text = text[:-1]
    return f"{text}…"


def wrap(line: str, size: int) -> Iterator[str]:
    """Break a painted line into rows that fit. A style continues into the next row."""
    row, used = "", 0
    for match in re.finditer(r"\x1b\[\d+m|.", line):
        columns = _columns(match[0]) if len(match[0]) == 1 else 0
        if used + columns > size:
            yield row
            row, used = "    ", 4  # indented, so that it can't pose as a new line
        row, used = row + match[0], used + columns
    yield row


def time_left(moment: datetime) -> str:
    return roughly((moment - datetime.now(UTC)).total_seconds())


def clock(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M:%S")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def of_tenant(name: str, tenant: str | None) -> str:
    return f"{name} ({tenant})" if tenant else name
