"""What the local ledger, the HTTP client and the server agree on.

Start at `ledger.py`, the one interface through which everything else uses a ledger. `records.py`
has what it returns besides calls. `bodies.py` and `views.py` are the HTTP API's JSON shapes.

Nothing here reads a database or a socket. The field names are public, so never rename one.
"""
