"""Gating MCP tools: the `sayso mcp` gateway, `add_tools` for Python clients, and `Confirmations`.

A message goes from a client through `_downstream/`, `_gateway/` and `_upstream/` to the real
server. `_wire/` parses and edits messages. Start reading at `_gateway/gateway.py`.

The gateway must never pass on a message that a server could read as an ungated tool call. It must
never re-encode a message that it only relays, since that could round a number.
"""

from ._client import add_tools
from ._confirmations import Confirmations

__all__ = ["Confirmations", "add_tools"]
