"""The `Ledger` interface on a database that this process opens itself.

Start at `local.py`, which lists the parts: calls, requests, grants, pauses, people and the rest.
Each part checks what its `Actor` may do (`access.py`), loads from `tables/`, lets `_core` decide,
and saves in one transaction (`database.py`). `calls/propose.py`, `calls/decide.py` and
`calls/claim.py` are the three steps in the life of a held call.

Each feature's SQL is in its own module of `tables/`. A part never trusts its caller to have checked
access, so a new route or command can't forget to.
"""
