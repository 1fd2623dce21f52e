"""What one command does, going by its words and its program's entry. No file is looked at."""

import re
from collections import Counter

import msgspec

from sayso._core.model.targets import Does, worst
from sayso._core.values import truncate
from sayso._policy.shell.script import Argv

from . import languages
from .arguments import Arguments
from .catalog import UNKNOWN, Entry, Role, known_name, program_of

FOUND_FILE = "{}"  # stands for each file that `find` hands to another command

_DEEPEST = 5
_SYSTEM_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")
_INSTALLED = r"(.*/)?((\.?venv|env|vendor)/bin|node_modules/\.bin)/[^/]+|(.*/)?(gradlew|mvnw)"
# A script with such a name takes files to check, so which files it gets is no part of its kind.
_TEST_NAMES = (
    *("test", "spec", "e2e", "lint", "check", "bench", "cov", "fmt", "format"),
    *("jest", "mocha", "tsc", "prettier", "mypy", "pre-commit"),
)
# A file of options, a setting, an address, a module at a version, or the start of mise's next task.
_MORE_THAN_A_TEST = r"@|[\w-]+=|\S+://|\S+/\S+@(latest|v\d)|:::"
_WHY: dict[Does, str] = {
    "read": "only reads",
    "write": "changes files in the project",
    "run": "runs the project's code",
    "network": "uses the network",
    "irreversible": "can't be undone",
    "unknown": "is not a command that Sayso knows",
}


class Usage(msgspec.Struct):
    entry: Entry  # of the innermost program, as its options changed it
    title: str  # such as `git push --force`
    does: Does
    why: str  # a sentence about it, with no full stop
    kind: list[str]  # the words that "always" would remember
    has_kind: bool
    is_understood: bool = True  # every word has a known role
    runs_tests: bool = False  # going by the name of its program, subcommand, script or task
    files: list[str] = []
    maybe_files: list[str] = []
    outputs: list[str] = []
    folders: list[str] = []
    filters: list[str] = []
    revisions: list[str] = []
    branches: list[str] = []
    scripts: list[str] = []
    tasks: list[str] = []
    recipes: list[str] = []
    urls: list[str] = []
    variables: list[tuple[str, str]] = []
    programs: list[str] = []  # those that it is told to run
    late_values: list[str] = []  # which BSD's tools take for files
    opens_found_files: bool = False

    def places(self) -> list[str]:
        """Its files, without the operators that `find` has among them."""
        return [file for file in self.files if file not in ("!", "(", ")", ",")]

    def written(self) -> list[str]:
        effects = {self.does, self.entry.does}  # a refused `sed -i` still changes its files
        is_changing = effects & {"write", "irreversible"} and not self.entry.keeps_files
        named = self.places() + ([] if self.has_kind else self.maybe_files)
        return self.outputs + (named if is_changing else [])

    def rename(self, title: str) -> None:
        self.why, self.title = self.why.replace(f"`{self.title}`", f"`{title}`"), title

    def refuse(self, why: str, does: Does = "unknown") -> None:
        """It may do more than its entry says, so it neither passes nor has a kind."""
        if self.does != "irreversible" and (self.has_kind or self.does != "unknown"):
            self.does, self.why = does, f"`{self.title}` {why}"
        self.has_kind = False


def usage_of(argv: Argv) -> Usage:
    usage = _usage_of(argv, 0)
    usage.kind = _in_order(usage.kind, argv)
    return usage


def _in_order(kind: list[str], argv: Argv) -> list[str]:
    """A kind's words as they were typed, since an unknown option may belong to the next word."""
    left, ordered = Counter(kind), []
    for word in argv:
        for piece in (word,) if left[word] else (word.rpartition("/")[2], *word.split("=", 1)):
            if left[piece]:
                left[piece] -= 1
                ordered.append(piece)
    return [*ordered, *left.elements()]


