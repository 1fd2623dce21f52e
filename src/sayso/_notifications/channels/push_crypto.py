"""Web Push's two pieces of cryptography: RFC 8291 encrypts, and RFC 8292 says who sends."""

import os
import time

import msgspec
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from sayso._receipts.jws import encode

_CURVE = ec.SECP256R1()
_RECORD_SIZE = 4096
_TOKEN_LIFE = 12 * 3600  # push services refuse more than a day


def public_point(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


def browser_key(point: bytes) -> ec.EllipticCurvePublicKey:
    """Raises `ValueError` for anything but a point on the curve."""
    return ec.EllipticCurvePublicKey.from_encoded_point(_CURVE, point)


def encrypt(message: bytes, point: bytes, auth: bytes) -> bytes:
    """One aes128gcm record, which only the browser can read."""
    ours, salt = ec.generate_private_key(_CURVE), os.urandom(16)
    our_point = public_point(ours)
    shared = ours.exchange(ec.ECDH(), browser_key(point))
    material = HKDF(SHA256(), 32, auth, b"WebPush: info\0" + point + our_point).derive(shared)
    key = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(material)
    nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(material)
    header = salt + _RECORD_SIZE.to_bytes(4) + len(our_point).to_bytes(1) + our_point
    return header + AESGCM(key).encrypt(nonce, message + b"\2", None)


class Vapid:
    def __init__(self, seed: bytes) -> None:
        # 31 bytes are always below the curve's order.
        self._key = ec.derive_private_key(int.from_bytes(seed[:31]) + 1, _CURVE)
        self.public_key = encode(public_point(self._key))

    def authorization(self, audience: str, contact: str) -> str:
        claims = {"aud": audience, "exp": int(time.time()) + _TOKEN_LIFE, "sub": contact}
        parts = ({"typ": "JWT", "alg": "ES256"}, claims)
        signed = ".".join(encode(msgspec.json.encode(part)) for part in parts)
        r, s = decode_dss_signature(self._key.sign(signed.encode(), ec.ECDSA(SHA256())))
        return f"vapid t={signed}.{encode(r.to_bytes(32) + s.to_bytes(32))}, k={self.public_key}"
