"""Matching a resolved path."""

from collections.abc import Iterator

from .._core.errors import InvalidInput
from .._core.targets import Targets
from .globs import ANY_NUMBER, positions_after

OWN_FILES = "$SAYSO"


class PathPattern:
    """A glob from the root, from `~` or from the project. `**` spans folders.

    A `wary` one, of a deny or an ask, is read at its widest: in any case, with all that lies
    below it, and anywhere if it is a bare name or starts with `**`.
    """

    def __init__(self, pattern: str, *, wary: bool) -> None:
        check_pattern(pattern)
        self._wary = wary
        self.is_own = pattern == OWN_FILES
        parts = [part for part in self._parts(pattern) if part != "."]
        is_bare = "/" not in pattern.rstrip("/") and pattern.rstrip("/") != "."
        if self.is_own or parts[:1] == ["~"]:
            self._base, parts = "own" if self.is_own else "home", parts[1:]
        elif pattern.startswith("/") or pattern[1:3] == ":/":
            self._base = "root"
        elif wary and (is_bare or pattern.startswith(ANY_NUMBER)):
            self._base, parts = "root", [ANY_NUMBER, *parts]
        else:
            self._base = "project"
        self._globs = (*parts, ANY_NUMBER) if wary or pattern.endswith("/") else tuple(parts)

    def matches(self, path: str, targets: Targets) -> bool:
        parts = self._parts(path)
        return any(
            parts[: len(base)] == base
            and len(self._globs) in positions_after(self._globs, parts[len(base) :])
            for base in self._bases(targets)
        )

    def may_lie_in(self, folder: str, targets: Targets) -> bool:
        parts = self._parts(folder)
        return any(
            parts[: len(base)] == base[: len(parts)]
            and positions_after(self._globs, parts[len(base) :])
            for base in self._bases(targets)
        )

    def _bases(self, targets: Targets) -> Iterator[list[str]]:
        if self._base != "project":
            bases = {"root": ("/",), "home": (targets.home,), "own": targets.own}
            yield from map(self._parts, bases[self._base])
            return
        home = self._parts(targets.home)
        for project in map(self._parts, targets.projects):
            # Started in `/` or at home, "the project" would be every file that its user has.
            if self._wary or home[: len(project)] != project:
                yield project

    def _parts(self, path: str) -> list[str]:
        if self._wary:
            if not path.isascii():
                import unicodedata

                path = unicodedata.normalize("NFC", path)
            path = path.casefold()
        return [part for part in path.split("/") if part]


def check_pattern(pattern: str) -> None:
    parts = pattern.split("/")
    if ".." in parts:
        problem = "holds `..`, which no resolved path does. Write it from / or ~"
    elif "\\" in pattern:
        problem = "holds a backslash. Use / on every system"
    elif pattern.startswith("$") and pattern != OWN_FILES:
        problem = f"starts with a variable. Use ~ for home, ./ for the project, or just {OWN_FILES}"
    elif parts[0].startswith("~") and parts[0] != "~":
        problem = "names another account's home. Write it from /"
    elif "{" in pattern and "," in pattern:
        problem = 'has {a,b}, which is not expanded. Use a list, as in ["*.pem", "*.key"]'
    elif any(ANY_NUMBER in part and part != ANY_NUMBER for part in parts):
        problem = "has ** inside a name. Give it a place of its own, as in src/**/*.py"
    else:
        return
    raise InvalidInput(f"path {pattern!r} {problem}.")
