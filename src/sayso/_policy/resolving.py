"""Finding the files that a call names, on the machine where it will run."""

# pathlib is several times slower, and this runs on every call that names a file.
# ruff: noqa: PTH111, PTH112, PTH117, PTH118

import os
from collections.abc import Iterable, Iterator

from .._core.targets import Targets, Touch
from .._core.values import Arguments, digest, storable
from . import naming
from .commands import Argv, Disguises, program_of
from .globs import has_wildcard
from .shell import Command, read_script
from .workspace import Workspace

_MOST_PATHS = 500
_MOST_FOLDERS = 8
_LONGEST_PATH = 4096
_MOST_FLAGS = 64  # in one word
_ELSEWHERE = "its files are not on a machine where Sayso can look"

# fmt: off
# These touch what they name. Any other program may also read the folder that it runs in.
_NAMING_ALL = frozenset({
    "cat", "cd", "cmp", "cp", "diff", "head", "mkdir", "mv", "nl", "rm", "rmdir", "stat", "tail",
    "touch", "wc",
})
_SEARCHING = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack"})
# Given a folder, these read or change the files in it.
_DESCENDING = _SEARCHING | {
    "chmod", "chown", "cp", "diff", "mv", "rm", "rsync", "scp", "tar", "zip",
}
# fmt: on
_PLAIN_SEARCH_FLAGS = frozenset("rnilwcovsqhHEFIP")  # none takes a value


def reaches_files(tool: str, arguments: Arguments) -> bool:
    return bool(
        naming.path_names(arguments)
        or naming.command_names(arguments)
        or tool in naming.SEARCHES
        or tool == naming.PATCH_TOOL
    )


def basis_of(arguments: Arguments) -> str:
    names = (*naming.command_names(arguments), *naming.path_names(arguments))
    return digest({name: arguments[name] for name in names})[:16]


def find_targets(
    tool: str, arguments: Arguments, workspace: Workspace, own: tuple[str, ...] = ()
) -> Targets:
    finder = _Finder(workspace)
    patch = naming.patch_in(tool, arguments)
    if patch is not None:
        touches = [finder.file(path, descends=False) for path in naming.paths_in_patch(patch)]
    elif naming.command_names(arguments):
        touches = list(finder.script(arguments))
    else:
        touches = list(finder.arguments(tool, arguments))
    return Targets(
        basis=basis_of(arguments),
        touches=tuple(dict.fromkeys(touches) if patch is not None else touches),
        links=finder.links,
        projects=tuple(map(_portable, workspace.projects)),
        home=_portable(os.path.realpath(finder.home) if workspace.is_here else finder.home),
        own=own if workspace.is_here else (),
        is_patch=patch is not None,
        is_elsewhere=not workspace.is_here,
    )


def real_paths(path: str, workspace: Workspace) -> list[str]:
    """Every file that a tool might take this argument to mean."""
    finder = _Finder(workspace)
    return list(dict.fromkeys(real for _, real in finder.resolve(_readings(path), finder.folders)))


