"""A period of time, such as the one that an export covers."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

from sayso._core.durations import seconds
from sayso._core.errors import InvalidInput
from sayso._core.values import truncate


class Period(NamedTuple):
    """From `since` up to but not including `until`, so that adjoining periods don't overlap."""

    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def parse(cls, since: str | None, until: str | None) -> Self:
        start = None if since is None else moment(since, "since")
        end = None if until is None else moment(until, "until")
        if start and end and start >= end:
            raise InvalidInput(
                "since must be before until, which is not included. For one day, give the next "
                "day as until."
            )
        return cls(start, end)

    @property
    def is_everything(self) -> bool:
        return self.since is None and self.until is None

    def holds(self, at: datetime) -> bool:
        return (self.since is None or self.since <= at) and (self.until is None or at < self.until)


ALL_TIME = Period()


def moment(text: str, what: str) -> datetime:
    """Parse a date or time (UTC unless it names a zone), or an age such as `30d`."""
    try:
        if text[-1:] in tuple("wdhms"):
            return datetime.now(UTC) - timedelta(seconds=seconds(text, what, zero=True))
        found = datetime.fromisoformat(text)
        return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
    except (InvalidInput, OverflowError, ValueError):
        raise InvalidInput(
            f"{what} must be like 2026-01-31, 2026-01-31T09:00+01:00 or 30d (ago), "
            f"not {truncate(repr(text), 60)}."
        ) from None
