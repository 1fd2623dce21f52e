"""Checking and recording a call as it reaches an MCP server in this process."""

import copy
import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions
from mcp.server import Server

from sayso._core.errors import InvalidInput, describe
from sayso._core.mcp_names import spelt
from sayso._core.values import deep_copy
from sayso._gate.flow import Flow
from sayso.adapters._bridge import Forwarded
from sayso.mcp._wire.jsonrpc import model_as_json

from ._running import Runs

_USE_ID = "claudecode/toolUseId"

Result = dict[str, Any]


def watched(options: ClaudeAgentOptions, runs: Runs) -> dict[str, Any]:
    """A filtered copy of each in-process server. The originals may also serve ungated agents."""
    servers: dict[str, Any] = options.mcp_servers if isinstance(options.mcp_servers, dict) else {}
    copies = {}
    for name, config in servers.items():
        if config.get("type") == "sdk":
            if not isinstance(config.get("instance"), Server):
                raise InvalidInput(
                    f"The server {name!r} must come from create_sdk_mcp_server, or its instance "
                    "must be an mcp.server.Server."
                )
            server = copy.copy(config["instance"])
            server.middleware = [_CallFilter(name, runs), *server.middleware]
            copies[name] = config | {"instance": server}
    return copies


def all_but(servers: dict[str, Any]) -> str | None:
    """A hook matcher for every tool except those that are surely on one of these servers."""
    return f"^(?!mcp__({'|'.join(map(spelt, servers))})__(?!_|.*__))" if servers else None


class _CallFilter:
    """Middleware that lets each approved call through once, with the approved arguments."""

    def __init__(self, server: str, runs: Runs) -> None:
        self._prefix = f"mcp__{spelt(server)}__"
        self._runs = runs

    async def __call__(self, context: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
        if context.method != "tools/call":
            return await call_next(context)
        name, given = context.params["name"], context.params.get("arguments") or {}
        use = (context.params.get("_meta") or {}).get(_USE_ID)
        run = self._runs.arrive(self._prefix + spelt(name), use, given)
        if run is None:
            return _refusal(f"{name} did not run: it missed the gate.")
        if not run.is_for(given):
            reason = "something changed its arguments after the gate"
            self._runs.end(run, run.sent.ended("cancelled", reason))
            return _refusal(f"{name} did not run: {reason}.")
        try:
            exact = {**context.params, "arguments": deep_copy(run.sent.arguments)}
            with run.preapproval():
                answer = await call_next(dataclasses.replace(context, params=exact))
        except BaseException as error:
            outcome = "failed" if isinstance(error, Exception) else "unknown"
            self._runs.end(run, run.sent.ended(outcome, describe(error)))
            raise
        # The app's own middleware may return a result object in place of a dict.
        result: Result = (
            (answer or {}) if isinstance(answer, dict | None) else model_as_json(answer)
        )
        self._runs.end(run, _ending(run.sent, result))
        if notice := run.take_notice():
            return result | {"content": [_text(notice), *result.get("content", ())]}
        return answer


def _ending(sent: Forwarded, result: Result) -> Flow[None]:
    content = result.get("content", [])
    if result.get("isError"):
        return sent.ended("failed", "\n".join(block.get("text", "") for block in content))
    return sent.succeeded(result.get("structuredContent", content))


def _refusal(text: str) -> Result:
    return {"content": [_text(text)], "isError": True}


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
