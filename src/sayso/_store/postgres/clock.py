"""The database's time, so that machines whose clocks differ agree on deadlines."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

_FRESH = 1.0


class Clock:
    """Reads the database's time at most once a second, and extrapolates in between."""

    def __init__(self) -> None:
        self._reading: tuple[float, float, float] | None = None  # offset, monotonic, wall time

    def now(self, ask: Callable[[], datetime]) -> datetime:
        asked, reading = time.monotonic(), self._reading
        # The monotonic clock stops while a machine sleeps, so check the wall clock too.
        if reading and asked - reading[1] < _FRESH and abs(time.time() - reading[2]) < _FRESH:
            return datetime.fromtimestamp(asked + reading[0], UTC)
        reported, answered = ask().timestamp(), time.monotonic()
        # The database read its clock at some point in the round trip. Keep the old offset if it
        # fits that range, so that time does not jump.
        least, most = reported - answered, reported - asked
        offset = min(max(reading[0], least), most) if reading else least
        self._reading = (offset, answered, time.time())
        return datetime.fromtimestamp(answered + offset, UTC)
