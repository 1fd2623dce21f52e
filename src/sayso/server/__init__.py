"""The HTTP API and the inbox, as an ASGI app."""

from ._auth.oidc import OIDC
from .app import create_app

__all__ = ["OIDC", "create_app"]
