"""A signal at a random moment seldom hits the few that matter, so a process can signal itself."""

import functools
import signal

from sayso._ledger.database import Database

from .board import numbers

ANYWHERE = "anywhere"
IN_THE_LEDGER = ("before a commit", "after a commit")
IN_A_TOOL = ("before an effect", "after an effect")
_POINTS = (ANYWHERE, *IN_THE_LEDGER, *IN_A_TOOL)


class Trap:
    """Set by the conductor, and sprung by one child."""

    def __init__(self):
        self._shared = numbers(3)  # the point that is set, its signal, the point that sprang

    def set(self, point, number):
        self._shared[1] = number
        self._shared[0] = _POINTS.index(point)

    def clear(self):
        """Give the point at which it sprang."""
        point = _POINTS[self._shared[2]]
        self._shared[0] = self._shared[2] = 0
        return point

    def spring(self, point):
        if _POINTS[self._shared[0]] == point:
            self._shared[2], self._shared[0] = self._shared[0], 0
            signal.raise_signal(self._shared[1])


_own = Trap()


def passing(point):
    _own.spring(point)


def lay(trap):
    """Make it this process's trap. The wrappers change nothing that Sayso does."""
    global _own
    _own = trap
    Database._save = _then(Database._save, "before a commit")
    Database._announce = _then(Database._announce, "after a commit")


def _then(method, point):
    @functools.wraps(method)
    def wrapper(*arguments):
        method(*arguments)
        passing(point)

    return wrapper
