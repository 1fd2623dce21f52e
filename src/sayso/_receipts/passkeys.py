"""What a passkey signs to approve a request, and how that is checked from the receipt alone."""

import hashlib
import json
from typing import Any

import msgspec

from sayso._core.errors import Forbidden
from sayso._core.model.decision import Assertion
from sayso._core.values import canonical, digest

_PURPOSE = "sayso approval"


def approval_statement(
    *, call_id: str, request_id: str, name: str, by: str, input_hash: str, payload: Any, at: int
) -> str:
    """The text to sign. `input_hash` covers any edit, and `at` is in seconds since 1970."""
    return canonical(
        {
            "purpose": _PURPOSE,
            "callId": call_id,
            "requestId": request_id,
            "name": name,
            "by": by,
            "inputHash": input_hash,
            "payloadHash": digest(payload),
            "at": at,
        }
    )


def challenge_of(statement: str) -> bytes:
    return hashlib.sha256(statement.encode()).digest()


def check(assertion: Assertion, sign_count: int = 0) -> int:
    """Verify an assertion, including user verification, and return the key's new sign count."""
    from webauthn import base64url_to_bytes, verify_authentication_response
    from webauthn.helpers.exceptions import WebAuthnException

    try:
        verified = verify_authentication_response(
            credential={
                "id": assertion.credential_id,
                "rawId": assertion.credential_id,
                "type": "public-key",
                "response": {
                    "clientDataJSON": assertion.client_data,
                    "authenticatorData": assertion.authenticator_data,
                    "signature": assertion.signature,
                },
            },
            expected_challenge=challenge_of(assertion.statement),
            expected_rp_id=assertion.rp_id,
            expected_origin=assertion.origin,
            credential_public_key=base64url_to_bytes(assertion.public_key),
            credential_current_sign_count=sign_count,
            require_user_verification=True,
        )
    except (WebAuthnException, LookupError, TypeError, ValueError) as error:
        raise Forbidden(f"The passkey's signature is not valid for this: {error}") from None
    return verified.new_sign_count


def assertion_problem(decision: dict[str, Any], claims: dict[str, Any]) -> str | None:
    """What is wrong with a decision's passkey, given the receipt's claims, or None."""
    if decision.get("passkey") is None:
        return None
    try:
        assertion = msgspec.convert(decision["passkey"], Assertion)
        signed = dict(json.loads(assertion.statement))
        expected = {
            "purpose": _PURPOSE,
            "callId": claims["callId"],
            "name": claims["name"],
            "by": decision["by"],
            "inputHash": decision["inputHash"],
            "payloadHash": digest(decision["payload"]),
        }
        # An edit that needs more approvers is recorded under the new request that it opens.
        if not decision["edited"]:
            expected["requestId"] = decision["requestId"]
    except (LookupError, TypeError, ValueError):
        return "its passkey's assertion can't be read"
    if differing := [name for name, value in expected.items() if signed.get(name) != value]:
        return f"its passkey signed another {' and '.join(differing)}"
    try:
        check(assertion)
    except Forbidden:
        return "its passkey's signature is not valid"
    return None
