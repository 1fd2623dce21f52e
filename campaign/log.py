"""What every process saw and did, in one order.

A line goes down a pipe in one atomic write, so it outlives a SIGKILL and a full disk.
"""

import fcntl
import json
import os
import select
from pathlib import Path

_pipe = -1
pipe_path = None  # for programs that are not forked from the conductor


def note(kind, /, **fields):
    entry = {"is": kind, "pid": os.getpid(), **fields}
    line = json.dumps(entry, separators=(",", ":")).encode() + b"\n"
    assert len(line) <= select.PIPE_BUF
    os.write(_pipe, line)


def note_error(error):
    note("error", text=str(error)[:300])


class Scribe:
    """The conductor's end. Children that are forked later can `note`."""

    def __init__(self, path: Path):
        global _pipe, pipe_path
        pipe_path = path.with_suffix(".pipe")
        os.mkfifo(pipe_path, 0o600)
        self._source = os.open(pipe_path, os.O_RDONLY | os.O_NONBLOCK)
        _pipe = os.open(pipe_path, os.O_WRONLY)
        fcntl.fcntl(_pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        self._file = path.open("wb", buffering=0)
        self._rest = b""

    def read(self):
        """Save what has arrived, and give its lines."""
        if not select.select([self._source], [], [], 0)[0]:
            return []
        *lines, self._rest = (self._rest + os.read(self._source, 1 << 20)).split(b"\n")
        self._file.write(b"".join(line + b"\n" for line in lines))
        return lines

    def write(self, kind, /, **fields):
        """The conductor's own notes skip the pipe, which only it can empty."""
        self._file.write(json.dumps({"is": kind, **fields}).encode() + b"\n")
