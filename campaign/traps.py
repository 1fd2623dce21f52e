"""A signal at a random moment seldom hits the few that matter, so a process can signal itself."""

import functools
import signal

from sayso._ledger.database import Database
from sayso._undo import restore

from .board import numbers
from .log import note

ANYWHERE = "anywhere"
IN_THE_LEDGER = ("before a commit", "after a commit")
IN_A_TOOL = ("before an effect", "after an effect")
AT_RANDOM = "early in a hook"
IN_AN_UNDO = "between two files of an undo"
IN_A_MIGRATION = "in a migration"
_POINTS = (ANYWHERE, *IN_THE_LEDGER, *IN_A_TOOL, AT_RANDOM, IN_AN_UNDO, IN_A_MIGRATION)


class Trap:
    """Set by the conductor, and sprung by one child."""

    def __init__(self):
        self._shared = numbers(3)  # the point that is set, its signal, the point that sprang
        self.job = None  # the role of this process, if the conductor can't see its fate

    def set(self, point, number):
        self._shared[1] = number
        self._shared[0] = _POINTS.index(point)

    def clear(self):
        """Give the point at which it sprang."""
        point = _POINTS[self._shared[2]]
        self._shared[0] = self._shared[2] = 0
        return point

    @property
    def point(self):
        return _POINTS[self._shared[0]]

    def spring(self, point):
        if self.point == point:
            self._shared[2], self._shared[0] = self._shared[0], 0
            if self.job:
                name = signal.Signals(self._shared[1]).name
                note("fault", kind=f"{name} of {self.job}", where=point)
            signal.raise_signal(self._shared[1])


_own = Trap()


def passing(point):
    _own.spring(point)


def is_set(point=None):
    return _own.point == point if point else _own.point != ANYWHERE


def note_faults_as(role):
    _own.job = role


def lay(trap):
    """Make it this process's trap. The wrappers change nothing that Sayso does."""
    global _own
    _own = trap
    Database._save = _then(Database._save, "before a commit")
    Database._announce = _then(Database._announce, "after a commit")
    restore._put_back = _then(restore._put_back, IN_AN_UNDO)


def _then(method, point):
    @functools.wraps(method)
    def wrapper(*arguments):
        result = method(*arguments)
        passing(point)
        return result

    return wrapper
