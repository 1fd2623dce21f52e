"""What Sayso knows about common tools: which of their arguments hold a command or a path."""

import functools
import re
from collections.abc import Collection, Iterable, Iterator

from .values import Arguments, truncate

COMMIT_TOOL = "git_commit"
PATCH_TOOL = "apply_patch"  # In Codex its `command` is a patch, which no shell runs.
PATCH_NAMES = ("command", "patch", "input", "patchText")
# Agents have different names for the same argument of a writing tool.
FILE_NAMES = ("file_path", "path", "filePath")
CONTENT_NAMES = ("content", "file_text")
OLD_TEXT_NAMES = ("old_string", "oldText", "old_str", "oldString")
NEW_TEXT_NAMES = ("new_string", "newText", "new_str", "newString")
# Beside a command, these arguments say which folder it runs in.
FOLDER_NAMES = ("cwd", "workdir", "dir_path", "directory", "working_directory")
# Beside a command, these arguments add words to it or change what its words mean.
BEYOND_THE_COMMAND = ("args", "arguments", "argv", "env", "environment", "executable", "shell")

WHOLE_WRITES = ("Write", "write_file", "create_file")
REPLACEMENTS = ("Edit", "replace", "replace_string_in_file")
# These tools make several replacements, which are listed in this argument.
BATCHES = {
    "MultiEdit": "edits",
    "edit_file": "edits",
    "multi_replace_string_in_file": "replacements",
}
WRITES = frozenset({*WHOLE_WRITES, *REPLACEMENTS, *BATCHES, PATCH_TOOL})
# The arguments of these edits don't say how the file will end up, so they have no diff.
INEXACT_WRITES = frozenset({"NotebookEdit", "edit_notebook_file", "insert_edit_into_file"})
EDITS = WRITES | INEXACT_WRITES | {"move_file", "Delete"}
# These tools of coding agents can run anything, and have no command line that Sayso could read.
# fmt: off
RUN_ANYTHING = frozenset({
    "WriteShellStdin", "ComputerUse", "write_bash", "write_powershell", "run_task",
    "create_and_run_task", "run_notebook_cell", "install_extension", "run_vscode_command",
})
# fmt: on

# A rule about a command or a path that names one of these tools is probably meant for the similar
# tools too. `KIN` maps each tool to those.
_SHELLS = (
    *("bash", "shell", "run_shell_command", "exec_command", "powershell", "monitor"),
    *("run_in_terminal", "send_to_terminal"),
)
_WRITERS = tuple(map(str.lower, EDITS))
_READERS = (
    *("read", "grep", "read_file", "read_many_files", "grep_search", "view_image"),
    *("read_text_file", "read_media_file", "read_multiple_files"),
)
FILE_TOOLS = frozenset({*_WRITERS, *_READERS, "glob", "ls", "list", "list_directory"})
# These tools take any command, or any address.
OPEN_ENDED = frozenset({*_SHELLS, "shelltool", "webfetch", "web_fetch", "fetch"})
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
    "grep_search": ("includePattern",),
    "file_search": ("query",),
    "semantic_search": (),
    "search_workspace_symbols": (),
    "read_project_structure": (),
    "get_errors": (),
    "search_file_content": (),
    "grep_files": (),
    "read_many_files": ("include",),
}
# These searches skip what git ignores, unless a glob in a `FILTER_NAMES` argument asks for it.
IGNORING = frozenset(
    {"Grep", "grep_search", "search_file_content", "grep_files", "semantic_search"}
)
FILTER_NAMES = ("glob", "include", "include_pattern", "includePattern")
NO_IGNORE_NAMES = ("no_ignore", "includeIgnoredFiles")
# These tools show the names in a folder, but not the contents of its files.
# fmt: off
LISTINGS = frozenset({
    "Glob", "LS", "glob", "list_dir", "list_directory", "list_directory_with_sizes",
    "directory_tree", "search_files", "get_file_info", "create_directory", "List", "file_search",
    "search_workspace_symbols", "read_project_structure", "get_errors",
})
_PATH_WORDS = frozenset({
    "path", "paths", "file", "files", "filename", "filepath", "dir", "directory", "folder", "cwd",
    "workdir", "filenames", "filepaths", "pathname", "dirs", "directories", "folders",
})
_COMMAND_NAMES = ("command", "cmd", "command_line", "commandLine", "CommandLine", "shell_command")
# fmt: on
_SWITCHES = ("includeIgnoredFiles", "forceReadLargeFiles")  # Copilot's, which only sound like paths
_MOVE_NAMES = frozenset({"source", "destination", "src", "dst", "dest"})

