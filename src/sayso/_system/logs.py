"""Logs for a server or a worker, as text or as one JSON object a line.

They hold ids, names and states. Arguments, results, tokens and query strings stay out.
"""

import json
import logging
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sayso._core.errors import InvalidInput
from sayso._core.lifecycle.change import Change

from .settings import env
from .terminal import visible

_LEVELS = ("debug", "info", "warning", "error")
_calls = logging.getLogger("sayso.calls")


def is_json() -> bool:
    chosen = env("SAYSO_LOG_FORMAT") or "text"
    if chosen not in ("text", "json"):
        raise InvalidInput(f"SAYSO_LOG_FORMAT must be text or json, not {chosen!r}.")
    return chosen == "json"


def configure() -> None:
    """Set up logging for Sayso's own commands. A program that embeds Sayso sets up its own."""
    level = (env("SAYSO_LOG_LEVEL") or ("info" if is_json() else "warning")).lower()
    if level not in _LEVELS:
        raise InvalidInput(f"SAYSO_LOG_LEVEL must be one of {', '.join(_LEVELS)}, not {level!r}.")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JSON() if is_json() else _Text())
    # Show only warnings from libraries. At lower levels they log URLs, which may hold secrets.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    if env("SAYSO_LOG_LEVEL") or is_json():
        logging.getLogger("sayso").setLevel(level.upper())
    logging.captureWarnings(True)


def log_changes(changes: Sequence[Change]) -> None:
    """Log a line for each event that was just committed."""
    if not _calls.isEnabledFor(logging.INFO):
        return
    for change in changes:
        call = change.call
        for event in map(json.loads, change.events):
            fields = {
                "event": event["type"],
                "callId": call.id,
                "tool": call.name,
                "agent": call.agent,
                "state": event["state"],
                "by": event["data"].get("by"),
                "traceId": call.trace and call.trace[3:35],
            }
            _calls.info("Call %s", event["type"], extra={"fields": fields})


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    given = getattr(record, "fields", {})
    return {name: value for name, value in given.items() if value is not None}


def _time(record: logging.LogRecord) -> str:
    moment = datetime.fromtimestamp(record.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class _JSON(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        # The standard keys come first, and a field of the same name can't replace them.
        return json.dumps(line | _fields(record) | line, default=str)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = (f"{k}={json.dumps(v, default=str)}" for k, v in _fields(record).items())
        text = " ".join([_time(record), record.levelname, record.getMessage(), *fields])
        if record.exc_info:
            text += f"\n{self.formatException(record.exc_info)}"
        # Indent further lines, so that untrusted text can't pose as a log entry.
        return "\n    ".join(map(visible, text.split("\n")))
