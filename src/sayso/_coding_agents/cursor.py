"""Cursor, both the editor and its CLI."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from sayso._core.mcp_names import UNKNOWN_SERVER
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
    mcp_error,
    read_json,
    text_at,
    texts_at,
    tool_and_detail,
)
from .rule_keys import command_pattern, fetch_keys

_FILE_TOOLS = {"Read": ["Read", "Grep", "List"], "Write": ["Write", "Delete"]}
# The editor's lists of what may run unasked, and the CLI's names for their entries.
_ALLOW_LISTS = {"terminalAllowlist": "Shell", "mcpAllowlist": "Mcp"}


class Cursor(InstallableAgent):
    name = "cursor"
    title = "Cursor"
    events: ClassVar = {
        "preToolUse": HookPhase.BEFORE,
        "postToolUse": HookPhase.AFTER,
        "postToolUseFailure": HookPhase.AFTER,
    }
    project_variable = "CURSOR_PROJECT_DIR"
    shell_tool = "Shell"
    dialogs = ("AskQuestion",)
    harmless = ("Task", "TodoWrite")

    folder_name = ".cursor"
    folder_variable = "CURSOR_CONFIG_DIR"
    user_file = project_file = "hooks.json"
    managed_folders: ClassVar = {
        "darwin": "/Library/Application Support/Cursor",
        "win32": "C:/ProgramData/Cursor",
        "linux": "/etc/cursor",
    }
    hooks_run_in_powershell = True
    command_form = CommandForm.SINGLE
    groups_hooks = False
    escapes_slashes = True
    file_version = 1
    after_install = "Start Cursor again. It goes on showing its own prompts, after Sayso's."

    def standard_form(self, body: Body) -> Body:
        result = body.get("tool_output")
        with suppress(ValueError, RecursionError):
            result = json.loads(text_at(body, "tool_output"))
        return body | {"tool_response": result}

    def tool(self, body: Body) -> tuple[str | None, str]:
        name = body["tool_name"]
        return (UNKNOWN_SERVER, name[4:]) if name.startswith("MCP:") else (None, name)

    def takes_edits(self, phase: HookPhase, body: Body) -> bool:
        # For other tools, Cursor takes part of an edit and keeps the rest of the original.
        return bool(body["tool_name"] == self.shell_tool)

    def failure(self, body: Body) -> str | None:
        if body["hook_event_name"] == "postToolUseFailure":
            return str(body.get("error_message") or "it gave no reason")
        return mcp_error(body)

    def allow(self, phase: HookPhase, edited: Body | None) -> Body:
        if edited is None:
            return {"permission": "allow"}
        # Cursor keeps the original of any argument that is missing or has another type.
        command, folder = (text_at(edited, key) for key in ("command", "cwd"))
        return {
            "permission": "allow",
            "updated_input": edited | {"command": command, "cwd": folder},
        }

    def deny(self, phase: HookPhase, reason: str) -> Body:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}

    def tell_model(self, event: str, text: str) -> Body:
        return {"additional_context": text}

    def user_folder(self) -> Path:
        return Path.home() / self.folder_name  # its variable moves only the CLI's own settings

    def hook_entry(self, command: Command, timeout: int, *, decides: bool) -> Body:
        entry = {"command": command, "timeout": timeout}
        return entry | {"failClosed": True} if decides else entry

    def hook_files(self) -> list[Path]:
        return [*self.user_and_project_files(), self.managed_folder() / "hooks.json"]

    def obstacles(self, installation: Installation) -> Iterator[str]:
        path = installation.path
        # This is how Cursor takes out comments. It does so inside strings too.
        text = re.sub(r"(?s)/\*.*?\*/", "", re.sub("//.*", "", installation.text))
        try:
            settings = json.loads(text)
        except ValueError:
            yield (
                f"it ignores {path}, which has a trailing comma, or // inside a string. "
                "Remove the comma, or write \\/\\/"
            )
        else:
            if "version" not in settings:
                yield f'it ignores {path}, which has no version. Add "version": 1'

    def rule_files(self) -> list[Path]:
        of_cli = Path(env(self.folder_variable) or self.user_folder()) / "cli-config.json"
        in_project = [folder / "cli.json" for folder in self.folders_in_project()]
        return [of_cli, self.user_folder() / "permissions.json", *in_project]

    def own_rules(self, file: Path, text: str) -> Iterator[OwnRule]:
        settings = read_json(file, text)
        for effect in ("allow", "deny"):
            for rule in texts_at(settings, "permissions", effect):
                yield OwnRule(rule, effect, _keys_of(*tool_and_detail(rule), effect))
        for name, kind in _ALLOW_LISTS.items():
            for entry in texts_at(settings, name):
                yield OwnRule(f"{kind}({entry})", "allow", _keys_of(kind, entry, "allow"))


def _keys_of(kind: str, detail: str, effect: Effect) -> RuleKeys | None:
    first, colon, rest = detail.partition(":")
    match kind:
        case "Shell" if detail in ("", "*"):
            return {"tool": [kind]}
        case "Shell":  # `git` and `git status` are prefixes, and `git:log*` has a pattern
            pattern = command_pattern(f"{first} {rest if colon else '*'}")
            return {"tool": [kind], "command": [pattern]}
        case "Read" | "Write" if detail:
            is_anywhere = effect == "deny" and "/" not in detail
            return {"tool": _FILE_TOOLS[kind], "path": [f"**/{detail}" if is_anywhere else detail]}
        case "WebFetch":
            tools = ["WebFetch", "Fetch"]
            return {"tool": tools} if detail == "*" else fetch_keys(tools, detail)
        case "Mcp" if first and effect == "deny":  # no allow could match, as no server is named
            return {"server": [first], "tool": [rest or "*"]}
    return None
