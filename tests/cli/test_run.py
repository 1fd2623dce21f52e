import shlex
import signal
import subprocess

import pytest

from tests.support import SAYSO, eventually, in_background, sayso_command

pytestmark = pytest.mark.posix  # they run `sh` and `echo`; tests/test_each_system.py has the rest


def test_a_command_waits_then_runs_with_its_own_streams_and_status(ledger):
    command = ["sh", "-c", 'cat; echo "$0"; exit 3', "$HOME; x"]
    running = in_background(sayso_command, "run", "--", *command, input="in\n", status=3)
    [request] = eventually(ledger.pending)
    assert (request.origin, shlex.split(request.arguments["command"])) == ("shell", command)
    ledger.approve(request)
    assert running.result(60).stdout == "in\n$HOME; x\n"


def test_a_retry_finds_its_request_and_runs_once(ledger, tmp_path):
    command = ["run", "--wait", "0", "--", "mkdir", tmp_path / "made"]
    for _ in range(2):
        told = sayso_command(*command, status=75).stderr
    [request] = ledger.pending()
    assert f"sayso approve {request.id[:8]}" in told
    ledger.approve(request)
    sayso_command(*command)
    (tmp_path / "made").rmdir()

    sayso_command(*command, status=75)
    ledger.deny(ledger.pending()[0], reason="once is enough")
    assert "once is enough" in sayso_command(*command, status=126).stderr
    assert not (tmp_path / "made").exists()


def test_an_edited_command_never_reaches_a_shell(ledger):
    running = in_background(sayso_command, "run", "--", "echo", "a")
    ledger.approve(eventually(ledger.pending)[0], args={"command": "echo b && echo c"})
    [again] = eventually(ledger.pending)
    assert again.arguments["command"] == "echo b '&&' echo c"
    ledger.approve(again)
    assert running.result(60).stdout == "b && echo c\n"


def test_a_rule_can_allow_a_command(ledger):
    ledger.set_policy('[[rule]]\ncommand = "echo *"\neffect = "allow"')
    assert (
        sayso_command("run", "--policy", ledger.policy_file, "--", "echo", "--wait").stdout
        == "--wait\n"
    )


def test_a_missing_program_asks_nobody(ledger):
    sayso_command("run", "--", "no-such-program", status=127)
    assert ledger.pending() == []


def test_a_signal_ends_the_command_and_leaves_its_outcome_unknown(ledger, gate):
    command = [*SAYSO, "run", "--", "sh", "-c", "echo started; exec sleep 60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        [request] = eventually(ledger.pending)
        ledger.approve(request)
        assert process.stdout.readline() == "started\n"
        process.send_signal(signal.SIGTERM)
        assert process.stdout.read() == ""  # the command has let go of the pipe too
    assert (process.returncode, gate.receipt(request.call_id)["state"]) == (143, "unknown")


@pytest.mark.parametrize("changed", ["job.sh", "input"])
def test_an_approval_does_not_cover_another_script_or_input(ledger, tmp_path, changed):
    def run(status):
        with (tmp_path / "input").open() as given:
            command = ("run", "--wait", "0", "--", "sh", tmp_path / "job.sh")
            return sayso_command(*command, stdin=given, status=status).stdout

    (tmp_path / "job.sh").write_text("cat\n")
    (tmp_path / "input").write_text("one\n")
    run(75)
    ledger.approve(ledger.pending()[0])
    (tmp_path / changed).write_text("cat -\n")
    run(75)
    ledger.approve(ledger.pending()[0])
    assert run(0) == (tmp_path / "input").read_text()


def test_always_covers_the_kind_until_its_script_changes(ledger, project):
    (script := project / "check.sh").write_text('echo "checked $1"\n')
    command = ["run", "--wait", "0", "--", "sh", "check.sh"]
    told = sayso_command(*command, "src/app.py", status=75).stderr
    assert "With --always: From now on, `sh check.sh` will pass" in told
    sayso_command("approve", ledger.pending()[0].id, "--always")
    assert sayso_command(*command, "docs/a.md").stdout == "checked docs/a.md\n"
    script.write_text("echo other\n")
    sayso_command(*command, "docs/a.md", status=75)
