"""OpenAI's Codex."""

import hashlib
import itertools
import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from sayso._core.errors import InvalidInput
from sayso._core.known_tools import each
from sayso._core.mcp_names import server_and_tool
from sayso._core.model.call import Effect

from .base import (
    STATUS_MESSAGE,
    Body,
    Command,
    HookPhase,
    InstallableAgent,
    Installation,
    OwnRule,
    dig,
    hook_output,
    mcp_error,
    read_toml,
    standard_denial,
    text_at,
)

# Codex notes its trust in a hook under these names of the events.
_TRUST_NAMES = {"PreToolUse": "pre_tool_use", "PermissionRequest": "permission_request"}
_EFFECTS: dict[str, Effect] = {"allow": "allow", "prompt": "ask", "forbidden": "deny"}
_MOST_COMMANDS = 100  # that one rule's alternatives may stand for

# Quoted text that is only text to PowerShell, and a command or an option to cmd.exe or bash.
_LIVE_IN_OTHER_SHELLS = r"""(?s)'.*([&|<>"]|\s-)|"-|".*\\"\Z"""


class Codex(InstallableAgent):
    name = "codex"
    title = "Codex"
    events: ClassVar = {
        "PreToolUse": HookPhase.BEFORE,
        "PermissionRequest": HookPhase.PROMPT,
        "PostToolUse": HookPhase.AFTER,
    }
    project_variable = None
    commands_run_in_powershell = True
    shell_tool = "Bash"
    prompt_escalates = True
    dialogs = ("request_user_input", "request_user_input_async")
    # Codex puts a tool's namespace in front of its name, with nothing between them.
    harmless = (
        *("update_plan", "tool_search", "spawn_agent", "wait_agent", "close_agent", "clocksleep"),
        *(f"collaboration{verb}_agent" for verb in ("spawn", "wait", "close", "interrupt", "stop")),
        *("collaborationsend_message", "collaborationfollowup_task", "collaborationlist_agents"),
    )

    folder_name = ".codex"
    folder_variable = "CODEX_HOME"
    user_file = project_file = "hooks.json"
    config_file = "config.toml"
    managed_folders: ClassVar = {"win32": "C:/ProgramData/OpenAI/Codex", "linux": "/etc/codex"}
    hooks_run_in_powershell = True
    after_install = (
        "Codex SKIPS new and changed hooks until you trust them: start it and enter /hooks."
    )

    def tool(self, body: Body) -> tuple[str | None, str]:
        return server_and_tool(body["tool_name"], text_at(body, "mcp_server", "name"))

    def has_posix_shell(self, body: Body) -> bool | None:
        # The model can ask for another shell, and the event does not say so.
        quoted = re.findall(r"""'[^']*'|"[^"]*\"""", text_at(body, "tool_input", "command") or "")
        is_risky = any(re.match(_LIVE_IN_OTHER_SHELLS, text) for text in quoted)
        return None if is_risky else super().has_posix_shell(body)

    def takes_edits(self, phase: HookPhase, body: Body) -> bool:
        name = body["tool_name"]
        is_editable = name in ("Bash", "apply_patch") or name.startswith("mcp__")
        return phase is HookPhase.BEFORE and is_editable

    def failure(self, body: Body) -> str | None:
        return mcp_error(body)

    def allow(self, phase: HookPhase, edited: Body | None) -> Body:
        if phase is HookPhase.PROMPT:
            return hook_output("PermissionRequest", decision={"behavior": "allow"})
        if edited is None:
            return {}  # Before a tool, Codex counts a bare "allow" as a failure of the hook.
        return hook_output("PreToolUse", permissionDecision="allow", updatedInput=edited)

    def deny(self, phase: HookPhase, reason: str) -> Body:
        return standard_denial(phase, reason)

    def hook_entry(self, command: Command, timeout: int, *, decides: bool) -> Body:
        entry = {"type": "command", "command": command, "timeout": timeout}
        return entry | {"statusMessage": STATUS_MESSAGE} if decides else entry

    def hook_files(self) -> list[Path]:
        return [*self.user_and_project_files(), self.managed_folder() / "hooks.json"]

    def config_files(self) -> list[Path]:
        """The user's `config.toml`, and then the project's."""
        folders = (self.user_folder(), *self.folders_in_project())
        return [folder / self.config_file for folder in folders]

    def obstacles(self, installation: Installation) -> Iterator[str]:
        managed, configs = self.managed_folder(), self.config_files()
        required = managed / "requirements.toml"
        is_exclusive = read_toml(required).get("allow_managed_hooks_only")
        if is_exclusive and not installation.path.is_relative_to(managed):
            yield f"{required} has allow_managed_hooks_only. Ask its administrator to add the hooks"
        switches = [
            (file, key, is_on)
            for file in (
                managed / self.config_file,
                *configs,
                managed / "managed_config.toml",
                required,
            )
            for key in ("codex_hooks", "hooks")
            if (is_on := dig(read_toml(file), "features", key)) is not None
        ]
        for file, key, is_on in switches[-1:]:  # The last switch overrides the others.
            if not is_on:
                yield f"{file} turns all hooks off. Remove {key} = false from its [features]"
        if any(state.get("enabled") is False for state, _ in self._hook_states(installation)):
            yield f"{configs[0]} turns Sayso's hook off. Start Codex and enter /hooks"

    def rule_files(self) -> list[Path]:
        folders = (self.user_folder(), *self.folders_in_project())
        return [file for folder in folders for file in sorted(folder.glob("rules/*.rules"))]

    def own_rules(self, file: Path, text: str) -> Iterator[OwnRule]:
        """The rules are in Starlark, whose syntax is Python's. Only literal values are read."""
        import ast

        try:
            statements = ast.parse(text).body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InvalidInput(f"{file} can't be read: {error}.") from None
        for statement in statements:
            written, effect, commands = ast.unparse(statement), _EFFECTS["allow"], []
            match statement:
                case ast.Expr(ast.Call(ast.Name("prefix_rule"), [], keywords)):
                    with suppress(ValueError, KeyError, TypeError):
                        given = {word.arg: ast.literal_eval(word.value) for word in keywords}
                        effect = _EFFECTS[given.get("decision", "allow")]
                        commands = _commands_of(given["pattern"])
            yield OwnRule(
                written, effect, {"tool": ["Bash"], "command": commands} if commands else None
            )

    def awaits_trust(self, installation: Installation) -> str | None:
        states = self._hook_states(installation)
        is_trusted = all(state.get("trusted_hash") == wanted for state, wanted in states)
        return None if is_trusted else "Start it and enter /hooks."

    def _hook_states(self, installation: Installation) -> Iterator[tuple[Body, str]]:
        """What Codex has noted about each deciding hook, and the hash that it trusts it by."""
        path = installation.path
        if path.is_relative_to(self.managed_folder()):
            return
        states = dig(read_toml(self.config_files()[0]), "hooks", "state")
        for event, group_index, hook_index, group in installation.hooks:
            if not (name := _TRUST_NAMES.get(event)):
                continue
            keys = (f"{file}:{name}:{group_index}:{hook_index}" for file in (path, path.resolve()))
            state = next((s for key in keys if isinstance(s := dig(states, key), dict)), {})
            hook = {"async": False, "timeout": 600} | group["hooks"][hook_index]
            identity = group | {"event_name": name, "hooks": [hook]}
            text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
            yield state, f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def _commands_of(pattern: list[Any]) -> list[str]:
    """Each item of a pattern is a word, or a list of words of which any one will do."""
    choices = itertools.product(*map(each, pattern))
    commands = [
        f"{shlex.join(map(str, words))} *"
        for words in itertools.islice(choices, _MOST_COMMANDS + 1)
    ]
    return commands if pattern and len(commands) <= _MOST_COMMANDS else []
