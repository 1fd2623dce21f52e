"""The gateway itself, whatever the transports.

`gateway.py` relays messages, and `calls.py` takes one `tools/call` through the gate. While a call
is held, its client waits either on the open request (`holds.py`) or by polling (`tasks.py`).
"""
