"""What a receipt holds.

The signed claims hold hashes. The hashed texts are included beside them, byte for byte, so a
verifier needs SHA-256 and Ed25519 but no canonical JSON.
"""

import contextlib
from typing import Any

import msgspec

from sayso._core.credentials import masked_call
from sayso._core.model.call import Call
from sayso._core.values import canonical, digest

from . import jws
from .keys import Keys

FORMAT = 2  # format 2 added `maskedInputHash`

# Each text in `contents`, and the claim that holds its hash.
CONTENT_HASHES = {
    "arguments": "inputHash",
    "originalArguments": "originalInputHash",
    "result": "resultHash",
}
# These are read from the ledger each time, so that tampering there contradicts the signature.
_READ_AFRESH = (
    *("callId", "toolCallId", "name", "agent", "user", "chatId"),
    *("state", "reason", "inputHash"),
)


def sign_call(keys: Keys, call: Call) -> str:
    return keys.sign(jws.RECEIPT, _claims(call))


def receipt_of(keys: Keys, call: Call, signature: str | None, events: list[str]) -> dict[str, Any]:
    """A call's receipt. One that has not ended gets an interim receipt, with `endedAt` null."""
    if call.ended_at is None:
        call = masked_call(call)
        signature = sign_call(keys, call)
    claims = _shown_claims(call, signature)
    if call.erasure:
        return claims | {
            "arguments": call.arguments or None,
            "originalArguments": call.original_arguments,
            "contents": {} if call.result is None else {"result": call.result},
            "events": events,
            "jws": signature,
            "erasure": call.erasure,
        }
    original = call.original_arguments
    contents = {
        "arguments": canonical(call.arguments),
        "originalArguments": None if original is None else canonical(original),
        "result": call.result,
    }
    return claims | {
        "arguments": call.arguments,
        "originalArguments": original,
        "contents": {name: text for name, text in contents.items() if text is not None},
        "events": events,
        "jws": signature,
    }


def _shown_claims(call: Call, signature: str | None) -> dict[str, Any]:
    """The claims to show. If the call differs from what was signed, see `_READ_AFRESH`."""
    as_it_is = msgspec.json.encode(_claims(call))
    claims: dict[str, Any] = msgspec.json.decode(as_it_is)
    with contextlib.suppress(LookupError, TypeError, ValueError):  # verifying reports the damage
        if jws.payload_bytes(signature or "") != as_it_is:
            signed = jws.unverified_payload(signature or "")
            # A later version of Sayso may store more about a decision than was signed.
            decisions = [
                {name: now[name] for name in then}
                for now, then in zip(claims["decisions"], signed["decisions"], strict=True)
            ]
            afresh = {name: claims[name] for name in _READ_AFRESH}
            if call.tenant or "tenant" in signed:
                afresh["tenant"] = call.tenant
            claims = signed | afresh | {"decisions": decisions}
    return claims


def _claims(call: Call) -> dict[str, Any]:
    original = call.original_arguments
    return {
        "format": FORMAT,
        "callId": call.id,
        "toolCallId": call.key,
        "name": call.name,
        "server": call.server,
        "origin": call.origin,
        "agent": call.agent,
        "agentPath": call.agent_path,
        **({"tenant": call.tenant} if call.tenant else {}),
        "user": call.user,
        "chatId": call.chat_id,
        "state": call.state,
        "reason": call.reason,
        "inputHash": call.input_hash,
        **({"maskedInputHash": call.masked_hash} if call.masked_hash else {}),
        "originalInputHash": None if original is None else digest(original),
        "toolVersion": call.definition.version,
        "schemaHash": call.schema_hash,
        "guards": call.guards,
        "policyVersion": call.ruling.policy_version,
        "rules": call.ruling.rules,
        "requirements": call.ruling.requirements,
        "decisions": call.decisions,
        "revalidation": call.revalidation,
        "settlement": call.settlement,
        "resultHash": call.result_hash,
        "resultKept": call.result is not None,
        "createdAt": call.created_at,
        "startedAt": call.started_at,
        "endedAt": call.ended_at,
        "eventCount": call.version,
        "head": call.head,
    }
