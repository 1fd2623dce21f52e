"""Describing a tool, and running its checks in the agent's process. Start with `tool.py`."""
