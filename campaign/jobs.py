"""Short processes, such as hooks, that a member of the crew forks. They take its signals."""

import os
import random
import signal
import threading
import time
from contextlib import suppress

from . import traps
from .log import note
from .processes import adopt_orphans, die_with_parent, exit_after, redirect
from .shop import LEASE


class Jobs:
    def __init__(self):
        adopt_orphans()  # such as a hook that goes on in the background
        self.orphans = 0

    def start(self, role, main, streams=()):
        if pid := os.fork():
            return pid

        def run():
            die_with_parent()
            redirect(*streams)
            traps.note_faults_as(role)
            if role == "hook" and traps.is_set(traps.AT_RANDOM):
                threading.Timer(random.uniform(0, 0.05), traps.passing, [traps.AT_RANDOM]).start()
            return main()

        return exit_after(run)

    def run(self, role, main, given=""):
        """Give its status and its output. Both `given` and the output must fit in a pipe."""
        (stdin, feed), (output, stdout) = os.pipe(), os.pipe()
        os.write(feed, given.encode())
        os.close(feed)
        pid = self.start(role, main, (stdin, stdout, stdout))
        os.close(stdin)
        os.close(stdout)
        [status] = self.wait(pid)
        os.set_blocking(output, False)  # a child that it left behind may be frozen
        with os.fdopen(output, "rb") as stream:
            text = (stream.read() or b"").decode()
        if "Traceback (most recent call last)" in text:
            note("crash", text=ascii(text)[-1800:])
        return status, text

    def wait(self, *pids):
        statuses = {}
        while not statuses.keys() >= set(pids):
            pid, status = self._next_to_end()
            statuses[pid] = status
        self.orphans += len(statuses) - len(pids)
        return [statuses[pid] for pid in pids]

    def wait_for_all(self):
        with suppress(ChildProcessError):
            while self._next_to_end():
                self.orphans += 1

    def _next_to_end(self):
        while True:
            pid, status = os.waitpid(-1, os.WUNTRACED)
            if not os.WIFSTOPPED(status):
                return pid, os.waitstatus_to_exitcode(status)
            time.sleep(LEASE * random.uniform(1.2, 2))
            os.kill(pid, signal.SIGCONT)
