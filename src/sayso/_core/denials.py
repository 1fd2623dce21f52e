"""Telling that a call repeats, or nearly repeats, one that a person denied."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from .durations import roughly
from .model import Call, EarlierCall
from .values import Arguments, canonical, hash_text
from .views import summary_of

# The last word of an argument's name that says what a call acts on.
_TARGET = (
    r"(?:^|[_.-]|(?<=[a-z])(?=[A-Z]))(?i:to|id|path|file|filename|dir|directory|folder|url|uri|host|"
    r"recipient|account|iban|email|address|target|destination|table|database|bucket|repo|branch|"
    r"channel|customer|order|resource|namespace|service|name)s?$"
)
_MOST_PATHS = 20


class Patience(NamedTuple):
    """After `limit` denials within `window` seconds, nobody is asked again."""

    limit: int = 3
    window: float = 24 * 3600


class Marks(NamedTuple):
    """Hashes under which a denial is found again. None crosses agents or users."""

    identical: str
    target: str  # the same tool on the same thing
    paths: tuple[str, ...]  # any tool on the same file

    @property
    def all(self) -> tuple[str, ...]:
        return (self.identical, self.target, *self.paths)


class Denial(NamedTuple):
    mark: str
    call: Call


class Precedent(NamedTuple):
    similar: tuple[EarlierCall, ...] = ()
    bars_grants: bool = False
    refusal: str | None = None


def marks_of(call: Call) -> Marks:
    def mark(*parts: str) -> str:
        return hash_text("\0".join((call.agent, call.user or "", *parts)))[:32]

    touches = call.targets.touches if call.targets else ()
    paths = sorted({path for touch in touches for path in touch.paths})[:_MOST_PATHS]
    arguments = call.original_arguments or call.arguments
    return Marks(
        identical=mark("call", call.server or "", call.name, canonical(arguments)),
        target=mark("target", call.server or "", call.name, *_target_of(arguments)),
        paths=tuple(mark("path", path) for path in paths),
    )


def _target_of(arguments: Arguments) -> Iterator[str]:
    """The arguments that name a thing or, with none, all texts. Case and spacing don't count."""
    names = [name for name in arguments if re.search(_TARGET, name)]
    for name in sorted(names or (name for name in arguments if isinstance(arguments[name], str))):
        value = arguments[name]
        yield " ".join((value if isinstance(value, str) else canonical(value)).casefold().split())


def weigh(marks: Marks, denials: Iterable[Denial], patience: Patience, now: datetime) -> Precedent:
    """What earlier denials, the newest first, mean for a call that would be asked about."""
    since = now - timedelta(seconds=patience.window)
    identical: set[str] = set()
    recent: dict[str, Call] = {}
    repeated: dict[str, Call] = {}
    for mark, call in denials:
        if mark == marks.identical:
            identical.add(call.id)
        if call.ended_at and call.ended_at > since:
            recent[call.id] = call
            if mark in (marks.identical, marks.target):
                repeated[call.id] = call
    similar = tuple(_earlier(call) for call in recent.values() if call.id not in identical)
    refusal = None
    if len(repeated) >= patience.limit:
        reason = next((call.reason for call in repeated.values() if call.reason), None)
        times = "once" if len(repeated) == 1 else f"{len(repeated)} times"
        refusal = (
            f"people denied this, or nearly this, {times} within {roughly(patience.window)}, so "
            f"nobody was asked. Do not try it again.{f' Their reason: {reason}' if reason else ''}"
        )
    return Precedent(similar[:5], bool(identical or recent), refusal)


def _earlier(call: Call) -> EarlierCall:
    return EarlierCall(
        call_id=call.id,
        state=call.state,
        created_at=call.created_at,
        by=call.by,
        reason=call.reason,
        summary=summary_of(call),
    )
