"""The many ways in which Windows lets one file be named. No function here opens a file."""

import ntpath
import os
import re
from collections.abc import Iterable

_DEVICE = r"(?i)\A(\\\\[?.]|\\\?\?)\\(?:(?=[a-z]:)|(unc\\))"
_OWN_DRIVE = r"(?i)\A\\\\(localhost|127\.0\.0\.1|{name})\\([a-z])\$(?=\\|\Z)"
_MOUNTED_DRIVE = r"(?i)\A(?:(?:/proc)?/cygdrive|/mnt)?/([a-z])(?:/|\Z)"
_SHARE = r"""(?:\A(?:-\w+)?|[\s='"@])((?:[\\/]{2}|[\\/]\?\?[\\/])[^\\/\s]+[\\/].*)"""


def plain(path: str) -> str:
    """An absolute path without a device's prefix, a stream, or the dots that Windows drops."""
    path = re.sub(_DEVICE, lambda found: "\\\\" if found[2] else "", path.replace("/", "\\"))
    name = re.escape(os.environ.get("COMPUTERNAME", "localhost"))
    path = re.sub(_OWN_DRIVE.format(name=name), r"\2:", path)
    drive, rest = ntpath.splitdrive(path)
    parts = (
        part if part in (".", "..") else part.partition(":")[0].rstrip(". ")
        for part in rest.split("\\")
    )
    return (drive.upper() if len(drive) == 2 else drive) + ("\\".join(parts) or "\\")


def real_path(path: str | os.PathLike[str]) -> str:
    """The system adds the long names and the case on disk, and follows links and junctions."""
    return plain(ntpath.realpath(plain(ntpath.abspath(path))))


def readings(path: str, *, in_bash: bool) -> list[str]:
    """Git Bash takes `/c/work` for `C:/work`. Some agents' tools do too, and others do not."""
    path = path.replace("\\", "/")
    if re.match(r"/[A-Za-z]:/", path):  # what is left of a `file:///` URL
        return [path[1:]]
    if drive := re.match(_MOUNTED_DRIVE, path):
        mounted = f"{drive[1]}:/{path[drive.end() :]}"
        is_certain = in_bash and drive.end(1) == 2
    elif f"{path}/".startswith("/tmp/") and (temporary := os.environ.get("TEMP")):
        mounted, is_certain = temporary + path.removeprefix("/tmp"), in_bash
    else:
        return [path]
    return [mounted] if is_certain else [mounted, path]


def is_remote(path: str, known: Iterable[str]) -> bool:
    """Whether it is on a share or a device that holds none of the `known` folders.

    Merely looking at such a path would send the user's sign-in to the machine that it names.
    """
    share = _share_of(path)
    return share is not None and share not in map(_share_of, known)


def remote_in(word: str, known: Iterable[str]) -> str | None:
    """Such a path in a command's word, as in `--file=//host/share/x`."""
    found = re.search(_SHARE, word)
    return found[1] if found and is_remote(found[1], known) else None


def _share_of(path: str) -> str | None:
    path = plain(path).lower()
    return ntpath.splitdrive(path)[0] if path.startswith(("\\\\", "\\??\\")) else None
