"""One-time tokens, with which an MCP server ties the second phase of a call to its first."""

import os
import secrets
import sqlite3
import threading
import time
from typing import Any

from sayso._core.durations import Duration, seconds
from sayso._core.errors import InvalidInput
from sayso._core.values import (
    check_name,
    check_text,
    digest,
    hash_text,
    normalize,
    normalize_arguments,
)

from ._two_phase import Envelope, write_envelope


class Confirmations:
    """Lets a tool of an MCP server ask for a confirmation, and check that it was given.

    Each token works once, for one tool and its arguments, until it `expires`. Tokens are kept in
    memory. If the server has several processes, give the `path` of a SQLite file for them to share.
    `column` names the tool's optional parameter in which the token comes back.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        expires: Duration = 3600,
        column: str = "confirmation",
    ) -> None:
        self._expires = seconds(expires, "expires")
        self._column = check_name(column, "column")
        self._lock = threading.Lock()
        self._database = sqlite3.connect(
            path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
        )
        self._change("CREATE TABLE IF NOT EXISTS tokens (hash TEXT PRIMARY KEY, until REAL)")
        self._change("CREATE INDEX IF NOT EXISTS tokens_by_expiry ON tokens (until)")

    def ask(
        self, tool: str, arguments: dict[str, Any], message: str, *, metadata: Any = None
    ) -> str:
        """Make a token, and return the text that the tool should return in place of its result."""
        if not check_text(message, "message"):
            raise InvalidInput("A confirmation needs a message that says what is asked.")
        metadata, token, now = normalize(metadata, "metadata"), secrets.token_urlsafe(), time.time()
        self._change("DELETE FROM tokens WHERE until <= ?", now)
        self._change(
            "INSERT INTO tokens VALUES (?, ?)",
            _token_hash(token, tool, arguments),
            now + self._expires,
        )
        return write_envelope(Envelope(message, metadata, {self._column: token}))

    def redeem(self, tool: str, arguments: dict[str, Any], token: str | None) -> bool:
        """Use up a token. Returns False if it is missing, used, expired or for another call."""
        if not isinstance(token, str) or not token.isascii():
            return False
        spend = "DELETE FROM tokens WHERE hash = ? AND until > ?"
        return self._change(spend, _token_hash(token, tool, arguments), time.time()) == 1

    def close(self) -> None:
        self._database.close()

    def _change(self, sql: str, *values: object) -> int:
        with self._lock:
            return self._database.execute(sql, values).rowcount


def _token_hash(token: str, tool: str, arguments: dict[str, Any]) -> str:
    return hash_text(token + digest([check_name(tool, "tool"), normalize_arguments(arguments)]))
