"""Rendering templates. All printed text is escaped, with its invisible characters made visible."""

import difflib
import json
import re
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from sayso._core.durations import roughly
from sayso._core.model.previews import read_preview
from sayso._core.rules.pauses import describe_pause
from sayso._core.rules.rulings import describe_names, describe_requirement
from sayso._core.values import changed_names
from sayso._core.wording.summary import summary_of
from sayso._policy.amounts import in_words
from sayso._previews.hunks import read_hunks
from sayso._previews.text import changes_since, cut_mark, heading, is_command_line
from sayso._system.terminal import is_hidden, visible

LONGEST_SHOWN = 20_000

_PREVIEW_HELPERS = (changes_since, cut_mark, heading, is_command_line, read_hunks, read_preview)
_UNUSUAL = re.compile(r"[^ -~\n\t]")


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    root = request.scope.get("root_path", "")

    def url(path: str, **query: object) -> str:
        given = {name: value for name, value in query.items() if value}
        return f"{root}{path}?{urlencode(given)}" if given else f"{root}{path}"

    return HTMLResponse(_environment.get_template(template).render(url=url, **values), status)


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
        return "secret" if re.fullmatch(r"\[secret [0-9a-f]{32}\]", value) else "text"
    kinds = {bool: "boolean", int: "number", float: "number", list: "list", dict: "object"}
    return kinds.get(type(value), "null")


def diff_lines(before: str, after: str) -> list[str]:
    old, new = (text[:LONGEST_SHOWN].split("\n")[:500] for text in (before, after))
    return list(difflib.unified_diff(old, new, lineterm="", n=2))[2:]


def _time(moment: datetime | str) -> Markup:
    """A relative time. A script keeps it up to date, and adds the reader's own time zone."""
    when = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    ahead = (when - datetime.now(UTC)).total_seconds()
    words = f"in {roughly(ahead)}" if ahead > 0 else f"{roughly(-ahead)} ago"
    return Markup('<time datetime="{}">{}</time>').format(when.isoformat(), words)


def _finalize(value: Any) -> Any:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_environment = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters.update(
    marked=marked,
    with_code=with_code,
    json=as_json,
    kind=kind_of,
    time=_time,
    summary=summary_of,
    requirement=describe_requirement,
    names=describe_names,
)
_environment.globals.update(
    previews=SimpleNamespace(**{helper.__name__: helper for helper in _PREVIEW_HELPERS}),
    describe_pause=describe_pause,
    in_words=in_words,
    changed_names=changed_names,
    diff_lines=diff_lines,
    LONGEST_SHOWN=LONGEST_SHOWN,
)
