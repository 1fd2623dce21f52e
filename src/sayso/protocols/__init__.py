"""Approvals inside a chat app: histories, wire formats, providers and the browser."""

from typing import TYPE_CHECKING, Any

from ._formats.openai import OpenAIChat, OpenAIResponses
from ._turns.api import Turn, apropose, aresume, propose, resume

if TYPE_CHECKING:
    from ._web.browser import BrowserApp
    from ._web.server import ChatServer

__all__ = [
    "BrowserApp",
    "ChatServer",
    "OpenAIChat",
    "OpenAIResponses",
    "Turn",
    "apropose",
    "aresume",
    "propose",
    "resume",
]

# Loaded on first use, as only these need Starlette.
_MODULES = {"BrowserApp": "_web.browser", "ChatServer": "_web.server"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import importlib

        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
