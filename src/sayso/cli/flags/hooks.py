"""Coding agents' hooks, and wrapping a client's MCP servers."""

import argparse

from sayso._coding_agents import AGENTS
from sayso._coding_agents.hook import DEFAULT_WAIT

from . import AddCommand, duration

_CLIENTS = "claude-desktop, claude-code, cursor or vscode"


def declare(add: AddCommand) -> None:
    add("hook", "", "gate the tools of Claude Code, Codex or Gemini CLI")
    _hook_installers(add)
    for host, agent in AGENTS.items():
        text = f"answer one hook event of {agent.title}, given as JSON on stdin"
        hook = add(f"hook {host}", "hook:hook", text, json=False)
        hook.set_defaults(host=host)
        hook.add_argument(
            "--wait",
            type=duration,
            default=DEFAULT_WAIT,
            metavar="SECONDS",
            help='how long to hold a call before answering "pending" (default: 45); '
            "the hook's timeout must be 15 seconds longer",
        )
        hook.add_argument("--policy", metavar="FILE", help="default: $SAYSO_POLICY, else your own")
        hook.add_argument("--agent", help=f"the agent's name (default: $SAYSO_AGENT, else {host})")
        hook.add_argument("--user", help="on whose behalf the agent acts")
        hook.add_argument(
            "--token-file", metavar="FILE", help="holds a server's token (default: $SAYSO_TOKEN)"
        )
    _mcp_installers(add)


def _hook_installers(add: AddCommand) -> None:
    install, _ = _pair(
        add,
        "hook",
        "add Sayso's hooks to a coding agent's settings",
        "take Sayso's hooks out of a coding agent's settings",
        ("AGENT", "claude-code, codex or gemini (default: each one that is set up here)"),
    )
    _launch_flags(install, wait=540)
    install.add_argument(
        "--prompts-only",
        action="store_true",
        help="answer only what Claude Code or Codex would itself ask you",
    )


def _mcp_installers(add: AddCommand) -> None:
    install, uninstall = _pair(
        add,
        "mcp",
        "put the gateway in front of the servers in a client's configuration",
        "take the gateway out of a client's configuration",
        ("CLIENT", f"{_CLIENTS} (default: each one that is set up here)"),
    )
    for command in (install, uninstall):
        command.add_argument(
            "--server",
            action="append",
            default=[],
            metavar="NAME",
            help="only this server; may be repeated (default: all)",
        )
    _launch_flags(install, wait=45)


def _pair(
    add: AddCommand, group: str, adding: str, removing: str, target: tuple[str, str]
) -> tuple[argparse.ArgumentParser, argparse.ArgumentParser]:
    install = add(f"{group} install", f"installing:install_{group}", adding, json=False)
    uninstall = add(
        f"{group} uninstall", f"installing:uninstall_{group}", removing, ledger=False, json=False
    )
    for command in (install, uninstall):
        command.add_argument("targets", nargs="*", metavar=target[0], help=target[1])
        where = command.add_mutually_exclusive_group()
        where.add_argument(
            "--project", action="store_true", help="change this folder's file, not your own"
        )
        where.add_argument("--file", help="change this file")
        consent = command.add_mutually_exclusive_group()
        consent.add_argument("-y", "--yes", action="store_true", help="make the change unasked")
        consent.add_argument("--dry-run", action="store_true", help="only show the change")
    return install, uninstall


def _launch_flags(command: argparse.ArgumentParser, *, wait: int) -> None:
    command.add_argument(
        "--policy",
        metavar="FILE",
        help="default: $SAYSO_POLICY, else your own; the starter policy is put there if it is new",
    )
    command.add_argument("--no-starter", action="store_true", help="write no starter policy")
    command.add_argument("--token-file", metavar="FILE", help="holds a server's token for an agent")
    command.add_argument("--agent", help="the agent's name in rules (default: the program's)")
    command.add_argument(
        "--wait",
        type=duration,
        metavar="SECONDS",
        help=f'how long to hold a call before answering "pending" (default: {wait})',
    )
