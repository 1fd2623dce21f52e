"""Children, forked from a parent that has imported everything, so that a restart is cheap."""

import ctypes
import os
import signal
import socket
import sys
import threading
import traceback

from . import traps
from .log import note

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_libc = ctypes.CDLL(None)
_reserved = []


def die_with_parent(number=signal.SIGKILL):
    _libc.prctl(_PR_SET_PDEATHSIG, int(number))


def adopt_orphans():
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)


def redirect(*descriptors):
    """Make these the standard streams. Python's own objects remember what kind of file they had."""
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
    modes = enumerate(("r", "w", "w"))
    sys.stdin, sys.stdout, sys.stderr = (os.fdopen(n, mode, 1, closefd=False) for n, mode in modes)


def exit_after(main):
    """The whole life of a forked process."""
    status = 1
    try:
        status = main() or 0
        sys.stdout.flush()
    except BaseException as error:
        _crashed(error)
    finally:
        os._exit(status)


def reserve_port():
    """Bound but never listened on, so that no stranger takes it while its server is dead."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _reserved.append(holder)
    return holder.getsockname()[1]


class Child:
    """One place in the crew. `pid` is None unless its process is ours and not yet reaped."""

    def __init__(self, role, main, output, points=()):
        self.role = role
        self.points = points  # where its trap can be set
        self.trap = traps.Trap()
        self.pid = None
        self.is_frozen = False
        self._main = main
        self._output = output

    def start(self):
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            exit_after(self._live)
        return self

    def _live(self):
        os.setpgid(0, 0)  # Ctrl-C is the conductor's to handle
        die_with_parent()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        output = os.open(self._output, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        redirect(os.open(os.devnull, os.O_RDONLY), output, output)
        threading.excepthook = lambda raised: _crashed(raised.exc_value)
        traps.lay(self.trap)
        return self._main()

    def signal(self, number):
        if self.pid:
            os.kill(self.pid, number)
            self.is_frozen &= number != signal.SIGCONT

    def poll(self):
        """Its exit code if it has just ended, SIGSTOP's negative if it has just frozen."""
        pid, status = os.waitpid(self.pid, os.WNOHANG | os.WUNTRACED) if self.pid else (0, 0)
        if not pid:
            return None
        self.is_frozen = os.WIFSTOPPED(status)
        if self.is_frozen:
            return -signal.SIGSTOP
        self.pid = None
        return os.waitstatus_to_exitcode(status)

    def end(self):
        if self.pid:
            self.signal(signal.SIGKILL)
            os.waitpid(self.pid, 0)
            self.pid = None


def _crashed(error):
    note("crash", text=ascii("".join(traceback.format_exception(error)))[-1800:])
