"""A worker whose tool has its effect, and then takes the process down."""

import asyncio
import os
import sys
from pathlib import Path

from temporalio.client import Client
from temporalio.worker import Worker

import sayso
import sayso.temporal


async def main(address, queue, effects):
    gate = sayso.Gate(lease=1)

    @gate.tool(ask=False)
    def transfer(amount: int, to: str = "bob") -> str:
        Path(effects).write_text(str(amount))
        os._exit(9)

    client = await Client.connect(address)
    await Worker(client, task_queue=queue, activities=sayso.temporal.activities(gate)).run()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
