"""Which arguments of a call hold a command or name a file, going by the names in common use."""

import functools
import re
from collections.abc import Collection

from .._core.values import Arguments

PATCH_TOOL = "apply_patch"  # Codex's. Its `command` is a patch, and no shell sees it.
PATCH_NAMES = ("command", "patch", "input")
FOLDER_NAMES = ("cwd", "workdir", "dir_path", "directory")  # beside a command: where it runs
# Beside a command, these add words to it, or change what its words mean.
BEYOND_THE_COMMAND = ("args", "arguments", "argv", "env", "environment", "executable", "shell")

WRITES = frozenset({"Write", "Edit", "MultiEdit", "write_file", "edit_file", "replace", PATCH_TOOL})

# These take a glob, in these arguments, and start from the working folder unless given another.
SEARCHES = {
    "Glob": ("pattern",),
    "glob": ("pattern",),
    "Grep": (),
    "grep_search": (),
    "search_file_content": (),
    "grep_files": (),
    "read_many_files": ("include",),
}
# These show the names in a folder, and nothing that is in its files.
# fmt: off
LISTINGS = frozenset({
    "Glob", "LS", "glob", "list_dir", "list_directory", "list_directory_with_sizes",
    "directory_tree", "search_files", "get_file_info", "create_directory",
})
_PATH_WORDS = frozenset({
    "path", "paths", "file", "files", "filename", "filepath", "dir", "directory", "folder", "cwd",
    "workdir",
})
# fmt: on
_ENDS_OF_A_MOVE = frozenset({"source", "destination", "src", "dst", "dest"})

_SUMMARIES = {
    **dict.fromkeys(("Bash", "run_shell_command", "shell"), "Run: {command}"),
    **dict.fromkeys(("Edit", "MultiEdit", "replace"), "Edit {file_path}"),
    **dict.fromkeys(("Write", "write_file"), "Write {file_path}"),
    **dict.fromkeys(("Read", "read_file"), "Read {file_path}"),
    "NotebookEdit": "Edit {notebook_path}",
    "WebFetch": "Fetch {url}",
    PATCH_TOOL: "Apply a patch",
}


def summary_template(tool: str) -> str | None:
    """For a coding agent's own tools."""
    return _SUMMARIES.get(tool)


def summary_for_server(tool: str, argument_names: Collection[str]) -> str | None:
    """For a file server's writes, whose contents would swamp the headline."""
    verb = {"write_file": "Write", "edit_file": "Edit"}.get(tool)
    return f"{verb} {{path}}" if verb and "path" in argument_names else None


def command_names(arguments: Arguments) -> list[str]:
    return [name for name in ("command", "cmd") if name in arguments]


def path_names(arguments: Arguments) -> list[str]:
    return [name for name in arguments if _is_path_name(name) and arguments[name] is not None]


def each(value: object) -> list[object]:
    """An argument may name one file or a list of them."""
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
def _is_path_name(name: str) -> bool:
    """`path`, `file_path`, `outputDir` and the like."""
    start = max((at for at, letter in enumerate(name) if letter.isupper()), default=0)
    last_words = (name.lower().rpartition("_")[2], name[start:].lower())
    return name in _ENDS_OF_A_MOVE or name == "file_name" or not _PATH_WORDS.isdisjoint(last_words)
