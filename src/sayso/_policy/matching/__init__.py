"""Matching a call's commands and paths against the `command`, `path` and `does` of a rule.

`find_paths.find_targets` runs in the agent's process, where the files are. `scope.py` then judges
what it found, wherever the policy is.
"""
