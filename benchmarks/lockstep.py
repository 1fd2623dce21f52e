"""Timing several agents turn by turn, so that all meet the machine at the same speed."""

import asyncio
import time
from contextlib import contextmanager
from contextvars import ContextVar

_lane = ContextVar("lane", default=None)


async def checkpoint():
    """Called in each agent's tool. In lockstep, the agent stays here while the others move."""
    if lane := _lane.get():
        arrived, released = lane
        arrived.put_nowait(None)
        await released.get()


@contextmanager
def unstopped():
    token = _lane.set(None)
    try:
        yield
    finally:
        _lane.reset(token)


async def turns(jobs, count, order):
    """For each job, the ms from each of its tool's `count` runs to the next."""
    lanes = {name: (asyncio.Queue(), asyncio.Queue()) for name in jobs}
    times = {name: [] for name in jobs}

    async def run(name):
        _lane.set(lanes[name])
        await jobs[name]()

    async with asyncio.timeout(300), asyncio.TaskGroup() as agents:
        for name, (arrived, _) in lanes.items():
            agents.create_task(run(name))
            await arrived.get()
        for _ in range(count - 1):
            for name in order.sample(list(jobs), len(jobs)):
                arrived, released = lanes[name]
                start = time.perf_counter()
                released.put_nowait(None)
                await arrived.get()
                times[name].append((time.perf_counter() - start) * 1000)
        for _, released in lanes.values():
            released.put_nowait(None)
    return times
