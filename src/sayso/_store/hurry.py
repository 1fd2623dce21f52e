"""Trying a command on a thread that must not queue for SQLite's one writer."""

import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class WouldWait(Exception):
    """Another writer is at work. The command wrote nothing, and can be given again."""


class _Thread(threading.local):
    is_hurried = False  # until its first write has begun


this_thread = _Thread()


def without_waiting(command: Callable[[], T]) -> T:
    this_thread.is_hurried = True
    try:
        return command()
    finally:
        this_thread.is_hurried = False
