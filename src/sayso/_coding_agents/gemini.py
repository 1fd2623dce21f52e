"""Gemini CLI."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from sayso._core.model.call import Effect
from sayso._system.settings import env
from sayso._system.toml import Table, is_table_array, parse_toml

from .base import (
    Body,
    Command,
    HookPhase,
    InstallableAgent,
    Installation,
    OwnRule,
    RuleKeys,
    dig,
    hook_output,
    mcp_error,
    read_json,
    text_at,
    texts_at,
    tool_and_detail,
)

_LISTS: dict[str, Effect] = {"allowed": "allow", "confirmationRequired": "ask", "exclude": "deny"}
_DECISIONS: dict[str, Effect] = {"allow": "allow", "ask_user": "ask", "deny": "deny"}
_SELECTORS = ("toolName", "mcpName", "commandPrefix")
_UNDERSTOOD = {*_SELECTORS, "decision", "priority", "denyMessage", "deny_message"}


class Gemini(InstallableAgent):
    name = "gemini"
    title = "Gemini CLI"
    events: ClassVar = {"BeforeTool": HookPhase.BEFORE, "AfterTool": HookPhase.AFTER}
    project_variable = "GEMINI_PROJECT_DIR"
    commands_run_in_powershell = True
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
    merges_copies = True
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

    def hook_entry(self, command: Command, timeout: int, *, decides: bool) -> Body:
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

    def rule_files(self) -> list[Path]:
        return [*self.user_and_project_files(), *sorted(self.user_folder().glob("policies/*.toml"))]

    def own_rules(self, file: Path, text: str) -> Iterator[OwnRule]:
        if file.suffix == ".toml":
            tables = parse_toml(text, str(file)).get("rule")
            yield from _policy_rules(tables if is_table_array(tables) else [])
            return
        settings = read_json(file, text)
        for name, effect in _LISTS.items():
            for rule in texts_at(settings, "tools", name):
                tool, prefix = tool_and_detail(rule)
                yield OwnRule(
                    rule, effect, _keys_of({"toolName": tool, "commandPrefix": prefix or []})
                )


def _policy_rules(tables: list[Table]) -> Iterator[OwnRule]:
    for table in tables:
        written = ", ".join(f"{key} = {value!r}" for key, value in table.items())
        effect = _DECISIONS.get(text_at(table, "decision"))
        is_overruled = any(_overrules(other, table) for other in tables)
        is_plain = effect is not None and table.keys() <= _UNDERSTOOD and not is_overruled
        yield OwnRule(written, effect or "ask", _keys_of(table) if is_plain else None)


def _overrules(allow: Table, other: Table) -> bool:
    """In Gemini, an allow of higher priority makes an exception to a wider deny. Not in Sayso."""
    ranks = [
        rank if isinstance(rank := each.get("priority"), int) else 0 for each in (allow, other)
    ]
    if allow.get("decision") != "allow" or other.get("decision") == "allow" or ranks[0] <= ranks[1]:
        return False
    narrow, wide = _keys_of(allow) or {}, _keys_of(other) or {}
    return all(
        any(name.startswith(glob.rstrip("* ")) for name in narrow.get(key, [""]) for glob in globs)
        for key, globs in wide.items()
    )


def _keys_of(rule: Table) -> RuleKeys | None:
    tools, servers, prefixes = (texts_at(rule, key) for key in _SELECTORS)
    if prefixes:
        is_shell = not servers and set(tools) <= {Gemini.shell_tool, "ShellTool"}
        commands = [f"{prefix.strip()} *" for prefix in prefixes]
        return {"tool": [Gemini.shell_tool], "command": commands} if is_shell else None
    if servers:
        return {"server": servers, "tool": tools or ["*"]}
    # A name such as `mcp_server_tool` does not say where the server's name ends.
    return {"tool": tools} if tools and not any(tool.startswith("mcp_") for tool in tools) else None