_VERBS = {
    **dict.fromkeys(("Bash", "Shell", "PowerShell", "run_shell_command", "shell"), "Run:"),
    "run_in_terminal": "Run:",
    **dict.fromkeys((*REPLACEMENTS, *INEXACT_WRITES, "MultiEdit"), "Edit"),
    **dict.fromkeys(WHOLE_WRITES, "Write"),
    **dict.fromkeys(("Read", "read_file"), "Read"),
    "Delete": "Delete",
    **dict.fromkeys(("WebFetch", "Fetch", "fetch_webpage"), "Fetch"),
}
_OBJECTS = {"Run:": ("command",), "Fetch": ("url", "urls")}
_MOST_FILES_IN_A_TITLE = 3


def summary_template(tool: str, arguments: Arguments) -> str | None:
    """A summary template for one of a coding agent's own tools, or None for any other tool.

    Agents use different argument names for the same tool, so the arguments decide the template.
    """
    if (patch := patch_in(tool, arguments)) is not None:
        return _title("Patch", paths_in_patch(patch)) or "Apply a patch"
    if tool == "multi_replace_string_in_file":
        return _title("Edit", nested_paths(arguments.get(BATCHES[tool])))
    if not (verb := _VERBS.get(tool)):
        return None
    candidates = _OBJECTS.get(verb, (*FILE_NAMES, "notebook_path"))
    names = [name for name in candidates if name in arguments]
    return f"{verb} {{{names[0]}}}" if len(names) == 1 else None


def _title(verb: str, paths: Iterable[str]) -> str | None:
    files = list(dict.fromkeys(paths))
    named = ", ".join(truncate(file, 80) for file in files[:_MOST_FILES_IN_A_TITLE])
    more = len(files) - _MOST_FILES_IN_A_TITLE
    title = f"{verb} {named}{f' and {more} more' if more > 0 else ''}"
    return title.replace("{", "{{").replace("}", "}}") if files else None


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


def replaces_all(edit: Arguments) -> bool:
    """Whether a replacement applies wherever its old text is, and not only once."""
    is_many = edit.get("expected_replacements", 1) != 1
    return is_many or any(map(edit.get, ("replace_all", "replaceAll", "allow_multiple")))


def patch_in(tool: str, arguments: Arguments) -> str | None:
    if tool != PATCH_TOOL:
        return None
    # Each agent reads one of these, so any other could be a decoy.
    texts = [text for name in PATCH_NAMES if isinstance(text := arguments.get(name), str)]
    return "\n".join(texts) if texts else None


def paths_in_patch(patch: str) -> list[str]:
    header = r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"
    found = (re.fullmatch(header, line.strip()) for line in patch.split("\n"))
    return [match[1] for match in found if match]


@functools.lru_cache(maxsize=4096)
def is_path_name(name: str) -> bool:
    """Whether an argument's name says that it is a path, as `file_path` and `outputDir` do."""
    if name in _SWITCHES:
        return False
    start = max((at for at, letter in enumerate(name) if letter.isupper()), default=0)
    last_words = (name.lower().replace("-", "_").rpartition("_")[2], name[start:].lower())
    return name in _MOVE_NAMES or name == "file_name" or not _PATH_WORDS.isdisjoint(last_words)
