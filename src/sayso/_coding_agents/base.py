"""What Sayso must know about a coding agent: how its hooks talk, and where its settings are."""

import sys
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from sayso._core.model.call import Effect
from sayso._policy.matching.workspace import repository_of
from sayso._system.settings import env
from sayso._system.text import decode

Body = dict[str, Any]
Command = str | list[str]
RuleKeys = dict[str, list[str]]  # such as `tool`, `command` and `path`

# An agent shows this while it waits for the hook.
STATUS_MESSAGE = "Sayso: checking, or waiting for approval (sayso watch)"


class HookPhase(Enum):
    """When, in the life of one tool use, the agent runs a hook."""

    BEFORE = "before"  # before any tool
    SKILL = "skill"  # before a command in a skill's text, which runs as the skill is loaded
    PROMPT = "prompt"  # when the agent is about to ask its own user
    AFTER = "after"  # after the tool has ended


class CommandForm(Enum):
    """How an agent's settings hold the command of a hook."""

    SCRIPT = "script"  # any text for a shell
    SINGLE = "single"  # one command for a shell, to which the agent attaches the event
    WORDS = "words"  # a program and its arguments, with no shell


class CodingAgent(ABC):
    """How one agent describes a tool use to a hook, and how it wants to be answered."""

    name: ClassVar[str]  # on the command line and in rules
    title: ClassVar[str]  # in messages
    events: ClassVar[dict[str, HookPhase]]
    # The agent puts its project's folder in this variable. Without one, hooks start there.
    project_variable: ClassVar[str | None]
    commands_run_in_powershell: ClassVar[bool] = False  # on Windows, and in no other shell
    shell_tool: ClassVar[str]
    # In these arguments of that tool, the model says in its own words what the command is for.
    remarks: ClassVar[tuple[str, ...]] = ("description",)
    # These tools are questions to the agent's own user. A hook's yes would answer them.
    dialogs: ClassVar[tuple[str, ...]]
    # These tools act only within the conversation, or through other tools, which are gated.
    harmless: ClassVar[tuple[str, ...]]
    # True if the agent's prompt asks for more than the call showed, such as leaving a sandbox.
    # An earlier approval of the call then does not answer the prompt.
    prompt_escalates: ClassVar[bool] = False

    @abstractmethod
    def tool(self, body: Body) -> tuple[str | None, str]:
        """The tool's MCP server, if it has one, and the tool's own name."""

    @abstractmethod
    def takes_edits(self, phase: HookPhase, body: Body) -> bool:
        """Whether the agent would run the arguments that an approver has edited."""

    @abstractmethod
    def failure(self, body: Body) -> str | None:
        """After a tool: why it failed, or None if it succeeded."""

    @abstractmethod
    def allow(self, phase: HookPhase, edited: Body | None) -> Body:
        """The answer that lets the tool run."""

    @abstractmethod
    def deny(self, phase: HookPhase, reason: str) -> Body:
        """The answer that stops the tool."""

    def standard_form(self, body: Body) -> Body:
        """The event with the fields that Claude Code's has, such as `tool_response`."""
        return body

    def needs_person(self, tool: str, arguments: Body) -> bool:
        """Whether a call reaches further than rules can see, such as out of the agent's sandbox."""
        return bool(arguments.get("dangerouslyDisableSandbox"))

    def tell_model(self, event: str, text: str) -> Body:
        """After a tool: the answer that shows `text` to the model."""
        return hook_output(event, additionalContext=text)

    def has_posix_shell(self, body: Body) -> bool | None:
        """True if a shell like bash runs this call, and False if PowerShell does.

        None leaves it to the platform, and on Windows that could be any shell.
        """
        return False if sys.platform == "win32" and self.commands_run_in_powershell else None


class InstalledHook(NamedTuple):
    """One of Sayso's hooks in a settings file. An event has groups, and a group has hooks."""

    event: str
    group_index: int
    hook_index: int
    group: Body


class Installation(NamedTuple):
    """A settings file that holds Sayso's hooks, with the other files that the agent reads."""

    path: Path
    text: str
    hooks: list[InstalledHook]
    settings: dict[Path, Body]  # every file's content; a later file overrides an earlier one


class OwnRule(NamedTuple):
    """One of an agent's own allow, ask or deny rules, in the terms of Sayso's policy."""

    text: str  # as the agent's file has it
    effect: Effect
    keys: RuleKeys | None  # None if Sayso's rules can't say the same
    project: Path | None = None  # where it holds, if the place of its file does not say


