"""Coding agents' hooks, and wrapping a client's MCP servers."""

from . import AddCommand


def declare(add: AddCommand) -> None:
    pass
