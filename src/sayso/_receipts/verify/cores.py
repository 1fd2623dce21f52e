"""Checking a long export on several cores. Processes do it, as much of the work holds the GIL."""

import functools
import itertools
import os
import signal
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from sayso._receipts import jws
from sayso._receipts.export.lines import Checked, check, from_line

_ALONE = 2000  # lines, which take about as long as starting other processes
_BATCH_BYTES = 512 * 1024
_MOST_WORKERS = 3  # each takes about 35 MB


def check_lines(
    lines: Iterable[bytes], keys: jws.TrustedKeys, shown: str | None
) -> Iterator[Checked]:
    """In order, and with only a few batches in memory at any time."""
    rest = iter(lines)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = min(cores or 1, _MOST_WORKERS)
    for line in itertools.islice(rest, _ALONE if workers > 1 else None):
        yield check(from_line(line), keys, shown)
    if (first := next(rest, None)) is None:
        return

    import multiprocessing
    from concurrent.futures import Future, ProcessPoolExecutor

    work = functools.partial(_check_batch, keys.key_set, shown)
    running: deque[Future[list[Checked]]] = deque()
    batches = _batches(itertools.chain([first], rest))
    try:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _serve_parent)
    except (NotImplementedError, OSError):  # some sandboxes have no semaphores
        yield from itertools.chain.from_iterable(map(work, batches))
        return
    with pool:
        for batch in batches:
            running.append(pool.submit(work, batch))
            if len(running) > 2 * workers:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()


def _batches(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        if (size := size + len(line) + 100) > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _check_batch(key_set: Any, shown: str | None, lines: list[bytes]) -> list[Checked]:
    keys = jws.TrustedKeys(key_set)
    return [check(from_line(line), keys, shown) for line in lines]


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""
    import multiprocessing
    import threading

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
