"""What the templates need to lay out a preview."""

from ..._core.previews import read_preview
from ..._previews.hunks import read_hunks
from ..._previews.showing import changes_since, cut_mark, heading, is_command_line

__all__ = ["changes_since", "cut_mark", "heading", "is_command_line", "read_hunks", "read_preview"]
