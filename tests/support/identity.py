"""A real OpenID Connect provider, and a passkey for tests that have no browser."""

import hashlib
import json
import os
import subprocess
from contextlib import contextmanager

import cbor2
import httpx2
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from webauthn.helpers import bytes_to_base64url as text

from sayso.server import OIDC
from tests.support import ROOT
from tests.support.node import node_modules


class Provider:
    def __init__(self, issuer):
        self.issuer = issuer

    def settings(self, **options):
        return OIDC(issuer=self.issuer, client_id="sayso", client_secret="hush", **options)

    def account(self, name, *groups, **claims):
        usual = {"email": f"{name}@example.com", "email_verified": True, "groups": groups}
        httpx2.put(f"{self.issuer}/accounts/{name}", json=usual | claims, verify=False, timeout=60)


@contextmanager
def identity_provider():
    folder = ROOT / "tests/ledger/people/node"
    node_modules(folder)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["node", "provider.js"], cwd=folder, **pipes) as process:
        yield Provider(next(line.strip() for line in process.stdout if line.startswith("http")))


class SoftPasskey:
    """Like a synced passkey, it keeps no count of its signatures."""

    def __init__(self, origin):
        self.origin = origin
        self.id = os.urandom(16)
        self.key = Ed25519PrivateKey.generate()
        self.is_user_verified = True

    def create(self, options):
        public = cbor2.dumps({1: 1, 3: -8, -1: 6, -2: self.key.public_key().public_bytes_raw()})
        data = self._data(options["rp"]["id"], 0x40) + bytes(16) + b"\0\x10" + self.id + public
        response = {
            "clientDataJSON": text(self._client("create", options)),
            "attestationObject": text(
                cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})
            ),
        }
        key = text(self.id)
        return {"id": key, "rawId": key, "type": "public-key", "response": response}

    def sign(self, challenge):
        options = challenge["options"]
        data, client = self._data(options["rpId"]), self._client("get", options)
        return {
            "at": challenge["at"],
            "credentialId": text(self.id),
            "clientData": text(client),
            "authenticatorData": text(data),
            "signature": text(self.key.sign(data + hashlib.sha256(client).digest())),
        }

    def _data(self, site, flags=0):
        flags |= 0x05 if self.is_user_verified else 0x01
        return hashlib.sha256(site.encode()).digest() + bytes([flags]) + bytes(4)

    def _client(self, kind, options):
        fields = {"type": f"webauthn.{kind}", "challenge": options["challenge"]}
        return json.dumps(fields | {"origin": self.origin}).encode()
