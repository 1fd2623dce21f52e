"""MCP: gating a client's tools from Python, and confirmations for authors of servers."""

from ._client import add_tools
from ._confirmations import Confirmations

__all__ = ["Confirmations", "add_tools"]
