"""Planning an undo, and carrying it out.

The plan is worked out from the files as they are now, and each is replaced in one atomic step.
So an undo that was killed midway is finished by running it again.
"""

import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sayso._core.model.previews import Details
from sayso._core.values import digest
from sayso._previews.details import details_of
from sayso._previews.kinds import Diff
from sayso._system.files import replace_file

from .copies import NO_FILE, Edit, FileCopy
from .keep import hash_of, read_file

_CHANGED = "something else has changed it since"


class Restore(NamedTuple):
    """One file to put back. Contents of None mean that there is no file."""

    path: Path
    now: bytes | None
    then: bytes | None
    mode: int | None
    new_folder: str | None  # it is removed too, if that leaves it empty
    is_partial: bool  # someone else changed it between two of the edits, and their work stays


class Skipped(NamedTuple):
    path: Path
    reason: str


class Plan(NamedTuple):
    restores: list[Restore]
    skipped: list[Skipped]

    @property
    def fingerprint(self) -> str:
        """It differs if the undo would no longer do what a person was shown."""
        return digest([[str(r.path), hash_of(r.now), hash_of(r.then)] for r in self.restores])

    def preview(self) -> Details | None:
        diffs = [Diff(r.now, r.then, r.path, note=_note(r)) for r in self.restores]
        return details_of(diffs, (), None) if diffs else None


def plan_undo(edits: Sequence[Edit]) -> Plan:
    """`edits` has the oldest first."""
    histories: dict[str, list[FileCopy]] = {}
    for edit in edits:
        for copy in edit.files:
            histories.setdefault(copy.path, []).append(copy)
    steps = [_plan_file(Path(path), history) for path, history in sorted(histories.items())]
    return _sorted_out(steps)


def carry_out(plan: Plan) -> Plan:
    """Returns what was really done, since a file can change while a person reads the plan."""
    # Removals go first, because a removed file may stand where a folder was, or the reverse.
    restores = sorted(plan.restores, key=lambda restore: restore.then is not None)
    return _sorted_out([*map(_put_back, restores), *plan.skipped])


def _sorted_out(steps: Sequence[Restore | Skipped | None]) -> Plan:
    restores = [step for step in steps if isinstance(step, Restore)]
    return Plan(restores, [step for step in steps if isinstance(step, Skipped)])


def _plan_file(path: Path, history: list[FileCopy]) -> Restore | Skipped | None:
    history = [copy for copy in history if not _is_unchanged(copy)]
    if not history:
        return None
    try:
        _refuse_links(path, history)
        if path.is_dir() and history[0].before == NO_FILE and history[0].after is None:
            return None  # The call was to make this folder, and never reported back.
        now, mode_now = read_file(path)
    except OSError as error:
        return Skipped(path, str(error))

    # Go back through the edits, past each one that left the file as the walk now has it.
    state, mode, undone = hash_of(now), mode_now, None
    for copy in reversed(history):
        if state == copy.after:
            state, undone = copy.before, copy
            if mode in (None, copy.after_mode):
                mode = copy.mode

    is_partial = state != history[0].before
    if undone is None or (state, mode) == (hash_of(now), mode_now):
        unreported = "its call never reported what it left, so this may be newer work"
        reason = _CHANGED if history[-1].after else unreported
        return Skipped(path, reason) if is_partial else None
    then = None if state == NO_FILE else zlib.decompress(undone.contents)
    return Restore(path, now, then, mode, undone.new_folder, is_partial)


def _is_unchanged(copy: FileCopy) -> bool:
    return copy.after == copy.before and copy.after_mode in (None, copy.mode)


def _refuse_links(path: Path, history: Iterable[FileCopy] = ()) -> None:
    for copy in history:
        if copy.via_link:
            raise OSError(f"the link {copy.via_link} leads out of the project")
    try:
        is_direct = path.resolve() == path
    except RuntimeError:  # a loop of links
        is_direct = False
    if not is_direct:
        raise OSError("it is now a link, or behind one")


def _put_back(restore: Restore) -> Restore | Skipped:
    path = restore.path
    try:
        _refuse_links(path)
        if read_file(path)[0] != restore.now:
            return Skipped(path, _CHANGED)
        if restore.then is None:
            path.unlink()
            _remove_empty_folders(path, restore.new_folder)
        else:
            replace_file(path, restore.then, restore.mode or 0o600)
            if restore.mode is not None:
                path.chmod(restore.mode)
    except OSError as error:
        return Skipped(path, error.strerror or str(error))
    return restore


def _remove_empty_folders(path: Path, outermost: str | None) -> None:
    with suppress(OSError):  # a folder that is not empty stays
        for folder in path.parents:
            if outermost and folder.is_relative_to(outermost):
                folder.rmdir()


def _note(restore: Restore) -> str:
    if restore.is_partial:
        return "Only the latest edits are undone, since something else changed it before them."
    return "Only its permissions are put back." if restore.now == restore.then else ""
