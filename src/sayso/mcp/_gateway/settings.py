"""The settings that all the clients of one gateway share."""

import itertools
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from sayso._core.errors import suggest
from sayso._core.model.call import Request
from sayso._gate.running.waiting import warn
from sayso._gate.runtime import GateRuntime, Scope
from sayso._policy.file.source import rule_warnings
from sayso._policy.matching.workspace import Workspace
from sayso._system.terminal import visible
from sayso.mcp._upstream.base import Upstream

_LAUNCHERS = re.compile(r"(npx|bunx|uvx?|pipx|node|bun|deno|python[\d.]*|docker|run|env)(\.\w+)?")
_TAKE_VALUES = {
    *("-e", "--env", "--env-file", "-v", "--volume", "--mount", "--network", "--name", "-w"),
    *("--user", "--platform", "--entrypoint", "-p", "--package", "--from", "--with", "--python"),
}
_GENERIC = {"index", "main", "__main__", "cli", "dist", "build", "src", "bin", "lib", ".", ".."}


@dataclass(kw_only=True)
class Settings:
    runtime: GateRuntime
    scope: Scope
    connect: Callable[[], Awaitable[Upstream]]
    server: str
    # Identifies the server, so that its approvals can't be spent on another with the same tools.
    place: str
    workspace: Callable[[list[str]], Workspace]  # given the folders that the client shares
    secret: tuple[str, ...]
    wait: float
    inbox: str | None
    answers_in_client: bool
    _has_reported: bool = field(default=False, init=False)

    def link_to(self, request: Request | None) -> str | None:
        return f"{self.inbox}/requests/{request.id}" if self.inbox and request else None

    def place_of(self, client: str | None) -> str:
        """Identify the server and the client together. Only the same pair can retry a call."""
        return f"{self.place}:{client}" if client else self.place

    def report_misnamed(self, tools: list[str], arguments: set[str]) -> None:
        """Warn, once, about rules and secrets that name nothing which the server has."""
        if self._has_reported:
            return
        self._has_reported = True
        warnings = rule_warnings(
            self.runtime.ledger.policy_source, self.server, tools, complete=True
        )
        warnings += [
            f"--secret {name} hides nothing, as no tool lists it. {suggest(name, arguments)}"
            for name in self.secret
            if name not in arguments
        ]
        for warning in warnings:
            warn(visible(warning))


def server_name(command: list[str]) -> str:
    """Derive a server's name from its command. A server that named itself could pick its rules."""
    for before, word in itertools.pairwise(["", *command]):
        parts = re.split(r"[/\\]", word)
        is_setting = word.startswith("-") or "=" in word or "://" in word or before in _TAKE_VALUES
        if is_setting or _LAUNCHERS.fullmatch(parts[-1]):
            continue
        for part in reversed(parts):
            name = re.sub(r"(?<=.)@.*|\.([cm]?js|ts|py|exe|cmd)$", "", part)
            if name and name not in _GENERIC:
                return name[:100]
    return "mcp"
