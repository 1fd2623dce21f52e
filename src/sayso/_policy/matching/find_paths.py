"""Finding the files that a call names, on the machine where it will run."""

# pathlib is several times slower, and this runs on every call that names a file.
# ruff: noqa: PTH118

import os
import re
from collections.abc import Iterator

from msgspec.structs import replace

from sayso._core import known_tools
from sayso._core.model.targets import Targets, Touch
from sayso._core.values import Arguments, digest
from sayso._policy.shell.script import TOO_LONG

from .actions import actions_of
from .command_paths import script_of, trace_commands
from .credentials import Search, is_credential_file
from .globs import has_wildcard
from .hook_settings import hook_files_changed
from .resolver import LONGEST_PATH, MOST_PATHS, NOT_A_FILE, Resolver, portable
from .workspace import Workspace, machine_mark, real_path

_GIT_SERVER_READERS = ("git_show", "git_diff", "git_diff_staged", "git_diff_unstaged")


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
    if tool.lower() in ("powershell", "pwsh"):
        workspace = workspace._replace(is_posix=False)
    finder = _Finder(workspace)
    patch = known_tools.patch_in(tool, arguments)
    targets = Targets(
        basis=basis_of(arguments),
        links=finder.links,
        projects=tuple(map(portable, workspace.projects)),
        home=portable(real_path(finder.home) if workspace.is_here else finder.home),
        own=own if workspace.is_here else (),
        is_patch=patch is not None,
        is_elsewhere=not workspace.is_here,
        is_posix=workspace.has_posix_shell(),
        is_powershell=workspace.is_posix is False,
    )
    mark = machine_mark(targets.projects[0]) if workspace.is_here else None
    if patch is not None:
        files = (finder.file(path, descends=False) for path in known_tools.paths_in_patch(patch))
        touches = tuple(dict.fromkeys(files))
    elif known_tools.command_names(arguments):
        script = script_of(arguments, targets)
        traced = list(trace_commands(finder, script, arguments))
        actions = tuple(actions_of(traced, script.unread, targets))
        touches = tuple(each.touch for each in traced)
        reads_history = any(each.usage and each.usage.entry.reads_repository for each in traced)
        if any(touch.trees for touch in touches) and not reads_history:
            only_reads = all(action.does == "read" for action in actions)
            targets = replace(targets, read_on=mark if only_reads else None)
        return replace(targets, touches=touches, actions=actions)
    else:
        touches = tuple(finder.arguments(tool, arguments))
        targets = replace(targets, read_on=mark if tool in known_tools.SEARCHES else None)
    if targets.own and tool in known_tools.EDITS:
        targets = replace(targets, own=(*own, *hook_files_changed(tool, arguments, touches)))
    return replace(targets, touches=touches)


def real_paths(path: str, workspace: Workspace) -> list[str]:
    """Every file that a tool might take this argument to mean."""
    finder = _Finder(workspace)
    found = dict.fromkeys(real for _, real in finder.resolve(_readings(path), finder.folders))
    return [] if any(map(finder.remote_in, found)) else list(found)


class _Finder(Resolver):
    """For a tool whose arguments name files."""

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
        for name, item in given[:MOST_PATHS]:
            if known_tools.is_path_name(name) and not isinstance(item, dict):
                touch = self.file(item, descends=descends)
            else:
                paths = [
                    each for path in known_tools.nested_paths(item) for each in _readings(path)
                ]
                touch = self._files(paths, descends=descends)
            if tool in _GIT_SERVER_READERS:
                touch = replace(touch, trees=touch.trees + self.repositories(touch.trees))
            yield self.with_credentials(touch, search)
        if len(given) > MOST_PATHS:
            yield Touch(doubt=TOO_LONG)
        for name in known_tools.SEARCHES.get(tool, ()):
            for glob in known_tools.each(arguments.get(name, ".")):
                yield self.with_credentials(self._glob(given[0][1], glob, descends), search)

    def file(self, path: object, *, descends: bool) -> Touch:
        if not isinstance(path, str):
            return Touch(doubt=NOT_A_FILE)
        return self._files(_readings(path), descends=descends)

    def _files(self, paths: list[str], *, descends: bool) -> Touch:
        if any(len(path) > LONGEST_PATH for path in paths):
            return Touch(doubt=TOO_LONG)
        if not paths or any("\0" in path for path in paths):
            return Touch(doubt=NOT_A_FILE)
        touch = self.touch(paths, self.folders, descends=descends)
        named = filter(is_credential_file, (*touch.paths, *touch.also))
        return replace(touch, credentials=tuple(p for p in named if not self.is_folder(p)))

    def _glob(self, start: object, glob: object, descends: bool) -> Touch:
        """A search reaches the folder in front of its first wildcard."""
        if not isinstance(start, str) or not isinstance(glob, str):
            return self.file(None, descends=descends)
        glob = glob.replace(os.sep, "/")
        parts = glob.split("/")
        fixed = next((at for at, p in enumerate(parts) if has_wildcard(p) or "{" in p), len(parts))
        rest = "/".join(parts[fixed:])
        if "\\" in glob or re.search(r"\.\.|[{,]([/~]|\w:)", rest):
            return Touch(doubt="its pattern may lead out of the folder")
        front = "/".join(parts[:fixed]) or ("/" if glob.startswith("/") else ".")
        return self.file(
            front if front[0] == "~" else os.path.join(start, front), descends=descends
        )


def _readings(path: str) -> list[str]:
    """Agents' tools variously trim a path, drop a leading `@`, or take it for a URL."""
    trimmed = path.strip()
    readings = [path, trimmed, trimmed.removeprefix("@"), trimmed.removeprefix("file://")]
    if trimmed.startswith("file://") and trimmed[7:8] != "/":  # on Windows, it names a share
        readings.append(trimmed.removeprefix("file:"))
    if "%" in path:
        from urllib.parse import unquote

        readings += [unquote(each) for each in readings if "%00" not in each]
    return list(dict.fromkeys(readings))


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
    wants_ignored = any(map(arguments.get, known_tools.NO_IGNORE_NAMES))
    skips_ignored = tool in known_tools.IGNORING and not wants_ignored
    if any(glob.startswith("!") for glob in globs):
        return Search(skips_ignored=skips_ignored and not re.search("[ ,]", "".join(globs)))
    return Search(globs, skips_ignored)
