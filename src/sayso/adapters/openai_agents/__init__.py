"""Sayso for the OpenAI Agents SDK."""

from .._extras import require

require("openai-agents")

from ._agents import gate_agent  # noqa: E402

__all__ = ["gate_agent"]
