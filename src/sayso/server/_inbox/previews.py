"""What the templates need to lay out a preview."""

from sayso._core.model.previews import read_preview
from sayso._previews.hunks import read_hunks
from sayso._previews.text import changes_since, cut_mark, heading, is_command_line

__all__ = ["changes_since", "cut_mark", "heading", "is_command_line", "read_hunks", "read_preview"]
