"""The rules of a call's life, as pure functions.

A function here takes a call, a command and the time, and gives the new call and its events.

- `model/` has the records. Start with `model/call.py`.
- `lifecycle/` has the moves between states. Start with `lifecycle/transitions.py`.
- `rules/` has quorums, escalation, grants, pauses and repeated denials.
- `wording/` has the texts that people and models read about a call.

The core never does I/O, reads a clock or draws a random number. Its callers pass those in.
"""
