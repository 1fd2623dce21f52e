"""The key file.

It is kept outside the ledger, so the ledger alone can't forge or reveal anything.
"""

import contextlib
import functools
import hashlib
import hmac
import json
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sayso._core.errors import LedgerError
from sayso._core.values import canonical
from sayso._system.files import copy_access, draft_beside, move_into_place

from . import jws

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_FORMAT = 1
_NONCE = 12
_LOOK_AGAIN = 1.0  # seconds until a running process sees that the file was rotated

Key = dict[str, str]  # a JWK


class Keys:
    """The signing keys, of which the last one signs, and the secret that masks and seals values.

    Rotation never changes the secret, because a value's mask must stay the same.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._signing, self._secret = _read(path)
        self._read_at = time.monotonic()

    @property
    def id(self) -> str:
        return self._signing[-1]["kid"]

    def public(self) -> dict[str, Any]:
        """The public keys, the oldest first, as a JWKS."""
        self.reload()
        return {"keys": [public_half(key) for key in self._signing]}

    def sign(self, kind: str, payload: object) -> str:
        if time.monotonic() - self._read_at > _LOOK_AGAIN:
            self.reload()
        key = self._signing[-1]
        return jws.sign(kind, key["kid"], key["d"], payload)

    def reload(self) -> None:
        """Pick up a rotation.

        If the file is missing or is another ledger's, keep the current keys.
        """
        self._read_at = time.monotonic()
        with contextlib.suppress(LedgerError):
            signing, secret = _read(self.path, creates=False)
            if secret == self._secret and any(key["kid"] == self.id for key in signing):
                self._signing = signing

    def rotate_to(self, key: Key) -> None:
        """Sign with this key from now on, and keep only the public halves of earlier keys."""
        signing = [*map(public_half, self._signing), key]
        try:
            _write(self.path.resolve(), signing, self._secret, replaces=True)
        except OSError as error:
            raise LedgerError(
                f"The key file {self.path} can't be replaced: {error.strerror}. Rotate a copy "
                "that you can write, named in SAYSO_KEY_FILE, and then put that in its place."
            ) from error
        self._signing = signing

    def mask(self, value: Any) -> str:
        """The text that replaces a secret. It is a keyed hash, so guesses can't be tested."""
        keyed = hmac.digest(self.derive(b"mask"), canonical(value).encode(), "sha256")
        return f"[secret {keyed[:16].hex()}]"

    def seal(self, mask: str, value: Any) -> str:
        """Encrypt a secret value, bound to its mask."""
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

    def derive(self, purpose: bytes) -> bytes:
        """A 256-bit key for one purpose. It is the same on every replica, and after a rotation."""
        return hmac.digest(self._secret, purpose, "sha256")

    @functools.cached_property
    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(self.derive(b"seal"))


def new_key() -> Key:
    seed = jws.encode(os.urandom(32))
    public = {"crv": jws.ALGORITHM, "kty": "OKP", "x": jws.public_key(seed)}
    thumbprint = jws.encode(hashlib.sha256(canonical(public).encode()).digest())  # RFC 7638
    return {**public, "kid": thumbprint, "use": "sig", "d": seed}


def public_half(key: Key) -> Key:
    return {name: value for name, value in key.items() if name != "d"}


def _key_bytes(text: str) -> bytes:
    key = jws.decode(text)
    if len(key) != 32:
        raise ValueError("not a 256-bit key")
    return key


def _read(path: Path, *, creates: bool = True) -> tuple[list[Key], bytes]:
    try:
        if creates and not path.exists():
            _write(path, [new_key()], os.urandom(32), replaces=False)
        if os.name == "posix" and path.stat().st_mode & 0o007:
            raise LedgerError(f"Anyone can read the key file {path}. Run: chmod 600 {path}")
        stored = json.loads(path.read_bytes())
        if stored["format"] != _FORMAT:
            raise LedgerError(f"The key file {path} is from a newer Sayso. Upgrade Sayso.")
        signing = stored["signing"]
        for text in (signing[-1]["d"], *(key[name] for key in signing for name in ("x", "kid"))):
            _key_bytes(text)
        return signing, _key_bytes(stored["secret"])
    except OSError as error:
        raise LedgerError(f"The key file {path} can't be used: {error.strerror}.") from error
    except (LookupError, TypeError, ValueError):
        raise LedgerError(f"The key file {path} is damaged. Restore it from a backup.") from None


def _write(path: Path, signing: list[Key], secret: bytes, *, replaces: bool) -> None:
    content = {"format": _FORMAT, "signing": signing, "secret": jws.encode(secret)}
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with draft_beside(path) as draft:
        draft.write_text(json.dumps(content, indent=2))
        if replaces:
            copy_access(path, draft)  # better to fail than to lock the server out of its key
        move_into_place(draft, path, overwrite=replaces)
