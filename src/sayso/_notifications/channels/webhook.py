"""A webhook for every event of a request, signed as Standard Webhooks specifies."""

import base64
import hmac
import time
from typing import Any

import msgspec
from msgspec.structs import replace

from sayso._notifications.base import Channel, Notice
from sayso._notifications.section import Section

from .http import Poster

_PUBLIC = ("id", "callId", "tenant", "agent", "name", "state", "createdAt", "expiresAt")
_MAKE_ONE = 'Make one with: echo "whsec_$(openssl rand -base64 32)"'


class Webhook(Channel):
    KEYS = ("url", "url_env", "secret_env")

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        self.route = replace(self.route, follows="everything")
        if not (url := section.url("url")):
            raise section.missing("url", "https://example.com/sayso")
        if not (secrets := section.secret("secret")):
            raise section.missing("secret_env", "WEBHOOK_SECRET")
        self._url = url
        self._keys = [_key_of(each) for each in secrets.split()]  # several, during a rotation
        if min(map(len, self._keys)) < 24:
            problem = "the secret must be whsec_ and at least 24 bytes in base64."
            raise section.error("secret", f"{problem} {_MAKE_ONE}")
        self._poster = Poster(public_only=bool(self.tenant))

    def send(self, notice: Notice) -> None:
        body = msgspec.json.encode(self._event(notice))
        name, now = f"msg_{notice.id}", str(int(time.time()))
        signed = f"{name}.{now}.".encode() + body
        digests = (base64.b64encode(hmac.digest(key, signed, "sha256")) for key in self._keys)
        headers = {
            "Content-Type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": now,
            "webhook-signature": " ".join(f"v1,{digest.decode()}" for digest in digests),
        }
        self._poster.post(self._url, body, headers)

    def _event(self, notice: Notice) -> dict[str, Any]:
        if not notice.requests:
            return {"type": "test", "timestamp": notice.at, "data": {}}
        request = msgspec.to_builtins(notice.requests[0])
        if self.is_private:
            request = {name: request[name] for name in _PUBLIC if request[name] is not None}
        return {
            "type": f"request.{'created' if notice.event == 'requested' else notice.event}",
            "timestamp": notice.at,
            "data": {"request": request, "url": self.link(notice.requests)},
        }

    def close(self) -> None:
        self._poster.close()


def _key_of(secret: str) -> bytes:
    text = secret.removeprefix("whsec_")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        return b""
