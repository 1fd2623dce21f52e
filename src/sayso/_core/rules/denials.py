"""Telling that a call repeats, or nearly repeats, one that a person denied."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from sayso._core.durations import roughly
from sayso._core.model.call import Call, EarlierCall
from sayso._core.values import Arguments, canonical, digest, hash_text
from sayso._core.wording.summary import summary_of

from .quorum import is_open_to_all

# The last word of an argument's name that says what a call acts on.
_LAST_WORD = r"(?:^|[_.-]|(?<=[a-z])(?=[A-Z]))(?i:{})s?$"
_FILE = "path|file|filename|dir|directory|folder"
_TARGET = (
    f"{_FILE}|command|cmd|to|id|url|uri|host|recipient|account|iban|email|address|target|"
    "destination|table|database|bucket|repo|branch|channel|customer|order|resource|namespace|"
    "service|name"
)
_MOST_PATHS = 20


class DenialLimit(NamedTuple):
    """After `limit` denials within `window` seconds, nobody is asked again."""

    limit: int = 3
    window: float = 24 * 3600


class DenialKeys(Struct, frozen=True):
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
    is_recent: bool


class PastDenials(Struct, frozen=True):
    similar: tuple[EarlierCall, ...] = ()
    bars_grants: bool = False
    refusal: str | None = None


def denial_keys(call: Call) -> DenialKeys:
    def mark(*parts: str) -> str:
        return hash_text("\0".join((call.agent, call.user or "", *parts)))[:32]

    paths: list[str] = []
    if call.targets:
        paths = sorted({path for each in call.targets.touches for path in each.paths})[:_MOST_PATHS]
    arguments = call.original_arguments or call.arguments
    if "command" in arguments and "description" in arguments:  # a model's caption, new each time
        arguments = {name: value for name, value in arguments.items() if name != "description"}
    tool = (call.server or "", call.name)
    return DenialKeys(
        identical=mark(
            "call", *tool, call.input_hash if arguments is call.arguments else digest(arguments)
        ),
        target=mark("target", *tool, *_target_of(arguments, paths)),
        paths=tuple(mark("path", path) for path in paths),
    )


def _target_of(arguments: Arguments, paths: list[str]) -> Iterator[str]:
    """The arguments that name a thing or, with none, all texts. A file is known by where it is."""
    given = [name for name in sorted(arguments) if arguments[name] not in (None, "", [])]
    names = [name for name in given if _ends_in(_TARGET, name)]
    if paths and arguments.keys().isdisjoint(("command", "cmd")):
        yield from paths
        names = [name for name in names if not _ends_in(_FILE, name)]
    elif not names:
        names = [name for name in given if isinstance(arguments[name], str)]
    for name in names:
        value = arguments[name]
        yield " ".join(sorted(map(_plain, value if isinstance(value, list) else [value])))


@functools.lru_cache(maxsize=4096)
def _ends_in(words: str, name: str) -> bool:
    return re.search(_LAST_WORD.format(words), name) is not None


def _plain(value: object) -> str:
    """Case, spacing, quotes and invisible characters don't count."""
    text = value if isinstance(value, str) else canonical(value)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = text.translate({ord(c): None for c in set(text) if unicodedata.category(c) == "Cf"})
    return " ".join(text.replace("'", "").replace('"', "").casefold().split())


def weigh(
    call: Call, marks: DenialKeys, denials: Iterable[Denial], patience: DenialLimit
) -> PastDenials:
    """What earlier denials, the newest first, mean for a call that would be asked about."""
    identical: set[str] = set()
    recent: dict[str, EarlierCall] = {}
    repeated: dict[str, EarlierCall] = {}
    for mark, denied, is_recent in denials:
        if mark == marks.identical:
            identical.add(denied.id)
        if is_recent:
            recent[denied.id] = _as_told_with(call, denied)
            if mark in (marks.identical, marks.target):
                repeated[denied.id] = recent[denied.id]
    similar = tuple(each for each in recent.values() if each.call_id not in identical)
    refusal = None
    if len(repeated) >= patience.limit:
        reason = next((each.reason for each in repeated.values() if each.reason), None)
        times = "once" if len(repeated) == 1 else f"{len(repeated)} times"
        refusal = (
            f"people denied this, or nearly this, {times} within {roughly(patience.window)}, so "
            f"nobody was asked. Do not try it again.{f' Their reason: {reason}' if reason else ''}"
        )
    return PastDenials(similar[:5], bool(identical or recent), refusal)


def _as_told_with(call: Call, denied: Call) -> EarlierCall:
    """Those who see `call` learn nothing of a denied one that some of them may not see."""
    is_told = _is_seen_by_all_who_see(call, denied)
    return EarlierCall(
        call_id=denied.id,
        state=denied.state,
        created_at=denied.created_at,
        by=denied.by,
        reason=denied.reason if is_told else None,
        summary=summary_of(denied) if is_told else "(only its own approvers may see it)",
    )


def _is_seen_by_all_who_see(call: Call, denied: Call) -> bool:
    now, then = call.ruling.requirements, denied.ruling.requirements
    if now == then or is_open_to_all(then):
        return True
    named = {name for each in then for name in each.approvers}
    return not is_open_to_all(now) and all(named.issuperset(each.names) for each in now)
