"""Finding the files that each command of a command line reads or changes.

Where a program's entry explains every word, only its files count toward an allow. For a deny, any
word may name a file.
"""

# pathlib is several times slower, and this runs on every command.
# ruff: noqa: PTH111, PTH112, PTH113, PTH118

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from sayso._core import known_tools
from sayso._core.model.targets import Targets, Touch
from sayso._core.values import Arguments, storable
from sayso._policy.programs.catalog import known_name, program_of
from sayso._policy.programs.usage import Usage, usage_of
from sayso._policy.shell.reader import read_script
from sayso._policy.shell.script import TOO_LONG, Argv, Command, Script, Word, worse_doubt

from .commands import CommandVariants, unknown_word_in
from .credentials import Search, is_credential_file
from .resolver import LONGEST_PATH, NOT_A_FILE, REMOTE, Folders, Resolver

_MOST_FOLDERS = 8
_MOST_FLAGS = 64  # in one word
_MOST_PROGRAMS = 16  # that one command may come down to
_DOUBLE_BYTE = r"(?i)gbk|gb18030|big5|sjis|shift|cp9|johab|zh_..( |$)"


class Traced(NamedTuple):
    """One command, with what the file system adds to its words."""

    command: Command
    usage: Usage | None  # None if it only sets variables or redirects
    touch: Touch
    folders: Folders  # where its program may run
    redirected: tuple[str, ...]  # the files that the shell writes for it
    outputs: tuple[str, ...]  # the files that its options and operands say it writes
    given: tuple[str, ...]  # the files that it hands to the project's code, such as a formatter


def script_of(arguments: Arguments, targets: Targets | None) -> Script:
    """The call's command line. It counts as unread if other arguments can change its meaning."""
    first, *others = known_tools.command_names(arguments)
    unread = "it is given twice" if others else None
    if targets and not targets.is_posix and isinstance(text := arguments[first], str):
        from sayso._policy.shell.powershell import read_powershell  # most hooks do without it

        script = read_powershell(text)
        if not targets.is_powershell:
            unread = "Sayso can't tell whether PowerShell, cmd.exe or another shell runs it"
    else:
        script = read_script(arguments[first])
    if script.has_wide_separator and re.search(_DOUBLE_BYTE, _locale()):
        unread = unread or "its meaning depends on the shell's encoding"
    for name in known_tools.BEYOND_THE_COMMAND:
        if (value := arguments.get(name)) and value is not True:
            unread = unread or f"the argument {name} can change what it does"
    return script._replace(unread=worse_doubt(unread, script.unread))


def _locale() -> str:
    return " ".join(os.environ.get(name, "") for name in ("LC_ALL", "LC_CTYPE", "LANG"))


def trace_commands(resolver: Resolver, script: Script, arguments: Arguments) -> Iterator[Traced]:
    tracer, before = _Tracer(resolver, arguments), None
    for command in script.commands:
        before = tracer.trace(command, before if command.follows_pipe else None)
        is_opaque = before.usage and before.usage.does == "unknown"
        if is_opaque and command.is_fed and script.remarks:
            doubt = before.touch.doubt or "its input may name other files"
            before = before._replace(touch=replace(before.touch, doubt=doubt))
        yield before


