import contextlib
import json
import os
import subprocess
import time

import pexpect
import pyte
import pytest

import sayso
from sayso.cli._commands.watch.state import Queue
from sayso.cli._display.prompts import TOO_SOON
from tests.support import SAYSO, eventually, sayso_command

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


class Terminal:
    def __init__(self, *arguments):
        environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.process = pexpect.spawn(
            SAYSO[0], [*SAYSO[1:], *arguments], env=environment, dimensions=(40, 100)
        )
        self._screen = pyte.Screen(100, 40)
        self._stream = pyte.ByteStream(self._screen)

    def text(self):
        with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
            while True:
                self._stream.feed(self.process.read_nonblocking(65536, 0.02))
        return "\n".join(self._screen.display)

    def see(self, text, then=None):
        eventually(lambda: text in self.text())
        if then:
            time.sleep(TOO_SOON)
            self.process.send(then)


@pytest.fixture
def terminal(ledger):
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            started = Terminal(*arguments)
            stack.callback(started.process.close, force=True)
            return started

        yield start


def test_watch_decides_with_one_key_and_edits_in_place(ledger, gate, transfer, terminal):
    watch = terminal("watch")
    watch.see("Nothing is waiting")
    calls = [gate.run("transfer", {"amount": 5000, "to": to}) for to in ("ann", "ben", "cy", "di")]
    watch.see('"ann"', then="a")
    watch.see('"ben"', then="d")
    watch.see('"cy"', then="r")
    watch.see("Reason for the agent", then="add a note\r")
    watch.see('"di"', then="e")
    watch.see("> 5000", then="x\r")
    watch.see("must be a whole number", then="\x7f\x7f\tana\r")
    watch.see("Nothing is waiting", then="q")
    watch.process.expect(pexpect.EOF)

    outcomes = [gate.resume(call.call_id) for call in calls]
    assert [outcome.state for outcome in outcomes] == ["succeeded", "denied", "denied", "succeeded"]
    assert "add a note" in outcomes[2].message
    assert outcomes[3].arguments == {"amount": 500, "to": "diana"}


def test_watch_sends_back_and_shows_the_next_attempt(gate, transfer, terminal):
    first, watch = gate.run("transfer", {"amount": 5000}), terminal("watch")
    watch.see('"bob"', then="s")
    watch.see("What the agent should change", then="\r")
    watch.see("takes a reason", then="half of it\r")
    assert "Their note: half of it" in gate.resume(first.call_id, wait=30).message
    gate.run("transfer", {"amount": 2500})
    watch.see("sent back an earlier attempt: half of it")
    watch.see("2500  (was 5000)")


def test_watch_states_what_always_covers_and_takes_one_key(ledger, project, terminal):
    sayso_command("run", "--wait", "0", "--", "mkdir", "one", status=75)
    watch = terminal("watch")
    watch.see("From now on, `mkdir` will pass", then="w")
    watch.see("Nothing is waiting", then="q")
    sayso_command("run", "--wait", "0", "--", "mkdir", "two")
    assert (project / "two").is_dir()


def test_watch_edits_the_payload_where_a_tool_asks_for_one(gate, terminal):
    @gate.tool(ask=False, resumable=True)
    def leave(days: int, ctx: sayso.Context):
        return ctx.request_approval("How many?", payload={"approved_days": 0}).payload

    held, watch = gate.run("leave", {"days": 5}), terminal("watch")
    watch.see("How many?", then="e")
    watch.see("approved_days > 0", then="\x7f3\r")
    assert gate.resume(held.call_id, wait=30).value == {"approved_days": 3}


def test_watch_says_when_there_is_more_and_ignores_pasted_keys(ledger, gate, transfer, terminal):
    gate.run("transfer", {"amount": 5000, "to": "x\n" * 40 + "the catch"})
    watch = terminal("watch")
    watch.see("There is more below", then="\x1b[200~aaa\x1b[201~  ")
    watch.see("│ the catch")
    assert len(ledger.pending()) == 1


