"""`sayso watch`: `command.py` starts it, `state.py` holds the queue, and `screen.py` draws it."""