class _Tracer:
    def __init__(self, resolver: Resolver, arguments: Arguments) -> None:
        self._resolver = resolver
        self._routes: dict[Argv, Folders] = {(): resolver.folders}
        self._given: list[str] = []  # the files in the call's other arguments
        self._doubt: str | None = None
        for name in known_tools.path_names(arguments):
            paths = known_tools.each(arguments[name])
            if not known_tools.is_path_name(name):
                paths = list(known_tools.nested_paths(paths))
            if not all(isinstance(path, str) and "\0" not in path for path in paths):
                self._doubt = NOT_A_FILE
            elif name in known_tools.FOLDER_NAMES:
                self._routes[()] = resolver.entered(map(str, paths), self._routes[()])
            else:
                self._given += map(str, paths)

    def trace(self, command: Command, source: Traced | None) -> Traced:
        """`source` is the command whose output this one reads."""
        resolver, doubts = self._resolver, [self._doubt, unknown_word_in(command)]
        if command.argv[:1] == ("cd",) and not _is_plain_cd(command.argv):
            self._doubt = "it is unclear where `cd` leads"
            doubts.append(self._doubt)
        start = _unique(folder for route in command.routes for folder in self._folders_at(route))
        start = _at_most(start, doubts)
        written = (*command.words, *command.redirected)
        if any(map(resolver.remote_in, (*start, *(word.text for word in written)))):
            return self._unseen(command, start)
        argv, matched = self._expanded(command.equivalent or command.words, start, doubts)
        inputs, _ = self._expanded(command.inputs, start, doubts)
        outputs, _ = self._expanded(command.outputs, start, doubts)
        usage = usage_of(argv) if argv else None
        if usage and command.equivalent and argv[0] not in command.aliases[:1]:
            usage.rename(command.aliases[0])
        if usage and not usage.entry.any_words and _loops_over_text(command, matched, usage):
            doubts.append("it uses a file's name as more than a file")

        variants = CommandVariants(argv)
        is_understood = usage is None or (usage.is_understood and not variants.scripted)
        usages = [usage] if usage else []
        if not is_understood:
            usages += _usages_of(variants.forms[1:], doubts)
        folders = self._moved(start, usages, variants.scripted, is_understood=is_understood)
        folders = _at_most(folders, doubts)

        words = [word for each in (argv, *variants.scripted) for word in each[1:]]
        if any(map(_has_too_many_flags, words)):
            doubts.append(TOO_LONG)
        elif any(len(word) > LONGEST_PATH for word in words):
            doubts.append("a word is too long to tell which file it names")
        named = [path for word in words for path in _paths_in(word, folders)]
        files = _files_of(usage, folders) if usage and is_understood else named
        descends = any(each.entry.descends or each.opens_found_files for each in usages)
        touch = resolver.touch(_usable((*files, *self._given)), folders, descends=descends)
        by_shell = _usable((*inputs, *outputs, *set(matched).difference(files)))
        touch = _joined(touch, resolver.touch(by_shell, start, descends=False))
        touch = replace(touch, credentials=self._credentials(touch, usages, is_understood))
        if others := _usable(set(named).difference(files, matched)):
            rest = resolver.touch(sorted(others), folders, descends=False)
            touch = _joined(touch, Touch(also=rest.paths + rest.also, doubt=rest.doubt))

        here = resolver.real(["."], folders)
        touch = self._with_trees(touch, command, usages, here, is_understood)
        search = _search_by(usage, argv) if usage and is_understood else Search()
        if any(each.entry.reads_list for each in usages):
            # The names start from the folder in which they were listed.
            is_beside = source and is_understood and source.folders == here
            if source and is_beside and (listed := _listed_by(source, resolver)):
                touch = _joined(touch, Touch(paths=listed[0], trees=listed[0]))
                search = listed[1]
            else:
                doubts.append("it takes the names of its files from a list")
        touch = replace(touch, doubt=worse_doubt(*doubts, touch.doubt))
        handed = (*usage.files, *usage.maybe_files) if usage and usage.does == "run" else ()
        return Traced(
            command,
            usage,
            resolver.with_credentials(touch, search),
            here,
            resolver.real(_usable(outputs), start),
            resolver.real(_usable(_written_by(usage, folders)), folders) if usage else (),
            resolver.real(_usable(handed), folders),
        )

    def _unseen(self, command: Command, start: Folders) -> Traced:
        """For a command that names another machine. A deny still matches its words."""
        texts = (word.text for word in (*command.words[1:], *command.redirected))
        paths = _usable(self._resolver.remote_in(text) or text for text in texts)
        touch = replace(self._resolver.touch(paths, start, descends=False), doubt=REMOTE)
        return Traced(command, None, touch, (), (), (), ())

    def _folders_at(self, route: Argv) -> Folders:
        known = len(route)
        while route[:known] not in self._routes:
            known -= 1
        for at in range(known, len(route)):
            entered = self._resolver.entered([route[at]], self._routes[route[:at]])
            self._routes[route[: at + 1]] = entered[: _MOST_FOLDERS + 1]
        return self._routes[route]

    def _expanded(
        self, words: Iterable[Word], folders: Folders, doubts: list[str | None]
    ) -> tuple[Argv, list[str]]:
        """The words as the program gets them, and those among them that come from globs."""
        argv, matched = list[str](), list[str]()
        for word in words:
            found = self._resolver.expand(word.glob, folders) if word.glob else []
            if found is None:
                doubts.append("Sayso can't list the files that its glob matches")
            if word.must_be_folder and not all(os.path.isdir(_at(f, word.text)) for f in folders):
                doubts.append("it searches for a name that is not a folder's")
            argv += found or [word.text]
            # Even a glob that matches nothing has looked into its folder.
            matched += found or ([word.text] if word.glob and word.text[0] != "-" else [])
        return tuple(argv), matched

    def _moved(
        self, folders: Folders, usages: list[Usage], scripted: list[Argv], *, is_understood: bool
    ) -> Folders:
        """Where options such as `git -C` make relative paths start."""
        moves = [folder for usage in usages for folder in usage.folders]
        moves += [argv[1] for argv in scripted if argv[:1] == ("cd",) and argv[1:]]
        for move in moves if is_understood else _unique(moves):
            entered = self._resolver.entered([move], folders)
            folders = entered if is_understood else _unique(folders + entered)
            if len(folders) > _MOST_FOLDERS:
                break
        return folders

    def _credentials(self, touch: Touch, usages: list[Usage], is_understood: bool) -> Argv:
        """A word such as `process.env` is no file, unless the program takes it for one."""
        is_named = is_understood and not any(usage.maybe_files for usage in usages)
        found = [
            path
            for path in filter(is_credential_file, (*touch.paths, *touch.also))
            if not self._resolver.is_here
            or (not os.path.isdir(path) if is_named else os.path.isfile(path))
        ]
        in_history = (word.rpartition(":")[2] for usage in usages for word in usage.revisions)
        return _unique((*found, *map(storable, filter(is_credential_file, in_history))))

    def _with_trees(
        self, touch: Touch, command: Command, usages: list[Usage], here: Argv, is_understood: bool
    ) -> Touch:
        """Add what it reads without naming it: the folder that it runs in, or the repository."""
        searches = any(_searches_its_folder(each, command, is_understood) for each in usages)
        is_git = any(each.entry.reads_repository for each in usages)
        trees = touch.trees + (here if searches else ())
        trees += self._resolver.repositories(here) if is_git else ()
        follows = trees and any(each.entry.follows_links for each in usages)
        names_all = touch.paths and all(each.entry.names_all for each in usages[:1])
        return replace(
            touch,
            also=touch.also + (here if searches or is_git or not touch.paths else ()),
            folders=() if names_all else here,
            trees=trees,
            doubt=touch.doubt or ("it follows the links in a folder" if follows else None),
        )


