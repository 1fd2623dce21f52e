"""What the templates need to lay out a preview."""

from ..._core.previews import read_preview
from ..._previews.hunks import read_hunks
from ..._previews.showing import changes_since, command_of, cut_mark, heading

__all__ = ["changes_since", "command_of", "cut_mark", "heading", "read_hunks", "read_preview"]
