"""Rendering the inbox's pages, with the card's templates and its rules for showing text."""

from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from starlette.responses import HTMLResponse

from sayso._card.rendering import environment
from sayso._core.rules.pauses import describe_pause
from sayso._policy.amounts import in_words

_environment = environment(Path(__file__).parent / "templates")
_environment.globals.update(describe_pause=describe_pause, in_words=in_words)


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    root = request.scope.get("root_path", "")

    def url(path: str, **query: object) -> str:
        given = {name: value for name, value in query.items() if value}
        return f"{root}{path}?{urlencode(given)}" if given else f"{root}{path}"

    return HTMLResponse(_environment.get_template(template).render(url=url, **values), status)
