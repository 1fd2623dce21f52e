"""Comparing a resolved path with a rule's pattern, and naming the files that steer a gate."""

import os
import re
from collections.abc import Iterator

from sayso._core.errors import InvalidInput
from sayso._core.model.targets import Targets
from sayso._policy.spelling import readings

from .agent_files import STEERING
from .globs import ANY_NUMBER, has_wildcard, positions_after
from .workspace import real_path

OWN_FILES = "$SAYSO"
CREDENTIALS = "$CREDENTIALS"

# fmt: off
_SYSTEM_FOLDERS = frozenset({
    "applications", "bin", "boot", "dev", "etc", "home", "library", "media", "mnt", "opt",
    "private", "proc", "root", "run", "sbin", "srv", "sys", "system", "tmp", "users", "usr", "var",
    "volumes",
})
# fmt: on
_HOME_FOLDERS = (".ssh/", ".aws/", ".azure/", ".config/", ".docker/", ".gnupg/", ".kube/")
# On macOS, a path with one of these starts is the same file as the path without it.
_MACOS_STARTS = ("/private", "/system/volumes/data", "/.nofollow", "/.resolve/")
_MACOS_VOLUME = r"(?i)\A(/system/volumes/data|/\.nofollow|/\.resolve/\d+)+(?=/|\Z)"
_MACOS_LINK = r"(?i)\A/private(?=/(tmp|var|etc)(/|\Z)|\Z)"
_STEERING_FILES = rf"""(?ix) (\A|/) (
    # What starts a hook or a gateway.
    {STEERING} | \.mcp\.json | claude_desktop_config\.json | mcp[_-]config\.json
    # What git, a search or a new shell reads and then runs.
    | \.git(/.*)? | \.gitconfig | \.config/git(/.*)? | \.gitattributes | \.gitmodules
    | \.githooks(/.*)? | \.husky(/.*)? | \.pre-commit-config\.ya?ml | \.?lefthook[^/]*\.ya?ml
    | \.ripgreprc | \.rgignore | \.ignore | \.envrc | \.?mise\.toml | \.config/fish(/.*)?
    | \.(bashrc|bash_profile|bash_login|bash_aliases|profile|zshrc|zshenv|zprofile|zlogin)
    | (windows)?powershell/([^/]*profile\.ps1 | modules(/.*)?)
    # What comes first on the PATH, and what Python runs as Sayso starts.
    | (\.?venv|\.local)/(bin|scripts)(/[^/]*)? | node_modules/\.bin(/[^/]*)?
    | (site|user)customize\.py | site-packages/([^/]*\.pth | sayso(/.*)?)
) \Z"""


def is_steering_file(path: str) -> bool:
    """Whether a change to it can switch a gate off, or make a harmless command run a program."""
    return re.search(_STEERING_FILES, path) is not None


def path_patterns(pattern: str, *, wary: bool) -> Iterator["PathPattern"]:
    """One for each way in which the pattern may be meant."""
    for text in readings(pattern):
        yield PathPattern(text, wary=wary)
        if not wary:
            continue
        # In .gitignore and in Claude Code's rules, one leading slash stands for the project.
        if text.startswith("/") and (first := text.split("/")[1]):
            is_guess = first.lower() in _SYSTEM_FOLDERS or has_wildcard(first)
            yield PathPattern(f".{text}", wary=True, is_guess=is_guess)
        elif text.startswith("*/"):  # in `find` and `fnmatch`, one star spans folders
            yield PathPattern(f"*{text}", wary=True, is_guess=True)
        elif text.startswith(_HOME_FOLDERS):
            yield PathPattern(f"~/{text}", wary=True, is_guess=True)
        elif text.startswith(("@", "file://")):
            yield PathPattern(text.removeprefix("@").removeprefix("file://"), wary=True)


