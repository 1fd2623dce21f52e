"""The HTTP API and the inbox, as an ASGI app.

`app.py` puts it together. `_auth` finds out who is calling and opens the ledger as them, `_api` and
`_inbox` hold the routes, and `feed.py` turns the journal into server-sent events.

A route holds no SQL and no access rule. Both belong to the ledger.
"""

from .app import create_app
from .oidc import OIDC

__all__ = ["OIDC", "create_app"]
