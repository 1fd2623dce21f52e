"""Sayso for Pydantic AI."""

from sayso.adapters._extras import require

require("pydantic-ai")

from ._capability import SaysoCapability, resume_results  # noqa: E402

__all__ = ["SaysoCapability", "resume_results"]
