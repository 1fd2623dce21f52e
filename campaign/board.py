"""Memory that all processes of a run share, and that outlives each of them."""

import mmap


def numbers(count):
    return memoryview(mmap.mmap(-1, 8 * count)).cast("q")


class Board:
    def __init__(self, lanes):
        self.begun = numbers(lanes)  # how many orders each lane has begun
        self.ended = numbers(lanes)
        self._closing = numbers(1)

    @property
    def is_closing(self):
        return bool(self._closing[0])

    def close(self):
        self._closing[0] = 1
