"""Reading and changing MCP's messages, headers and event streams."""
