"""The preview of the git MCP server's `git_commit`: the staged change, which no argument shows."""

import os
import subprocess
from pathlib import Path

from sayso._core.values import Arguments
from sayso._policy.matching.resolver import REMOTE, Resolver
from sayso._policy.matching.workspace import Workspace
from sayso._system.programs import command_for

from .kinds import Contents, Diff, Unread

_MOST_READ = 50  # files; the rest are covered by their object ids
_LARGEST_READ = 8 << 20
_ABSENT, _SUBMODULE = "000000", "160000"
# The model chooses the repository, so don't let its configuration run any program.
_GIT = ("git", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never", "--no-optional-locks")


def staged_change(arguments: Arguments) -> list[Diff] | str | None:
    if not isinstance(path := arguments.get("repo_path"), str):
        return None
    repository = Path(os.path.expandvars(path)).expanduser()  # as the server reads it
    if Resolver(Workspace.of_this_process()).remote_in(str(repository)):
        raise OSError(REMOTE)
    branch = _git(repository, "branch", "--show-current").decode(errors="replace").strip()
    where = f"the branch {branch}" if branch else "a detached HEAD"
    head = _git(repository, "rev-parse", "--revs-only", "HEAD^{tree}")
    tree = head or _git(repository, "hash-object", "-t", "tree", "--stdin")  # no commit yet
    listing = _git(repository, "diff-index", "--cached", "-z", tree.decode().strip(), "--")
    fields = listing.decode(errors="backslashreplace").split("\0")[:-1]
    diffs = []
    for number, (header, name) in enumerate(zip(fields[::2], fields[1::2], strict=True)):
        old_mode, new_mode, old_id, new_id, _ = header.removeprefix(":").split()
        before = _contents(repository, old_mode, old_id, reads=number < _MOST_READ)
        after = _contents(repository, new_mode, new_id, reads=number < _MOST_READ)
        note = f"Staged on {where}."
        if new_mode not in (old_mode, _ABSENT) and (old_mode, new_mode) != (_ABSENT, "100644"):
            note += f" Its mode becomes {new_mode}."
        diffs.append(Diff(before, after, name, note=note))
    return diffs or f"Nothing is staged on {where}."


def _contents(repository: Path, mode: str, object_id: str, *, reads: bool) -> Contents:
    if mode == _ABSENT:
        return None
    if mode == _SUBMODULE:
        return f"Subproject commit {object_id}\n"
    if not reads:
        return Unread("a file that was not read", object_id)
    if (size := int(_git(repository, "cat-file", "-s", object_id))) > _LARGEST_READ:
        return Unread(f"{size:,} bytes", object_id)
    return _git(repository, "cat-file", "blob", object_id)


def _git(repository: Path, *arguments: str) -> bytes:
    done = subprocess.run(
        command_for([*_GIT, "-C", str(repository), *arguments]),
        input=b"",
        capture_output=True,
        timeout=10,
        check=False,
    )
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace").strip())
    return done.stdout
