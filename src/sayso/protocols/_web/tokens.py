"""The short-lived token that lets a page act in one user's chat."""

import base64
import hmac
import json
import secrets
import time

from sayso._core.errors import InvalidInput

_SHORTEST_SECRET = 32


class ChatTokens:
    def __init__(self, secret: str | bytes | None, agent: str) -> None:
        key = secret.encode() if isinstance(secret, str) else secret
        if key is not None and len(key) < _SHORTEST_SECRET:
            raise InvalidInput(
                f"secret must be at least {_SHORTEST_SECRET} bytes. "
                "Make one with secrets.token_urlsafe()."
            )
        self._key = hmac.digest(key or secrets.token_bytes(), f"chat of {agent}".encode(), "sha256")

    def make(self, chat: str, user: str, tenant: str | None, lifetime: float) -> str:
        claims = json.dumps([chat, user, tenant, time.time() + lifetime]).encode()
        body = base64.urlsafe_b64encode(claims).decode()
        return f"{body}.{self._signature(body).decode()}"

    def read(self, token: str) -> tuple[str, str, str | None] | None:
        """The token's chat, user and tenant, or None if it is forged or has expired."""
        body, _, signature = token.partition(".")
        if not token.isascii() or not hmac.compare_digest(
            signature.encode(), self._signature(body)
        ):
            return None
        chat, user, tenant, until = json.loads(base64.urlsafe_b64decode(body))
        return (chat, user, tenant) if time.time() < until else None

    def _signature(self, body: str) -> bytes:
        return hmac.digest(self._key, body.encode(), "sha256").hex().encode()
