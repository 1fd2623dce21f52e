"""Putting one file in another's place, so that it survives a crash and its readers keep access."""

import os
from pathlib import Path


def take_over_access(draft: Path, original: Path) -> None:
    """What root replaces must stay readable by the account that runs the server."""
    status, own = original.stat(), draft.stat()
    draft.chmod(status.st_mode & 0o777)
    if os.name == "posix" and (status.st_uid, status.st_gid) != (own.st_uid, own.st_gid):
        os.chown(draft, status.st_uid, status.st_gid)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
