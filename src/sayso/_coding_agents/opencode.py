"""OpenCode. It has plugins in place of hooks, so `opencode_plugin.js` starts Sayso's hook."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import ClassVar, NamedTuple

from sayso._core.known_tools import PATCH_TOOL
from sayso._core.mcp_names import split_by_servers
from sayso._core.model.call import Effect
from sayso._system.settings import env

from .base import (
    Body,
    Command,
    CommandForm,
    HookPhase,
    InstallableAgent,
    Installation,
    OwnRule,
    RuleKeys,
    dig,
    is_on,
    items_at,
    mcp_error,
    project_folders,
    read_json,
    text_at,
    texts_at,
)
from .rule_keys import EDITING, command_pattern

# These tools get the names of Claude Code's, so that one rule serves both agents.
_NAMES = {
    name.lower(): name
    for name in (
        *("Bash", "Read", "Edit", "Write", "Grep", "Glob"),
        *("WebFetch", "WebSearch", "Task", "TodoWrite"),
    )
}
_EFFECTS: dict[str, Effect] = {"allow": "allow", "ask": "ask", "deny": "deny"}


class _Permission(NamedTuple):
    kind: str
    pattern: str
    effect: Effect


class OpenCode(InstallableAgent):
    name = "opencode"
    title = "OpenCode"
    events: ClassVar = {
        "tool.execute.before": HookPhase.BEFORE,
        "tool.execute.after": HookPhase.AFTER,
    }
    project_variable = None
    shell_tool = "Bash"
    dialogs = ("question", "plan_exit")
    harmless = ("Task", "TodoWrite", "invalid")  # `invalid` only tells the model of its mistake

    folder_name = ".opencode"
    folder_variable = "XDG_CONFIG_HOME"
    user_file = project_file = "plugins/sayso.js"
    hooks_run_in_powershell = False
    command_form = CommandForm.WORDS
    groups_hooks = False
    file_version = 1
    after_install = "Start OpenCode again."

    def tool(self, body: Body) -> tuple[str | None, str]:
        name: str = body["tool_name"]
        of_server = split_by_servers(name, texts_at(body, "mcp_servers"), "_")
        return of_server or (None, _NAMES.get(name, name))

    def needs_person(self, tool: str, arguments: Body) -> bool:
        # OpenCode hands a subagent each file that its prompt names as @path, and no hook sees that.
        return tool == "Task" and bool(
            re.search(r"(?a)(?<![\w`])@\S", text_at(arguments, "prompt"))
        )

    def takes_edits(self, phase: HookPhase, body: Body) -> bool:
        return True

    def failure(self, body: Body) -> str | None:
        if "error" in body:
            return str(body["error"] or "it gave no reason")
        status = body.get("exit_status")
        return f"it exited with {status}" if status else mcp_error(body)

    def allow(self, phase: HookPhase, edited: Body | None) -> Body:
        return {} if edited is None else {"args": edited}

    def deny(self, phase: HookPhase, reason: str) -> Body:
        return {"deny": reason}

    def tell_model(self, event: str, text: str) -> Body:
        return {"note": text}

    def user_folder(self) -> Path:
        return Path(env(self.folder_variable) or Path.home() / ".config", "opencode").absolute()

    def hook_entry(self, command: Command, timeout: int, *, decides: bool) -> Body:
        return {"command": command, "timeout": timeout}

    def hook_files(self) -> list[Path]:
        return self.user_and_project_files()

    def obstacles(self, installation: Installation) -> Iterator[str]:
        switches = ["OPENCODE_PURE"]
        if not installation.path.is_relative_to(self.user_folder()):
            switches.append("OPENCODE_DISABLE_PROJECT_CONFIG")
        for variable in switches:
            if is_on(env(variable)):
                yield f"{variable} is set, which turns Sayso's plugin off. Unset it"

    def rule_files(self) -> list[Path]:
        folders = (self.user_folder(), *project_folders(), *self.folders_in_project())
        return [folder / f"opencode.{kind}" for folder in folders for kind in ("json", "jsonc")]

    def own_rules(self, file: Path, text: str) -> Iterator[OwnRule]:
        permissions = list(_permissions(read_json(file, text)))
        project = file.parent if file.parent in project_folders() else None
        for at, each in enumerate(permissions):
            is_overruled = any(_overrules(later, each) for later in permissions[at + 1 :])
            keys = None if is_overruled else _keys_of(each.kind, each.pattern)
            yield OwnRule(f"{each.kind}({each.pattern})", each.effect, keys, project)


def _permissions(settings: Body) -> Iterator[_Permission]:
    """At both levels, a lone effect stands for `{"*": effect}`."""
    for kind, _ in items_at(settings, "permission") or [("*", None)]:
        given = dig(settings, "permission", kind) or settings.get("permission")
        for pattern, word in items_at(given) or [("*", given)]:
            if effect := _EFFECTS.get(text_at(word)):
                yield _Permission(kind, pattern, effect)


def _overrules(later: _Permission, earlier: _Permission) -> bool:
    """In OpenCode the last rule that matches wins, and in Sayso the strictest."""
    order = list(_EFFECTS)
    return order.index(later.effect) < order.index(earlier.effect) and all(
        fnmatchcase(one, other) or fnmatchcase(other, one)
        for one, other in ((later.kind, earlier.kind), (later.pattern, earlier.pattern))
    )


def _keys_of(kind: str, pattern: str) -> RuleKeys | None:
    if kind != "*" and kind not in _NAMES:
        return None  # such as `external_directory`, or an MCP tool, whose server is not plain
    tools = [*EDITING, PATCH_TOOL] if kind == "edit" else [_NAMES.get(kind, kind)]
    if pattern == "*":
        return {"tool": tools}
    if kind == "bash":
        return {"tool": tools, "command": [command_pattern(pattern)]}
    found = re.fullmatch(r"([^*?]*/)?(\*?)([^*/]*)", pattern)
    if kind not in ("read", "edit") or not found:
        return None
    folder, star, name = found[1] or "./", found[2], found[3]  # OpenCode's `*` spans folders
    deep = f"**/*{name}" if name else "**"
    return {"tool": tools, "path": [folder + (deep if star else name)]}
