"""Letting a coding agent go on while the hook after a tool records the outcome.

That is safe only if nothing depends on the hook, such as a note for the model or an undo copy. The
hook before such a tool leaves a mark, and while there is any mark, these hooks make the agent wait.
This module runs before the rest of Sayso is imported, since the imports are what takes the time.
"""

import contextlib
import io
import json
import os
import re
import sys
import time
from pathlib import Path

from sayso._system.settings import data_folder

from .limits import MAX_EVENT, REPORT_WITHIN

FLAG = "--background"
AFTER_A_TOOL = r"(?i)post|after|.*\.after$"  # how agents name such an event
_LARGEST_IN_BACKGROUND = 1 << 20  # so that a large event is parsed only once


def mark(call_id: str) -> None:
    with contextlib.suppress(OSError):  # if the folder is not writable, every hook waits
        (_folder() / call_id).touch()


def unmark(call_id: str) -> None:
    with contextlib.suppress(OSError):
        (_folder() / call_id).unlink()


def release_agent() -> bool:
    """If the agent need not wait, answer it and go on in a child process, where this is True."""
    if sys.platform == "win32" or sys.stdin.isatty() or _is_any_marked():
        return False
    event = sys.stdin.buffer.read(MAX_EVENT + 1)
    sys.stdin = io.TextIOWrapper(io.BytesIO(event))
    if len(event) > _LARGEST_IN_BACKGROUND or not _is_after_a_tool(event):
        return False
    try:
        is_parent = os.fork() != 0
    except OSError:
        return False
    if is_parent:
        print("{}", flush=True)
        os._exit(0)
    os.setsid()  # the agent may end its own processes before this one is done
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # the agent waits until these are closed
        os.dup2(nowhere, stream)
    return True


def _is_after_a_tool(event: bytes) -> bool:
    """Any other event needs a real answer, even if its hook was given the flag."""
    try:
        return re.match(AFTER_A_TOOL, json.loads(event)["hook_event_name"]) is not None
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _is_any_marked() -> bool:
    try:
        for each in _folder().iterdir():
            if each.stat().st_mtime > time.time() - REPORT_WITHIN:
                return True
            each.unlink()
        return not os.access(_folder(), os.W_OK)
    except OSError:
        return True


def _folder() -> Path:
    data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder := data_folder() / "awaited").mkdir(exist_ok=True)
    return folder
