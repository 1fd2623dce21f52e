"""Sayso for Google's Agent Development Kit.

Start reading at `_plugin.py`, which intercepts each tool, and then `_calls.py`. A reply to one of
ADK's confirmations must never run a tool by itself. `_replies.py` records it as a decision first.
"""

from sayso.adapters._extras import require

require("adk")

from ._confirmations import resume_message  # noqa: E402
from ._plugin import SaysoPlugin, gate_app  # noqa: E402

__all__ = ["SaysoPlugin", "gate_app", "resume_message"]
