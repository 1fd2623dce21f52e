"""Putting off imports that other modules make at once, and a hook seldom needs.

Imports are four fifths of a hook's time. This is for the hook's own process, and no other.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

_PUT_OFF = (
    "inspect",
    "textwrap",
    "msgspec.inspect",
    # For asking and deciding, which an allowed call does without.
    "sayso._ledger.calls.asking",
    "sayso._ledger.tables.changelog",
)


class _StandIn(ModuleType):
    """Imports the real module when something is first wanted from it."""

    def __getattr__(self, name: str) -> Any:
        if name == "__path__":  # the import system, asking whether this is a package
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


def put_off_imports() -> None:
    for name in _PUT_OFF:
        sys.modules.setdefault(name, _StandIn(name))
    if "typing_extensions" not in sys.modules:
        # msgspec takes it if it is there, and needs nothing from it on Python 3.11 or later.
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        try:
            import msgspec  # noqa: F401
        finally:
            del sys.modules["typing_extensions"]
