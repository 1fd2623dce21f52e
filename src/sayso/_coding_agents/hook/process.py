"""The hook's process. A host runs the tool if its hook fails or is late, so this one never is."""

import contextlib
import faulthandler
import json
import os
import sys
import threading
import time
from typing import NoReturn

from sayso._coding_agents.base import HOSTS, Body, Host, Step
from sayso._core.errors import Error, describe

from . import GRACE, Options

_BLOCK = 2  # the one exit status that every host takes as a no
_TICK = 0.2
_LAST_RESORT = 2.0


class _Reply:
    """The one answer, from whichever thread gets there first."""

    def __init__(self, host: Host) -> None:
        self.step: Step | None = None
        self.status = _BLOCK  # until an answer is out, whole
        self.host = host
        self._turn = threading.Lock()
        self._is_given = False

    def say(self, answer: Body, status: int = 0) -> bool:
        with self._turn:
            if self._is_given:
                return False
            self._is_given = True
            try:
                sys.stdout.write(f"{json.dumps(answer)}\n")
                sys.stdout.flush()
            except (OSError, AttributeError):
                return False
            self.status = status
            return True

    def fail(self, why: str) -> None:
        if self.step is Step.AFTER:  # a no would now only hide the result
            self.say({"systemMessage": f"Sayso could not record how a tool ended: {why}"})
            return
        reason = f"The tool did not run, because Sayso could not check it: {why}"
        # With no event read, there is no knowing which form of no the host expects.
        denial = self.host.deny(self.step or Step.BEFORE, reason)
        is_no = self.say(denial, 0 if self.step else _BLOCK) or self.status == _BLOCK
        _complain(reason if is_no else why)

    def leave(self) -> NoReturn:
        if not self._is_given:  # Codex takes the status for a no only with a reason
            _complain("The tool did not run, because Sayso's hook was stopped.")
        # Every commit is on disk, and tidying up the interpreter takes as long as the work did.
        os._exit(self.status)


def _complain(text: str) -> None:
    with contextlib.suppress(OSError, AttributeError):
        print(f"sayso: {ascii(text)[1:-1]}", file=sys.stderr, flush=True)


def run(options: Options) -> NoReturn:
    reply = _Reply(HOSTS[options.host])
    try:
        threading.Thread(target=_watch, args=(reply, options.wait + GRACE), daemon=True).start()
        # Native code that keeps the interpreter's lock stops that thread too, and not this timer.
        # Its exit status is 1, which the installed entry turns into a no.
        with contextlib.suppress(RuntimeError, OSError, ValueError, OverflowError):
            faulthandler.dump_traceback_later(options.wait + GRACE + _LAST_RESORT, exit=True)
        _handle(options, reply)
    except Error as error:
        reply.fail(str(error))
    except (KeyboardInterrupt, SystemExit):
        reply.fail("its hook was stopped")
    except BaseException as error:
        reply.fail(describe(error))
    finally:
        reply.leave()


def _handle(options: Options, reply: _Reply) -> None:
    import signal

    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: sys.exit(_BLOCK))

    from .events import MAX_BODY, Event, read_body

    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MAX_BODY + 1)
    host, step, body = read_body(HOSTS[options.host], data)
    options.host, reply.host, reply.step = host.name, host, step
    event = Event(host, step, body)
    if event.is_among(host.dialogs):
        reply.say({})
        return

    if step is Step.AFTER:
        from . import after_tool

        ledger = after_tool.open_ledger(options)
        reply.say(after_tool.record(ledger, event))
        ledger.close()
        return
    from . import before_tool

    session = before_tool.open_session(options)
    # Closing signs a checkpoint. For an allowed call, the hook after the tool does that.
    if before_tool.decide(session, event, options, reply.say).ruling.effect != "allow":
        session.close()


def _watch(reply: _Reply, limit: float) -> None:
    """Answer in time, and don't stay to spend an approval for a host that has gone."""
    parent, give_up = os.getppid(), time.monotonic() + limit
    while os.getppid() == parent and time.monotonic() < give_up:
        time.sleep(_TICK)
    if os.getppid() == parent:
        reply.fail(f"there was no answer within {limit:g} seconds. Make the same call again.")
    else:
        reply.fail("the program that started its hook has ended")
    reply.leave()
