"""The stored copies: one private file for each call, in a folder of bounded size and age."""

import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from sayso._core.errors import NotFound
from sayso._core.record import Record
from sayso._core.values import hash_text
from sayso._system.files import replace_file
from sayso._system.settings import data_folder

KEPT_DAYS = 30
_MOST_BYTES = 500_000_000
_MOST_CALLS = 5000

NO_FILE = "none"  # stands in for the hash of a file that does not exist


class FileCopy(Record, frozen=True, kw_only=True, omit_defaults=True):
    """One file as it was before a call, and what the call made of it."""

    path: str  # with links resolved
    before: str  # a hash
    contents: bytes = b""  # compressed
    mode: int | None = None
    after: str | None = None  # a hash, predicted until the call has ended; None if unknown
    after_mode: int | None = None
    # A hash of the predicted text without its white space, which tools adjust as they write.
    expected: str | None = None
    new_folder: str | None = None  # the outermost folder above it that did not exist yet
    via_link: str | None = None  # a link in the project that leads out of it, to this file


class Edit(Record, frozen=True, kw_only=True):
    """The files of one call."""

    call_id: str
    chat: str | None
    summary: str
    kept_at: float
    paths: tuple[str, ...]  # the files and folders that the call names
    files: tuple[FileCopy, ...]


def folder() -> Path:
    path = data_folder() / "undo"
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def save(edit: Edit) -> None:
    replace_file(_file_of(edit.call_id, edit.chat), msgspec.msgpack.encode(edit))


def load(call_id: str, chat: str | None) -> Edit | None:
    try:
        return _read(_file_of(call_id, chat))
    except FileNotFoundError:
        return None


def exists(call_id: str, chat: str | None) -> bool:
    return _file_of(call_id, chat).exists()


def of_chat(chat: str) -> list[Edit]:
    """The oldest first."""
    edits = map(_read, _files(f"*.{_chat_tag(chat)}"))
    return sorted(edits, key=lambda edit: edit.kept_at)


def latest(count: int) -> list[Edit]:
    """The oldest first."""
    files = sorted(_files("[!.]*"), key=lambda file: file.stat().st_mtime)
    return [_read(file) for file in files[-count:]]


def prune(seconds: float = KEPT_DAYS * 86400) -> None:
    """Delete the copies that are too old, and then the oldest until the rest fit."""
    found = []
    for entry in os.scandir(folder()):
        with suppress(FileNotFoundError):  # another hook may be pruning too
            found.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
    oldest_kept, total = time.time() - min(seconds, KEPT_DAYS * 86400), 0
    for number, (changed_at, size, path) in enumerate(sorted(found, reverse=True), start=1):
        total += size
        if changed_at < oldest_kept or total > _MOST_BYTES or number > _MOST_CALLS:
            Path(path).unlink(missing_ok=True)


def prune_hourly(seconds: float) -> None:
    """Like `prune`, for a caller that runs at every tool use. Pruning looks at every copy."""
    last_time = data_folder() / "undo.pruned"
    with suppress(FileNotFoundError):
        if 0 <= time.time() - last_time.stat().st_mtime < 3600:
            return
    prune(seconds)
    last_time.touch()


def sizes() -> list[int]:
    """The bytes that each call's copies take."""
    with suppress(FileNotFoundError):
        return [file.stat().st_size for file in _files("[!.]*")]
    return sizes()  # a hook has pruned one meanwhile


def _files(pattern: str) -> list[Path]:
    return list((data_folder() / "undo").glob(pattern))


def _file_of(call_id: str, chat: str | None) -> Path:
    # The name holds the chat, so that finding a chat's copies opens no other file.
    return data_folder() / "undo" / f"{call_id}.{_chat_tag(chat or '')}"


def _chat_tag(chat: str) -> str:
    return hash_text(chat)[:16]


def _read(file: Path) -> Edit:
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=Edit)
    except msgspec.DecodeError:
        raise NotFound(f"The copies in {file} are damaged. Delete that file to go on.") from None
