"""Turning a tool's result into a report. A result that can't be stored never loses the report."""

import json
from typing import Any

import msgspec

from sayso._core.errors import describe
from sayso._core.model.commands import Report
from sayso._core.values import MAX_BYTES, RESULT_TOO_LARGE, hash_text, storable, truncate


def to_text(value: Any) -> str:
    """A value as JSON text. Raises if it has no JSON form."""
    return storable(_encoder.encode(value))


def _plain(value: Any) -> Any:
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(type(value), "__fspath__"):
        return str(value)
    return msgspec.to_builtins(value, enc_hook=_nested)


def _nested(value: Any) -> Any:
    if hasattr(type(value), "model_dump") or hasattr(type(value), "__fspath__"):
        return _plain(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


_encoder = json.JSONEncoder(default=_plain, allow_nan=False, ensure_ascii=False)


def success(run_id: str, value: Any, *, keep: bool = True) -> Report:
    """The report of a run that returned `value`. Without `keep`, only its hash is stored."""
    try:
        text = to_text(value)
    except Exception as error:
        reason = truncate(f"it is not JSON ({describe(error)})", 300)
        return Report(run_id=run_id, outcome="succeeded", reason=reason)
    if len(text.encode()) > MAX_BYTES:
        return Report(
            run_id=run_id, outcome="succeeded", result_hash=hash_text(text), reason=RESULT_TOO_LARGE
        )
    if not keep:
        return Report(run_id=run_id, outcome="succeeded", result_hash=hash_text(text))
    return Report(run_id=run_id, outcome="succeeded", result=text)


def ended(run_id: str, outcome: Any, reason: str) -> Report:
    """The report of a run that gave no result. `outcome` is one of `Report`'s."""
    return Report(run_id=run_id, outcome=outcome, reason=truncate(reason))