def _searches_its_folder(usage: Usage, command: Command, is_understood: bool) -> bool:
    entry = usage.entry
    if not (entry.searches or (usage.opens_found_files and not entry.reads_list)):
        return False
    if not is_understood:
        return True
    return not (usage.places() or (entry.reads_input and command.is_fed))


def _search_by(usage: Usage, argv: Argv, *, opens_links: bool = False) -> Search:
    entry = usage.entry
    globs = tuple(glob for glob in usage.filters if not glob.startswith("!"))
    if entry.ignores_filters or _has_late_filter(argv):
        globs = ()
    return Search(globs, entry.skips_ignored, opens_links or usage.opens_found_files)


def _has_late_filter(argv: Argv) -> bool:
    """Whether `find` may act on a file that its `-name` does not match."""
    acts = next((at for at, w in enumerate(argv) if w.startswith(("-exec", "-print"))), len(argv))
    return "!" in argv or "," in argv or not {"-name", "-iname"}.isdisjoint(argv[acts:])


def _listed_by(source: Traced, resolver: Resolver) -> tuple[Argv, Search] | None:
    """The folders and the search whose files a command such as `find` prints the names of."""
    usage, argv = source.usage, source.command.argv
    if not usage or not usage.entry.lists_files or usage.does != "read" or usage.opens_found_files:
        return None
    places = source.touch.paths if usage.places() else source.folders
    search = _search_by(usage, argv, opens_links=True)
    if usage.entry.takes_patterns and any(re.search(r"[*?[\\]|\A:", w) for w in usage.files):
        if all(re.fullmatch(r"\*\.\w+", word) for word in usage.files):
            return source.folders, search._replace(globs=tuple(usage.files))
        return resolver.repositories(source.folders), search
    return places, search


