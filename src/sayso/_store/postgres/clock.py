"""The database's time, so that machines whose clocks differ agree on deadlines."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

_FRESH = 1.0


class Clock:
    """It is read once a second at most, and carried forward by this machine's steady clock."""

    def __init__(self) -> None:
        self._reading: tuple[float, float, float] | None = None  # offset; steady and wall time

    def now(self, ask: Callable[[], datetime]) -> datetime:
        steady, reading = time.monotonic(), self._reading
        # The steady clock stands still while a machine sleeps, and the wall clock tells of that.
        if reading and steady - reading[1] < _FRESH and abs(time.time() - reading[2]) < _FRESH:
            return datetime.fromtimestamp(steady + reading[0], UTC)
        told, answered = ask().timestamp(), time.monotonic()
        # It was told at some point of the round trip. Within that doubt, time does not jump.
        least, most = told - answered, told - steady
        offset = min(max(reading[0], least), most) if reading else least
        self._reading = (offset, answered, time.time())
        return datetime.fromtimestamp(answered + offset, UTC)