class InstallableAgent(CodingAgent):
    """An agent whose settings `sayso hook install` can change and `sayso doctor` can check."""

    folder_name: ClassVar[str]  # in the home folder, and in a project
    folder_variable: ClassVar[str]  # moves the folder out of the home folder
    user_file: ClassVar[str]
    project_file: ClassVar[str]
    # An administrator's settings are in these folders, by `sys.platform`.
    managed_folders: ClassVar[dict[str, str]]
    hooks_run_in_powershell: ClassVar[bool]  # on Windows
    command_form: ClassVar[CommandForm] = CommandForm.SCRIPT
    groups_hooks: ClassVar[bool] = True  # False if an event lists its hooks directly
    escapes_slashes: ClassVar[bool] = False  # True if it takes // in a string for a comment
    file_version: ClassVar[int | None] = None  # the file's "version", if it needs one
    merges_copies: ClassVar[bool] = False  # True if it runs a hook once that two files hold
    after_install: ClassVar[str]  # what the user must still do

    @abstractmethod
    def hook_entry(self, command: Command, timeout: int, *, decides: bool) -> Body:
        """A hook as the settings file holds it. `timeout` is in seconds."""

    @abstractmethod
    def hook_files(self) -> list[Path]:
        """Every file that may hold hooks. A later one overrides an earlier one."""

    @abstractmethod
    def obstacles(self, installation: Installation) -> Iterator[str]:
        """Each setting that keeps the agent from running these hooks, and how to mend it."""

    @abstractmethod
    def rule_files(self) -> list[Path]:
        """Every file that may hold the user's own allow, ask and deny rules."""

    @abstractmethod
    def own_rules(self, file: Path, text: str) -> Iterator[OwnRule]:
        """The rules in one of those files. Raises `InvalidInput` if it can't be read."""

    def awaits_trust(self, installation: Installation) -> str | None:
        """If the agent skips these hooks until its user trusts them: how to do that."""
        return None

    def is_here(self) -> bool:
        """Whether the user seems to have this agent."""
        return self.user_folder().is_dir()

    def user_folder(self) -> Path:
        moved = env(self.folder_variable)
        return Path(moved).absolute() if moved else Path.home() / self.folder_name

    def managed_folder(self) -> Path:
        return Path(self.managed_folders.get(sys.platform, self.managed_folders["linux"]))

    def folders_in_project(self) -> list[Path]:
        folders = (folder / self.folder_name for folder in project_folders())
        return [folder for folder in folders if folder != self.user_folder()]

    def is_in_project(self, file: Path) -> bool:
        return any(file.is_relative_to(folder) for folder in self.folders_in_project())

    def settings_file(self, *, project: bool) -> Path:
        """The file that `sayso hook install` changes."""
        if project:
            return Path.cwd() / self.folder_name / self.project_file
        return self.user_folder() / self.user_file

    def user_and_project_files(self) -> list[Path]:
        names = dict.fromkeys((self.user_file, self.project_file))
        in_project = [folder / name for folder in self.folders_in_project() for name in names]
        return [self.settings_file(project=False), *in_project]


def project_folders() -> list[Path]:
    """The working folder and those above it in its repository, the outermost first."""
    here = Path.cwd()
    top = Path(repository_of(str(here)) or here)
    return [each for each in (*reversed(here.parents), here) if each.is_relative_to(top)]


def apps_folder() -> Path:
    """Where desktop programs keep the user's settings."""
    home = Path.home()
    return {
        "darwin": home / "Library/Application Support",
        "win32": Path(env("APPDATA") or home / "AppData/Roaming"),
    }.get(sys.platform, Path(env("XDG_CONFIG_HOME") or home / ".config"))


def hook_output(event: str, **fields: Any) -> Body:
    """The wrapper that most agents expect around an answer."""
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


def standard_denial(phase: HookPhase, reason: str) -> Body:
    """Claude Code's form of a no, which Codex and Copilot take too."""
    if phase is HookPhase.PROMPT:
        return hook_output("PermissionRequest", decision={"behavior": "deny", "message": reason})
    event = "PreSkillShellCommand" if phase is HookPhase.SKILL else "PreToolUse"
    return hook_output(event, permissionDecision="deny", permissionDecisionReason=reason)


def mcp_error(body: Body) -> str | None:
    """The text of an MCP tool's result, if that result says that the tool failed."""
    is_error = dig(body, "tool_response", "isError") is True
    return str(dig(body, "tool_response", "content")) if is_error else None


def dig(value: Any, *keys: str) -> Any:
    """The value under these keys, or None. Events and settings can have any shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def texts_at(value: Any, *keys: str) -> list[str]:
    """The texts under these keys, which may hold one text or a list of them."""
    found = dig(value, *keys)
    return [
        each for each in (found if isinstance(found, list) else [found]) if isinstance(each, str)
    ]


def items_at(value: Any, *keys: str) -> list[tuple[str, Any]]:
    found = dig(value, *keys)
    return list(found.items()) if isinstance(found, dict) else []


def is_on(value: object) -> bool:
    return str(value).lower() in ("1", "true", "yes", "on")


def tool_and_detail(rule: str) -> tuple[str, str]:
    """The two parts of a rule such as `Bash(npm test)`. The second may be empty."""
    tool, _, rest = rule.strip().partition("(")
    return tool, rest.removesuffix(")").strip()


def read_json(file: Path, text: str) -> Any:
    """Settings may have comments. Raises `InvalidInput`."""
    from .jsonc import Document  # only here, since each hook would pay for it

    return Document(text, str(file)).get(())


def read_toml(path: Path) -> Body:
    """An agent does not start on a file that it can't read, so such a file hides nothing."""
    try:
        return tomllib.loads(decode(path.read_bytes()))
    except (OSError, ValueError):
        return {}
