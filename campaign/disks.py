"""A disk that can be made full: a tmpfs where one may be mounted, else a limit on file sizes."""

import shutil
import subprocess

_ROOMY = "16g"  # a tmpfs takes only the memory that it uses


def _succeeds(*command, user=None):
    return subprocess.run(list(map(str, command)), capture_output=True, user=user).returncode == 0


class Tmpfs:
    name = "a tmpfs"

    def __init__(self, folder):
        self._folder = folder

    def mount(self):
        options = f"size={_ROOMY},mode=755"
        return _succeeds("mount", "-t", "tmpfs", "-o", options, "tmpfs", self._folder)

    def fill(self):
        """Shrink it to what it holds. That is refused if it has grown since it was measured."""
        slack = 0
        while not self._resize(shutil.disk_usage(self._folder).used + slack) and slack < 1 << 26:
            slack = 2 * slack + 8192

    def free(self):
        self._resize(_ROOMY)

    def close(self):
        _succeeds("umount", "--lazy", self._folder)

    def _resize(self, size):
        return _succeeds("mount", "-o", f"remount,size={size}", self._folder)


class SizeLimit:
    """`writers` gives the ids of the processes that write the ledger's files, and their user."""

    name = "a file size limit"

    def __init__(self, writers):
        self._writers = writers

    def fill(self):
        self._limit(0)

    def free(self):
        self._limit("unlimited")

    def close(self):
        pass

    def _limit(self, size):
        pids, user = self._writers()
        for pid in pids:
            _succeeds("prlimit", f"--pid={pid}", f"--fsize={size}:", user=user)
