"""Web Push to the browsers and phones where people have turned it on."""

import functools
import hashlib
import re
import time
from datetime import UTC, datetime
from urllib.parse import urlsplit

import http_ece
import msgspec
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from msgspec.structs import replace

from sayso._core.errors import InvalidInput
from sayso._ledger.tables import changelog
from sayso._notifications.base import Channel, Notice, Undelivered, path_of
from sayso._notifications.section import FOR_PEOPLE, Section, is_web_url
from sayso._notifications.wording import words_of
from sayso._receipts import jws
from sayso._system.text import cut_to_bytes

from . import push_devices
from .http import Poster

# An endpoint comes from a browser, so send only to the browser makers' own push services. Names are
# checked rather than addresses, because DNS could give another address next time.
_SERVICES = re.compile(
    r"https://(fcm\.googleapis\.com|jmt17\.google\.com|updates\.push\.services\.mozilla\.com"
    r"|[a-z0-9-]+\.push\.apple\.com|[a-z0-9-]+\.notify\.windows\.com)"
)
_ORIGIN = re.compile(r"https?://[^/?#]+")
_PRIVATE = ("localhost", "local", "internal", "lan", "home", "arpa", "test", "invalid")
_NO_CONTACT = "mailto:sayso@example.com"  # a reserved domain, so it reaches nobody
_CURVE = ec.SECP256R1()
_TOKEN_LIFE = 12 * 3600  # push services refuse more than a day
_LONGEST = 1500  # bytes of text; JSON may double it, and a record holds 4,096


class Vapid:
    """The key that identifies this server to push services and browsers (RFC 8292)."""

    def __init__(self, seed: bytes) -> None:
        # 31 bytes are always below the curve's order, and zero is not a valid key.
        self._key = ec.derive_private_key(int.from_bytes(seed[:31]) + 1, _CURVE)
        point = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self.public_key = jws.encode(point)

    def authorization(self, service: str, contact: str) -> str:
        from joserfc import jwk, jwt  # slow to import, and most processes never push

        claims = {"aud": service, "exp": int(time.time()) + _TOKEN_LIFE, "sub": contact}
        token = jwt.encode({"alg": "ES256"}, claims, jwk.ECKey.import_key(self._key))
        return f"vapid t={token}, k={self.public_key}"


class Push(Channel):
    KEYS = ("contact", "services", *FOR_PEOPLE)

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        self.route = replace(self.route, is_shared=False, personal="push")
        self._contact = section.text("contact")
        if self._contact and not self._contact.startswith(("mailto:", "https://")):
            raise section.missing("contact", "mailto:ops@example.com")
        self._services = [each.rstrip("/") for each in section.names("services")]
        if not all(_ORIGIN.fullmatch(each) and is_web_url(each) for each in self._services):
            raise section.error("services", 'write each service like "https://push.example.com".')
        self._poster = Poster(
            "recipient", hint='If it refuses the token, set contact = "mailto:YOUR ADDRESS".'
        )

    @functools.cached_property
    def vapid(self) -> Vapid:
        """The VAPID key. It is derived from the ledger's, so replicas agree without any set-up."""
        assert self.ledger
        return Vapid(self.ledger.database.keys.derive(b"web push"))

    def subscribe(
        self,
        person: str,
        endpoint: str,
        p256dh: str,
        auth: str,
        *,
        label: str,
        origin: str,
        credential: str | None = None,
        tenant: str | None = None,
    ) -> str:
        assert self.ledger
        if not self._origin_of(endpoint):
            raise InvalidInput(
                "This browser's push service is not one that Sayso sends to. "
                "An admin can name it under `services` in the push channel's settings."
            )
        try:
            point, secret = jws.decode(p256dh.rstrip("=")), jws.decode(auth.rstrip("="))
            ec.EllipticCurvePublicKey.from_encoded_point(_CURVE, point)  # raises if it is not one
        except ValueError:
            point = secret = b""
        if (len(point), len(secret)) != (65, 16):
            raise InvalidInput("The subscription's keys are not valid. Turn it on again.")
        with self.ledger.database.within(tenant).write() as writing:
            device = push_devices.Device(
                id=hashlib.sha256(endpoint.encode()).hexdigest()[:32],
                person=person,
                label=label,
                endpoint=endpoint,
                point=point,
                auth=secret,
                contact=origin,
                credential=credential,
                created_at=writing.now(),
            )
            push_devices.add(writing, device)
            changelog.record(writing, "device.added", person, device=device.id, label=label)
        return device.id

    def send(self, notice: Notice) -> None:
        assert self.ledger
        store = self.ledger.database.store
        with store.read() as reading:
            device = push_devices.device(reading, notice.address)
        if device is None:
            return
        if not (origin := self._origin_of(device.endpoint)):
            raise Undelivered("Its push service is no longer in the settings.", fault="notice")
        now = datetime.now(UTC)
        life = max(((each.expires_at - now).total_seconds() for each in notice.requests), default=0)
        contact = self._contact or _subject(device.contact)
        headers = {
            "Authorization": self.vapid.authorization(origin, contact),
            "Content-Encoding": "aes128gcm",
            "Content-Type": "application/octet-stream",
            "TTL": str(int(min(max(life, 60), 28 * 86400))),
            "Urgency": "high",
        }
        body = encrypt(self._message(notice), device.point, device.auth)
        if self._poster.post(device.endpoint, body, headers, accept=(404, 410)) >= 400:
            with store.write() as writing:
                push_devices.remove(writing, device.id, device.person)
            problem = f"{device.label} no longer takes notifications. Turn them on there again."
            raise Undelivered(problem, fault="notice")

    def _message(self, notice: Notice) -> bytes:
        words, path = words_of(notice, is_private=self.is_private), path_of(notice.requests)
        body = cut_to_bytes(words.body, _LONGEST)
        return msgspec.json.encode({"title": words.title, "body": body, "path": path})

    def _origin_of(self, endpoint: str) -> str | None:
        found = _ORIGIN.match(endpoint) if is_web_url(endpoint) else None
        is_known = found and (_SERVICES.fullmatch(found[0]) or found[0] in self._services)
        return found[0] if found and is_known else None

    def close(self) -> None:
        self._poster.close()


def encrypt(message: bytes, point: bytes, auth: bytes) -> bytes:
    """Encrypt a message so that only the subscribed browser can read it (RFC 8291)."""
    one_time_key = ec.generate_private_key(_CURVE)
    return bytes(http_ece.encrypt(message, private_key=one_time_key, dh=point, auth_secret=auth))


def _subject(inbox: str) -> str:
    """The default contact: the inbox's URL if its name is public, since Apple refuses any other."""
    host = urlsplit(inbox).hostname or ""
    ending = host.rpartition(".")[2]
    return inbox if "." in host and ending.isalpha() and ending not in _PRIVATE else _NO_CONTACT
