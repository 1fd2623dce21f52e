"""Replacing a file atomically: after a crash, it holds either its old or its new content."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def replace_file(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Write a file atomically, creating its folder if needed. `mode` applies to a new file.

    An existing file keeps its mode, and also its owner if this process is allowed to set that.
    A symbolic link is itself replaced, so resolve the path first to write through one.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_beside(path) as draft:
        draft.write_bytes(content)
        if path.exists():
            with suppress(PermissionError):
                copy_access(path, draft)
        else:
            draft.chmod(mode)
        move_into_place(draft, path)


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """An empty, private file in the same folder as `path`. It is removed if it was not moved."""
    import tempfile  # slow to import, and most processes never write a file

    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".sayso")
    os.close(descriptor)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def copy_access(original: Path, draft: Path) -> None:
    """Copy the mode and the owner, so that a file that root replaces stays readable as before."""
    wanted, current = original.stat(), draft.stat()
    draft.chmod(wanted.st_mode & 0o777)
    owner = wanted.st_uid, wanted.st_gid
    if sys.platform != "win32" and owner != (current.st_uid, current.st_gid):
        os.chown(draft, *owner)


def anyone_may(path: Path, bit: int) -> bool:
    """Whether the mode gives every account this right. On Windows the mode is made up."""
    return sys.platform != "win32" and bool(path.stat().st_mode & bit)


def move_into_place(draft: Path, path: Path, *, overwrite: bool = True) -> None:
    """Flush a draft to disk and give it its final name.

    Without `overwrite` an existing file is kept, so of several racing processes the first wins.
    """
    _flush(draft)
    if overwrite:
        _replace(draft, path)
    else:
        with suppress(FileExistsError):
            # On Windows a rename never overwrites, and not every drive has links.
            (os.rename if sys.platform == "win32" else os.link)(draft, path)
    if os.name == "posix":  # Windows can't open a folder
        _flush(path.parent)


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while another process, such as a virus scanner, has either file open."""
    for _ in range(40 if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(0.05)
    draft.replace(path)


def _flush(path: Path) -> None:
    # Only Windows needs write access to flush, and a draft may already be read-only.
    descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
