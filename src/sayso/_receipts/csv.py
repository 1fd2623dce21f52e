"""An export as CSV, for reading in a spreadsheet. Only JSON Lines can be verified."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from sayso._core.values import canonical, truncate
from sayso._system.terminal import visible

from . import jws
from .verify.findings import marked_decisions

Sheet = Literal["calls", "changes"]

_COPIED = (
    *("callId", "createdAt", "state", "name", "server", "origin", "agent", "user", "chatId"),
    *("toolCallId", "reason", "startedAt", "endedAt", "policyVersion", "inputHash", "resultHash"),
)
_COLUMNS = {
    "calls": [
        *_COPIED,
        *("rules", "approvedBy", "deniedBy", "settledBy", "decisions"),
        *("arguments", "originalArguments", "result", "erasedAt", "tenant"),
    ],
    "changes": ["at", "kind", "by", "data", "tenant"],
}
_BYTE_ORDER_MARK = "\ufeff"  # without it, Excel does not read UTF-8
_LONGEST_CELL = 32_000  # Excel's limit is 32,767
_SIGNS = "=+\\-@\uff1d\uff0b\uff0d\uff20"  # also in full width
# Where a formula could begin: at the start, or after a semicolon, where some locales split cells.
_FORMULA = re.compile(rf"""(^|;)(?=[ "']*[{_SIGNS}])""")
# Text that a spreadsheet would convert to a number, a date or a boolean, and so alter.
_NOT_TEXT = re.compile(r"(?i)[\W\d]*\d[\W\d]*(e[+-]?\d+)?| *(true|false) *")


def csv_lines(entries: Iterable[dict[str, Any]], sheet: Sheet) -> Iterator[bytes]:
    yield _BYTE_ORDER_MARK.encode() + _line(_COLUMNS[sheet])
    for entry in entries:
        if sheet == "changes" and entry["type"] == "change":
            row = _change_row(entry["text"])
        elif sheet == "calls" and entry["type"] == "receipt":
            row = _call_row(entry)
        elif sheet == "calls" and entry["type"] == "damaged":
            row = {"callId": entry["callId"], "state": "damaged"}
        else:
            continue
        yield _line(row.get(column) for column in _COLUMNS[sheet])


def cell(value: object) -> str:
    """A value as a cell, with an apostrophe wherever a spreadsheet would run or convert it."""
    text = value if isinstance(value, str) else "" if value is None else canonical(value)
    text = _FORMULA.sub(r"\1'", truncate(visible(text), _LONGEST_CELL))
    is_convertible = len(text) < 400 and text[:1] not in "'[{" and _NOT_TEXT.fullmatch(text)
    return f"'{text}" if is_convertible else text


def _line(values: Iterable[object]) -> bytes:
    cells = '","'.join([cell(value).replace('"', '""') if value else "" for value in values])
    return f'"{cells}"\r\n'.encode()


def _change_row(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (TypeError, ValueError):
        return {"kind": "damaged", "data": text}


def _call_row(receipt: dict[str, Any]) -> dict[str, Any]:
    try:
        decisions = marked_decisions(receipt)
    except (LookupError, TypeError, ValueError):  # one damaged call must not end the sheet
        return {"callId": receipt["callId"], "state": "damaged"}
    valid = [d for d in decisions if not d["voided"] and d["inputHash"] == receipt["inputHash"]]

    def people(*verdicts: str) -> str:
        return ", ".join(dict.fromkeys(each["by"] for each in valid if each["verdict"] in verdicts))

    erasure = receipt.get("erasure")
    return {
        **{name: receipt[name] for name in _COPIED},
        **receipt["contents"],
        "rules": ", ".join(receipt["rules"]),
        "approvedBy": people("approve"),
        "deniedBy": people("deny", "revise"),
        "settledBy": (receipt["settlement"] or {}).get("by"),
        "decisions": decisions,
        "erasedAt": erasure and jws.unverified_payload(erasure)["erasedAt"],
        "tenant": receipt.get("tenant"),
    }
