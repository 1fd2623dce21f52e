"""MCP: gating a client's tools from Python, and confirmations for authors of servers."""

from .client import add_tools
from .confirmations import Confirmations

__all__ = ["Confirmations", "add_tools"]