def _loops_over_text(command: Command, matched: list[str], usage: Usage) -> bool:
    """A loop's files are read as if they came at once, which is only right where each is a file."""
    is_looping = any(word.is_loop_item for word in command.words)
    return is_looping and not set(matched) <= {*usage.files, *usage.maybe_files, *usage.revisions}


def _usages_of(forms: list[Argv], doubts: list[str | None]) -> list[Usage]:
    known = [form for form in forms if "/" not in form[0] and known_name(program_of(form))]
    if len(known) > _MOST_PROGRAMS:
        doubts.append("it may run too many programs")
    return [usage_of(form) for form in known[:_MOST_PROGRAMS]]


def _files_of(usage: Usage, folders: Folders) -> list[str]:
    maybe = [path for word in usage.maybe_files for path in _paths_in(word, folders)]
    late = [w for w in usage.late_values if any(os.path.isfile(_at(f, w)) for f in folders)]
    return [*usage.files, *usage.revisions, *usage.outputs, *usage.scripts, *maybe, *late]


def _at(folder: str, word: str) -> str:
    return os.path.join(folder, os.path.expanduser(word) if word.startswith("~/") else word)


def _written_by(usage: Usage, folders: Folders) -> list[str]:
    """Such as `docs/a.md`, and not all of `docs`, for `cp a.md docs`."""
    written = usage.written()

    def is_folder(word: str) -> bool:
        # pathlib raises on a long word.
        return any(os.path.isdir(os.path.join(folder, word)) for folder in folders)

    if usage.entry.fills_folder and len(written) > 1 and is_folder(written[-1]):
        *sources, target = written
        return sources + [f"{target}/{each.rstrip('/').rpartition('/')[2]}" for each in sources]
    # `mkdir -p src` and `touch src` change none of the files in a folder that exists.
    keeps_contents = usage.has_kind and usage.entry.names_all and not usage.entry.descends
    return [word for word in written if not (keeps_contents and is_folder(word))]


def _paths_in(word: str, folders: Folders) -> Iterator[str]:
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
        has_folder = "/" in end or os.sep in end
        if has_folder or any(os.path.lexists(os.path.join(f, end)) for f in folders):
            yield end


def _has_too_many_flags(word: str) -> bool:
    return len(word) > _MOST_FLAGS and word[0] == "-" and word[1:_MOST_FLAGS].isalnum()


def _is_plain_cd(argv: Argv) -> bool:
    is_searched = os.environ.get("CDPATH") and not argv[-1].startswith(("/", "./", "../", "~"))
    return len(argv) == 2 and argv[1][:1] not in ("-", "+") and not is_searched


def _at_most(folders: Folders, doubts: list[str | None]) -> Folders:
    if len(folders) <= _MOST_FOLDERS:
        return folders
    doubts.append("it changes folder too often")
    return (*folders[: _MOST_FOLDERS - 1], folders[-1])


def _usable(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if len(path) <= LONGEST_PATH and "\0" not in path]


def _joined(one: Touch, other: Touch) -> Touch:
    return replace(
        one,
        paths=_unique(one.paths + other.paths),
        also=_unique(one.also + other.also),
        trees=_unique(one.trees + other.trees),
        doubt=worse_doubt(one.doubt, other.doubt),
    )


def _unique(items: Iterable[str]) -> Argv:
    return tuple(dict.fromkeys(items))
