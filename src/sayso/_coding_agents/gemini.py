"""Gemini CLI."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from sayso._system.settings import env

from .base import (
    Body,
    HookPhase,
    InstallableAgent,
    Installation,
    dig,
    hook_output,
    mcp_error,
    text_at,
)


class Gemini(InstallableAgent):
    name = "gemini"
    title = "Gemini CLI"
    events: ClassVar = {"BeforeTool": HookPhase.BEFORE, "AfterTool": HookPhase.AFTER}
    project_variable = "GEMINI_PROJECT_DIR"
    shell_tool = "run_shell_command"
    dialogs = ("ask_user", "exit_plan_mode")
    harmless = (
        *("write_todos", "update_topic", "enter_plan_mode", "get_internal_docs"),
        *("invoke_agent", "complete_task"),
    )

    folder_name = ".gemini"
    folder_variable = "GEMINI_CLI_HOME"
    user_file = project_file = "settings.json"
    managed_folders: ClassVar = {
        "darwin": "/Library/Application Support/GeminiCli",
        "win32": "C:/ProgramData/gemini-cli",
        "linux": "/etc/gemini-cli",
    }
    hooks_run_in_powershell = True
    after_install = "Start Gemini CLI again. It goes on showing its own prompts, after Sayso's."

    def tool(self, body: Body) -> tuple[str | None, str]:
        server, name = (text_at(body, "mcp_context", key) for key in ("server_name", "tool_name"))
        return (server, name) if server and name else (None, body["tool_name"])

    def takes_edits(self, phase: HookPhase, body: Body) -> bool:
        return True

    def failure(self, body: Body) -> str | None:
        response = body.get("tool_response")
        if (error := dig(response, "error")) and "llmContent" in body["tool_response"]:
            return text_at(error, "message") or str(error)
        return mcp_error(body)

    def allow(self, phase: HookPhase, edited: Body | None) -> Body:
        edit = {} if edited is None else hook_output("BeforeTool", tool_input=edited)
        return {"decision": "allow", **edit}

    def deny(self, phase: HookPhase, reason: str) -> Body:
        return {"decision": "deny", "reason": reason}

    def user_folder(self) -> Path:
        # Gemini's variable stands for the home folder, not for the folder inside it.
        return Path(env(self.folder_variable) or Path.home(), self.folder_name).absolute()

    def hook_entry(self, command: str, timeout: int, *, decides: bool) -> Body:
        return {"type": "command", "command": command, "timeout": timeout * 1000, "name": "sayso"}

    def hook_files(self) -> list[Path]:
        system = Path(
            env("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or self.managed_folder() / "settings.json"
        )
        defaults = env("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.parent / "system-defaults.json"
        return [Path(defaults), *self.user_and_project_files(), system]

    def obstacles(self, installation: Installation) -> Iterator[str]:
        switches = [
            (file, is_on)
            for file, settings in installation.settings.items()
            if (is_on := dig(settings, "hooksConfig", "enabled")) is not None
        ]
        for file, is_on in switches[-1:]:  # The last switch overrides the others.
            if not is_on:
                yield f'{file} turns all hooks off. Remove "enabled" from its "hooksConfig"'
        for file, settings in installation.settings.items():
            if isinstance(off := dig(settings, "hooksConfig", "disabled"), list) and "sayso" in off:
                yield f'{file} turns Sayso\'s hooks off. Remove "sayso" from "disabled" there'
