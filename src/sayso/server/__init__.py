"""The HTTP API and the inbox, as an ASGI app."""

from .app import create_app

__all__ = ["create_app"]
