"""Sayso for the Claude Agent SDK."""

from sayso.adapters._extras import require

require("claude")

from ._options import gate_options, resume_prompt  # noqa: E402

__all__ = ["gate_options", "resume_prompt"]
