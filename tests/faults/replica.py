"""One replica of an application. Its handler notes each entry, and dies in some chats."""

import json
import os
import signal

import sayso

gate = sayso.Gate(**json.loads(os.environ["REPLICA_OPTIONS"]), lease=3)


def note(line):
    with open(os.environ["REPLICA_LOG"], "a") as log:  # noqa: PTH123
        log.write(f"{line}\n")


@gate.tool(ask=True, version="1")
def refund(chat: str) -> None:
    note(f"refunded {chat}")


@gate.on_ready
def go_on(parked):
    note(f"began {parked.chat}")
    if parked.state == "fatal" and not os.environ.get("REPLICA_SURVIVES"):
        os.kill(os.getpid(), signal.SIGKILL)
    gate.run("refund", {"chat": parked.chat}, key="k")
    note(f"ended {parked.chat}")
