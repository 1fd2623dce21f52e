"""What each coding agent calls its events and tools, and how it wants to be answered."""

from enum import Enum
from typing import Any, ClassVar

from sayso._core.mcp_names import server_and_tool
from sayso._policy import UNKNOWN_SERVER

Body = dict[str, Any]


class Step(Enum):
    BEFORE = "before"  # any tool
    SKILL = "skill"  # a command in a skill's text, which runs as the skill is loaded
    PROMPT = "prompt"  # the host is about to ask its own user
    AFTER = "after"


class Host:
    """Claude Code, whose dialect the others started from."""

    name = "claude-code"
    title = "Claude Code"
    events: ClassVar[dict[str, Step]] = {
        "PreToolUse": Step.BEFORE,
        "PreSkillShellCommand": Step.SKILL,
        "PermissionRequest": Step.PROMPT,
        "PostToolUse": Step.AFTER,
        "PostToolUseFailure": Step.AFTER,
    }
    project_variable: str | None = "CLAUDE_PROJECT_DIR"
    shell = "Bash"
    # Whether its prompt asks for more than the call showed, so that no earlier yes covers it.
    prompt_escalates = False
    # These are questions to the host's own user. A hook's yes would answer them.
    dialogs: tuple[str, ...] = ("AskUserQuestion", "ExitPlanMode")
    # These act only within the conversation, or through other tools, which are gated.
    harmless: tuple[str, ...] = (
        *("Agent", "Task", "ToolSearch", "StructuredOutput", "EnterPlanMode", "TodoWrite"),
        *("TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput"),
    )

    def tool(self, body: Body) -> tuple[str | None, str]:
        """The tool's MCP server, if it has one, and its own name."""
        return server_and_tool(body["tool_name"], _member(body, "mcp_server", "name"))

    def takes_edits(self, step: Step, body: Body) -> bool:
        return step is not Step.SKILL

    def has_posix_shell(self, body: Body) -> bool | None:
        """None leaves it to the platform. On Windows, Claude Code's Bash is Git's."""
        # Copilot runs these hooks too, and calls PowerShell `Bash`. It sends no mode.
        return True if body["tool_name"] == "Bash" and "permission_mode" in body else None

    def failure(self, body: Body) -> str | None:
        if body["hook_event_name"] == "PostToolUseFailure":
            return str(body.get("error") or "it gave no reason")
        return _reported_error(body)

    def allow(self, step: Step, edited: Body | None) -> Body:
        if step is Step.SKILL:  # Claude Code has agreed already, and this hook can only object
            return {}
        edit = {} if edited is None else {"updatedInput": edited}
        if step is Step.PROMPT:
            return _specific("PermissionRequest", decision={"behavior": "allow", **edit})
        return _specific("PreToolUse", permissionDecision="allow", **edit)

    def deny(self, step: Step, reason: str) -> Body:
        if step is Step.PROMPT:
            return _specific("PermissionRequest", decision={"behavior": "deny", "message": reason})
        event = "PreSkillShellCommand" if step is Step.SKILL else "PreToolUse"
        return _specific(event, permissionDecision="deny", permissionDecisionReason=reason)

    def tell_model(self, event: str, text: str) -> Body:
        return _specific(event, additionalContext=text)


class _Codex(Host):
    name = "codex"
    title = "Codex"
    events: ClassVar[dict[str, Step]] = {
        "PreToolUse": Step.BEFORE,
        "PermissionRequest": Step.PROMPT,
        "PostToolUse": Step.AFTER,
    }
    project_variable = None
    prompt_escalates = True
    dialogs = ("request_user_input", "request_user_input_async")
    # It puts a tool's namespace in front of its name, with nothing between them.
    harmless = (
        *("update_plan", "tool_search", "spawn_agent", "wait_agent", "close_agent", "clocksleep"),
        *(f"collaboration{verb}_agent" for verb in ("spawn", "wait", "close", "interrupt", "stop")),
        *("collaborationsend_message", "collaborationfollowup_task", "collaborationlist_agents"),
    )

    def has_posix_shell(self, body: Body) -> bool | None:
        return None

    def takes_edits(self, step: Step, body: Body) -> bool:
        name = body["tool_name"]
        return step is Step.BEFORE and (name in ("Bash", "apply_patch") or name.startswith("mcp__"))

    def allow(self, step: Step, edited: Body | None) -> Body:
        # Before a tool, it counts a bare "allow" as a hook's failure.
        return {} if step is Step.BEFORE and edited is None else super().allow(step, edited)


class _Gemini(Host):
    name = "gemini"
    title = "Gemini CLI"
    events: ClassVar[dict[str, Step]] = {"BeforeTool": Step.BEFORE, "AfterTool": Step.AFTER}
    project_variable = "GEMINI_PROJECT_DIR"
    shell = "run_shell_command"
    dialogs = ("ask_user", "exit_plan_mode")
    harmless = (
        *("write_todos", "update_topic", "enter_plan_mode", "get_internal_docs"),
        *("invoke_agent", "complete_task"),
    )

    def tool(self, body: Body) -> tuple[str | None, str]:
        server, name = (_member(body, "mcp_context", key) for key in ("server_name", "tool_name"))
        return (server, name) if server and name else (None, body["tool_name"])

    def allow(self, step: Step, edited: Body | None) -> Body:
        edit = {} if edited is None else _specific("BeforeTool", tool_input=edited)
        return {"decision": "allow", **edit}

    def deny(self, step: Step, reason: str) -> Body:
        return {"decision": "deny", "reason": reason}


class _Cursor(Host):
    """It runs the hooks in Claude Code's settings, with its own events and tools."""

    name = "cursor"
    title = "Cursor"
    events: ClassVar[dict[str, Step]] = {
        "preToolUse": Step.BEFORE,
        "postToolUse": Step.AFTER,
        "postToolUseFailure": Step.AFTER,
    }
    project_variable = "CURSOR_PROJECT_DIR"
    shell = "Shell"
    dialogs = ("AskQuestion",)
    harmless = ("Task", "TodoWrite")

    def tool(self, body: Body) -> tuple[str | None, str]:
        name = body["tool_name"]
        return (UNKNOWN_SERVER, name[4:]) if name.startswith("MCP:") else (None, name)

    def takes_edits(self, step: Step, body: Body) -> bool:
        return False  # if it ignored an edit, the original would run

    def has_posix_shell(self, body: Body) -> bool | None:
        return None

    def failure(self, body: Body) -> str | None:
        has_failed = body["hook_event_name"] == "postToolUseFailure"
        return str(body.get("error_message") or "it gave no reason") if has_failed else None

    def allow(self, step: Step, edited: Body | None) -> Body:
        return {"permission": "allow"}

    def deny(self, step: Step, reason: str) -> Body:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}


HOSTS = {host.name: host for host in (Host(), _Codex(), _Gemini())}


def sender_of(event: str, installed_for: Host) -> Host:
    is_cursor = installed_for.name == "claude-code" and event in _Cursor.events
    return _Cursor() if is_cursor else installed_for


def _specific(event: str, **fields: Any) -> Body:
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def _member(body: Body, outer: str, inner: str) -> str:
    value = body[outer].get(inner) if isinstance(body.get(outer), dict) else None
    return value if isinstance(value, str) else ""


def _reported_error(body: Body) -> str | None:
    """Gemini's own form, or MCP's."""
    response = body.get("tool_response")
    if not isinstance(response, dict):
        return None
    if "llmContent" in response and response.get("error"):
        return _member(response, "error", "message") or str(response["error"])
    return str(response.get("content")) if response.get("isError") is True else None
