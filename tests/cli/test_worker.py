import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support import SAYSO, eventually, sayso_command
from tests.test_docs import blocks

APP = """
import time
from pathlib import Path

import sayso

gate, bare = sayso.Gate(lease=2), sayso.Gate()


def work(name: str) -> str:
    with Path("effects").open("a") as effects:
        print(name, file=effects)
    while not Path(name).exists():
        time.sleep(0.01)
    return name


gate.tool(work, ask=False)
gate.tool(work, name="again", ask=False, idempotent=True)
"""


@pytest.fixture
def start(ledger, tmp_path):
    def start():
        options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True}
        worker = stack.enter_context(subprocess.Popen([*SAYSO, "worker", "app:gate"], **options))
        stack.callback(worker.kill)
        assert "Ready to run" in worker.stderr.readline()
        return worker

    with ExitStack() as stack:
        yield start


@pytest.fixture
def app(ledger, tmp_path):
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "effects").touch()
    names = {"__name__": "__main__"}
    exec(APP, names)
    with names["gate"] as gate, names["bare"]:
        yield gate


@pytest.fixture
def effects(tmp_path):
    return lambda: sorted((tmp_path / "effects").read_text().split())


def test_the_guide_s_example(ledger, start, tmp_path):
    app, caller = blocks("docs/workers.md", "python")
    (tmp_path / "app.py").write_text(app)
    command = [sys.executable, "-c", caller]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as submitter:
        [request] = eventually(ledger.pending)
        ledger.approve(request)
        assert "aiting for a worker" in sayso_command("show", request.call_id).stdout
        start()
        assert submitter.stdout.read() == b"pending\nSent 5000 to bob\n"


def test_sigterm_lets_running_calls_finish_and_takes_no_more(app, start, effects, tmp_path):
    worker = start()
    running = app.submit("work", {"name": "first"})
    eventually(effects)
    worker.send_signal(signal.SIGTERM)
    assert "Draining" in worker.stderr.readline()
    left = app.submit("work", {"name": "second"})
    (tmp_path / "first").touch()
    assert worker.wait(30) == 0
    assert (app.resume(running.call_id).value, effects()) == ("first", ["first"])
    assert "waits for a worker" in app.resume(left.call_id).message


def test_after_a_kill_only_an_idempotent_call_runs_again(app, start, effects, tmp_path):
    worker = start()
    once, again = (app.submit(name, {"name": name}) for name in ("work", "again"))
    eventually(lambda: len(effects()) == 2)
    worker.send_signal(signal.SIGTERM)
    assert "Draining" in worker.stderr.readline()
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(30) == 128 + signal.SIGTERM
    (tmp_path / "again").touch()
    start()
    eventually(lambda: app.resume(again.call_id).state == "succeeded")
    assert app.resume(once.call_id, wait=30).state == "unknown"
    assert effects() == ["again", "again", "work"]


@pytest.mark.parametrize(
    ("target", "advice"),
    [
        ("app", "MODULE:NAME"),
        ("app.py:gate", "Leave out the .py"),
        ("nowhere:gate", "no module 'nowhere'"),
        ("app:gat", "Did you mean"),
        ("app:bare", "has no tools"),
    ],
)
def test_a_gate_that_cannot_be_found_is_explained(app, tmp_path, target, advice):
    assert advice in sayso_command("worker", target, status=2, cwd=tmp_path).stderr
