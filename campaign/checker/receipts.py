"""Each call's hash chain and signature, and the checkpoints that list them."""

import base64
import json

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from .evidence import hash_of, sha256


def problems(log, ledger, key_set):
    keys = {
        key["kid"]: Ed25519PublicKey.from_public_bytes(_bytes(key["x"])) for key in key_set["keys"]
    }
    for record in ledger.records("calls"):
        if problem := _problem(ledger, record, keys):
            yield f"{record['id']}: {problem}"
    yield from _checkpoint_problems(ledger, keys)
    if [entry["status"] for entry in log.all("verified")] != [0]:
        yield "`sayso verify` does not pass"


def _problem(ledger, record, keys):
    call, head = record["id"], ""
    texts, signature = ledger.journal(call)
    events = list(map(json.loads, texts))
    for number, (text, event) in enumerate(zip(texts, events, strict=True), 1):
        if (event["callId"], event["number"], event["previous"]) != (call, number, head):
            return f"its chain breaks at event {number}"
        head = sha256(text)
    claims = _opened(signature, "sayso-receipt", keys)
    if claims is None:
        return "it has no valid signature"
    expected = {
        "callId": call,
        "head": head,
        "eventCount": len(events),
        "name": record["name"],
        "state": record["state"],
        "inputHash": hash_of(record["arguments"]),
        "resultHash": sha256(record["result"]) if "result" in record else record.get("resultHash"),
        "decisions": ledger.decisions(call),
    }
    if wrong := [name for name, value in expected.items() if claims[name] != value]:
        return f"what was signed differs in {', '.join(wrong)}"
    if events[-1]["state"] != record["state"]:
        return "its chain ends in another state"
    return None


def _checkpoint_problems(ledger, keys):
    previous, heads = "", {}
    for number, signature in enumerate(ledger.checkpoints(), 1):
        claims = _opened(signature, "sayso-checkpoint", keys)
        if claims is None or (claims["number"], claims["previous"]) != (number, previous):
            yield f"checkpoint {number} is not signed, or does not follow the one before"
            return
        previous = sha256(signature)
        heads |= claims["heads"]
    for call, head in heads.items():
        if call not in ledger.calls or head not in map(sha256, reversed(ledger.journal(call)[0])):
            yield f"{call}: a checkpoint lists an event that is gone"
    for call in ledger.calls.keys() - heads.keys():
        yield f"{call}: no checkpoint lists it"


def _opened(token, kind, keys):
    try:
        head, payload, signature = (token or "").split(".")
        header = json.loads(_bytes(head))
        keys[header["kid"]].verify(_bytes(signature), f"{head}.{payload}".encode())
    except (InvalidSignature, KeyError, ValueError):
        return None
    return json.loads(_bytes(payload)) if header["typ"] == kind else None


def _bytes(text):
    return base64.urlsafe_b64decode(text + "==")
