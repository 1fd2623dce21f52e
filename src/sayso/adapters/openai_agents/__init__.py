"""Sayso for the OpenAI Agents SDK.

Start reading at `_agents.py`, which swaps each of an agent's tools for a gated one. Each kind of
tool has its own module. An approval in the SDK's saved state must never count as a decision: it
only lets the call reach the gate.
"""

from sayso.adapters._extras import require

require("openai-agents")

from ._agents import gate_agent, resume_state  # noqa: E402

__all__ = ["gate_agent", "resume_state"]
