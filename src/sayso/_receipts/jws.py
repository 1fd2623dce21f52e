"""Compact JWS with Ed25519 (RFC 7515, RFC 9864). It is the only algorithm, so none is negotiated.

A JOSE library would take longer to import than a hook takes to run.
"""

import base64
import functools
import json
from typing import TYPE_CHECKING, Any

import msgspec

from sayso._core.errors import InvalidInput
from sayso._core.values import parse

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

ALGORITHM = "Ed25519"
RECEIPT = "sayso-receipt"
CHECKPOINT = "sayso-checkpoint"
ERASURE = "sayso-erasure"
TRIM = "sayso-trim"
EXPORT_START = "sayso-export-start"
EXPORT_END = "sayso-export-end"
NEXT_KEY = "sayso-next-key"


class BadSignature(Exception):
    """A signature does not verify. The message completes the phrase "its signature ..."."""


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def decode(text: str) -> bytes:
    data = base64.urlsafe_b64decode(text + "==")
    if encode(data) != text:
        raise ValueError("not base64url")
    return data


@functools.cache
def header(kind: str, key_id: str) -> str:
    return encode(json.dumps({"alg": ALGORITHM, "kid": key_id, "typ": kind}).encode())


def sign(kind: str, key_id: str, seed: str, payload: object) -> str:
    message = f"{header(kind, key_id)}.{encode(msgspec.json.encode(payload))}"
    return f"{message}.{encode(_private_key(seed).sign(message.encode()))}"


def public_key(seed: str) -> str:
    return encode(_private_key(seed).public_key().public_bytes_raw())


@functools.lru_cache(maxsize=8)
def _private_key(seed: str) -> "Ed25519PrivateKey":
    # This is slow to import, and a hook that only lets a call start signs nothing.
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    return Ed25519PrivateKey.from_private_bytes(decode(seed))


def unverified_payload(token: str) -> dict[str, Any]:
    return msgspec.json.decode(payload_bytes(token), type=dict)


def payload_bytes(token: str) -> bytes:
    return base64.urlsafe_b64decode(token.split(".")[1] + "==")


@functools.lru_cache(maxsize=64)
def _header_fields(head: str) -> tuple[object, object, object]:
    fields = parse(decode(head), "header")
    return fields["alg"], fields["typ"], fields["kid"]


class TrustedKeys:
    """The public keys that a verifier was given, as a JWKS."""

    def __init__(self, key_set: Any) -> None:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        try:
            self._keys: dict[object, Ed25519PublicKey] = {
                key["kid"]: Ed25519PublicKey.from_public_bytes(decode(key["x"]))
                for key in key_set["keys"]
                if key.get("crv") == ALGORITHM
            }
        except (AttributeError, KeyError, TypeError, ValueError):
            self._keys = {}
        if not self._keys:
            raise InvalidInput("That is not a set of public keys. `sayso key` prints one.")

    def open(self, token: object, kind: str) -> dict[str, Any]:
        """Verify that a trusted key signed a token as this `kind`, and return its payload."""
        return msgspec.json.decode(self.signed_bytes(token, kind), type=dict)

    def signed_bytes(self, token: object, kind: str) -> bytes:
        from cryptography.exceptions import InvalidSignature

        if not isinstance(token, str):
            raise BadSignature("was removed")
        try:
            head, payload, signature = token.split(".")
            algorithm, signed_as, key_id = _header_fields(head)
            if (algorithm, signed_as) != (ALGORITHM, kind):
                raise BadSignature(f"is not that of a {kind}")
            if key_id not in self._keys:
                raise BadSignature(f"is by key {key_id}, which you did not give")
            self._keys[key_id].verify(decode(signature), f"{head}.{payload}".encode())
            return base64.urlsafe_b64decode(payload + "==")
        except (InvalidSignature, InvalidInput, KeyError, TypeError, ValueError):
            raise BadSignature("does not match: it was altered") from None
