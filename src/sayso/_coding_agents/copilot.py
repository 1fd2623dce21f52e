"""GitHub Copilot. Its CLI and VS Code read the same hooks, but each has its own tools."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from sayso._core.errors import InvalidInput
from sayso._core.known_tools import PATCH_TOOL
from sayso._core.mcp_names import UNKNOWN_SERVER, split_by_servers
from sayso._core.model.call import Effect
from sayso._system.settings import env
from sayso._system.text import decode

from .base import (
    Body,
    CodingAgent,
    Command,
    HookPhase,
    InstallableAgent,
    Installation,
    OwnRule,
    RuleKeys,
    apps_folder,
    dig,
    hook_output,
    items_at,
    project_folders,
    read_json,
    standard_denial,
    text_at,
    texts_at,
)
from .rule_keys import EDITING, READING, command_pattern, fetch_keys

_URL_LISTS: dict[str, Effect] = {"allowedUrls": "allow", "deniedUrls": "deny"}


class Copilot(InstallableAgent):
    name = "copilot"
    title = "GitHub Copilot"
    # With the events spelt like this, the CLI gives its main tools the names of Claude Code's.
    events: ClassVar = {
        "PreToolUse": HookPhase.BEFORE,
        "PostToolUse": HookPhase.AFTER,
        "PostToolUseFailure": HookPhase.AFTER,
    }
    project_variable: ClassVar[str] = "COPILOT_PROJECT_DIR"
    commands_run_in_powershell = True
    shell_tool = "Bash"
    dialogs = ("AskUserQuestion", "exit_plan_mode")
    harmless = (
        *("Agent", "read_agent", "write_agent", "list_agents", "task_complete", "report_intent"),
        *(
            f"{verb}_{shell}"
            for verb in ("read", "list", "stop")
            for shell in ("bash", "powershell")
        ),
        *("TodoWrite", "sql", "fetch_copilot_cli_documentation"),  # `sql` keeps the chat's to-dos
    )

    folder_name = ".copilot"
    folder_variable = "COPILOT_HOME"
    user_file = project_file = "hooks/sayso.json"
    managed_folders: ClassVar = {
        "win32": "C:/ProgramData/GitHub/Copilot",
        "linux": "/etc/github-copilot",
    }
    hooks_run_in_powershell = True
    groups_hooks = False
    file_version = 1
    after_install = (
        "Start Copilot CLI or VS Code again. The CLI goes on showing its own prompts, after "
        "Sayso's, unless you start it with --allow-all-tools."
    )

    def standard_form(self, body: Body) -> Body:
        body = body | {"tool_response": dig(body, "tool_result", "text_result_for_llm")}
        if body.get("tool_name") == "Edit" and (patch := text_at(body, "tool_input")):
            return body | {"tool_name": PATCH_TOOL, "tool_input": {"input": patch}}
        return body

    def tool(self, body: Body) -> tuple[str | None, str]:
        name = body["tool_name"]
        if "-" not in name:
            return None, name
        project = Path(env(self.project_variable) or ".")
        files = (self.mcp_file(), project / ".mcp.json", project / ".github/mcp.json")
        listed = (server for file in files for server, _ in items_at(_read(file), "mcpServers"))
        servers = {"github-mcp-server", *listed}
        return split_by_servers(name, servers, "-") or (UNKNOWN_SERVER, name)

    def needs_person(self, tool: str, arguments: Body) -> bool:
        return bool(arguments.get("requestSandboxBypass"))

    def takes_edits(self, phase: HookPhase, body: Body) -> bool:
        return bool(body["tool_name"] != PATCH_TOOL)  # a patch is text, and an edit is an object

    def failure(self, body: Body) -> str | None:
        has_failed = body["hook_event_name"] == "PostToolUseFailure"
        return str(body.get("error") or "it gave no reason") if has_failed else None

    def allow(self, phase: HookPhase, edited: Body | None) -> Body:
        # An "allow" would overrule the user's own --deny-tool, so Copilot goes on to its checks.
        return {} if edited is None else hook_output("PreToolUse", updatedInput=edited)

    def deny(self, phase: HookPhase, reason: str) -> Body:
        return standard_denial(phase, reason)

    def tell_model(self, event: str, text: str) -> Body:
        return {"additionalContext": text}

    def is_here(self) -> bool:
        return super().is_here() or (vscode_folder() / "globalStorage/github.copilot-chat").is_dir()

    def folders_in_project(self) -> list[Path]:
        return [project_folders()[0] / ".github"]

    def settings_file(self, *, project: bool) -> Path:
        folder = self.folders_in_project()[0] if project else self.user_folder()
        return folder / self.user_file

    def mcp_file(self) -> Path:
        return self.user_folder() / "mcp-config.json"

    def hook_entry(self, command: Command, timeout: int, *, decides: bool) -> Body:
        # The CLI's name for the timeout is the first, and VS Code's is the second.
        return {"type": "command", "command": command, "timeoutSec": timeout, "timeout": timeout}

    def hook_files(self) -> list[Path]:
        managed = sorted(self.managed_folder().glob("policy.d/*.json"))
        return [*self.user_and_project_files(), *managed]

    def obstacles(self, installation: Installation) -> Iterator[str]:
        path = installation.path
        if path.is_relative_to(self.managed_folder()):
            return
        for file in (path, *self._cli_settings()):
            settings = installation.settings.get(file) or _read(file)
            if dig(settings, "disableAllHooks") is True:
                yield f'{file} turns its hooks off. Remove "disableAllHooks"'
        is_users = path.is_relative_to(self.user_folder())
        place = "~/.copilot/hooks" if is_users else ".github/hooks"
        for file in _vscode_settings():
            for keys in (("chat.useHooks",), ("chat.hookFilesLocations", place)):
                if dig(_read(file), *keys) is False:
                    yield f'for VS Code, {file} turns these hooks off. Remove "{keys[-1]}"'

    def rule_files(self) -> list[Path]:
        approvals = self.user_folder() / "permissions-config.json"
        return [approvals, self._cli_settings()[0], *_vscode_settings()]

    def own_rules(self, file: Path, text: str) -> Iterator[OwnRule]:
        settings = read_json(file, text)
        for folder, location in items_at(settings, "locations"):
            approvals = dig(location, "tool_approvals")
            for approval in approvals if isinstance(approvals, list) else ():
                for written, keys in _approved(approval):
                    yield OwnRule(f"{written} in {folder}", "allow", keys, Path(folder))
        for name, effect in _URL_LISTS.items():
            for url in texts_at(settings, name):
                yield OwnRule(f"url({url})", effect, _url_keys(url, effect))
        project = file.parent.parent if file.parent.name == ".vscode" else None
        for prefix, is_allowed in items_at(settings, "chat.tools.terminal.autoApprove"):
            is_plain = isinstance(is_allowed, bool) and re.fullmatch(r"[^/*][^*]*", prefix)
            rule = {"tool": [CopilotInVSCode.shell_tool], "command": [f"{prefix} *"]}
            yield OwnRule(
                prefix, "allow" if is_allowed else "ask", rule if is_plain else None, project
            )

    def _cli_settings(self) -> list[Path]:
        """The user's file, and then the project's."""
        in_project = self.folders_in_project()[0] / "copilot"
        names = ("settings.json", "settings.local.json")
        return [self.user_folder() / names[0], *(in_project / name for name in names)]


class CopilotInVSCode(CodingAgent):
    name = Copilot.name
    title = "Copilot in VS Code"
    events: ClassVar = {"PreToolUse": HookPhase.BEFORE, "PostToolUse": HookPhase.AFTER}
    project_variable = None
    shell_tool = "run_in_terminal"
    remarks = ("explanation", "goal")
    dialogs = (
        *("vscode_askQuestions", "vscode_reviewPlan", "vscode_get_confirmation"),
        *("vscode_get_confirmation_with_options", "vscode_get_terminal_confirmation"),
    )
    harmless = (
        *("manage_todo_list", "tool_search", "switch_agent", "task_complete", "get_vscode_api"),
        *("runSubagent", "search_subagent", "explore_subagent", "execution_subagent"),
        *("get_terminal_output", "kill_terminal", "get_task_output", "testFailure"),
    )

    def tool(self, body: Body) -> tuple[str | None, str]:
        # What follows `mcp_` starts with a shortened name that the server has given itself.
        name = body["tool_name"]
        return (UNKNOWN_SERVER, name[4:]) if name.startswith("mcp_") else (None, name)

    def needs_person(self, tool: str, arguments: Body) -> bool:
        return any(map(arguments.get, ("requestUnsandboxedExecution", "requestAllowNetwork")))

    def takes_edits(self, phase: HookPhase, body: Body) -> bool:
        return False  # If an edit does not fit the tool's schema, VS Code runs the original.

    def failure(self, body: Body) -> str | None:
        return None  # no hook follows a tool that has failed

    def allow(self, phase: HookPhase, edited: Body | None) -> Body:
        return hook_output("PreToolUse", permissionDecision="allow")

    def deny(self, phase: HookPhase, reason: str) -> Body:
        return standard_denial(phase, reason)


def _approved(approval: Any) -> Iterator[tuple[str, RuleKeys | None]]:
    """What one of the CLI's saved approvals allows, in its own words and in Sayso's."""
    match kind := text_at(approval, "kind"):
        case "commands":
            for command in texts_at(approval, "commandIdentifiers"):
                keys = {"tool": [Copilot.shell_tool], "command": [command_pattern(command)]}
                yield f"shell({command})", None if "*" in command.removesuffix(":*") else keys
        case "read" | "write":
            yield kind, {"tool": READING if kind == "read" else [*EDITING, PATCH_TOOL]}
        case "mcp":
            server, tool = text_at(approval, "serverName"), text_at(approval, "toolName")
            yield f"{server}({tool})", {"server": [server], "tool": [tool or "*"]}
        case _:
            yield kind, None


def _url_keys(url: str, effect: Effect) -> RuleKeys | None:
    """Copilot takes a bare domain for HTTPS. A denial is widened to both schemes."""
    scheme, _, domain = url.removesuffix("/").rpartition("://")
    if scheme not in ("", "http", "https"):
        return None
    return fetch_keys(["WebFetch"], domain, (scheme or "https") if effect == "allow" else "https?")


def vscode_folder() -> Path:
    return apps_folder() / "Code/User"


def _vscode_settings() -> list[Path]:
    in_project = (folder / ".vscode" for folder in project_folders())
    return [folder / "settings.json" for folder in (vscode_folder(), *in_project)]


def _read(file: Path) -> Any:
    """Copilot takes no setting from a file that it can't read."""
    with suppress(OSError, UnicodeError, InvalidInput):
        return read_json(file, decode(file.read_bytes()))
    return None
