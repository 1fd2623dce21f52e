"""A throwaway PostgreSQL cluster, as a child of the conductor."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from .processes import die_with_parent, reserve_port

USER = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
_SETTINGS = (
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "max_connections=200",
    "max_wal_size=64MB",  # so that recovery is quick
    "min_wal_size=32MB",
)


def _programs():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    for program in (*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *on_path):
        return program.parent
    raise SystemExit("The campaign needs PostgreSQL's programs. Install them, or pass --on sqlite.")


class Postgres:
    def __init__(self, folder, output):
        self.port = reserve_port()
        self._data = folder / "postgres"
        self._output = output
        self._process = None
        self._data.mkdir()
        if USER:
            shutil.chown(self._data, USER)
        options = ("--no-sync", "--auth=trust", "--username=sayso", "--encoding=UTF8", "--locale=C")
        if self._spawn("initdb", *options).wait():
            raise SystemExit(f"initdb failed:\n{output.read_text()}")

    def url(self, port=None):
        return f"postgresql://sayso@127.0.0.1:{port or self.port}/postgres"

    def keep_up(self):
        if self._process is None or self._process.poll() is not None:
            settings = (f"--{each}" for each in _SETTINGS)
            self._process = self._spawn("postgres", "-p", str(self.port), *settings)

    @property
    def is_ready(self):
        with suppress(OSError, IndexError):
            lines = (self._data / "postmaster.pid").read_text().splitlines()
            return lines[0] == str(self._process.pid) and lines[7].strip() == "ready"
        return False

    def stop(self, *, cleanly):
        """SIGQUIT writes nothing more, so the next start recovers from the WAL."""
        self._process.send_signal(signal.SIGINT if cleanly else signal.SIGQUIT)

    def pids(self):
        pid = self._process.pid
        if self._process.poll() is None:
            return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
        return []

    def close(self):
        if self._process:
            self.stop(cleanly=False)
            self._process.wait()

    def _spawn(self, program, *arguments):
        with self._output.open("ab") as output:
            return subprocess.Popen(
                [_programs() / program, "-D", self._data, *arguments],
                user=USER,
                cwd=self._data,
                stdout=output,
                stderr=output,
                process_group=0,
                preexec_fn=lambda: die_with_parent(signal.SIGQUIT),
            )
