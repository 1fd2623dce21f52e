"""Claude Code."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from sayso._core.mcp_names import server_and_tool
from sayso._system.settings import env

from .base import (
    STATUS_MESSAGE,
    Body,
    Command,
    HookPhase,
    InstallableAgent,
    Installation,
    OwnRule,
    RuleKeys,
    dig,
    hook_output,
    is_on,
    mcp_error,
    read_json,
    standard_denial,
    text_at,
    texts_at,
    tool_and_detail,
)
from .rule_keys import EDITING, READING, command_pattern, fetch_keys


class ClaudeCode(InstallableAgent):
    name = "claude-code"
    title = "Claude Code"
    events: ClassVar = {
        "PreToolUse": HookPhase.BEFORE,
        "PreSkillShellCommand": HookPhase.SKILL,
        "PermissionRequest": HookPhase.PROMPT,
        "PostToolUse": HookPhase.AFTER,
        "PostToolUseFailure": HookPhase.AFTER,
    }
    project_variable = "CLAUDE_PROJECT_DIR"
    shell_tool = "Bash"
    dialogs = ("AskUserQuestion", "ExitPlanMode")
    harmless = (
        *("Agent", "Task", "ToolSearch", "StructuredOutput", "EnterPlanMode", "TodoWrite"),
        *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput"),
    )

    folder_name = ".claude"
    folder_variable = "CLAUDE_CONFIG_DIR"
    user_file = "settings.json"
    project_file = "settings.local.json"
    managed_folders: ClassVar = {
        "darwin": "/Library/Application Support/ClaudeCode",
        "win32": "C:/Program Files/ClaudeCode",
        "linux": "/etc/claude-code",
    }
    hooks_run_in_powershell = True  # it would choose by whether Git Bash is installed
    merges_copies = True
    after_install = "Start Claude Code again."

    def tool(self, body: Body) -> tuple[str | None, str]:
        return server_and_tool(body["tool_name"], text_at(body, "mcp_server", "name"))

    def takes_edits(self, phase: HookPhase, body: Body) -> bool:
        return phase is not HookPhase.SKILL

    def has_posix_shell(self, body: Body) -> bool | None:
        # On Windows, Claude Code's Bash is Git's. Another agent that runs these hooks may call
        # PowerShell `Bash`, but only Claude Code sends a mode.
        return True if body["tool_name"] == "Bash" and "permission_mode" in body else None

    def failure(self, body: Body) -> str | None:
        if body["hook_event_name"] == "PostToolUseFailure":
            return str(body.get("error") or "it gave no reason")
        return mcp_error(body)

    def allow(self, phase: HookPhase, edited: Body | None) -> Body:
        if phase is HookPhase.SKILL:
            return {}  # Claude Code has agreed already, and this hook can only object.
        edit = {} if edited is None else {"updatedInput": edited}
        if phase is HookPhase.PROMPT:
            return hook_output("PermissionRequest", decision={"behavior": "allow", **edit})
        return hook_output("PreToolUse", permissionDecision="allow", **edit)

    def deny(self, phase: HookPhase, reason: str) -> Body:
        return standard_denial(phase, reason)

    def hook_entry(self, command: Command, timeout: int, *, decides: bool) -> Body:
        entry = {"type": "command", "command": command, "timeout": timeout}
        if sys.platform == "win32":
            entry["shell"] = "powershell"
        return entry | {"statusMessage": STATUS_MESSAGE, "onFailure": "block"} if decides else entry

    def hook_files(self) -> list[Path]:
        managed = self.managed_folder()
        parts = sorted(managed.glob("managed-settings.d/*.json"))
        return [*self.user_and_project_files(), managed / "managed-settings.json", *parts]

    def obstacles(self, installation: Installation) -> Iterator[str]:
        path = installation.path
        try:
            json.loads(installation.text)
        except ValueError:
            yield f"it ignores {path}, which has a comment or a trailing comma. Remove those"
        is_managed = path.is_relative_to(self.managed_folder())
        for file, settings in installation.settings.items():
            by_administrator = file.is_relative_to(self.managed_folder())
            if settings.get("disableAllHooks") is True and (by_administrator or not is_managed):
                yield f'{file} turns all hooks off. Remove its "disableAllHooks"'
            if (
                settings.get("allowManagedHooksOnly") is True
                and by_administrator
                and not is_managed
            ):
                yield f'{file} has "allowManagedHooksOnly". Install the hooks there, with --file'
            if is_on(dig(settings, "env", "CLAUDE_CODE_SIMPLE")):
                yield f"{file} sets CLAUDE_CODE_SIMPLE, which turns all hooks off. Remove it"
        if is_on(env("CLAUDE_CODE_SIMPLE")):
            yield "CLAUDE_CODE_SIMPLE is set, which turns all hooks off. Unset it"

    def rule_files(self) -> list[Path]:
        return self.user_and_project_files()

    def own_rules(self, file: Path, text: str) -> Iterator[OwnRule]:
        settings = read_json(file, text)
        # A path with one leading slash starts at the project, or at the user's settings folder.
        top = file.parent if file.parent == self.user_folder() else file.parent.parent
        for effect in ("allow", "ask", "deny"):
            for rule in texts_at(settings, "permissions", effect):
                yield OwnRule(rule, effect, _keys_of(*tool_and_detail(rule), top))


def _keys_of(tool: str, detail: str, top: Path) -> RuleKeys | None:
    detail = "" if detail == "*" else detail
    if tool.startswith("mcp__") and not detail:
        server, _, name = tool.removeprefix("mcp__").partition("__")
        return {"server": [server], "tool": [name or "*"]}
    if tool == "Read" or tool in EDITING:
        keys = {"tool": READING if tool == "Read" else EDITING}
        return keys | {"path": [_path_of(detail, top)]} if detail else keys
    if not detail:
        return {"tool": [tool]}
    if tool == "Bash":
        return {"tool": [tool], "command": [command_pattern(detail)]}
    if tool == "WebFetch" and detail.startswith("domain:"):
        return fetch_keys([tool], detail.removeprefix("domain:"))
    return None


def _path_of(pattern: str, top: Path) -> str:
    pattern = f"{pattern}**" if pattern.endswith("/") else pattern
    if pattern.startswith("//"):
        return pattern
    if pattern.startswith("/"):
        return f"/{top.as_posix()}{pattern}"
    return pattern if "/" in pattern else f"**/{pattern}"  # a bare name matches at any depth