class PathPattern:
    """A glob from the root, from `~` or from the project. `**` spans folders.

    A `wary` one, of a deny or an ask, is read at its widest: in any case, with all that lies
    below it, behind its links, and anywhere if it is a bare name or starts with `**`.
    """

    def __init__(self, pattern: str, *, wary: bool, is_guess: bool = False) -> None:
        self.text = pattern
        self.is_guess = is_guess  # it was probably not meant this way, so a match only asks
        self._wary = wary
        parts = [part for part in pattern.split("/") if part not in ("", ".")]
        is_bare = "/" not in pattern.rstrip("/") and pattern.rstrip("/") != "."
        if pattern in (OWN_FILES, CREDENTIALS) or parts[:1] == ["~"]:
            self._base, parts = parts[0], parts[1:]
        elif pattern.startswith("/") or pattern[1:3] == ":/":
            self._base = "/"
            parts[:1] = [part.upper() if part[1:] == ":" else part for part in parts[:1]]
        elif wary and (is_bare or pattern.startswith(ANY_NUMBER)):
            self._base, parts = "/", [ANY_NUMBER, *parts]
        else:
            self._base = "."
        self._written = parts
        globs = self._parts("/".join(parts))
        self._globs = (*globs, ANY_NUMBER) if wary or pattern.endswith("/") else tuple(globs)
        self._latest: tuple[Targets, list[tuple[list[str], tuple[str, ...]]]] | None = None

    def matches(self, path: str, targets: Targets) -> bool:
        if self._base == CREDENTIALS:
            return any(path in touch.credentials for touch in targets.touches)
        return any(
            parts[: len(base)] == base and len(globs) in positions_after(globs, parts[len(base) :])
            for parts in self._names(path)
            for base, globs in self._places(targets)
        )

    def may_lie_in(self, folder: str, targets: Targets) -> bool:
        return not self.is_guess and any(
            parts[: len(base)] == base[: len(parts)] and positions_after(globs, parts[len(base) :])
            for parts in self._names(folder)
            for base, globs in self._places(targets)
        )

    def is_mentioned_in(self, text: str, targets: Targets) -> bool:
        """For a text that is too long to read, in lower case and without its quotes."""
        if self._base == OWN_FILES:
            return any(own.rpartition("/")[2].lower() in text for own in targets.own)
        return all(has_wildcard(part) or part.lower() in text for part in self._written)

    def _names(self, path: str) -> list[list[str]]:
        """The parts of each name of a file. On macOS, `/tmp` is a link to `/private/tmp`."""
        names = [path]
        if path.lower().startswith(_MACOS_STARTS):
            names.append(re.sub(_MACOS_VOLUME, "", path) if self._wary else path)
            names.append(re.sub(_MACOS_LINK, "", names[-1]))
        return list(map(self._parts, names))

    def _places(self, targets: Targets) -> list[tuple[list[str], tuple[str, ...]]]:
        """Each folder that the pattern starts from, with the globs that follow it."""
        if (latest := self._latest) and latest[0] is targets:
            return latest[1]
        places = []
        for base in self._bases(targets):
            places.append((self._parts(base), self._globs))
            if self._wary and not targets.is_elsewhere and "\0" not in base:
                places += self._behind_links(base)
        if self._wary and self._base == "/" and targets.home[1:2] == ":":
            places += self._on_drives()
        self._latest = targets, places
        return places

    def _on_drives(self) -> Iterator[tuple[list[str], tuple[str, ...]]]:
        """On Windows, a deny of `/keys` holds on each drive, and `/c/keys` is `C:/keys`."""
        first, *rest = self._globs
        yield [], ("?:", first, *rest)
        if len(first) == 1:
            yield [], (f"{first}:", *rest)

    def _behind_links(self, base: str) -> Iterator[tuple[list[str], tuple[str, ...]]]:
        """A deny of `~/.ssh/**` also holds in the dotfiles folder that `~/.ssh` leads to."""
        fixed = self._written
        fixed = fixed[: next((at for at, p in enumerate(fixed) if has_wildcard(p)), len(fixed))]
        written = "/".join((base.rstrip("/"), *fixed))
        written = written[1:] if written[2:3] == ":" and os.name == "nt" else written
        if fixed and (real := real_path(written).replace(os.sep, "/")) != written:
            yield self._parts(real), self._globs[len(fixed) :]

    def _bases(self, targets: Targets) -> Iterator[str]:
        if self._base != ".":
            bases = {"/": ("/",), "~": (targets.home,), OWN_FILES: targets.own}
            yield from bases.get(self._base, ())
            return
        home = self._parts(targets.home)
        for project in targets.projects:
            # Started in `/` or at home, "the project" would be every file that its user has.
            parts = self._parts(project)
            if self._wary or home[: len(parts)] != parts:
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
    elif pattern.startswith("$") and pattern not in (OWN_FILES, CREDENTIALS):
        problem = (
            "starts with a variable. Use ~ for home, ./ for the project, or just "
            f"{OWN_FILES} or {CREDENTIALS}"
        )
    elif parts[0].startswith("~") and parts[0] != "~":
        problem = "names another account's home. Write it from /"
    elif "{" in pattern and "," in pattern:
        problem = 'has {a,b}, which is not expanded. Use a list, as in ["*.pem", "*.key"]'
    elif any(ANY_NUMBER in part and part != ANY_NUMBER for part in parts):
        problem = "has ** inside a name. Give it a place of its own, as in src/**/*.py"
    else:
        return
    raise InvalidInput(f"path {pattern!r} {problem}.")
