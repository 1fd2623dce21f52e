"""The results of verifying: problems, counts, and who agreed to what."""

from datetime import datetime
from typing import Any

import msgspec

from sayso._core.record import Record

_ESCALATED = '"type":"escalated"'


class Problem(Record, frozen=True, kw_only=True):
    call_id: str | None = None
    line: int | None = None
    message: str


class Findings(Record, frozen=True, kw_only=True):
    ok: bool
    receipts: int
    open_calls: int
    erased: int = 0
    decided: int = 0  # calls that a person or a grant answered
    passkeys: int = 0  # assertions that were checked
    changes: int = 0
    checkpoints: int = 0
    since: datetime | None = None
    until: datetime | None = None
    problems: tuple[Problem, ...]


class Agreement(Record, frozen=True, kw_only=True):
    """Who agreed to what, from a receipt that verified."""

    call_id: str
    name: str
    server: str | None
    agent: str
    user: str | None
    state: str
    created_at: str
    input_hash: str
    arguments: str | None  # the hashed text, unless it was erased
    original_arguments: str | None
    rules: list[str]
    requirements: list[dict[str, Any]]
    decisions: list[dict[str, Any]]  # each with `voided`
    escalations: list[dict[str, Any]]
    settlement: dict[str, Any] | None


def agreement_of(receipt: dict[str, Any]) -> Agreement:
    contents = receipt.get("contents") or {}
    events = (msgspec.json.decode(text) for text in receipt["events"] if _ESCALATED in text)
    derived = {
        "arguments": contents.get("arguments"),
        "originalArguments": contents.get("originalArguments"),
        "decisions": marked_decisions(receipt),
        "escalations": [
            {"at": event["at"], **event["data"]} for event in events if event["type"] == "escalated"
        ],
    }
    return msgspec.convert(receipt | derived, Agreement)


def marked_decisions(receipt: dict[str, Any]) -> list[dict[str, Any]]:
    """A receipt's decisions, each marked `voided` if the same question was asked again after it."""
    voided: list[Any] = []
    latest: list[Any] = []
    if any('"changes":' in text for text in receipt["events"]):
        for event in map(msgspec.json.decode, receipt["events"]):
            if "decision" in event["data"]:
                latest.append(event["data"]["decision"])
            elif event["type"] == "requested":
                voided += latest if "changes" in event["data"] else ()
                latest = []
    return [each | {"voided": each in voided} for each in receipt["decisions"]]
