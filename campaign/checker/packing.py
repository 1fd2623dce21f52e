"""Reading the journal's compressed texts. The dictionaries are part of the ledger's format."""

import base64
import zlib

_EVENTS = (
    b'"type":"requested","state":"pending","requestId":"","by":"","verdict":"approve","denied"'
    b'"type":"forwarded","state":"forwarded","policyVersion":"rule \' allows it'
    b'"type":"proposed","state":"proposed","previous":"","data":{"name":"","agent":"default"'
    b'"type":"allowed","state":"approved","data":{"reason":"the tool needs no approval"}}\n'
    b'"type":"claimed","state":"running","data":{"inputHash":"'
    b'{"callId":"","number":4,"type":"succeeded","state":"succeeded","at":"20'
    b'Z","previous":"","data":{"resultHash":"'
)
_SIGNED = (
    b'"typ": "sayso-checkpoint"}\n{"number":,"previous":"","heads":{"created":{"changes":{}}'
    b'{"alg": "Ed25519", "kid": "", "typ": "sayso-receipt"}\n{"format":2,"callId":"'
    b'","toolCallId":null,"name":"","server":null,"origin":"python","agent":"default",'
    b'"agentPath":[],"user":null,"chatId":null,"state":"succeeded","reason":null,"inputHash":"'
    b'","originalInputHash":null,"toolVersion":null,"schemaHash":"","guards":[],'
    b'"policyVersion":null,"rules":[],"requirements":[],"decisions":[],'
    b'"revalidation":{"result":"passed","checkedAt":"20Z","changes":[]},"settlement":null,'
    b'"resultHash":"","resultKept":true,"createdAt":"20Z","startedAt":"20Z","endedAt":"20'
    b'Z","eventCount":4,"head":"'
)


def events_in(stored):
    return (_inflated(stored, _EVENTS).decode() if stored.startswith("~") else stored).split("\n")


def signature_in(stored):
    if not (stored and stored.startswith("~")):
        return stored
    parts = _inflated(stored, _SIGNED).split(b"\n", 2)
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def _inflated(stored, dictionary):
    return zlib.decompressobj(-15, dictionary).decompress(base64.b64decode(stored[1:]))
