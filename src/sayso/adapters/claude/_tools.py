"""Turning Claude Code's tools into Sayso's."""

import fnmatch
import inspect
from pathlib import Path
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions
from mcp import Client

from sayso._core.errors import InvalidInput
from sayso._core.mcp_names import server_and_tool, spelt
from sayso._policy.matching.workspace import ELSEWHERE, Workspace, server_workspace
from sayso._system.settings import env
from sayso.adapters._bridge import Bridge
from sayso.adapters._catalog import FrameworkTool

# These tools act only within the conversation, or through other tools, which are gated.
_HARMLESS = ("Agent", "Task", "ToolSearch", "TodoWrite", "StructuredOutput", "AskUserQuestion")


class Tools:
    def __init__(self, bridge: Bridge, options: ClaudeAgentOptions) -> None:
        self._catalog = bridge.catalog
        self._allowed = [rule for rule in options.allowed_tools if is_whole_tool(rule)]
        servers = options.mcp_servers if isinstance(options.mcp_servers, dict) else {}
        self._servers = {spelt(name): config for name, config in servers.items()}
        _refuse_name_clashes("servers", list(servers))
        self._project = str(Path(options.cwd or ".").absolute())
        self._listings: dict[str, dict[str, Any]] = {}

    async def of(self, event: Any, flag: bool | None) -> FrameworkTool:
        """The tool of an event. `flag` is whether a hook or a permission rule wants to ask."""
        server, name = _server_and_name(event)
        listed = (await self._listing(server)).get(name) if server else None
        tool = self._catalog.tool(
            name,
            listed and listed.input_schema,
            listed and listed.description,
            origin="hook",
            server=server,
            functions=_functions_of(self._servers[server], listed.name)
            if server and listed
            else [],
        )
        # Only in-process servers are listed, so the app wrote this hint itself and can be trusted.
        is_read_only = getattr(listed and listed.annotations, "read_only_hint", None) is True
        is_free = is_read_only or self.needs_no_prompt(event)
        flag = False if flag is None and is_free else flag
        return tool.for_call(tool.body, flag=flag, workspace=self._workspace(event, server))

    def needs_no_prompt(self, event: Any) -> bool:
        name = event["tool_name"]
        return is_harmless(name, event["tool_input"]) or self._is_allowed(name)

    def is_in_process(self, event: Any) -> bool:
        """Whether the event's tool is on an MCP server in this process."""
        return bool(self._listings.get(_server_and_name(event)[0] or ""))

    async def is_missing(self, event: Any) -> bool:
        server, name = _server_and_name(event)
        listing = await self._listing(server) if server else {}
        return bool(listing) and name not in listing

    def _workspace(self, event: Any, server: str | None) -> Workspace | None:
        if server is None:
            return Workspace.at(event["cwd"], env("SAYSO_PROJECT") or self._project)
        config: Any = self._servers.get(server, {})
        if config.get("type") == "sdk":
            return None  # use this process's own workspace
        if "command" not in config:
            return ELSEWHERE
        return server_workspace([config["command"], *config.get("args", ())], [self._project])

    def _is_allowed(self, name: str) -> bool:
        return any(
            name == rule or (rule.startswith("mcp__") and _is_on_server(name, rule))
            for rule in self._allowed
        )

    async def _listing(self, server: str) -> dict[str, Any]:
        """A server's tools by name. Hooks get no schemas, so only in-process servers have any."""
        if server not in self._listings:
            config: Any = self._servers.get(server, {})
            listed = []
            if config.get("type") == "sdk":
                async with Client(config["instance"]) as client:
                    listed = (await client.list_tools()).tools
            _refuse_name_clashes("tools", [tool.name for tool in listed])
            self._listings[server] = {spelt(tool.name): tool for tool in listed}
        return self._listings[server]


def _functions_of(config: Any, name: str) -> list[Any]:
    """A tool's handler, and the functions that it closes over, which often do the real work."""
    handler = _handler_of(config, name)
    captured = inspect.getclosurevars(handler).nonlocals if inspect.isfunction(handler) else {}
    return [handler, *filter(inspect.isroutine, captured.values())]


def _handler_of(config: Any, name: str) -> Any:
    """A tool's handler. The SDK keeps it in closures, and other servers have one for all tools."""
    handler = config["instance"].get_request_handler("tools/call").handler
    if not getattr(handler, "__module__", "").startswith("claude_agent_sdk"):
        return handler
    run_tool = inspect.getclosurevars(handler).nonlocals["run_tool"]
    return inspect.getclosurevars(run_tool).nonlocals["tools_by_name"][name].handler


def is_harmless(name: str, given: Any) -> bool:
    """Whether a call needs no approval by default.

    An isolated subagent does, because it gets a new worktree or runs on a machine with no gate.
    """
    return name in _HARMLESS and not (isinstance(given, dict) and given.get("isolation"))


def _refuse_name_clashes(what: str, names: list[str]) -> None:
    """Refuse names that Claude Code spells alike, as the gate could judge one and run the other."""
    seen: dict[str, str] = {}
    for name in names:
        if spelt(name) in seen:
            raise InvalidInput(
                f"Claude Code can't tell the {what} {seen[spelt(name)]!r} and {name!r} apart. "
                "Rename one."
            )
        seen[spelt(name)] = name


def _server_and_name(event: Any) -> tuple[str | None, str]:
    name, server = event["tool_name"], (event.get("mcp_server") or {}).get("name")
    return server_and_tool(name, server) if name.startswith("mcp__") else (server, name)


def is_whole_tool(rule: str) -> bool:
    """Whether a permission rule covers all of a tool's calls, unlike `Bash(git *)`."""
    return "(" not in rule


def _is_on_server(name: str, rule: str) -> bool:
    server, _, pattern = rule.removeprefix("mcp__").partition("__")
    prefix = f"mcp__{server}__"
    return name.startswith(prefix) and fnmatch.fnmatchcase(name[len(prefix) :], pattern or "*")
