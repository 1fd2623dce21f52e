"""Lengths of time, as people write and read them."""

import re
from datetime import timedelta

from .errors import InvalidInput

Duration = float | timedelta | str

_UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?) *([wdhms]) *"
_LONGEST = 3650 * 86400


def seconds(value: object, what: str, *, zero: bool = False) -> float:
    """Seconds from a number, a `timedelta`, or text such as `1h30m`."""
    length: float = -1
    if isinstance(value, timedelta):
        length = value.total_seconds()
    elif isinstance(value, (int, float)) and not isinstance(value, bool):
        length = value
    elif isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?", value):
        length = float(value)
    elif isinstance(value, str) and re.fullmatch(f"(?:{_PART})+", value):
        length = sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, value))
    if 0 < length <= _LONGEST or (zero and length == 0):
        return float(length)
    raise InvalidInput(
        f"{what} must be a length of time of up to ten years, in seconds or like "
        f'"90s", "15m", "1h" or "2d", not {value!r}.'
    )


def roughly(length: float) -> str:
    """A number of seconds as short, rounded text, such as `15m`."""
    for unit in "dhm":
        if length >= _UNITS[unit] * 2 or (length >= _UNITS[unit] and length % _UNITS[unit] == 0):
            return f"{round(length / _UNITS[unit])}{unit}"
    return f"{max(0, round(length))}s"
