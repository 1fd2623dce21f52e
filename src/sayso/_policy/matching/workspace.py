"""Where a tool's files are, as its own process sees them."""

# pathlib is several times slower, and this runs on every call that names a file.
# ruff: noqa: PTH100, PTH109, PTH111, PTH112, PTH113, PTH118, PTH119, PTH120

import functools
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sayso._core.values import hash_text
from sayso._system.settings import config_folder, data_folder, env

from .credentials import Search

if sys.platform == "win32":
    from .windows_paths import real_path as real_path
else:
    real_path = os.path.realpath

_CARRIERS = ("docker", "podman", "kubectl", "ssh", "wsl", "wsl.exe", "docker.exe")


class Workspace(NamedTuple):
    folders: tuple[str, ...]  # where a relative path may start
    projects: tuple[str, ...]  # where a rule's relative path starts
    is_here: bool = True
    is_posix: bool | None = None  # which shell reads its commands, if known: POSIX, or PowerShell
    # A caller that judges many calls at once can remember which folders hold credentials.
    credential_in: Callable[[str, Search], str | None] | None = None

    def has_posix_shell(self) -> bool:
        if self.is_posix is None:
            return not (self.is_here and sys.platform == "win32")
        return self.is_posix

    @classmethod
    def at(cls, folder: str, project: str | None = None) -> "Workspace":
        """For an agent that moves about: the project must not move with it."""
        folder = os.path.abspath(folder)
        project = project or env("SAYSO_PROJECT") or repository_of(folder) or folder
        return cls((folder,), (real_path(project),))

    @classmethod
    def of_this_process(cls) -> "Workspace":
        folder = os.getcwd()
        # Windows keeps the working folder as it was typed, with any short names and links.
        project = env("SAYSO_PROJECT") or (folder if sys.platform == "win32" else None)
        return cls((folder,), (real_path(project) if project else folder,))


# On another machine, or in a container. The names only give its relative paths a start.
ELSEWHERE = Workspace(("/(project)",), ("/(project)",), is_here=False)


def server_workspace(command: Sequence[str], roots: Iterable[str] = ()) -> Workspace:
    """For an MCP server that `command` starts. The folders that it is given are its project."""
    if os.path.basename(command[0]) in _CARRIERS or any("mcp-remote" in w for w in command):
        return ELSEWHERE
    given = (*roots, *map(os.path.expanduser, command[1:]))
    folders = tuple(dict.fromkeys(real_path(each) for each in given if os.path.isdir(each)))
    if not folders:
        return Workspace.of_this_process()
    project = env("SAYSO_PROJECT")
    return Workspace(folders, (real_path(project),) if project else folders)


@functools.lru_cache(maxsize=64)
def own_files(url: str, policy: str | os.PathLike[str] | None) -> tuple[str, ...]:
    """Sayso's ledger, keys and policy, wherever this process was told that they are."""
    places = [data_folder(), config_folder(), policy, env("SAYSO_POLICY"), env("SAYSO_KEY_FILE")]
    if url.startswith("sqlite:///"):
        ledger = url.removeprefix("sqlite:///").partition("?")[0]
        places += [ledger + ending for ending in ("", "-wal", "-shm", "-journal", ".key")]
    found: list[str] = []
    for place in filter(None, places):
        path = real_path(os.path.expanduser(place)).replace(os.sep, "/")
        if not any(f"{path}/".startswith(f"{known}/") for known in found):
            found.append(path)
    return tuple(found)


def machine_mark(folder: str) -> str | None:
    """It is the same in two processes only if they see the same folder under this name."""
    try:
        status = os.stat(folder)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    if sys.platform == "win32":
        host = env("COMPUTERNAME")
    else:
        host = os.uname().nodename
    return hash_text(ascii((host, status.st_dev, status.st_ino)))[:16]


def repository_of(folder: str) -> str | None:
    home = os.path.expanduser("~")
    while folder not in (home, os.path.dirname(folder)):
        git = os.path.join(folder, ".git")  # an empty one is only what a sandbox left behind
        if os.path.isfile(git) or os.path.isfile(os.path.join(git, "HEAD")):
            return folder
        folder = os.path.dirname(folder)
    return None
