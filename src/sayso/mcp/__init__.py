"""The MCP gateway behind `sayso mcp`. It has no public Python names."""
