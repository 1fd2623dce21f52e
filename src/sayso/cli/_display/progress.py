"""A progress bar for long commands. It is drawn on stderr, and only on a terminal."""

import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Self, TypeVar

from sayso._core.durations import roughly

T = TypeVar("T")

_QUIET_START = 0.3  # seconds before the bar appears, so a quick command shows none
_REDRAW = 0.1


class Progress:
    """A progress bar, used in a `with` block. Without a total, it shows a count."""

    def __init__(self, title: str, total: int | None = None, *, shown: bool = True) -> None:
        self.title = title
        self.total = total
        self.done = 0
        self._is_shown = shown and sys.stderr.isatty()
        self._began = time.monotonic()
        self._draw_at = self._began + _QUIET_START
        self._is_drawn = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def advance(self, steps: int = 1) -> None:
        self.done += steps
        if self._is_shown and (now := time.monotonic()) >= self._draw_at:
            self._draw_at, self._is_drawn = now + _REDRAW, True
            print(f"\r{self._line(now - self._began)}\x1b[K", end="", file=sys.stderr, flush=True)

    def track(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            yield item
            self.advance()

    def clear(self) -> None:
        """Erase the bar to make room for other output. It returns on a later `advance`."""
        if self._is_drawn:
            self._is_drawn = False
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _line(self, elapsed: float) -> str:
        columns = shutil.get_terminal_size().columns - 1
        if not self.total or not self.done:
            return f"{self.title} {self.done:,}"[:columns]
        share = min(1.0, self.done / self.total)
        figures = f"{share:4.0%}  {roughly(elapsed / share - elapsed)} left"
        size = max(0, min(40, columns - len(self.title) - 20))
        full, empty = "█░" if sys.stderr.encoding.lower() == "utf-8" else "#-"
        bar = (full * int(size * share)).ljust(size, empty)
        return f"{self.title} {bar} {figures}"[:columns]
