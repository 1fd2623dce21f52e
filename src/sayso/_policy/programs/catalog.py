"""The entries that describe programs, found by name and parsed only when a command needs them.

A file has one table for each program or subcommand. Its header lists the names that share it, as
in `["grep, egrep"]` or `["git log"]`. docs/commands-and-paths.md explains the keys.
"""

import functools
import os
import re
import tomllib
from pathlib import Path
from typing import Any, Literal

import msgspec

from sayso._core.errors import InvalidInput
from sayso._core.model.targets import Does
from sayso._system.settings import config_folder

# What an operand, or an option's value, is to the program.
Role = Literal[
    "text",  # neither a file nor a part of the command's kind
    "pair",  # two words of text
    "word",  # a part of the kind, such as a package to install
    "argument",  # a file if it looks like one, and otherwise a word
    "test",  # a file if it looks like one, and otherwise text
    "file",
    "revision",  # git's name for a commit, or a file
    "branch",  # a branch or a remote, and never a file or a URL
    "output",
    "folder",  # where the program goes before it starts
    "filter",  # a glob that narrows a search
    "script",  # a file that it runs, with the words that follow
    "task",  # a name in one of its `recipes`
    "script name",  # a task that gets all the words that follow
    "command",  # another command, with the words that follow
    "url",
    "route",  # a path on the program's own server
    "repository",  # OWNER/NAME on that server
    "setting",  # the name of a setting that it prints
    "sed",
    "awk",
    "jq",
    "format",
    "date format",
]

# A pattern that starts with a line break is found much faster than one that starts with `^`.
_HEADER = re.compile(r'\n\["?([^"\]\n]+)"?\][ \t]*(?:#.*)?$', re.MULTILINE)
_MERGED_TEXTS = ("flags", "refused")


class Entry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    does: Does = "unknown"
    why: str = ""  # completes a sentence that starts with the command's name
    always: bool | None = None  # whether it has a kind. By default, unless `does` rules that out
    anywhere: bool = False  # its kind holds in every folder of the repository
    operands: tuple[Role, ...] = ()  # the last one repeats
    flags: str = ""  # options with no value, or one that follows `=`. `-#` is any number
    takes: dict[Role, str] = {}  # options with a value
    refused: str = ""  # options that run other code, and so leave it with no kind
    given: dict[str, dict[str, Any]] = {}  # the keys that these options change
    bare: dict[str, Any] = {}  # the keys that change when it has no operand
    passes: str = ""  # the entry for the words after `--`, or after its script
    recipes: tuple[str, ...] = ()  # the files that say what it runs
    one_dash: bool = False  # `-name` is one option, and not four
    options_first: bool = False  # after its first operand, no word is an option

    descends: bool = False  # given a folder, it reads or changes the files in it
    searches: bool = False  # given no file, it does that to the folder that it runs in
    reads_input: bool = False  # unless it is given input, which it then searches instead
    skips_ignored: bool = False
    ignores_filters: bool = False
    follows_links: bool = False
    reads_list: bool = False  # it takes the names of its files from a list
    lists_files: bool = False  # it prints only the names of files in the folders that it is given
    takes_patterns: bool = False  # it expands the wildcards in its operands itself, as git does
    reads_repository: bool = False  # it can print any file of the repository
    names_all: bool = False  # it touches only the files that it names
    any_words: bool = False  # it only prints its words, so their values do not matter
    fills_folder: bool = False  # if its last file is a folder, it puts the others in there
    keeps_files: bool = False  # it writes, but not to the files that it names
    steers: bool = False  # it changes the settings of git or of a coding agent

    # These help a deny to find a command, however that is written.
    runs: Literal["command", "text", "shell", "other shell"] | None = None
    letters: dict[str, str] = {}  # a long option's letter, where that is not its initial
    means: dict[str, str] = {}  # an option that stands for others
    aliases: dict[str, str] = {}  # a subcommand that stands for another

    def changed(self, keys: dict[str, Any]) -> "Entry":
        return msgspec.convert(msgspec.structs.asdict(self) | keys, Entry) if keys else self


UNKNOWN = Entry(always=True)


def programs_folder() -> Path:
    return config_folder() / "programs"


class Catalog:
    def __init__(self, own_folder: Path) -> None:
        """The user's entries replace the built-in ones of the same name."""
        self._tables: dict[str, tuple[Path, str]] = {}
        for folder in (Path(__file__).with_name("data"), own_folder):
            for file in sorted(folder.glob("*.toml")):
                _, *rest = _HEADER.split("\n" + file.read_text("utf-8-sig", "replace"))
                for names, table in zip(rest[::2], rest[1::2], strict=True):
                    self._tables |= {name.strip(): (file, table) for name in names.split(",")}
        self._groups = {name.rpartition(" ")[0] for name in self._tables}
        self._steering = {
            name.partition(" ")[0] for name, (_, table) in self._tables.items() if "steers" in table
        }
        self.find = functools.lru_cache(maxsize=1024)(self._find)

    def names(self) -> list[str]:
        return list(self._tables)

    def has(self, name: str) -> bool:
        return name in self._tables or name in self._groups

    def may_steer(self, program: str) -> bool:
        """Whether any of the program's entries has `steers`. This parses none of them."""
        return program in self._steering

    def check(self, name: str) -> Entry:
        """Raises `InvalidInput` if the entry is not valid."""
        try:
            entry = msgspec.convert(self._keys(name), Entry)
            for keys in (*entry.given.values(), entry.bare):
                entry.changed(keys)
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            file = self._tables[name][0]
            raise InvalidInput(f"{file}: the entry for {name!r} is not valid: {error}") from None
        return entry

    def _find(self, name: str) -> Entry | None:
        if name not in self._tables:
            return None
        try:
            return self.check(name)
        except InvalidInput as error:
            return Entry(why=f"can't be read, because of {error}")

    def _keys(self, name: str) -> dict[str, Any]:
        """`like` brings in the keys of other entries. Their options add up."""
        own = tomllib.loads(self._tables[name][1])
        keys: dict[str, Any] = {}
        for each in (*map(self._keys, own.pop("like", ())), own):
            takes = dict(keys.get("takes", {}))
            for role, options in each.get("takes", {}).items():
                takes[role] = f"{takes.get(role, '')} {options}"
            texts = {key: f"{keys.get(key, '')} {each.get(key, '')}" for key in _MERGED_TEXTS}
            given = keys.get("given", {}) | each.get("given", {})
            keys |= each | texts | {"takes": takes, "given": given}
        return keys


@functools.lru_cache(maxsize=4)
def _catalog_for(*_settings: str | None) -> Catalog:
    return Catalog(programs_folder())


def catalog() -> Catalog:
    # Working out the folder is slow, so the catalog is kept by the variables that move it.
    return _catalog_for(os.environ.get("XDG_CONFIG_HOME"), os.environ.get("HOME"))


def program_of(argv: tuple[str, ...]) -> str:
    """In lower case, since macOS and Windows find a program by any."""
    name = argv[0].replace("\\", "/").rpartition("/")[2].lower() if argv else ""
    return name.removesuffix(".exe").removesuffix(".cmd")


def known_name(program: str) -> str | None:
    """`python3.12` has the entry of `python`."""
    known = catalog()
    return next(filter(known.has, filter(None, (program, program.rstrip("0123456789.")))), None)


@functools.lru_cache(maxsize=1024)
def _entry_in(known: Catalog, program: str) -> Entry:
    return known.find(known_name(program) or "") or UNKNOWN


def entry_of(program: str) -> Entry:
    return _entry_in(catalog(), program)
