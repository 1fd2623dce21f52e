"""Changing a file that belongs to another program. The change is atomic, and has a backup."""

import contextlib
import difflib
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from sayso._coding_agents import plugin, toml
from sayso._coding_agents.jsonc import Document
from sayso._core.errors import Conflict, InvalidInput
from sayso._system.files import replace_file
from sayso._system.settings import data_folder
from sayso._system.text import decode, encode_like

Edit = Callable[[Document], None]

_STRING = re.compile(r""""(?:[^"\\\r\n]|\\.)*+"|(?<==)\s*'[^'\r\n]*'""")  # TOML has both kinds
_HOLD_CREDENTIALS = ("env", "headers", "http_headers", "oauth", "auth")
_SHORTEST_CREDENTIAL = 8
_READERS = {".toml": toml.as_document, ".js": plugin.as_document}


class FileChange(NamedTuple):
    """A planned change to one file. Empty bytes mean that the file does not exist."""

    path: Path
    before: bytes
    after: bytes
    subject: str = ""  # one file can hold several things of Sayso's, each undone by itself

    def diff(self) -> Iterator[str]:
        """The change as a diff. Credentials are hidden, because terminal output is often shared."""
        texts = [_decode(each, self.path) for each in (self.before, self.after)]
        hidden = {value for text in texts for value in _credentials(text, self.path)}
        old, new = (_masked(text, hidden).splitlines() for text in texts)
        name = str(self.path)
        return difflib.unified_diff(
            old, new, name if old else "(no file)", name if new else "(no file)", lineterm="", n=2
        )

    def result(self) -> Document:
        return _document(_decode(self.after, self.path), self.path)

    def check(self) -> None:
        if _read(self.path) != self.before:
            raise Conflict(f"{self.path} changed in the meantime. Run the command again.")
        if self.before and not os.access(self.path, os.W_OK):
            raise InvalidInput(f"{self.path} is read-only. Make it writable first.")

    def apply(self) -> Path | None:
        """Write the change, and return the backup's path if the file existed before."""
        self.check()
        target = self.path.resolve()  # a link into someone's dotfiles stays a link
        stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%S%f")
        backup = _backups(self.path) / f"{stamp}-{_hash(self.after, self.subject)}-{self.path.name}"
        try:
            data_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(backup, self.before)
            if self.after:
                replace_file(target, self.after, 0o644)  # root may be writing it for all users
            else:
                target.unlink()
        except OSError as error:
            raise InvalidInput(
                f"{self.path} was not changed: {error.strerror} ({error.filename})."
            ) from None
        return backup if self.before else None


def read_document(path: Path) -> Document:
    """A file that is not there is an empty one."""
    return _document(read_text(path), path)


def read_text(path: Path) -> str:
    return _decode(_read(path), path)


def change_of(path: Path, subject: str, edit: Edit) -> FileChange:
    before = _read(path)
    return FileChange(path, before, _edited(before, path, edit), subject)


def replacing(path: Path, old: str, new: str) -> FileChange:
    """The change from one text to another. `old` is the file's text, with Unix line endings."""
    before = _read(path)
    if new == old:
        return FileChange(path, before, before)
    line_end = "\r\n" if "\r\n" in _decode(before, path) else "\n"
    return FileChange(path, before, encode_like(before, new.replace("\n", line_end)))


def undoing(path: Path, subject: str, edit: Edit) -> FileChange:
    """Like `change_of`, but if only Sayso has changed the file, restore it byte for byte."""
    change = change_of(path, subject, edit)
    if change.after == change.before:
        return change
    content = change.before
    for backup in sorted(_backups(path).glob("[0-9]*"), reverse=True):
        if backup.name.split("-")[1] == _hash(content, subject):
            content = _read(backup)
            if _edited(content, path, edit) == content:
                return change._replace(after=content)
    return change


def _document(text: str, path: Path) -> Document:
    return _READERS.get(path.suffix, Document)(text, str(path))


def _credentials(text: str, path: Path) -> Iterator[str]:
    """Every longer value under a key that may hold credentials."""
    try:
        waiting: list[Any] = [_document(text, path).get(())]
    except InvalidInput:  # a policy that is not named .toml
        return
    while waiting:
        for key, value in waiting.pop().items():
            if not isinstance(value, dict):
                continue
            waiting.append(value)
            for each in value.values() if key in _HOLD_CREDENTIALS else ():
                if isinstance(each, str) and len(each) >= _SHORTEST_CREDENTIAL:
                    yield each


def _masked(text: str, hidden: set[str]) -> str:
    def mask(found: re.Match[str]) -> str:
        quoted = found[0].lstrip()
        with contextlib.suppress(ValueError):
            if (quoted[1:-1] if quoted[0] == "'" else json.loads(quoted)) in hidden:
                return found[0].replace(quoted, '"(not shown)"')
        return found[0]

    return _STRING.sub(mask, text) if hidden else text


def _edited(content: bytes, path: Path, edit: Edit) -> bytes:
    text = _decode(content, path)
    document = _document(text, path)
    unchanged = document.text
    edit(document)
    if document.text == unchanged:
        return content
    if path.suffix == ".js":
        return plugin.text_of(document).encode(errors="surrogateescape")
    text = toml.with_changes(text, document) if path.suffix == ".toml" else document.text
    try:
        return encode_like(content, text, "surrogateescape")
    except UnicodeError:
        raise InvalidInput(f"{path} holds text that is not valid Unicode. Mend it first.") from None


def _decode(content: bytes, path: Path) -> str:
    try:
        return decode(content, "surrogateescape")
    except UnicodeError:
        raise InvalidInput(f"{path} is not text. Save it as UTF-8.") from None


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise InvalidInput(f"{path} can't be read: {error.strerror}.") from None


def _backups(path: Path) -> Path:
    """The folder for a file's backups. Beside the file, its credentials could get committed."""
    return data_folder() / "backups" / _hash(os.fsencode(path.resolve()))


def _hash(content: bytes, subject: str = "") -> str:
    return hashlib.sha256(subject.encode() + content).hexdigest()[:16]
