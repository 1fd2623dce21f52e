"""Recognising a call that repeats, or nearly repeats, one that a person denied."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from sayso._core.durations import roughly
from sayso._core.model.call import Call, EarlierCall
from sayso._core.values import Arguments, canonical, digest, hash_text, in_tenant
from sayso._core.wording.summary import summary_of

from .quorum import is_open_to_all

# An argument says what a call acts on if the last word of its name is in `_TARGET`.
_LAST_WORD = r"(?:^|[_.-]|(?<=[a-z])(?=[A-Z]))(?i:{})s?$"
_FILE = "path|file|filename|dir|directory|folder"
_TARGET = (
    f"{_FILE}|command|cmd|to|id|url|uri|host|recipient|account|iban|email|address|target|"
    "destination|table|database|bucket|repo|branch|channel|customer|order|resource|namespace|"
    "service|name"
)
_MOST_PATHS = 20


class DenialLimit(NamedTuple):
    """After `limit` denials within `window` seconds, a repeat is blocked without asking."""

    limit: int = 3
    window: float = 24 * 3600


class DenialKeys(Struct, frozen=True):
    """The hashes under which a denial is found again. They differ by tenant, agent and user."""

    identical: str
    target: str  # the same tool on the same thing
    paths: tuple[str, ...]  # any tool on the same file

    @property
    def all(self) -> tuple[str, ...]:
        return (self.identical, self.target, *self.paths)


class Denial(NamedTuple):
    """A denied call, and the key under which it was found."""

    key: str
    call: Call
    is_recent: bool


class PastDenials(Struct, frozen=True):
    """What earlier denials mean for a new call."""

    similar: tuple[EarlierCall, ...] = ()  # denied calls to show to the approver
    bars_grants: bool = False  # a grant must not approve the call
    refusal: str | None = None  # why the call is blocked without asking, if it is


def denial_keys(call: Call) -> DenialKeys:
    def key(*parts: str) -> str:
        return hash_text(in_tenant(call.tenant, "\0".join((call.agent, call.user or "", *parts))))[
            :32
        ]

    paths: list[str] = []
    if call.targets:
        paths = sorted({path for each in call.targets.touches for path in each.paths})[:_MOST_PATHS]
    arguments = call.original_arguments or call.arguments
    if "command" in arguments and "description" in arguments:  # the model rewords it each time
        arguments = {name: value for name, value in arguments.items() if name != "description"}
    tool = (call.server or "", call.name)
    return DenialKeys(
        identical=key(
            "call", *tool, call.input_hash if arguments is call.arguments else digest(arguments)
        ),
        target=key("target", *tool, *_target_of(arguments, paths)),
        paths=tuple(key("path", path) for path in paths),
    )


def _target_of(arguments: Arguments, paths: list[str]) -> Iterator[str]:
    """What a call acts on: its resolved paths, and the arguments that name a thing.

    If it has neither, all of its text arguments are used.
    """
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
    """A value as text for comparing, ignoring case, spacing, quotes and invisible characters."""
    text = value if isinstance(value, str) else canonical(value)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = text.translate({ord(c): None for c in set(text) if unicodedata.category(c) == "Cf"})
    return " ".join(text.replace("'", "").replace('"', "").casefold().split())


def weigh(
    call: Call, keys: DenialKeys, denials: Iterable[Denial], limits: DenialLimit
) -> PastDenials:
    """Decide what earlier denials mean for a call that needs approval. Pass the newest first."""
    identical: set[str] = set()
    recent: dict[str, EarlierCall] = {}
    repeated: dict[str, EarlierCall] = {}
    for key, denied, is_recent in denials:
        if key == keys.identical:
            identical.add(denied.id)
        if is_recent:
            recent[denied.id] = _describe_denial(call, denied)
            if key in (keys.identical, keys.target):
                repeated[denied.id] = recent[denied.id]
    similar = tuple(each for each in recent.values() if each.call_id not in identical)
    refusal = None
    if len(repeated) >= limits.limit:
        reason = next((each.reason for each in repeated.values() if each.reason), None)
        times = "once" if len(repeated) == 1 else f"{len(repeated)} times"
        refusal = (
            f"people denied this, or nearly this, {times} within {roughly(limits.window)}, so "
            f"nobody was asked. Do not try it again.{f' Their reason: {reason}' if reason else ''}"
        )
    return PastDenials(similar[:5], bool(identical or recent), refusal)


def _describe_denial(call: Call, denied: Call) -> EarlierCall:
    """Describe `denied` to the approvers of `call`, without details that some may not see."""
    may_show = is_visible_to_approvers_of(call, denied)
    return EarlierCall(
        call_id=denied.id,
        state=denied.state,
        created_at=denied.created_at,
        by=denied.by,
        reason=denied.reason if may_show else None,
        summary=summary_of(denied) if may_show else "(only its own approvers may see it)",
    )


def is_visible_to_approvers_of(call: Call, denied: Call) -> bool:
    now, then = call.ruling.requirements, denied.ruling.requirements
    if now == then or is_open_to_all(then):
        return True
    named = {name for each in then for name in each.approvers}
    return not is_open_to_all(now) and all(named.issuperset(each.names) for each in now)
