"""Compact JWS with Ed25519 (RFC 7515, RFC 9864): the only algorithm, so none is negotiated."""

import base64
import functools
import json
from typing import TYPE_CHECKING, Any

from .._core.errors import InvalidInput
from .._core.values import parse

if TYPE_CHECKING:
    pass

ALGORITHM = "Ed25519"
RECEIPT = "sayso-receipt"
CHECKPOINT = "sayso-checkpoint"
EXPORT = "sayso-export"


class BadSignature(Exception):
    """The message completes "its signature ..."."""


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


def unverified_payload(token: str) -> dict[str, Any]:
    return dict(json.loads(decode(token.split(".")[1])))


class TrustedKeys:
    """The public keys that a verifier was given, as a JWKS."""

    def __init__(self, key_set: Any) -> None:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

        try:
            self._keys: dict[str, Ed25519PublicKey] = {
                key["kid"]: Ed25519PublicKey.from_public_bytes(decode(key["x"]))
                for key in key_set["keys"]
                if key["crv"] == ALGORITHM
            }
        except (KeyError, TypeError, ValueError):
            self._keys = {}
        if not self._keys:
            raise InvalidInput("That is not a set of public keys. `sayso key` prints one.")

    def open(self, token: object, kind: str) -> dict[str, Any]:
        """The payload of a token that one of the keys signed as this kind of statement."""
        from cryptography.exceptions import InvalidSignature

        if not isinstance(token, str):
            raise BadSignature("was removed")
        try:
            head, payload, signature = token.split(".")
            fields = parse(decode(head), "header")
            if (fields["alg"], fields["typ"]) != (ALGORITHM, kind):
                raise BadSignature(f"is not that of a {kind}")
            if fields["kid"] not in self._keys:
                raise BadSignature(f"is by key {fields['kid']}, which you did not give")
            self._keys[fields["kid"]].verify(decode(signature), f"{head}.{payload}".encode())
            return unverified_payload(token)
        except (InvalidSignature, KeyError, TypeError, ValueError):
            raise BadSignature("does not match: it was altered") from None
