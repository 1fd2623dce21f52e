"""Undoing a coding agent's edits, from copies of the files as they were.

`keep.py` takes the copies before an edit, and notes what the edit left. `copies.py` stores them,
on the agent's machine and outside the ledger. `restore.py` plans an undo and carries it out.

An undo must never overwrite work that the call did not do, and never write through a link.
"""
