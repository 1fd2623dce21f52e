"""Copying the files that a call is about to change, and noting afterwards what it left."""

import hashlib
import os
import stat
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sayso._core import known_tools
from sayso._core.model.call import Call
from sayso._core.model.targets import Targets
from sayso._core.values import Arguments
from sayso._core.wording.summary import summary_of
from sayso._policy.matching.workspace import Workspace

from . import copies
from .copies import NO_FILE, Edit, FileCopy

MOST_BYTES = 20_000_000  # for one call
_MOST_FILES = 1000


def edited_paths(tool: str, targets: Targets | None) -> tuple[str, ...]:
    """The files and folders that a call changes, as far as Sayso knows."""
    if targets is None:
        return ()
    if tool in known_tools.EDITS:
        return tuple(dict.fromkeys(path for touch in targets.touches for path in touch.paths))
    # A build makes its output again, and a command that can't be undone says so on its card.
    edits = (
        action
        for action in targets.actions
        if action.does == "write" or not (action.kinds or action.does == "irreversible")
    )
    written = (path for action in edits for path in action.writes)
    return tuple(dict.fromkeys(filter(targets.is_in_project, written)))


def obstacle(paths: Iterable[str]) -> str | None:
    """Why no copy of these files could be kept, if there is a reason."""
    try:
        _files_in(paths)
        if not os.access(copies.folder(), os.W_OK):
            raise OSError(f"{copies.folder()} is not writable")
    except OSError as error:
        return f"it can't be undone, since no copy can be kept: {error}"
    return None


def keep(call: Call, arguments: Arguments, workspace: Workspace) -> None:
    """Copy the call's files, unless that was done already. Raises `OSError`."""
    if copies.exists(call.id, call.chat_id):
        return
    assert call.targets
    paths = edited_paths(call.name, call.targets)
    predicted = _predictions(call.name, arguments, workspace)
    files = [_copy(file, predicted, call.targets) for file in _files_in(paths)]
    edit = Edit(
        call_id=call.id,
        chat=call.chat_id,
        summary=summary_of(call),
        kept_at=time.time(),
        paths=paths,
        files=tuple(files),
    )
    copies.save(edit)
    copies.prune()


def note_result(call: Call) -> None:
    """Record what the call left, so that an undo can tell its work from anyone else's."""
    # If this fails, an undo has only the predictions, and leaves alone what differs from them.
    with suppress(OSError):
        if edit := copies.load(call.id, call.chat_id):
            known = {file.path: file for file in edit.files}
            for file in map(str, _files_in(edit.paths)):
                if file not in known:
                    known[file] = _made_in_folder(Path(file), edit, call.targets)
            copies.save(replace(edit, files=tuple(map(_as_left, known.values()))))


def read_file(file: Path) -> tuple[bytes | None, int | None]:
    """A file's contents and mode, or None for both if there is no file. Raises `OSError`."""
    if _size_of(file) is None:
        return None, None
    return file.read_bytes(), stat.S_IMODE(file.stat().st_mode)


def hash_of(contents: bytes | None) -> str:
    return NO_FILE if contents is None else hashlib.sha256(contents).hexdigest()


def _files_in(paths: Iterable[str]) -> list[Path]:
    """The files among these paths and in these folders, including files that don't exist yet."""
    files, total = [], 0
    for file in (file for path in paths for file in _walk(Path(path))):
        files.append(file)
        total += _size_of(file) or 0
        if total > MOST_BYTES or len(files) > _MOST_FILES:
            raise OSError(f"it changes more than {MOST_BYTES // 10**6} MB or {_MOST_FILES:,} files")
    return list(dict.fromkeys(files))


def _walk(path: Path) -> Iterator[Path]:
    if path.is_dir() and not path.is_symlink():
        for child in path.iterdir():
            yield from _walk(child)
    else:
        yield path


def _size_of(file: Path) -> int | None:
    try:
        status = file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not stat.S_ISREG(status.st_mode):
        raise OSError(f"{file} is not a plain file")
    if status.st_size > MOST_BYTES:
        raise OSError(f"{file} is larger than {MOST_BYTES // 10**6} MB")
    if not os.access(file, os.R_OK):
        raise OSError(f"{file} can't be read")
    return status.st_size


def _predictions(tool: str, arguments: Arguments, workspace: Workspace) -> dict[str, bytes | None]:
    """How each file will end up, where the arguments say so. Not every agent reports back."""
    from sayso._previews.files import file_diffs
    from sayso._previews.kinds import Excerpt, Unread

    diffs = None
    with suppress(ValueError):
        diffs = file_diffs(tool, arguments, workspace, ()) if tool in known_tools.WRITES else None
    predicted = {}
    for diff in diffs if isinstance(diffs, list) else ():
        after = diff.after
        if not isinstance(diff, Excerpt) and not isinstance(after, Unread):
            predicted[diff.name] = (
                after.encode(errors="replace") if isinstance(after, str) else after
            )
    return predicted


def _copy(file: Path, predicted: dict[str, bytes | None], targets: Targets) -> FileCopy:
    contents, mode = read_file(file)
    missing = [folder for folder in file.parents if not folder.exists()]
    copy = FileCopy(
        path=str(file),
        before=hash_of(contents),
        contents=zlib.compress(contents or b"", 1),
        mode=mode,
        new_folder=str(missing[-1]) if missing else None,
        via_link=_link_out_to(file, targets),
    )
    if copy.path not in predicted:
        return copy
    after = predicted[copy.path]
    return replace(copy, after=hash_of(after), expected=_loose_hash(after))


def _made_in_folder(file: Path, edit: Edit, targets: Targets | None) -> FileCopy:
    """A new file in a folder that the call names. The call may have made that folder too."""
    made = (copy.new_folder or copy.path for copy in edit.files if file.is_relative_to(copy.path))
    return FileCopy(
        path=str(file),
        before=NO_FILE,
        new_folder=next(made, None),
        via_link=_link_out_to(file, targets),
    )


def _link_out_to(file: Path, targets: Targets | None) -> str | None:
    def is_in_project(path: str) -> bool:
        return any(Path(path).is_relative_to(project) for project in projects)

    projects, links = (targets.projects, targets.links) if targets else ((), {})
    for link, real in links.items():
        if file.is_relative_to(real) and is_in_project(link) and not is_in_project(real):
            return link
    return None


def _as_left(copy: FileCopy) -> FileCopy:
    file = Path(copy.path)
    contents, mode = (None, None) if file.is_dir() else read_file(file)
    if copy.expected not in (None, _loose_hash(contents)):
        return copy  # The tool failed, or something else has already written to the file.
    return replace(copy, after=hash_of(contents), after_mode=mode)


def _loose_hash(contents: bytes | None) -> str:
    return hash_of(None if contents is None else b"".join(contents.split()))
