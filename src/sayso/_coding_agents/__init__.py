"""Gating the tools of coding agents, such as Claude Code, through their hooks.

- `base.py` says what Sayso must know about an agent. Each agent then has one file.
- `hook/` is the short process that an agent starts before and after each tool.
- `background.py` lets an agent go on before the hook after a tool has ended. It must start
  quickly, so this file imports nothing.
- `install/` puts the hooks, or the MCP gateway, into other programs' settings.

To add an agent, subclass `InstallableAgent` in a new file and list it in `registry.py`.
The policy must also learn its tools and files. docs/architecture.md lists those steps.
"""
