"""Gating one command."""

import argparse

from . import AddCommand, agent_flags, duration


def declare(add: AddCommand) -> None:
    run = add("run", "run:run", "run a command once it is approved", json=False)
    run.set_defaults(error_status=125)
    run.add_argument(
        "--wait",
        type=duration,
        metavar="SECONDS",
        help="how long to wait for an answer (default: until the request expires)",
    )
    agent_flags(run)
    run.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND ...")
