"""Sayso for the OpenAI Agents SDK."""

from sayso.adapters._extras import require

require("openai-agents")

from ._agents import gate_agent, resume_state  # noqa: E402

__all__ = ["gate_agent", "resume_state"]
