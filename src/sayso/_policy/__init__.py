"""The operator's rules: reading the file, and judging a call by it."""

UNKNOWN_SERVER = "(unknown)"  # Cursor does not tell a hook whose MCP tool it calls
