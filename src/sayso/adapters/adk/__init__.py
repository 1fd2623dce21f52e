"""Sayso for Google's Agent Development Kit."""

from .._extras import require

require("adk")

from ._confirmations import resume_message  # noqa: E402
from ._plugin import SaysoPlugin  # noqa: E402

__all__ = ["SaysoPlugin", "resume_message"]
