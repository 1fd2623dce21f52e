"""The key file. It lives outside the ledger, so the ledger alone forges and reveals nothing."""

import functools
import hashlib
import hmac
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from .._core.errors import LedgerError
from .._core.values import canonical
from . import jws

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_FORMAT = 1
_NONCE = 12


class Keys:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if not path.exists():
                _create(path)
            if os.name == "posix" and path.stat().st_mode & 0o007:
                raise LedgerError(f"Anyone can read the key file {path}. Run: chmod 600 {path}")
            stored = json.loads(path.read_bytes())
            if stored["format"] != _FORMAT:
                raise LedgerError(f"The key file {path} is from a newer Sayso. Upgrade Sayso.")
            self._signing: list[dict[str, str]] = stored["signing"]  # the last one signs
            self._seed = _key_bytes(self._signing[-1]["d"])
            self.id = self._signing[-1]["kid"]
            self._secret = _key_bytes(stored["secret"])
        except OSError as error:
            raise LedgerError(f"The key file {path} can't be used: {error.strerror}.") from error
        except (LookupError, TypeError, ValueError):
            raise LedgerError(
                f"The key file {path} is damaged. Restore it from a backup."
            ) from None

    def public(self) -> dict[str, Any]:
        """The public keys, as a JWKS."""
        return {"keys": [{k: v for k, v in key.items() if k != "d"} for key in self._signing]}

    def sign(self, kind: str, payload: object) -> str:
        message = f"{jws.header(kind, self.id)}.{jws.encode(msgspec.json.encode(payload))}"
        return f"{message}.{jws.encode(self._signer.sign(message.encode()))}"

    def mask(self, value: Any) -> str:
        """What stands in for a secret: it binds the value, and can't be tested without the key."""
        keyed = hmac.digest(self._derive(b"mask"), canonical(value).encode(), "sha256")
        return f"[secret {keyed[:16].hex()}]"

    def seal(self, mask: str, value: Any) -> str:
        nonce = os.urandom(_NONCE)
        sealed = self._cipher.encrypt(nonce, canonical(value).encode(), mask.encode())
        return jws.encode(nonce + sealed)

    def unseal(self, mask: str, sealed: str) -> Any:
        from cryptography.exceptions import InvalidTag

        try:
            data = jws.decode(sealed)
            return json.loads(self._cipher.decrypt(data[:_NONCE], data[_NONCE:], mask.encode()))
        except (InvalidTag, ValueError):
            raise LedgerError(
                f"This call's secret arguments were not sealed with {self.path}. "
                "Set SAYSO_KEY_FILE to the key file of the process that made the call."
            ) from None

    def _derive(self, purpose: bytes) -> bytes:
        return hmac.digest(self._secret, purpose, "sha256")

    @functools.cached_property
    def _signer(self) -> "Ed25519PrivateKey":
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        return Ed25519PrivateKey.from_private_bytes(self._seed)

    @functools.cached_property
    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(self._derive(b"seal"))


def _key_bytes(text: str) -> bytes:
    key = jws.decode(text)
    if len(key) != 32:
        raise ValueError("not a 256-bit key")
    return key


def _create(path: Path) -> None:
    import contextlib
    import tempfile

    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    private = Ed25519PrivateKey.generate()
    public = {
        "crv": jws.ALGORITHM,
        "kty": "OKP",
        "x": jws.encode(private.public_key().public_bytes_raw()),
    }
    thumbprint = jws.encode(hashlib.sha256(canonical(public).encode()).digest())  # RFC 7638
    signing = {**public, "kid": thumbprint, "d": jws.encode(private.private_bytes_raw())}
    content = {"format": _FORMAT, "signing": [signing], "secret": jws.encode(os.urandom(32))}

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".key") as draft:
        json.dump(content, draft, indent=2)
        draft.flush()
        os.fsync(draft.fileno())
        # A link appears whole or not at all, and of several first starts only one makes it.
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
