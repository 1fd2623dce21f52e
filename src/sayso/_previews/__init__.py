"""Previews: working out what a call would do, and laying that out for people.

`kinds.py` has what a tool's `preview` may return, and `details.py` turns that into what a request
stores. Start there. `files.py`, `patches.py` and `git.py` compute diffs for coding agents' tools.

Nothing here changes a file. Where only a part of a preview is shown, a hash covers the whole, so
that any change still voids an approval.
"""
