"""The HTTP API and the inbox, as an ASGI app."""

from .app import create_app
from .oidc import OIDC

__all__ = ["OIDC", "create_app"]
