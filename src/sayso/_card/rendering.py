"""Rendering templates. All printed text is escaped, with its invisible characters made visible."""

import difflib
import itertools
import json
import re
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jinja2
from markupsafe import Markup, escape

from sayso._core.durations import roughly
from sayso._core.model.call import Call, Request
from sayso._core.model.decision import Decision
from sayso._core.model.previews import read_preview
from sayso._core.rules.rulings import describe_names, describe_requirement
from sayso._core.values import changed_names
from sayso._core.wording.sent_back import change_of, note_of
from sayso._core.wording.summary import summary_of
from sayso._previews.hunks import read_hunks
from sayso._previews.text import changes_since, cut_mark, heading, is_command_line
from sayso._receipts.keys import is_mask
from sayso._system.terminal import is_hidden, visible

LONGEST_SHOWN = 20_000

_MOST_COLUMNS = 6
_MOST_COMPARED = 500
_PREVIEW_HELPERS = (changes_since, cut_mark, heading, is_command_line, read_hunks, read_preview)
_UNUSUAL = re.compile(r"[^ -~\n\t]")


def marked(text: str) -> Markup:
    """A block of text as HTML, keeping its line breaks and highlighting invisible characters."""

    def mark(found: re.Match[str]) -> str:
        if not is_hidden(found[0]):
            return found[0]
        return f'<mark title="An invisible character">{visible(found[0])}</mark>'

    return Markup(_UNUSUAL.sub(mark, str(escape(text))))


def with_code(sentence: str) -> Markup:
    """Show what a sentence has between backticks as code."""
    pieces = map(marked, sentence.split("`"))
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if at % 2 else piece
        for at, piece in enumerate(pieces)
    )


def has_hidden(text: str) -> bool:
    return any(map(is_hidden, _UNUSUAL.findall(text)))


def as_json(value: Any, indent: int | None = 2) -> str:
    """JSON text to show. The server makes it, because a browser would round large integers."""
    return json.dumps(value, ensure_ascii=False, indent=indent)


def kind_of(value: Any) -> str:
    if isinstance(value, str):
        return "secret" if is_mask(value) else "text"
    kinds = {bool: "boolean", int: "number", float: "number", list: "list", dict: "object"}
    return kinds.get(type(value), "null")


def in_plain_words(value: Any) -> str:
    """A value on one line, for someone who does not read JSON."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if value is None or value in ("", [], {}):
        return "None" if value is None else "Empty"
    if isinstance(value, dict):
        return ", ".join(f"{name}: {in_plain_words(each)}" for name, each in value.items())
    return ", ".join(map(in_plain_words, value)) if isinstance(value, list) else str(value)


def looks_like_another_kind(value: Any) -> bool:
    """Whether text could be taken for a switch, or for no value at all."""
    return isinstance(value, str) and value.strip() in ("Yes", "No", "None", "Empty")


def count_that_fits(entries: list[Any] | dict[str, Any]) -> int:
    """How many of a list's or an object's entries to show before cutting it short."""
    listed = entries.items() if isinstance(entries, dict) else entries
    sizes = itertools.accumulate(len(as_json(each, None)) for each in listed)
    return min(len(entries), 1 + sum(size <= LONGEST_SHOWN for size in sizes))


def columns_of(rows: Any) -> list[str]:
    """The columns of a list of objects that are alike and flat, so that it can be a table."""
    if not isinstance(rows, list) or not isinstance(rows[0], dict) or len(rows[0]) > _MOST_COLUMNS:
        return []
    is_table = all(
        isinstance(row, dict)
        and row.keys() == rows[0].keys()
        and not any(isinstance(cell, list | dict) for cell in row.values())
        for row in rows
    )
    return list(rows[0]) if is_table else []


def answers_in(decided: Call | Request) -> list[Decision]:
    """For each question that was answered with a form, the last approval that gave the answer."""
    last = {each.request_id: each for each in decided.decisions}
    return [each for each in last.values() if each.payload is not None]


def diff_lines(before: Any, after: Any) -> list[str]:
    lines = list(difflib.unified_diff(_lines(before), _lines(after), lineterm="", n=2))[2:]
    shown = ["…" if line.startswith("@@") else line for line in lines[1:]]
    is_cut = max(len(_lines(before)), len(_lines(after))) > _MOST_COMPARED
    return [*shown, "… (The rest was not compared.)"] if is_cut else shown


def _lines(value: Any) -> list[str]:
    if isinstance(value, dict):
        lines = [f"{name}: {in_plain_words(each)}" for name, each in value.items()]
    elif isinstance(value, list):
        lines = [in_plain_words(each) for each in value]
    else:
        lines = in_plain_words(value)[:LONGEST_SHOWN].split("\n")
    return lines[: _MOST_COMPARED + 1]


def _time(moment: datetime | str) -> Markup:
    """A relative time. A script keeps it up to date, and adds the reader's own time zone."""
    when = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    ahead = (when - datetime.now(UTC)).total_seconds()
    words = f"in {roughly(ahead)}" if ahead > 0 else f"{roughly(-ahead)} ago"
    return Markup('<time datetime="{}">{}</time>').format(when.isoformat(), words)


def _finalize(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def environment(*folders: Path) -> jinja2.Environment:
    """The card's templates and filters, with the templates in these folders as well."""
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, Path(__file__).parent / "templates"]),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters.update(
        marked=marked,
        with_code=with_code,
        json=as_json,
        kind=kind_of,
        in_plain_words=in_plain_words,
        looks_like_another_kind=looks_like_another_kind,
        count_that_fits=count_that_fits,
        columns_of=columns_of,
        time=_time,
        summary=summary_of,
        requirement=describe_requirement,
        names=describe_names,
    )
    made.globals.update(
        previews=SimpleNamespace(**{helper.__name__: helper for helper in _PREVIEW_HELPERS}),
        answers_in=answers_in,
        changed_names=changed_names,
        diff_lines=diff_lines,
        note_of=note_of,
        change_of=change_of,
        LONGEST_SHOWN=LONGEST_SHOWN,
    )
    return made