def _usage_of(argv: Argv, depth: int) -> Usage:
    path = argv[0]
    folder, _, program = path.rpartition("/")
    is_installed = re.fullmatch(_INSTALLED, path) is not None
    if "/" in path and folder not in _SYSTEM_FOLDERS and not is_installed:
        usage = _start(Entry(does="run"), path, [path])
        usage.scripts.append(path)
        if "://" in path:
            usage.refuse("runs code that is not in a file of the project")
        _pass_on(usage, "script arguments", argv[1:])
        return usage
    name = known_name(program)
    arguments = Arguments(name or "(unknown)", argv[1:])
    words = [path if is_installed else program, *arguments.subcommands]
    usage = _start(arguments.entry, " ".join((*words, *arguments.marked[:1])), words)
    usage.kind += arguments.marked
    if name and _only_describes_itself(arguments, argv):
        usage = _start(Entry(does="read"), usage.title, words)
    else:
        _apply(usage, arguments)
        for inner in arguments.inner:
            usage = _around(usage, inner, depth)
    if is_installed:
        usage.scripts.append(path)
        _runs_at_least(usage)
    return usage


def _start(entry: Entry, title: str, kind: list[str]) -> Usage:
    title = truncate(title, 80)
    has_kind = entry.does != "unknown" if entry.always is None else entry.always
    return Usage(
        entry=entry,
        title=title,
        does=entry.does,
        why=f"`{title}` {entry.why or _WHY[entry.does]}",
        kind=list(kind),
        has_kind=entry.does != "irreversible" and has_kind,
        is_understood=entry.does != "unknown" or bool(entry.operands),
        runs_tests=any(map(_sounds_like_test, kind)),
        recipes=list(entry.recipes),
    )


def _only_describes_itself(arguments: Arguments, argv: Argv) -> bool:
    asked = argv[1 + len(arguments.subcommands) :]
    entry = arguments.entry
    if entry.does == "irreversible" or entry.runs == "shell":
        return False
    # A test runner loads the project's plugins to list their options.
    return (asked == ("--version",) and not arguments.subcommands) or (
        asked == ("--help",) and entry.does in ("read", "write", "network")
    )


def _apply(usage: Usage, arguments: Arguments) -> None:
    for option in arguments.refused[:1]:
        usage.refuse(f"can run other code or reach other files with `{option}`")
    if arguments.unknown:
        _with_unknown_options(usage, arguments.unknown)
    for option, role, value in arguments.values:
        if role in ("word", "output", "script") or (role == "file" and usage.does != "read"):
            usage.kind.append(option)
            usage.kind += [value] if role in ("output", "file") else []
        _take(usage, role, value)
    usage.late_values += arguments.late_values
    for given, operand in arguments.roles():
        role = "task" if given == "script name" else given or "argument"
        if role == "output" and usage.does != "read":
            usage.refuse("overwrites the files that it names", "irreversible")
        if given == "argument" and any(map(_sounds_like_test, usage.tasks)):
            role = "test"
        if arguments.unknown and role in ("test", "text", "file", "revision"):
            role = "argument"  # it may be the unknown option's value
        if given is None and usage.does != "unknown":
            usage.refuse(f"has a word that Sayso did not expect, `{truncate(operand, 40)}`")
            usage.is_understood = False
        _take(usage, role, operand)
    if arguments.rest:
        _pass_on(usage, arguments.entry.passes or "script arguments", arguments.rest)


def _with_unknown_options(usage: Usage, options: list[str]) -> None:
    """The project's own tools have any number of options, so there each is a part of the kind."""
    usage.is_understood = False
    usage.maybe_files += options
    usage.kind += options
    if usage.does not in ("run", "unknown"):
        usage.refuse(f"has an option that Sayso does not know, `{truncate(options[0], 40)}`")


def _pass_on(usage: Usage, name: str, words: Argv) -> None:
    """The words that a runner hands to its script."""
    if name == "script arguments" and any(map(_sounds_like_test, usage.tasks)):
        name = "test arguments"
    _apply(usage, Arguments(name, words))


