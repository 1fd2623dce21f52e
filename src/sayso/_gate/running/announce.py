"""Telling the person who runs a waiting program how to answer it."""

import shlex
import sys

from sayso._core.model.call import Request
from sayso._system.settings import default_url, without_password
from sayso._system.terminal import SHORT_ID, visible


def how_to_answer(request: Request, url: str) -> str:
    short = request.id[:SHORT_ID]
    lines = [f"Waiting for approval: {visible(request.summary)}"]
    if request.message:
        lines.append(f"  It asks: {visible(request.message)}")
    lines += [f"  Asking again: {visible(change)}" for change in request.changes]
    lines.append(
        f"  In another terminal: sayso approve {short}  |  sayso deny {short}  |  sayso watch"
    )
    if request.explanation and request.explanation.always:
        lines.append(f"  With --always: {visible(request.explanation.always)}")
    if url != default_url():
        setting = visible(shlex.quote(without_password(url)))
        lines.append(f"  There, first run: export SAYSO_URL={setting}")
    return "\n".join(lines)


def announce(request: Request, url: str) -> None:
    warn(how_to_answer(request, url))


def warn(text: str) -> None:
    """Print to the terminal if there is one, and otherwise log a warning."""
    if sys.stderr is not None and sys.stderr.isatty():
        print(text, file=sys.stderr, flush=True)
    else:
        import logging

        logging.getLogger("sayso").warning("%s", text)
