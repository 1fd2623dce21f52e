"""The hook's process, which always answers, and answers in time.

An agent runs the tool if its hook crashes or is late. So every failure here becomes a denial.
"""

import contextlib
import faulthandler
import json
import os
import sys
import threading
import time
from typing import NoReturn

from sayso._coding_agents.base import Body, CodingAgent, HookPhase
from sayso._coding_agents.limits import GRACE, MAX_EVENT
from sayso._coding_agents.registry import AGENTS
from sayso._core.errors import Error, InvalidInput, describe
from sayso._system.settings import env

from . import Options
from .borrowed import has_own_hook

_BLOCK = 2  # the one exit status that every agent takes as a no
_TICK = 0.2
_LAST_RESORT = 2.0


class _Reply:
    """The hook's one answer. The main thread or the watchdog gives it, whichever is first."""

    def __init__(self, agent: CodingAgent) -> None:
        self.phase: HookPhase | None = None
        self.status = _BLOCK  # until an answer is out, whole
        self.agent = agent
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
        if self.phase is HookPhase.AFTER:  # a no would now only hide the result
            self.say({"systemMessage": f"Sayso could not record how a tool ended: {why}"})
            return
        reason = f"The tool did not run, because Sayso could not check it: {why}"
        # With no event read, there is no knowing which form of no the agent expects.
        denial = self.agent.deny(self.phase or HookPhase.BEFORE, reason)
        is_no = self.say(denial, 0 if self.phase else _BLOCK) or self.status == _BLOCK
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
    reply = _Reply(AGENTS[options.coding_agent])
    try:
        threading.Thread(target=_watch, args=(reply, options), daemon=True).start()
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

    from .events import Event, StartsNoTool, read_body

    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MAX_EVENT + 1)
    installed_for = AGENTS[options.coding_agent]
    if not data and installed_for.name == "claude-code" and env("CURSOR_PROJECT_DIR"):
        # Cursor may attach the event to the end of the entry, which is its `exit 2`.
        reply.agent = AGENTS["cursor"]
        if not has_own_hook(reply.agent):
            raise InvalidInput("Cursor sent its hook no event. Run: sayso hook install cursor")
        reply.say({})
        return
    try:
        agent, phase, body = read_body(installed_for, data)
    except StartsNoTool as why:
        reply.say({"systemMessage": str(why)} if str(why) else {})
        return
    options.coding_agent, reply.agent, reply.phase = agent.name, agent, phase
    if agent.name != installed_for.name and has_own_hook(agent):
        reply.say({})
        return
    event = Event(agent, phase, body)
    if event.is_among(agent.dialogs):
        reply.say({})
        return

    if phase is HookPhase.AFTER:
        from . import after_tool

        ledger = after_tool.open_ledger(options)
        reply.say(after_tool.record(ledger, event))
        if options.keep:
            after_tool.delete_old(ledger, options.keep)
        ledger.close()
        return
    from . import before_tool

    runtime = before_tool.open_runtime(options)
    # Closing signs a checkpoint. For an allowed call, the hook after the tool does that.
    if before_tool.decide(runtime, event, options, reply.say).ruling.effect != "allow":
        runtime.close()


def _parent() -> int | None:
    """Windows keeps a dead parent's id. There, an answer that nobody hears withdraws the call."""
    return None if sys.platform == "win32" else os.getppid()


def _watch(reply: _Reply, options: Options) -> None:
    """Answer in time, and don't stay to spend an approval for an agent that has gone."""
    limit, parent = options.wait + GRACE, _parent()
    why = f"there was no answer within {limit:g} seconds. Make the same call again."
    give_up = time.monotonic() + limit
    while time.monotonic() < give_up:
        if _parent() != parent and not options.is_in_background:
            why = "the program that started its hook has ended"
            break
        time.sleep(_TICK)
    reply.fail(why)
    reply.leave()
