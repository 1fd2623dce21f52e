"""Helpers that several test modules share."""

import asyncio
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path

ROOT = Path(__file__).parents[2]
SAYSO = [sys.executable, "-m", "sayso"]


def eventually(probe, timeout=30):
    """The first truthy value that `probe` returns."""
    give_up = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.01)
    return value


async def soon(probe):
    return await asyncio.to_thread(eventually, probe)


def in_background(function, *args, **kwargs):
    future = Future()

    def run():
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def sayso_command(*arguments, status=0, **options):
    """Run the real command, and check its exit status."""
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    done = subprocess.run(
        [*SAYSO, *map(str, arguments)], capture_output=True, encoding="utf-8", **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done
