"""Diffs against the real file, for the writing tools of coding agents and file servers."""

import hashlib
import stat
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from sayso._core import known_tools
from sayso._core.known_tools import COMMIT_TOOL, FILE_NAMES, PATCH_NAMES, PATCH_TOOL, patch_in
from sayso._core.values import Arguments
from sayso._policy.matching.find_paths import real_paths
from sayso._policy.matching.workspace import Workspace

from .git import staged_change
from .kinds import Contents, Diff, Excerpt, Unread, current_of
from .patches import HunkMismatch, apply_hunks, read_patch

_LARGEST_READ = 8 << 20
_NO_MATCH = (
    "The text to replace is not in the file exactly as given, so the tool may fail, or may match "
    "it loosely. This is what was asked for, and not how the file would end up."
)


class _Replacement(NamedTuple):
    old: str
    new: str
    everywhere: bool


def file_diffs(
    tool: str, arguments: Arguments, workspace: Workspace, secret: Collection[str]
) -> list[Diff] | str | None:
    """The diffs that a call would make, or None if its arguments have an unknown shape."""
    if tool == COMMIT_TOOL:
        return staged_change(arguments)
    diffs = _diffs(tool, arguments, workspace)
    if diffs and any(arguments.get(name) is not None for name in secret):
        # Hide the file's contents too, as a secret most likely replaces an older secret.
        is_named = {*FILE_NAMES, "replacements"}.isdisjoint(secret) and tool != PATCH_TOOL
        return [_concealed(diff, is_named) for diff in diffs]
    return diffs or None


def _diffs(tool: str, arguments: Arguments, workspace: Workspace) -> list[Diff]:
    if (patch := patch_in(tool, arguments)) is not None:
        _one_of(arguments, *PATCH_NAMES)
        return _patched(patch, workspace)
    if tool == "multi_replace_string_in_file":
        return _edited_files(tool, arguments, workspace)
    path, content = _one_of(arguments, *FILE_NAMES), _one_of(arguments, *known_tools.CONTENT_NAMES)
    is_dry = tool == "edit_file" and arguments.get("dryRun") is True
    if not isinstance(path, str) or "\0" in path or is_dry:
        return []
    if tool in known_tools.WHOLE_WRITES and isinstance(content, str):
        diffs = [Diff(_read(file), content, file) for file in _files(path, workspace)]
    elif replacements := _replacements(tool, arguments):
        diffs = [_edited(file, replacements) for file in _files(path, workspace)]
    else:
        return []
    if len(diffs) > 1:
        for diff in diffs:
            diff.note = f"The tool may take the path to mean any of these files. {diff.note}"
    return diffs


def _edited_files(tool: str, arguments: Arguments, workspace: Workspace) -> list[Diff]:
    """For a batch in which each replacement names its own file."""
    by_file: dict[Path, list[_Replacement]] = {}
    edits = arguments.get(known_tools.BATCHES[tool], [arguments])
    for index, replacement in enumerate(_replacements(tool, arguments)):
        path = _one_of(edits[index], *FILE_NAMES)
        if not isinstance(path, str) or "\0" in path:
            return []
        for file in _files(path, workspace):
            by_file.setdefault(file, []).append(replacement)
    return [_edited(file, replacements) for file, replacements in by_file.items()]


def _files(path: str, workspace: Workspace) -> list[Path]:
    return [Path(real) for real in real_paths(path, workspace)]


def _one_of(given: Arguments, *names: str) -> Any:
    """The value under whichever name is present. Two raise, since one could be a decoy."""
    present = [name for name in names if name in given]
    if len(present) > 1:
        raise ValueError(f"it has both {present[0]} and {present[1]}")
    return given[present[0]] if present else None


def _replacements(tool: str, arguments: Arguments) -> list[_Replacement]:
    edits: Any = None
    if tool in known_tools.REPLACEMENTS:
        edits = [arguments]
    elif tool in known_tools.BATCHES:
        edits = arguments.get(known_tools.BATCHES[tool], [arguments])
    found = []
    for edit in edits if isinstance(edits, list) else [None]:
        if not isinstance(edit, dict):
            return []
        old = _one_of(edit, *known_tools.OLD_TEXT_NAMES)
        new = _one_of(edit, *known_tools.NEW_TEXT_NAMES)
        if not isinstance(old, str) or not isinstance(new, str):
            return []
        found.append(_Replacement(old, new, known_tools.replaces_all(edit)))
    return found


def _edited(file: Path, replacements: list[_Replacement]) -> Diff:
    before = _read(file)
    if isinstance(before, Unread):
        return Diff(before, Unread("an edited copy", ""), file)
    text = (before or b"").decode(errors="surrogateescape")
    line_end = "\r\n" if "\r\n" in text and text.count("\r\n") == text.count("\n") else "\n"
    for old, new, everywhere in replacements:
        if line_end != "\n":  # these tools match across kinds of line ending
            old, new = (side.replace("\r\n", "\n").replace("\n", line_end) for side in (old, new))
        if old not in text:
            olds, news, _ = zip(*replacements, strict=True)
            return _as_asked(file, before, olds, news)
        text = text.replace(old, new, -1 if everywhere and old else 1)
    return Diff(before, text.encode(errors="surrogateescape"), file)


def _patched(patch: str, workspace: Workspace) -> list[Diff]:
    diffs: list[Diff] = []
    so_far: dict[Path, bytes | None] = {}
    for section in read_patch(patch):
        file = _files(section.path, workspace)[0]
        before = so_far[file] if file in so_far else _read(file)
        text = before.decode(errors="surrogateescape") if isinstance(before, bytes) else ""
        try:
            after = apply_hunks(section, text)
        except HunkMismatch:
            olds = ["\n".join(hunk.old) for hunk in section.hunks]
            news = ["\n".join(hunk.new) for hunk in section.hunks]
            diffs.append(_as_asked(file, before, olds, news))
            continue
        data = None if after is None else after.encode(errors="surrogateescape")
        if section.moved_to:
            moved = _files(section.moved_to, workspace)[0]
            diffs.append(Diff(before, None, file, note=f"Moved to {moved}."))
            so_far[file], file = None, moved
            before = so_far[file] if file in so_far else _read(file)
        diffs.append(Diff(before, data, file))
        so_far[file] = data
    return diffs


def _as_asked(
    file: Path,
    contents: bytes | Unread | None,
    olds: Collection[str],
    news: Collection[str],
) -> Diff:
    """The requested replacements themselves, for an edit that does not fit the file."""
    note = (
        "There is no such file, so the tool will probably fail." if contents is None else _NO_MATCH
    )
    old, new = ("\n…\n".join(side) + "\n" for side in (olds, news))
    return Excerpt(old, new, file, note, contents)


def _read(file: Path) -> bytes | Unread | None:
    try:
        status = file.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device can have effects, or hang
        return Unread("something that is not a plain file", str(stat.S_IFMT(status.st_mode)))
    if status.st_size <= _LARGEST_READ:
        return file.read_bytes()
    with file.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    return Unread(f"{status.st_size:,} bytes", sha256)


def _concealed(diff: Diff, is_named: bool) -> Diff:
    after = None if diff.after is None else _hidden("")
    return Diff(_hidden(current_of(diff)), after, diff.name if is_named else "a file")


def _hidden(contents: Contents) -> Unread | None:
    return None if contents is None else Unread("secret", _hash(contents))


def _hash(contents: Contents) -> str:
    if isinstance(contents, Unread):
        return contents.hash
    data = contents.encode() if isinstance(contents, str) else contents
    return hashlib.sha256(data or b"").hexdigest()
