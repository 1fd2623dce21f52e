"""Checking one receipt, with nothing but the keys that were given."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from sayso._core.values import hash_text, same
from sayso._receipts import jws
from sayso._receipts.erasure import events_hash, link_of
from sayso._receipts.passkeys import assertion_problem
from sayso._receipts.receipt import CONTENT_HASHES, FORMAT

_BESIDE_THE_CLAIMS = frozenset(
    {"type", "jws", "events", "contents", "arguments", "originalArguments", "erasure"}
)
_LEFT_BY_ERASURE: dict[str, Any] = {"arguments": None, "originalArguments": None, "contents": {}}
MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


def receipt_problems(receipt: dict[str, Any], keys: jws.TrustedKeys) -> Iterator[str]:
    try:
        signed = keys.signed_bytes(receipt.get("jws"), jws.RECEIPT)
    except jws.BadSignature as problem:
        yield f"its signature {problem}"
        return
    claims = msgspec.json.decode(signed)
    if claims["format"] > FORMAT:
        yield "it is from a newer Sayso, which is needed to check it"
        return
    try:
        yield from _claim_problems(receipt, claims, signed)
        yield from (f"{name} was removed" for name in _LEFT_BY_ERASURE if name not in receipt)
        events, erased = receipt.get("events") or [], 0
        if "erasure" in receipt:
            erasure = keys.open(receipt["erasure"], jws.ERASURE)
            erased = erasure["eventCount"]
            yield from _erasure_problems(receipt, claims, erasure)
        else:
            yield from _content_problems(receipt, claims)
        yield from _chain_problems(events, claims, erased)
        yield from _passkey_problems(claims)
    except jws.BadSignature as problem:
        yield f"the signature of its erasure {problem}"
    except MALFORMED:
        yield "it is malformed, so it was altered"


def _claim_problems(
    receipt: dict[str, Any], claims: dict[str, Any], signed: bytes
) -> Iterator[str]:
    shown = {name: value for name, value in receipt.items() if name not in _BESIDE_THE_CLAIMS}
    if msgspec.json.encode(shown) == signed:
        return
    for name, value in claims.items():
        if name not in receipt:
            yield f"{name} was removed"
        elif not same(receipt[name], value):
            yield f"{name} was altered"
    for name in sorted(shown.keys() - claims.keys()):
        yield f"{name} was added"


def _content_problems(receipt: dict[str, Any], claims: dict[str, Any]) -> Iterator[str]:
    contents = receipt.get("contents") or {}
    for name, text in contents.items():
        if name not in CONTENT_HASHES or text is None:
            yield f"contents.{name} was added"
    for name, hash_claim in CONTENT_HASHES.items():
        text = contents.get(name)
        expected = claims[hash_claim] if name != "result" or claims["resultKept"] else None
        if name == "arguments":
            expected = claims.get("maskedInputHash", expected)
        if text is None and expected:
            yield f"the text of {name} was removed"
        elif text is not None and hash_text(text) != expected:
            yield f"the text of {name} was altered"
        elif name != "result" and not _reads_as(text or "null", receipt.get(name)):
            yield f"{name} was altered"


def _reads_as(text: str, value: Any) -> bool:
    return msgspec.json.encode(value, order="sorted") == text.encode() or same(
        value, json.loads(text)
    )


def _erasure_problems(
    receipt: dict[str, Any], claims: dict[str, Any], erasure: dict[str, Any]
) -> Iterator[str]:
    if erasure["callId"] != claims["callId"]:
        yield "its erasure is that of another call"
    elif erasure["eventsHash"] != events_hash(receipt["events"][: erasure["eventCount"]]):
        yield "its events were altered after it was erased"
    elif not erasure["wasIntact"]:
        yield "it did not verify when it was erased"
    for name, empty in _LEFT_BY_ERASURE.items():
        if receipt.get(name, empty) != empty:
            yield f"{name} was added after it was erased"


def _chain_problems(events: list[str], claims: dict[str, Any], erased: int) -> Iterator[str]:
    """Check the events backwards from the signed head. Each holds the hash of the one before it."""
    expected, number = claims["head"], claims["eventCount"]
    if len(events) > number:
        yield f"it has {len(events)} events, but {number} were signed"
        return
    for text in reversed(events):
        link = link_of(text) if number <= erased else hash_text(text)
        if link != expected:
            break
        event = msgspec.json.decode(text)
        if number == claims["eventCount"] and event["state"] != claims["state"]:
            yield f"its state was altered: its last event left it {event['state']}"
        expected, number = event["previous"], number - 1
    if number:
        yield f"event {number} was {'removed' if len(events) < claims['eventCount'] else 'altered'}"


def _passkey_problems(claims: dict[str, Any]) -> Iterator[str]:
    for decision in claims["decisions"]:
        if problem := assertion_problem(decision, claims):
            yield f"the decision of {decision['by']} fails: {problem}"