def _take(usage: Usage, role: Role, word: str) -> None:
    if role in ("argument", "test"):
        usage.maybe_files.append(word)
        is_file = _looks_like_file(word)
        is_tested = role == "test" or (is_file and usage.runs_tests)
        if not is_tested or re.match(_MORE_THAN_A_TEST, word):
            usage.kind.append(word)
            usage.runs_tests |= not is_file and _sounds_like_test(word)
    elif role == "script" and (word == "-" or word.startswith("/dev/") or "://" in word):
        usage.refuse("runs code that is not in a file of the project")
    elif role in ("word", "task", "script"):
        usage.kind.append(word)
        usage.runs_tests |= _sounds_like_test(word)
        {"word": usage.maybe_files, "task": usage.tasks, "script": usage.scripts}[role].append(word)
    elif role in ("sed", "awk", "jq", "format", "date format"):
        if not languages.is_harmless(role, word):
            usage.refuse("has a program that may write, run a command or read more than it names")
            usage.is_understood = False
    elif role == "route":
        if "//" in word or word == "graphql":
            usage.refuse("is given more than a path on its own server")
    elif role == "setting":
        if re.search(r"(?i)credential|header|token|pass|secret|key|auth|proxy", word):
            usage.refuse(f"may show a secret in `{truncate(word, 40)}`")
    elif role == "repository":
        if word.count("/") > 1:
            usage.refuse("is given a repository on another server")
    elif role in ("file", "revision", "output") and word in ("-", "/dev/null"):
        return
    elif role not in ("text", "pair"):
        lists = {
            "file": usage.files,
            "revision": usage.revisions,
            "branch": usage.branches,
            "output": usage.outputs,
            "folder": usage.folders,
            "filter": usage.filters,
            "url": usage.urls,
        }
        lists[role].append(word)


def _sounds_like_test(name: str) -> bool:
    return not name.startswith("-") and any(each in name.lower() for each in _TEST_NAMES)


def _looks_like_file(word: str) -> bool:
    is_path = re.search(r"/|\A\.\.?\Z|\w\.[A-Za-z]\w{0,4}(:|\Z)", word) is not None
    return is_path or word in ("src", "lib", "test", "tests", "spec", "app", "docs")


def _around(outer: Usage, argv: Argv, depth: int) -> Usage:
    """One command that runs another, as `timeout 5 make`, `uv run pytest` and `find -exec` do."""
    variables = []
    while argv and re.match(r"\w+=", argv[0]) and outer.title == "env":
        name, _, value = argv[0].partition("=")
        variables.append((name, value))
        argv = argv[1:]
    if not argv or depth == _DEEPEST:
        outer.refuse("runs a command that Sayso can't read")
        return outer
    if outer.entry.reads_list:
        argv = argv if FOUND_FILE in argv else (*argv, FOUND_FILE)
    inner = _usage_of(argv, depth + 1)
    inner.programs.append(argv[0])
    if outer.entry.reads_list or outer.title == "find":
        return _with_found_files(outer, inner, argv)
    if program_of(argv) in ("cd", "export", "read", "set", "source", "."):
        inner.refuse("may change the shell itself")
    if argv[0] == "-":
        inner.refuse("runs the code in its input")
    inner.variables += variables
    if outer.does != "read":
        inner.kind = outer.kind + inner.kind
        _runs_at_least(inner)
    if not outer.has_kind:
        if inner.does != "irreversible":
            inner.does, inner.why = outer.does, outer.why
        inner.has_kind = False
    inner.is_understood &= outer.is_understood
    for name in ("files", "maybe_files", "outputs", "folders", "scripts", "programs"):
        setattr(inner, name, getattr(outer, name) + getattr(inner, name))
    return inner


def _with_found_files(outer: Usage, inner: Usage, argv: Argv) -> Usage:
    """It only reads if the inner command does, and takes the names for nothing but files."""
    uses = sum(FOUND_FILE in word for word in argv)
    is_plain = inner.files.count(FOUND_FILE) == uses and inner.entry.operands[-1:] == ("file",)
    outer.opens_found_files = True
    outer.programs += inner.programs
    outer.files += [file for file in inner.files if file != FOUND_FILE]
    if inner.does == "irreversible":
        outer.refuse(f"runs `{inner.title}`, which can't be undone", "irreversible")
    elif inner.does != "read" or not is_plain or inner.outputs or inner.entry.descends:
        outer.refuse(f"runs `{inner.title}` on files that Sayso can't list")
    outer.is_understood &= outer.does == "read"
    return outer


def _runs_at_least(usage: Usage) -> None:
    if usage.does == "read" or (usage.entry is UNKNOWN and usage.has_kind):
        usage.why = f"`{truncate(' '.join(usage.kind), 80)}` {_WHY['run']}"
        usage.does = "run"
    usage.does = worst((usage.does, "run"))
