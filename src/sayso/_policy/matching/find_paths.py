"""Finding the files that a call names, on the machine where it will run."""

# pathlib is several times slower, and this runs on every call that names a file.
# ruff: noqa: PTH111, PTH112, PTH113, PTH117, PTH118

import functools
import os
import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from sayso._core import known_tools
from sayso._core.model.targets import Targets, Touch
from sayso._core.values import Arguments, digest, storable

from . import programs
from .commands import Argv, CommandVariants, program_of
from .credentials import Search, credential_in, is_credential_file
from .globs import has_wildcard
from .shell import TOO_LONG, Command, read_script, worse_doubt
from .workspace import Workspace, repository_of

_MOST_PATHS = 2000
_MOST_FOLDERS = 8
_LONGEST_PATH = 4096
_MOST_FLAGS = 64  # in one word
_ELSEWHERE = "its files are not on a machine where Sayso can look"
_GIT_SERVER_READERS = ("git_show", "git_diff", "git_diff_staged", "git_diff_unstaged")
_NOT_A_FILE = "an argument that should name a file does not"


def reaches_files(tool: str, arguments: Arguments) -> bool:
    return bool(
        known_tools.path_names(arguments)
        or known_tools.command_names(arguments)
        or tool in known_tools.SEARCHES
        or tool == known_tools.PATCH_TOOL
    )


def basis_of(arguments: Arguments) -> str:
    names = (*known_tools.command_names(arguments), *known_tools.path_names(arguments))
    return digest({name: arguments[name] for name in names})[:16]


