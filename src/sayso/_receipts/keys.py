"""The ledger's key, from a file or from `SAYSO_KEY`.

It is kept outside the ledger, so the ledger alone can't forge or reveal anything.
"""

import contextlib
import functools
import hashlib
import hmac
import json
import os
import re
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
_PREFIX = "sayso_key_"
_LOOK_AGAIN = 1.0  # seconds until a running process sees that the file was rotated

Key = dict[str, str]  # a JWK


class Keys:
    """The signing keys, of which the last one signs, and the secret that masks and seals values.

    Rotation never changes the secret, because a value's mask must stay the same.
    """

    def __init__(self, source: Path | str) -> None:
        """`source` is the key file, or the text of `SAYSO_KEY`."""
        self.path = source if isinstance(source, Path) else None
        self.place = str(self.path or "SAYSO_KEY")
        self._signing, self._secret = (
            _read(source) if isinstance(source, Path) else _from_text(source)
        )
        self._read_at = time.monotonic()

    def as_text(self) -> str:
        """The whole key, private parts included, as a value for `SAYSO_KEY`."""
        return _to_text(self._signing, self._secret)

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
        if self.path is None:
            return
        with contextlib.suppress(LedgerError):
            signing, secret = _read(self.path, creates=False)
            if secret == self._secret and any(key["kid"] == self.id for key in signing):
                self._signing = signing

    def rotate_to(self, key: Key) -> None:
        """Sign with this key from now on, and keep only the public halves of earlier keys."""
        signing = [*map(public_half, self._signing), key]
        try:
            if self.path:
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
                f"This call's secret arguments were not sealed with {self.place}. "
                "Set SAYSO_KEY or SAYSO_KEY_FILE to the key of the process that made the call."
            ) from None

    def derive(self, purpose: bytes) -> bytes:
        """A 256-bit key for one purpose. It is the same on every replica, and after a rotation."""
        return hmac.digest(self._secret, purpose, "sha256")

    @functools.cached_property
    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(self.derive(b"seal"))


def is_mask(value: object) -> bool:
    """Whether a value is what `Keys.mask` makes."""
    return isinstance(value, str) and bool(re.fullmatch(r"\[secret [0-9a-f]{32}\]", value))


def new_key() -> Key:
    seed = jws.encode(os.urandom(32))
    public = {"crv": jws.ALGORITHM, "kty": "OKP", "x": jws.public_key(seed)}
    thumbprint = jws.encode(hashlib.sha256(canonical(public).encode()).digest())  # RFC 7638
    return {**public, "kid": thumbprint, "use": "sig", "d": seed}


def generate() -> str:
    """A new value for `SAYSO_KEY`."""
    return _to_text([new_key()], os.urandom(32))


def public_half(key: Key) -> Key:
    return {name: value for name, value in key.items() if name != "d"}


def _key_bytes(text: str) -> bytes:
    key = jws.decode(text)
    if len(key) != 32:
        raise ValueError("not a 256-bit key")
    return key


def _parse(content: bytes, what: str) -> tuple[list[Key], bytes]:
    stored = json.loads(content)
    if stored["format"] != _FORMAT:
        raise LedgerError(f"{what} is from a newer Sayso. Upgrade Sayso.")
    signing = stored["signing"]
    for text in (signing[-1]["d"], *(key[name] for key in signing for name in ("x", "kid"))):
        _key_bytes(text)
    return signing, _key_bytes(stored["secret"])


def _content(signing: list[Key], secret: bytes) -> dict[str, Any]:
    return {"format": _FORMAT, "signing": signing, "secret": jws.encode(secret)}


def _to_text(signing: list[Key], secret: bytes) -> str:
    return _PREFIX + jws.encode(canonical(_content(signing, secret)).encode())


def _from_text(text: str) -> tuple[list[Key], bytes]:
    """Read what `generate` returned, or the contents of a key file."""
    text = text.strip()
    try:
        content = jws.decode(text[len(_PREFIX) :]) if text.startswith(_PREFIX) else text.encode()
        return _parse(content, "SAYSO_KEY")
    except (LookupError, TypeError, ValueError):
        raise LedgerError(
            "SAYSO_KEY is not a whole key. Set it to what `sayso key generate` printed, or to the "
            "contents of the ledger's key file. A file's path goes in SAYSO_KEY_FILE."
        ) from None


def _read(path: Path, *, creates: bool = True) -> tuple[list[Key], bytes]:
    try:
        if creates and not path.exists():
            _write(path, [new_key()], os.urandom(32), replaces=False)
        if os.name == "posix" and path.stat().st_mode & 0o007:
            raise LedgerError(f"Anyone can read the key file {path}. Run: chmod 600 {path}")
        return _parse(path.read_bytes(), f"The key file {path}")
    except OSError as error:
        raise LedgerError(f"The key file {path} can't be used: {error.strerror}.") from error
    except (LookupError, TypeError, ValueError):
        raise LedgerError(f"The key file {path} is damaged. Restore it from a backup.") from None


def _write(path: Path, signing: list[Key], secret: bytes, *, replaces: bool) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with draft_beside(path) as draft:
        draft.write_text(json.dumps(_content(signing, secret), indent=2))
        if replaces:
            copy_access(path, draft)  # better to fail than to lock the server out of its key
        move_into_place(draft, path, overwrite=replaces)
