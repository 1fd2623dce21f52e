"""Approvals inside a chat app.

`_turns/` brings a history of messages up to date with the ledger. Start reading at its `api.py`.
`_formats/` translates for front ends and model providers, `_web/` serves them over HTTP, and
`static/` is the browser module.

A history comes from the client, so this package must never trust it. Only a model's reply makes a
call, and only the ledger says what was approved and who executes it.
"""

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

# These are imported on first use, because only they need Starlette.
_MODULES = {"BrowserApp": "_web.browser", "ChatServer": "_web.server"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import importlib

        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
