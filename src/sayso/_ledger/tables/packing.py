"""Compressing the journal's texts, which repeat the same field names in every call.

A packed text is `~` and then base64 of raw deflate with a preset dictionary. Any other text, such
as one from format 1, is plain. Both read back byte for byte, since they are hashed and signed.
"""

import binascii
import zlib

from sayso._receipts import jws

_MARK = "~"
_WINDOW = -12  # raw deflate with 4 kB of history, which is much quicker to set up than the default
_MEMORY = 4

# The two dictionaries are part of the ledger's format. A change to one needs a new mark.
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


def pack_events(events: list[str]) -> str:
    """A single event is mostly hashes, so packing it would save little."""
    return events[0] if len(events) == 1 else _pack("\n".join(events).encode(), _EVENTS)


def unpack_events(stored: str) -> list[str]:
    unpacked = _unpack(stored, _EVENTS)
    return (stored if unpacked is None else unpacked.decode(errors="replace")).split("\n")


def pack_signature(token: str) -> str:
    """A JWS is taken out of base64 first, where the dictionary can match it."""
    try:
        header, payload, signature = map(jws.decode, token.split("."))
    except ValueError:  # it was damaged, and stays as it is, as evidence
        return token
    if b"\n" in header + payload:
        return token
    return _pack(b"\n".join((header, payload, signature)), _SIGNED)


def unpack_signature(stored: str) -> str:
    unpacked = _unpack(stored, _SIGNED)
    return stored if unpacked is None else ".".join(map(jws.encode, unpacked.split(b"\n", 2)))


def _pack(data: bytes, dictionary: bytes) -> str:
    deflate = zlib.compressobj(wbits=_WINDOW, memLevel=_MEMORY, zdict=dictionary)
    packed = deflate.compress(data) + deflate.flush()
    return _MARK + binascii.b2a_base64(packed, newline=False).decode()


def _unpack(stored: str, dictionary: bytes) -> bytes | None:
    """None for a plain text. A damaged one counts as plain, so that verifying reports it."""
    if not stored.startswith(_MARK):
        return None
    try:
        packed = binascii.a2b_base64(stored[1:], strict_mode=True)
        return zlib.decompressobj(_WINDOW, dictionary).decompress(packed)
    except (ValueError, zlib.error):
        return None
