"""Sayso for the Claude Agent SDK.

The SDK starts Claude Code, which runs the tools itself, so this adapter works through hooks. Start
reading at `_options.py`, which installs them, and then `_hooks.py`. If anything fails, a hook must
deny the call. It must never stay silent, since Claude Code might then run the tool.
"""

from sayso.adapters._extras import require

require("claude")

from ._options import gate_options, is_held, resume_prompt  # noqa: E402

__all__ = ["gate_options", "is_held", "resume_prompt"]