def find_targets(
    tool: str, arguments: Arguments, workspace: Workspace, own: tuple[str, ...] = ()
) -> Targets:
    finder = _Finder(workspace)
    patch = known_tools.patch_in(tool, arguments)
    if patch is not None:
        touches = [finder.file(path, descends=False) for path in known_tools.paths_in_patch(patch)]
    elif known_tools.command_names(arguments):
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
        is_posix=workspace.has_posix_shell() and tool.lower() not in ("powershell", "pwsh"),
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
        self._credential_in = functools.cache(credential_in)

    def arguments(self, tool: str, arguments: Arguments) -> Iterator[Touch]:
        """One touch for each item of each argument that names files, and one for each glob."""
        descends, search = tool not in known_tools.LISTINGS, _search_by(tool, arguments)
        given = [
            (name, item)
            for name in known_tools.path_names(arguments)
            for item in known_tools.each(arguments[name])
        ]
        if tool in known_tools.SEARCHES:
            given = given or [("path", ".")]
        for name, item in given[:_MOST_PATHS]:
            if known_tools.is_path_name(name) and not isinstance(item, dict):
                touch = self.file(item, descends=descends)
            else:
                paths = [
                    each for path in known_tools.nested_paths(item) for each in _readings(path)
                ]
                touch = self._files(paths, descends=descends)
            if tool in _GIT_SERVER_READERS:
                touch = replace(touch, trees=touch.trees + self._repositories(touch.trees))
            yield self._with_credentials(touch, search)
        if len(given) > _MOST_PATHS:
            yield Touch(doubt=TOO_LONG)
        for name in known_tools.SEARCHES.get(tool, ()):
            for glob in known_tools.each(arguments.get(name, ".")):
                yield self._with_credentials(self._glob(given[0][1], glob, descends), search)

    def file(self, path: object, *, descends: bool) -> Touch:
        if not isinstance(path, str):
            return Touch(doubt=_NOT_A_FILE)
        return self._files(_readings(path), descends=descends)

    def _files(self, paths: list[str], *, descends: bool) -> Touch:
        if any(len(path) > _LONGEST_PATH for path in paths):
            return Touch(doubt=TOO_LONG)
        if not paths or any("\0" in path for path in paths):
            return Touch(doubt=_NOT_A_FILE)
        touch = self._touch(paths, self.folders, descends)
        named = filter(is_credential_file, (*touch.paths, *touch.also))
        return replace(touch, credentials=tuple(p for p in named if not os.path.isdir(p)))

    def _with_credentials(self, touch: Touch, search: Search | None) -> Touch:
        if touch.credentials or search is None or not self._is_here:
            return touch
        held = (self._credential_in(tree, search) for tree in touch.trees)
        found = next(filter(None, held), None)
        return replace(touch, credentials=(_portable(found),)) if found else touch

    def _repositories(self, folders: Iterable[str]) -> tuple[str, ...]:
        return tuple(_portable((self._is_here and repository_of(f)) or f) for f in folders)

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
        for name in known_tools.path_names(arguments):
            paths = known_tools.each(arguments[name])
            if not known_tools.is_path_name(name):
                paths = list(known_tools.nested_paths(paths))
            if not all(isinstance(path, str) and "\0" not in path for path in paths):
                doubt = _NOT_A_FILE
            elif name in known_tools.FOLDER_NAMES:
                folders = self._entered(map(str, paths), folders)
            else:
                also += map(str, paths)
        commands = read_script(arguments[known_tools.command_names(arguments)[0]]).commands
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
                    folders = (folders[0], *folders[1 - _MOST_FOLDERS :])
                    doubt = "it changes folder too often"

    def _entered(self, paths: Iterable[str], folders: tuple[str, ...]) -> tuple[str, ...]:
        found = self.resolve([path for path in paths if "\0" not in path], folders)
        return tuple(dict.fromkeys(path for pair in found for path in pair)) or folders

    def _command(
        self, command: Command, also: list[str], folders: tuple[str, ...], doubt: str | None
    ) -> Touch:
        argv, disguises = command.argv, CommandVariants(command.argv)
        forms = disguises.forms
        moves = [folder for form in forms for folder in programs.other_folders(form)]
        moves += [form[1] for form in disguises.scripted if form[:1] == ("cd",) and form[1:]]
        for move in moves[:_MOST_FOLDERS]:
            folders = tuple(dict.fromkeys(folders + self._entered([move], folders)))
        if len(folders) > _MOST_FOLDERS or len(moves) > _MOST_FOLDERS:
            folders, doubt = folders[:_MOST_FOLDERS], "it changes folder too often"
        words = [word for each in (argv, *disguises.scripted) for word in each[1:]]
        if any(map(_has_too_many_flags, words)):
            doubt = TOO_LONG
        elif any(len(word) > _LONGEST_PATH for word in words):
            doubt = doubt or "a word is too long to tell which file it names"
        named = [path for word in words for path in self._operands(word, folders)]
        operands = [p for p in (*named, *command.redirected, *also) if len(p) <= _LONGEST_PATH]
        touch = self._touch(operands, folders, any(map(programs.descends, forms)))
        here = tuple(dict.fromkeys(_portable(real) for _, real in self.resolve(["."], folders)))
        searches_here = any(map(programs.searches_its_folder, forms))
        is_git = any(map(programs.reads_repository, forms))
        trees = touch.trees + (here if searches_here else ())
        trees += self._repositories(here) if is_git else ()
        unnamed = (programs.unnamed_files(form, has_folders=bool(trees)) for form in forms)
        touch = Touch(
            paths=touch.paths,
            also=touch.also + (here if searches_here or is_git or not operands else ()),
            folders=() if operands and program_of(argv) in programs.NAMING_ALL else here,
            trees=trees,
            credentials=self._named_credentials(touch, forms),
            doubt=worse_doubt(doubt, touch.doubt, *unnamed),
        )
        return self._with_credentials(touch, programs.search_by(argv))

    def _named_credentials(self, touch: Touch, forms: list[Argv]) -> tuple[str, ...]:
        """A word such as `process.env` is no file, unless git may find it in its history."""
        found = [
            path
            for path in filter(is_credential_file, (*touch.paths, *touch.also))
            if not self._is_here or os.path.isfile(path)
        ]
        for verb in map(programs.git_verb, forms):
            if verb[:1] in (("show",), ("log",), ("diff",), ("blame",), ("cat-file",)):
                paths = (word.rpartition(":")[2] for word in verb[1:] if word[:1] != "-")
                found += map(storable, filter(is_credential_file, paths))
        return tuple(dict.fromkeys(found))

    def _operands(self, word: str, folders: tuple[str, ...]) -> Iterator[str]:
        """Any word may name a file, and so may the end of `--file=x`, `-fx` or `@x`."""
        if "\0" in word or _has_too_many_flags(word):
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
            doubt = TOO_LONG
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


def _has_too_many_flags(word: str) -> bool:
    return len(word) > _MOST_FLAGS and word[0] == "-" and word[1:_MOST_FLAGS].isalnum()


def _search_by(tool: str, arguments: Arguments) -> Search | None:
    """None for a tool that is not known to read the files of a folder that it is given."""
    if tool in _GIT_SERVER_READERS:
        return Search(skips_ignored=True)
    if tool not in known_tools.SEARCHES:
        return None
    given = [
        glob for name in known_tools.FILTER_NAMES for glob in known_tools.each(arguments.get(name))
    ]
    globs = tuple(str(glob) for glob in given if glob)
    skips_ignored = tool in known_tools.IGNORING and not arguments.get("no_ignore")
    if any(glob.startswith("!") for glob in globs):
        return Search(skips_ignored=skips_ignored and not re.search("[ ,]", "".join(globs)))
    return Search(globs, skips_ignored)


def _lost_by(argv: Argv) -> str | None:
    if argv[:1] != ("cd",):
        return None
    is_searched = os.environ.get("CDPATH") and not argv[-1].startswith(("/", "./", "../", "~"))
    is_known = len(argv) == 2 and argv[1][:1] not in ("-", "+") and not is_searched
    return None if is_known else "it is unclear where `cd` leads"


def _portable(path: str) -> str:
    return storable(path.replace(os.sep, "/"))