class _Finder:
    def __init__(self, workspace: Workspace) -> None:
        self._is_here = workspace.is_here
        self._room = _MOST_PATHS
        self.folders = workspace.folders
        self.home = os.path.expanduser("~") if workspace.is_here else "/(home)"
        self.links: dict[str, str] = {}

    def arguments(self, tool: str, arguments: Arguments) -> Iterator[Touch]:
        descends = tool not in naming.LISTINGS
        given = [
            path for name in naming.path_names(arguments) for path in naming.each(arguments[name])
        ]
        if tool in naming.SEARCHES:
            given = given or ["."]
        for path in given[: _MOST_PATHS + 1]:
            yield self.file(path, descends=descends)
        for name in naming.SEARCHES.get(tool, ()):
            for glob in naming.each(arguments.get(name, ".")):
                yield self._glob(given[0], glob, descends)

    def file(self, path: object, *, descends: bool) -> Touch:
        if not isinstance(path, str) or "\0" in path or len(path) > _LONGEST_PATH:
            return Touch(doubt="an argument that should name a file does not")
        return self._touch(_readings(path), self.folders, descends)

    def _glob(self, start: object, glob: object, descends: bool) -> Touch:
        """A search reaches the folder in front of its first wildcard."""
        if not isinstance(start, str) or not isinstance(glob, str):
            return self.file(None, descends=descends)
        parts = glob.split("/")
        fixed = next((at for at, p in enumerate(parts) if has_wildcard(p) or "{" in p), len(parts))
        rest = "/".join(parts[fixed:])
        if ".." in rest or "\\" in glob or any(a + b in rest for a in "{," for b in "/~"):
            return Touch(doubt="its pattern may lead out of the folder")
        front = "/".join(parts[:fixed]) or ("/" if glob.startswith("/") else ".")
        return self.file(
            front if front[0] == "~" else os.path.join(start, front), descends=descends
        )

    def script(self, arguments: Arguments) -> Iterator[Touch]:
        """One touch for each command, in order."""
        folders, also = self.folders, list[str]()
        doubt = None
        for name in naming.path_names(arguments):
            paths = naming.each(arguments[name])
            if not all(isinstance(path, str) and "\0" not in path for path in paths):
                doubt = "an argument that should name a file does not"
            elif name in naming.FOLDER_NAMES:
                folders = self._entered(map(str, paths), folders)
            else:
                also += map(str, paths)
        commands = read_script(arguments[naming.command_names(arguments)[0]]).commands
        is_straight = all(command.joint in ("&&", "|", "") for command in commands[:-1])
        for at, command in enumerate(commands):
            yield self._command(command, also, folders, doubt or _lost_by(command.argv))
            if command.argv[:1] == ("cd",):
                doubt = doubt or _lost_by(command.argv)
                entered = self._entered(command.argv[1:2] or ("~",), folders)
                is_piped = "|" in (command.joint, commands[at - 1].joint)
                # Unless the rest runs only if this `cd` did, it may run in either folder.
                folders = (
                    entered
                    if is_straight and not is_piped
                    else tuple(dict.fromkeys(folders + entered))
                )
                if len(folders) > _MOST_FOLDERS:
                    folders, doubt = folders[-_MOST_FOLDERS:], "it changes folder too often"

    def _entered(self, paths: Iterable[str], folders: tuple[str, ...]) -> tuple[str, ...]:
        found = self.resolve([path for path in paths if "\0" not in path], folders)
        return tuple(dict.fromkeys(path for pair in found for path in pair)) or folders

    def _command(
        self, command: Command, also: list[str], folders: tuple[str, ...], doubt: str | None
    ) -> Touch:
        argv, disguises = command.argv, Disguises(command.argv)
        words = [word for each in (argv, *disguises.scripted) for word in each[1:]]
        readable = [word for word in words if not _is_too_long(word)]
        if len(readable) < len(words):
            doubt = doubt or "a word is too long to tell which file it names"
        operands = [path for word in readable for path in self._operands(word, folders)]
        operands += (*command.redirected, *also)
        programs = {program_of(form) for form in disguises.forms}
        touch = self._touch(operands, folders, not _DESCENDING.isdisjoint(programs))
        here = tuple(dict.fromkeys(_portable(real) for _, real in self.resolve(["."], folders)))
        searches_here = any(map(_searches_its_folder, disguises.forms))
        return Touch(
            paths=touch.paths,
            also=touch.also + (here if searches_here or not operands else ()),
            folders=() if operands and program_of(argv) in _NAMING_ALL else here,
            trees=touch.trees + (here if searches_here else ()),
            doubt=doubt or touch.doubt,
        )

    def _operands(self, word: str, folders: tuple[str, ...]) -> Iterator[str]:
        """Any word may name a file, and so may the end of `--file=x`, `-fx` or `@x`."""
        if "\0" in word:
            return
        if not word.startswith("-"):
            yield word
        ends = [word] if word.startswith("-") else []
        ends += [word.partition("=")[2], word[1:] if word.startswith("@") else ""]
        if word.startswith("-"):
            letters = next((at for at, c in enumerate(word[1:], 1) if not c.isalnum()), len(word))
            ends += [word[at:] for at in range(2, letters + 1)]
        for end in filter(None, ends):
            if "/" in end or any(os.path.lexists(os.path.join(f, end)) for f in folders):
                yield end

    def _touch(self, paths: list[str], folders: tuple[str, ...], descends: bool) -> Touch:
        found = list(self.resolve(paths[: max(self._room, 0)], folders))
        self._room -= len(paths)
        real = dict.fromkeys(real for _, real in found)
        doubt = None if self._is_here else _ELSEWHERE
        if self._room < 0:
            doubt = "it names too many files"
        elif any(f"{w}/".startswith(("/proc/", "/dev/fd/")) for w, _ in found):
            doubt = "it names a path that differs from one process to the next"
        return Touch(
            paths=tuple(map(_portable, real)),
            also=tuple(dict.fromkeys(_portable(w) for w, _ in found if w not in real)),
            trees=tuple(_portable(path) for path in real if descends and os.path.isdir(path)),
            doubt=doubt,
        )

    def resolve(self, paths: Iterable[str], folders: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        """Each path as written, but absolute, and where it really leads."""
        for path in paths:
            for joined in self._absolute(path, folders):
                written = os.path.normpath(joined)
                # The system follows a link before it takes `..`, and many tools do the reverse.
                for each in (written, joined) if ".." in joined else (written,):
                    real = os.path.realpath(each) if self._is_here else written
                    if real != written:
                        self.links[_portable(each)] = _portable(real)
                    yield written, real

    def _absolute(self, path: str, folders: tuple[str, ...]) -> Iterator[str]:
        if path == "~" or path.startswith("~/"):
            yield self.home + path[1:]
            folders = tuple(f for f in folders if os.path.lexists(os.path.join(f, "~")))
        elif path.startswith("~") and os.path.isabs(expanded := os.path.expanduser(path)):
            yield expanded
        for folder in folders[:1] if os.path.isabs(path) else folders:
            yield os.path.join(folder, path)


def _readings(path: str) -> list[str]:
    """Agents' tools variously trim a path, drop a leading `@`, or take it for a URL."""
    trimmed = path.strip()
    readings = [path, trimmed, trimmed.removeprefix("@"), trimmed.removeprefix("file://")]
    if "%" in path:
        from urllib.parse import unquote

        readings += [unquote(each) for each in readings if "%00" not in each]
    return list(dict.fromkeys(readings))


def _is_too_long(word: str) -> bool:
    has_many_flags = len(word) > _MOST_FLAGS and word[0] == "-" and word[1:_MOST_FLAGS].isalnum()
    return has_many_flags or len(word) > _LONGEST_PATH


def _lost_by(argv: Argv) -> str | None:
    if argv[:1] != ("cd",):
        return None
    is_searched = os.environ.get("CDPATH") and not argv[-1].startswith(("/", "./", "../", "~"))
    is_known = len(argv) == 2 and argv[1][:1] not in ("-", "+") and not is_searched
    return None if is_known else "it is unclear where `cd` leads"


def _searches_its_folder(argv: Argv) -> bool:
    """Unless it is plainly given a pattern and a place, a recursive search starts where it runs."""
    if (program := program_of(argv)) == "git":  # these can print any file that it tracks
        return not {"diff", "show", "log", "grep"}.isdisjoint(argv[1:2])
    if program not in _SEARCHING:
        return False
    options = [word for word in argv[1:] if word.startswith("-")]
    if program.endswith("grep") and not any(set(option) & set("rRd") for option in options):
        return False
    are_plain = all(
        option.startswith(("--include=", "--exclude=", "--exclude-dir=", "--glob=", "--type="))
        or set(option[1:]) <= _PLAIN_SEARCH_FLAGS - set("" if program.endswith("grep") else "rE")
        for option in options
    )
    return not are_plain or len(argv) - len(options) < 3


def _portable(path: str) -> str:
    return storable(path.replace(os.sep, "/"))
