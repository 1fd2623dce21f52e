"""Reading a long list a page at a time."""

import sys
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_PAGE = 500


def gather(fetch: Callable[[T | None, int], list[T]], limit: int = sys.maxsize) -> list[T]:
    """`fetch(last, size)` gives the next `size` items after `last`, and fewer only at the end."""
    found: list[T] = []
    while (size := min(_PAGE, limit - len(found))) > 0:
        page = fetch(found[-1] if found else None, size)
        found += page
        if len(page) < size:
            break
    return found
