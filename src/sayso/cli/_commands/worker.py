"""`sayso worker app:gate`, which runs a gate's submitted calls and parked runs."""

import asyncio
import importlib
import logging
import os
import signal
import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from sayso._core.errors import InvalidInput, suggest
from sayso._gate.gate import Gate, runtime_of
from sayso._gate.worker import Worker
from sayso._system import logs
from sayso._system.settings import env
from sayso.cli.command import Flag, command, number

_log = logging.getLogger("sayso.worker")


@command(
    "worker",
    "run a gate's submitted calls and parked runs once they may go on; SIGTERM drains it",
    Flag("gate", metavar="MODULE:GATE", help="the gate with the tools: app:gate"),
    number("--concurrency", default=8, help="how many calls to run at once (default: 8)"),
    json=False,
)
def worker(options: Namespace) -> int:
    if options.url:
        os.environ["SAYSO_URL"] = options.url
    logs.configure()
    if not env("SAYSO_LOG_LEVEL"):
        _log.setLevel(logging.INFO)
    with closing(_load(options.gate)) as gate:
        running = Worker(runtime_of(gate), options.concurrency)

        def stop(received: int, _: object) -> None:
            if running.is_draining:
                os._exit(128 + received)  # a second signal; running calls become unknown
            running.drain()

        for each in (signal.SIGTERM, signal.SIGINT):
            signal.signal(each, stop)
        parked = ["parked runs"] if runtime_of(gate).parked.handler else []
        tools = ", ".join([*sorted(runtime_of(gate).tools), *parked])
        asyncio.run(running.run(lambda: _log.info("Ready to run: %s", tools)))
    if runtime_of(gate).leases.has_unreported:
        _log.error("Stopped with results that the ledger never got. Those calls become unknown.")
        return 1
    _log.info("Stopped.")
    return 0


def _load(target: str) -> Gate:
    module_name, _, name = target.partition(":")
    if not all(part.isidentifier() for part in (*module_name.split("."), name)):
        raise InvalidInput(f"Name the gate as MODULE:NAME, such as app:gate, not {target!r}.")
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise  # the app's own import failed, so show its traceback
        hint = "Leave out the .py." if module_name.endswith(".py") else "Run this in its folder."
        raise InvalidInput(f"There is no module {module_name!r} here. {hint}") from None
    gate = getattr(module, name, None)
    if not isinstance(gate, Gate):
        gates = [each for each, value in vars(module).items() if isinstance(value, Gate)]
        raise InvalidInput(f"{target} is not a sayso.Gate. {suggest(name, gates)}".rstrip())
    if not (runtime_of(gate).tools or runtime_of(gate).parked.handler):
        raise InvalidInput(
            f"{target} has no tools and no on_ready. Have {module_name} import their modules."
        )
    return gate
