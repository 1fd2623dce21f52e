"""Memory that all processes of a run share, and that outlives each of them."""

import mmap
import time

WAYS = ("tenants", "parking", "hooks", "gateway", "typescript", "migration")
LANES = 48  # a lane works through one order at a time, and no two lanes share an order's number


def numbers(count):
    return memoryview(mmap.mmap(-1, 8 * count)).cast("q")


class Board:
    def __init__(self):
        self.begun = numbers(LANES)  # how many orders each lane has begun
        self._ended = numbers(LANES)
        self._closing = numbers(1)
        self._agents_rest = numbers(1)
        self._awaited = numbers(len(WAYS))

    def begin(self, lane):
        self.begun[lane] += 1
        return self.latest(lane)

    def latest(self, lane):
        return self.begun[lane] * LANES + lane

    def end(self, lane):
        self._ended[lane] = self.begun[lane]

    def is_open(self, lane):
        return self.begun[lane] > self._ended[lane]

    @property
    def is_closing(self):
        return bool(self._closing[0])

    def close(self):
        self._closing[0] = 1

    @property
    def agents_rest(self):
        """The most seconds between two orders, once enough calls were made."""
        return self._agents_rest[0]

    def slow_the_agents(self, seconds):
        self._agents_rest[0] = seconds

    def awaits(self, way):
        """Whether the run waits for this way to do all that it does, once more."""
        return bool(way and self._awaited[WAYS.index(way)])

    def set_awaited(self, way, is_awaited):
        self._awaited[WAYS.index(way)] = is_awaited

    def rest(self, way, seconds, until=lambda: False):
        """Keeps a costly way to a modest share of the machine."""
        wake_at = time.monotonic() + seconds
        while time.monotonic() < wake_at:
            time.sleep(0.2)
            if self.is_closing or self.awaits(way) or until():
                return
