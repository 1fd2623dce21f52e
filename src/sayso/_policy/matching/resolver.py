"""Finding where a path or a glob really leads, on the machine where the call will run."""

# pathlib is several times slower, and this runs on every call that names a file.
# ruff: noqa: PTH111, PTH112, PTH117, PTH118, PTH208

import functools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from sayso._core.model.targets import Touch
from sayso._core.values import storable
from sayso._policy.shell.script import TOO_LONG

from .credentials import Search, credential_in
from .globs import has_wildcard
from .workspace import Workspace, real_path, repository_of

if sys.platform == "win32":
    from . import windows_paths

MOST_PATHS = 2000
LONGEST_PATH = 4096
NOT_A_FILE = "an argument that should name a file does not"
REMOTE = "it names a network share or a device, where Sayso does not look"

Folders = tuple[str, ...]

_ELSEWHERE = "its files are not on a machine where Sayso can look"
_MOST_LISTED = 50_000  # the names that one call's globs may be compared with
_MOST_MATCHED = 1000


class Resolver:
    """It serves one call, whose limits it counts and whose links it remembers."""

    def __init__(self, workspace: Workspace) -> None:
        self.is_here = workspace.is_here
        self.folders = workspace.folders
        self.home = os.path.expanduser("~") if workspace.is_here else "/(home)"
        self.links: dict[str, str] = {}
        self._room, self._listed, self._matched = MOST_PATHS, 0, 0
        self._credential_in = workspace.credential_in or functools.cache(credential_in)
        self._real = functools.cache(real_path)
        self._is_posix = workspace.has_posix_shell()
        self._known = (*workspace.projects, self.home)

    def remote_in(self, word: str) -> str | None:
        """On Windows, a path in this word that leads to another machine."""
        if sys.platform == "win32":
            return windows_paths.remote_in(word, self._known)
        return None

    def is_folder(self, path: str) -> bool:
        return not self.remote_in(path) and os.path.isdir(path)

    def touch(self, paths: Sequence[str], folders: Folders, *, descends: bool) -> Touch:
        found = list(self.resolve(paths[: max(self._room, 0)], folders))
        self._room -= len(paths)
        real = dict.fromkeys(real for _, real in found)
        # Git Bash has a `/proc` too, which is on no drive.
        written = [os.path.splitdrive(w)[1].replace(os.sep, "/") for w, _ in found]
        doubt = None if self.is_here else _ELSEWHERE
        if self._room < 0:
            doubt = TOO_LONG
        elif any(f"{w}/".startswith(("/proc/", "/dev/fd/")) for w in written):
            doubt = "it names a path that differs from one process to the next"
        elif any(w.lower().startswith("/.vol/") for w in written):  # on macOS
            doubt = "it names a file by its number"
        elif any(map(self.remote_in, real)):
            doubt = REMOTE
        return Touch(
            paths=tuple(map(portable, real)),
            also=tuple(dict.fromkeys(portable(w) for w, _ in found if w not in real)),
            trees=tuple(portable(path) for path in real if descends and self.is_folder(path)),
            doubt=doubt,
        )

    def with_credentials(self, touch: Touch, search: Search | None) -> Touch:
        if touch.credentials or search is None or not self.is_here:
            return touch
        held = (self._credential_in(tree, search) for tree in touch.trees)
        found = next(filter(None, held), None)
        return replace(touch, credentials=(portable(found),)) if found else touch

    def repositories(self, folders: Iterable[str]) -> Folders:
        return tuple(portable((self.is_here and repository_of(f)) or f) for f in folders)

    def entered(self, paths: Iterable[str], folders: Folders) -> Folders:
        """Where `cd` may lead, both as the shell names the folder and as the system does."""
        found = self.resolve([path for path in paths if "\0" not in path], folders)
        return tuple(dict.fromkeys(path for pair in found for path in pair)) or folders

    def real(self, paths: Iterable[str], folders: Folders) -> tuple[str, ...]:
        return tuple(dict.fromkeys(portable(real) for _, real in self.resolve(paths, folders)))

    def resolve(self, paths: Iterable[str], folders: Folders) -> Iterator[tuple[str, str]]:
        """Each path as written, but absolute, and where it really leads."""
        for path in paths:
            for joined in self._absolute(path, folders):
                written = os.path.normpath(joined)
                # The system follows a link before it takes `..`, and many tools do the reverse.
                for each in (written, joined) if ".." in joined else (written,):
                    is_local = self.is_here and not self.remote_in(each)
                    real = self._real(each) if is_local else written
                    if real != written:
                        self.links[portable(each)] = portable(real)
                    yield written, real

    def expand(self, glob: str, folders: Folders) -> list[str] | None:
        """The words that a shell makes of a glob, or None if there is no telling."""
        if not self.is_here or "\0" in glob or self.remote_in(glob):
            return None
        words: dict[str, None] = {}
        for folder in folders:
            found, is_past_wildcard = [""], False
            for part in glob.split("/"):
                # From its first wildcard on, PowerShell matches each name in any case.
                if is_past_wildcard and not self._is_posix:
                    part = re.sub(r"[^\W\d_]", r"[\g<0>]", part, count=1)
                is_past_wildcard |= has_wildcard(part)
                found = [name for start in found for name in self._step(folder, start, part)]
            names = (each[:-1] for each in found)
            words |= dict.fromkeys(n for n in names if os.path.lexists(self._joined(folder, n)))
        self._matched += len(words)
        if self._listed > _MOST_LISTED or self._matched > _MOST_MATCHED:
            return None
        self._room += len(words)  # the limit is on what the call itself holds
        return sorted(words)

    def _step(self, folder: str, start: str, part: str) -> list[str]:
        """The paths one level down from `start`, each with a slash at its end."""
        if not has_wildcard(part):
            return [f"{start}{part}/"]
        if self._listed > _MOST_LISTED:
            return []
        try:
            # Before version 5.2, bash lets `.*` match `..`.
            names = ["..", *os.listdir(self._joined(folder, start))]
        except OSError:
            return []
        self._listed += len(names)
        if self._is_posix:
            found = [n for n in names if fnmatchcase(n, part) and (n[0] != "." or part[0] == ".")]
        else:  # PowerShell ignores case, and a leading dot hides nothing from it on Windows
            found = [n for n in names[1:] if fnmatchcase(n.casefold(), part.casefold())]
        found = [f"{start}{name}/" for name in found]
        if part != "**":
            return found
        # In zsh, `**` stands for any number of folders.
        inner = [each for each in found if not os.path.islink(self._joined(folder, each[:-1]))]  # noqa: PTH114
        return [start, *found, *(p for each in inner for p in self._step(folder, each, part)[1:])]

    def _joined(self, folder: str, path: str) -> str:
        if sys.platform == "win32":
            path = windows_paths.readings(path, in_bash=self._is_posix)[0]
        return self.home + path[1:] if path.startswith("~/") else os.path.join(folder, path)

    def _absolute(self, path: str, folders: Folders) -> Iterable[str]:
        if sys.platform == "win32" and self.is_here:
            readings = windows_paths.readings(path, in_bash=self._is_posix)
            return [windows_paths.plain(p) for r in readings for p in self._rooted(r, folders)]
        return self._rooted(path, folders)

    def _rooted(self, path: str, folders: Folders) -> Iterator[str]:
        if path == "~" or path.startswith("~/"):
            yield self.home + path[1:]
            folders = tuple(f for f in folders if os.path.lexists(os.path.join(f, "~")))
        elif path.startswith("~") and os.path.isabs(expanded := os.path.expanduser(path)):
            yield expanded
        for folder in folders[:1] if os.path.isabs(path) else folders:
            yield os.path.join(folder, path)


def portable(path: str) -> str:
    return storable(path.replace(os.sep, "/"))
