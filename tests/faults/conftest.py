import os
import subprocess
import sys

import pytest

from tests.faults import agent


@pytest.fixture(params=["sqlite", "postgres"])
def ledger(request, open_ledger):
    return open_ledger(request.param)


@pytest.fixture
def effects(tmp_path):
    """What tools really did, in any process."""
    file = tmp_path / "effects"
    file.touch()
    return lambda: file.read_text().split()


@pytest.fixture
def gate(ledger, tmp_path):
    with agent.open_gate(tmp_path / "effects") as gate:
        yield gate


@pytest.fixture
def start(ledger, tmp_path):
    started = []

    def start(*arguments, **environment):
        command = [sys.executable, agent.__file__, tmp_path / "effects", *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, env=os.environ | environment, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
