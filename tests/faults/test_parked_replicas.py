"""Three replicas race over 200 parked chats, and are killed as they work."""

import json
import os
import subprocess
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.support import ROOT, SAYSO, eventually, in_background

CHATS = [f"t{number}" for number in range(200)]


class Replicas:
    def __init__(self, ledger, log, stack):
        options = json.dumps({"url": ledger.url, **ledger.agent_options("default")})
        self.environment = os.environ | {"REPLICA_OPTIONS": options, "REPLICA_LOG": str(log)}
        self._stack = stack
        self.running, self.deaths = [self._start() for _ in range(3)], 0

    def _start(self):
        command = [*SAYSO, "worker", "tests.faults.replica:gate", "--concurrency", "4"]
        process = subprocess.Popen(
            command, cwd=ROOT, env=self.environment, stderr=subprocess.DEVNULL
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def replace_the_dead(self):
        self.deaths += sum(each.poll() is not None for each in self.running)
        self.running = [self._start() if each.returncode else each for each in self.running]


@pytest.mark.e2e
@pytest.mark.parametrize("kind", ["sqlite", "postgres", "server-postgres"])
def test_each_chat_goes_on_at_most_once_and_none_is_lost(kind, open_ledger, tmp_path):
    ledger, log = open_ledger(kind), tmp_path / "log"
    gate, fatal = ledger.gate(), set(CHATS[30::60])
    log.touch()

    @gate.tool(ask=True, version="1")
    def refund(chat: str) -> None: ...

    def count(word):
        lines = (line.split() for line in log.read_text().splitlines())
        return Counter(chat for first, chat in lines if first == word)

    def converse():
        for number, chat in enumerate(CHATS):
            held = gate.run("refund", {"chat": chat}, key="k", chat=chat)
            answer = in_background(ledger.approve, held)  # it races with the parking
            gate.park("fatal" if chat in fatal else "plain", chat=chat)
            answer.result(60)
            if number in (100, 170):
                eventually(lambda: len(count("began")) > number - 30, 120)  # noqa: B023
                replicas.running[number % 3].kill()

    def all_are_over_or_stuck():
        replicas.replace_the_dead()
        return talking.done() and all(run.status == "stuck" for run in admin.parking.list())

    with ExitStack() as stack:
        admin = stack.enter_context(ledger.connect())
        replicas = Replicas(ledger, log, stack)
        talking = in_background(converse)
        eventually(all_are_over_or_stuck, 240)
        talking.result()
        stuck = {run.chat_id: run.id for run in admin.parking.list()}
        assert replicas.deaths >= 3
        assert set(count("began").values()) == {1}
        assert fatal <= stuck.keys()
        assert count("ended").keys() | stuck.keys() == set(CHATS)

        # On a person's word the rest go on too, and no refund is made twice.
        replicas.environment["REPLICA_SURVIVES"] = "1"
        for each in replicas.running:
            each.kill()
            each.wait()
        for parked_id in stuck.values():
            admin.parking.retry(parked_id, None)
        eventually(all_are_over_or_stuck, 120)
        assert count("ended").keys() == set(CHATS)
        assert set(count("refunded").values()) == {1}
