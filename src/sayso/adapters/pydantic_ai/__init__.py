"""Sayso for Pydantic AI.

Start reading at `_capability.py`, which wraps the agent's tools, and then `_calls.py`. An approval
in the message history must never count as a decision, since a client may have written it.
"""

from sayso.adapters._extras import require

require("pydantic-ai")

from ._capability import SaysoCapability, resume_results  # noqa: E402
from ._saving import resume_arguments, saved_run  # noqa: E402

__all__ = ["SaysoCapability", "resume_arguments", "resume_results", "saved_run"]