def test_a_key_meant_for_one_request_never_decides_the_next(ledger, gate, transfer, monkeypatch):
    monkeypatch.setattr("sayso.cli._commands.watch.state.TOO_SOON", 3600)
    first, second = (gate.run("transfer", {"amount": 5000}) for _ in range(2))
    with ledger.connect() as connection:
        queue = Queue(connection, chat=None, by=None)
        queue.refresh()
        ledger.deny(first, by="ben")
        queue.refresh(pinned=True)
        assert "denied by ben" in queue.status
        assert not queue.approve()
        queue.refresh()
        assert (queue.selected.id, queue.is_ready()) == (second.request.id, False)


def states(gate, calls):
    return [gate.resume(call.call_id).state for call in calls]


@pytest.mark.parametrize("pause_before_repeats", [0.25, 0.5])
def test_a_held_key_approves_one_request(gate, transfer, terminal, pause_before_repeats):
    calls = [gate.run("transfer", {"amount": 5000, "to": to}) for to in ("ann", "ben", "cy")]
    watch = terminal("watch")
    watch.process.delaybeforesend = None
    watch.see('"ann"', then="a")
    time.sleep(pause_before_repeats)
    for _ in range(40):
        watch.process.send("a")
        watch.text()
    watch.see("only just appeared")
    assert states(gate, calls) == ["succeeded", "pending", "pending"]


def test_a_request_that_was_just_moved_to_takes_no_key(ledger, gate, transfer, terminal):
    for to in ("ann", "ben"):
        gate.run("transfer", {"amount": 5000, "to": to})
    watch = terminal("watch")
    watch.see('"ann"', then="ja")
    eventually(lambda: "only just appeared" in watch.text() or len(ledger.pending()) < 2)
    assert len(ledger.pending()) == 2


def test_watch_keeps_an_ambiguous_number_to_be_mended(gate, transfer, terminal, effects):
    held, watch = gate.run("transfer", {"amount": 5000}), terminal("watch")
    watch.see('"bob"', then="e")
    watch.see("> 5000", then="\x7f" * 4 + "1.000\r")
    watch.see("could mean 1000 or 1", then="\x7f" * 4 + ",200 \r")
    gate.resume(held.call_id, wait=30)
    assert effects == [(1200, "bob")]


def test_a_yes_typed_before_the_question_makes_no_grant(ledger, gate, transfer, terminal):
    held = gate.run("transfer", {"amount": 5000})
    grant = terminal("grant", held.request.id, "--at-most", "amount=5,000.50")
    grant.process.send("y\r")
    grant.see("[y/N]", then="\r")
    grant.see("No grant was made")
    assert "at most 5,000.5" in grant.text()
    assert len(ledger.pending()) == 1


def test_watch_streams_to_a_pipe(ledger, gate, transfer):
    with subprocess.Popen([*SAYSO, "watch", "--json"], stdout=subprocess.PIPE) as watch:
        try:
            for _ in range(2):
                held = gate.run("transfer", {"amount": 5000})
                assert json.loads(watch.stdout.readline())["id"] == held.request.id
        finally:
            watch.kill()


def test_a_waiting_program_says_how_to_answer(ledger, terminal):
    run = terminal("run", "--", "expr", "6000", "+", "7")
    [request] = eventually(ledger.pending)
    run.see(f"sayso approve {request.id[:8]}")
    ledger.approve(request)
    run.see("6007")


def test_the_demo_asks_at_a_terminal(terminal):
    demo = terminal("demo")
    demo.see("[a/e/s/d]", then="e\r")
    demo.see("New amount", then="99999\r")
    demo.see("the balance does not cover it", then="d\r")
    demo.see("Reason", then="no\r")
    demo.see("Verified 2 receipts")
    assert "1 transfer, and $9,960 is left" in demo.text()


def test_the_demo_ends_by_itself_with_no_terminal_and_leaves_nothing(tmp_path):
    printed = sayso_command("demo").stdout
    assert printed.count("2 transfers, and $9,060 is left") == 2
    assert "Verified 2 receipts" in printed
    assert list(tmp_path.iterdir()) == []
