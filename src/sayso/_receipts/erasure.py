"""Erasing a call's arguments and result in such a way that its receipt still verifies.

Hashes stay, and so does everything that people wrote or signed. Text that programs wrote is erased,
because an error or a question may repeat an argument. An event that loses text keeps its old hash,
and a signed statement covers what is left.
"""

from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from sayso._core.model.call import Call, Request
from sayso._core.values import hash_text

from . import jws
from .keys import Keys

ERASED = "[erased]"
_MARK = ',"erased":"'
_MARK_AT = -(len(_MARK) + 64 + len('"}'))
# Sayso writes these events' reasons from the policy alone, so they hold no argument.
_OWN_WORDS = frozenset({"allowed", "expired", "requested"})


def link_of(event: str) -> str:
    """An event's hash in the chain. For an erased event, that is the hash that it had before."""
    if event.endswith('"}') and event.startswith(_MARK, _MARK_AT):
        return event[_MARK_AT + len(_MARK) : -2]
    return hash_text(event)


def erase_event(text: str) -> str:
    event = msgspec.json.decode(text)
    data = event["data"]
    names = data.keys() & {"message", "error", "changes"}
    if "reason" in data and "by" not in data and not _is_own(event["type"], data["reason"]):
        names.add("reason")
    if not names or "erased" in event:
        return text
    gone = {name: [ERASED] if name == "changes" else ERASED for name in names}
    return msgspec.json.encode(event | {"data": data | gone, "erased": hash_text(text)}).decode()


def _is_own(kind: str, reason: str) -> bool:
    return kind in _OWN_WORDS and ":" not in reason  # after a colon comes an error's message


def erase_call(call: Call) -> Call:
    checked, title = call.revalidation, _summary(call.name)
    is_reason_kept = call.reason is None or call.by is not None or _is_own(call.state, call.reason)
    return replace(
        call,
        arguments={},
        background=None,
        sent=None,
        original_arguments=None,
        original_sent=None,
        targets=None,
        original_targets=None,
        shadow=call.shadow and replace(call.shadow, reason=ERASED),
        result=None,
        answers=(),
        reason=call.reason if is_reason_kept else ERASED,
        ruling=replace(call.ruling, reason=ERASED, doubts=(), explanation=None),
        definition=replace(call.definition, summary=title.replace("{", "{{").replace("}", "}}")),
        revalidation=checked and replace(checked, changes=(ERASED,) if checked.changes else ()),
        run_id=None,  # so that a late report can't bring a result back
    )


def erase_request(request: Request) -> Request:
    return replace(
        request,
        arguments={},
        background=None,
        explanation=None,
        previous_arguments=None,
        previous_details=None,
        similar=tuple(replace(each, summary=None) for each in request.similar),
        sent_back=request.sent_back and replace(request.sent_back, changed=None, arguments={}),
        summary=_summary(request.name),
        details=None,
        reason=request.reason if _is_own("requested", request.reason) else ERASED,
        message=request.message and ERASED,
        metadata=None,
        payload=None,
        payload_schema=None,
        changes=(ERASED,) if request.changes else (),
    )


def _summary(name: str) -> str:
    return f"{name} (arguments erased)"


def sign_erasure(keys: Keys, call: Call, events: list[str], now: datetime, *, intact: bool) -> str:
    statement = {
        "callId": call.id,
        "erasedAt": now,
        "wasIntact": intact,
        "eventCount": len(events),
        "eventsHash": events_hash(events),
    }
    return keys.sign(jws.ERASURE, statement)


def events_hash(events: list[str]) -> str:
    return hash_text("\n".join(events))


def signature_after(keys: Keys, signature: str, erased: Call) -> str:
    """The receipt's signature, which is made anew only if its claims hold text to erase."""
    claims: dict[str, Any] = jws.unverified_payload(signature)
    left = claims | {"reason": erased.reason}
    if claims["revalidation"] and claims["revalidation"]["changes"]:
        left["revalidation"] = claims["revalidation"] | {"changes": [ERASED]}
    return signature if left == claims else keys.sign(jws.RECEIPT, left)
