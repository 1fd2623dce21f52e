"""Sayso for Google's Agent Development Kit."""

from sayso.adapters._extras import require

require("adk")

from ._confirmations import resume_message  # noqa: E402
from ._plugin import SaysoPlugin, gate_app  # noqa: E402

__all__ = ["SaysoPlugin", "gate_app", "resume_message"]
