"""Writing, reading and checking one line of an export."""

import contextlib
import json
from typing import Any, NamedTuple

import msgspec

from sayso._core.errors import InvalidInput
from sayso._core.values import hash_text, parse
from sayso._receipts import jws
from sayso._receipts.erasure import link_of

from .findings import Agreement, agreement_of
from .receipt import receipt_problems

LINK_LENGTH = 32  # hex digits of a hash to keep, enough that it can't be forged
_STATEMENTS = {"start": jws.EXPORT_START, "checkpoint": jws.CHECKPOINT, "end": jws.EXPORT_END}


def as_line(entry: dict[str, Any]) -> bytes:
    """An entry as a line of ASCII, so that no shell or terminal changes it or acts on it."""
    with contextlib.suppress(UnicodeEncodeError):
        if (line := msgspec.json.encode(entry)).isascii():
            return line + b"\n"
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"


def from_line(line: bytes) -> Any:
    """Parse a line. Returns None if it is not JSON, or if two parsers could read it differently."""
    with contextlib.suppress(ValueError, RecursionError):
        entry = msgspec.json.decode(line)
        if msgspec.json.encode(entry) == line.rstrip():  # so no key is repeated
            return entry
    try:
        return parse(line, "line")
    except InvalidInput:
        return None


class CheckedReceipt(NamedTuple):
    call_id: str
    problems: tuple[str, ...]
    links: str = ""
    is_open: bool = False
    is_erased: bool = False
    is_decided: bool = False
    passkeys: int = 0
    agreement: Agreement | None = None


class Statement(NamedTuple):
    kind: str
    hash: str
    payload: dict[str, Any] | None
    problem: str = ""


class CheckedChange(NamedTuple):
    hash: str


class Damage(NamedTuple):
    call_id: str | None = None


Checked = CheckedReceipt | Statement | CheckedChange | Damage


def check(entry: Any, keys: jws.TrustedKeys, shown: str | None) -> Checked:
    """Check one entry by itself.

    `shown` is the id prefix of the calls whose agreements are wanted.
    """
    kind = entry.get("type") if isinstance(entry, dict) else None
    if kind == "receipt":
        return check_receipt(entry, keys, shown)
    if kind == "change" and entry.keys() == {"type", "text"} and isinstance(entry["text"], str):
        with contextlib.suppress(UnicodeEncodeError):
            return CheckedChange(hash_text(entry["text"]))
    if isinstance(kind, str) and kind in _STATEMENTS and entry.keys() <= {"type", "jws"}:
        try:
            payload = keys.open(entry.get("jws"), _STATEMENTS[kind])
        except jws.BadSignature as problem:
            return Statement(kind, "", None, str(problem))
        return Statement(kind, hash_text(entry["jws"]), payload)
    return Damage(_call_id(entry) if kind == "damaged" else None)


def check_receipt(
    receipt: dict[str, Any], keys: jws.TrustedKeys, shown: str | None
) -> CheckedReceipt:
    call_id = _call_id(receipt)
    if problems := tuple(receipt_problems(receipt, keys)):
        return CheckedReceipt(call_id, problems)
    decisions = receipt["decisions"]
    is_decided = bool(decisions or receipt["settlement"])
    is_shown = shown is not None and call_id.startswith(shown) and (is_decided or bool(shown))
    return CheckedReceipt(
        call_id,
        (),
        links=" ".join([link_of(event)[:LINK_LENGTH] for event in receipt["events"]]),
        is_open=receipt["endedAt"] is None,
        is_erased="erasure" in receipt,
        is_decided=is_decided,
        passkeys=sum(bool(decision.get("passkey")) for decision in decisions),
        agreement=agreement_of(receipt) if is_shown else None,
    )


def _call_id(entry: dict[str, Any]) -> str:
    return ascii(entry.get("callId")).strip("'")[:100]
