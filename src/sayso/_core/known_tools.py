"""What Sayso knows about common tools: which of their arguments hold a command or a path."""

import functools
import re
from collections.abc import Collection, Iterator

from .values import Arguments, truncate

COMMIT_TOOL = "git_commit"
PATCH_TOOL = "apply_patch"  # Codex's tool. Its `command` is a patch, which no shell runs.
PATCH_NAMES = ("command", "patch", "input")
# Beside a command, these arguments say which folder it runs in.
FOLDER_NAMES = ("cwd", "workdir", "dir_path", "directory", "working_directory")
# Beside a command, these arguments add words to it or change what its words mean.
BEYOND_THE_COMMAND = ("args", "arguments", "argv", "env", "environment", "executable", "shell")

WRITES = frozenset({"Write", "Edit", "MultiEdit", "write_file", "edit_file", "replace", PATCH_TOOL})
EDITS = WRITES | {"NotebookEdit", "move_file", "Delete"}

# A rule about a command or a path that names one of these tools is probably meant for the similar
# tools too. `KIN` maps each tool to those.
_SHELLS = ("bash", "shell", "run_shell_command", "exec_command", "powershell", "monitor")
_WRITERS = tuple(map(str.lower, EDITS))
_READERS = (
    *("read", "grep", "read_file", "read_many_files", "grep_search", "view_image"),
    *("read_text_file", "read_media_file", "read_multiple_files"),
)
FILE_TOOLS = frozenset({*_WRITERS, *_READERS, "glob", "ls", "list_directory"})
OPEN_ENDED = frozenset({*_SHELLS, "shelltool", "webfetch", "web_fetch"})  # any command or address
KIN = {
    **dict.fromkeys(_SHELLS, _SHELLS),
    **dict.fromkeys(_WRITERS, _WRITERS),
    **dict.fromkeys(_READERS, _READERS + _SHELLS),
}

# Search tools, and their arguments that hold a glob. They start in the working folder by default.
SEARCHES = {
    "Glob": ("pattern",),
    "glob": ("pattern",),
    "Grep": (),
    "grep_search": (),
    "search_file_content": (),
    "grep_files": (),
    "read_many_files": ("include",),
}
# These searches skip what git ignores, unless a glob in a `FILTER_NAMES` argument asks for it.
IGNORING = frozenset({"Grep", "grep_search", "search_file_content", "grep_files"})
FILTER_NAMES = ("glob", "include", "include_pattern")
# These tools show the names in a folder, but not the contents of its files.
# fmt: off
LISTINGS = frozenset({
    "Glob", "LS", "glob", "list_dir", "list_directory", "list_directory_with_sizes",
    "directory_tree", "search_files", "get_file_info", "create_directory",
})
_PATH_WORDS = frozenset({
    "path", "paths", "file", "files", "filename", "filepath", "dir", "directory", "folder", "cwd",
    "workdir", "filenames", "filepaths", "pathname", "dirs", "directories", "folders",
})
_COMMAND_NAMES = ("command", "cmd", "command_line", "commandLine", "CommandLine", "shell_command")
# fmt: on
_MOVE_NAMES = frozenset({"source", "destination", "src", "dst", "dest"})

_VERBS = {
    **dict.fromkeys(("Bash", "Shell", "PowerShell", "run_shell_command", "shell"), "Run:"),
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit", "replace"), "Edit"),
    **dict.fromkeys(("Write", "write_file"), "Write"),
    **dict.fromkeys(("Read", "read_file"), "Read"),
    "Delete": "Delete",
    "WebFetch": "Fetch",
}
_OBJECTS = {"Run:": ("command",), "Fetch": ("url",)}
_MOST_FILES_IN_A_TITLE = 3


def summary_template(tool: str, arguments: Arguments) -> str | None:
    """A summary template for one of a coding agent's own tools, or None for any other tool.

    Agents use different argument names for the same tool, so the arguments decide the template.
    """
    if (patch := patch_in(tool, arguments)) is not None:
        files = list(dict.fromkeys(paths_in_patch(patch)))
        named = ", ".join(truncate(file, 80) for file in files[:_MOST_FILES_IN_A_TITLE])
        more = len(files) - _MOST_FILES_IN_A_TITLE
        title = f"Patch {named}{f' and {more} more' if more > 0 else ''}"
        return title.replace("{", "{{").replace("}", "}}") if files else "Apply a patch"
    if not (verb := _VERBS.get(tool)):
        return None
    candidates = _OBJECTS.get(verb, ("file_path", "path", "notebook_path"))
    names = [name for name in candidates if name in arguments]
    return f"{verb} {{{names[0]}}}" if len(names) == 1 else None


def summary_for_server(tool: str, argument_names: Collection[str]) -> str | None:
    """A summary template for an MCP file server's writes. It leaves out the long contents."""
    verb = {"write_file": "Write", "edit_file": "Edit"}.get(tool)
    return f"{verb} {{path}}" if verb and "path" in argument_names else None


def command_names(arguments: Arguments) -> list[str]:
    return [name for name in _COMMAND_NAMES if name in arguments]


def path_names(arguments: Arguments) -> list[str]:
    """The arguments that name a file, or that hold an object which does."""
    return [
        name
        for name, value in arguments.items()
        if (is_path_name(name) and value is not None) or any(nested_paths(value))
    ]


def nested_paths(value: object) -> Iterator[str]:
    """The paths inside a list or an object, and any `file:///` URL."""
    if isinstance(value, str) and value.startswith("file:///") and "\n" not in value:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from nested_paths(item)
    elif isinstance(value, dict):
        for name, item in value.items():
            # In an object, `source` and `destination` are mostly not files.
            if is_path_name(name) and name not in _MOVE_NAMES:
                yield from (path for path in each(item) if isinstance(path, str))
            if isinstance(item, (str, list, dict)):
                yield from nested_paths(item)


def each(value: object) -> list[object]:
    """A value as a list, because an argument may name one file or several."""
    return list(value) if isinstance(value, list) else [value]


def patch_in(tool: str, arguments: Arguments) -> str | None:
    if tool != PATCH_TOOL:
        return None
    texts = (arguments.get(name) for name in PATCH_NAMES)
    return next((text for text in texts if isinstance(text, str)), None)


def paths_in_patch(patch: str) -> list[str]:
    header = r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"
    found = (re.fullmatch(header, line.strip()) for line in patch.split("\n"))
    return [match[1] for match in found if match]


@functools.lru_cache(maxsize=4096)
def is_path_name(name: str) -> bool:
    """Whether an argument's name says that it is a path, as `file_path` and `outputDir` do."""
    start = max((at for at, letter in enumerate(name) if letter.isupper()), default=0)
    last_words = (name.lower().replace("-", "_").rpartition("_")[2], name[start:].lower())
    return name in _MOVE_NAMES or name == "file_name" or not _PATH_WORDS.isdisjoint(last_words)
