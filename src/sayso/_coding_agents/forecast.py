"""Replaying Claude Code's transcripts through the policy, to see how often Sayso would ask.

Each call is read, traced and judged by the code that the hook uses. Only the ledger is left out:
"always" is assumed wherever it is offered, and remembered here.
"""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Ruling
from sayso._core.model.commands import Proposal, ToolChecks
from sayso._core.record import Record
from sayso._core.rules.grants import ALWAYS_IDLE_DAYS
from sayso._core.values import normalize_arguments, truncate
from sayso._policy.matching.credentials import credential_in
from sayso._policy.matching.find_paths import find_targets
from sayso._policy.matching.workspace import Workspace
from sayso._policy.policy import Policy

from .base import HookPhase, project_folders
from .claude_code import ClaudeCode
from .hook.before_tool import tool_asks
from .hook.events import Event

Verdict = Literal["passed", "always", "once", "denied"]

_AGENT = ClaudeCode()
_NO_TIME = datetime.min.replace(tzinfo=UTC)
_MOST_LISTED = 10


class PastCall(NamedTuple):
    event: Event
    project: str
    at: datetime = _NO_TIME


class Forecast(Record, frozen=True, kw_only=True):
    calls: int
    asked: int  # including each first "always"
    always: int  # the prompts that "always" would answer
    denied: int
    chats: int
    skipped: list[str]  # the lines that could not be read
    kinds: dict[str, int]  # the most used, each with its number of calls
    reasons: dict[str, int]  # the most frequent reasons to ask each time


class _Message(msgspec.Struct):
    content: Any = None


class _Line(msgspec.Struct, rename="camel"):
    cwd: str | None = None
    session_id: str | None = None
    timestamp: str | None = None
    message: _Message | str | None = None


def transcripts_of_project() -> list[Path]:
    """Claude Code files a chat under the folder that it was started in."""
    folders = (_AGENT.user_folder() / "projects" / _filed_as(each) for each in project_folders())
    return [file for folder in folders for file in sorted(folder.rglob("*.jsonl"))]


def read_calls(files: Iterable[Path], skipped: list[str]) -> list[PastCall]:
    """The calls in order of time. Each line that can't be read is noted in `skipped`."""
    calls: dict[object, PastCall] = {}
    projects: dict[str, str] = {}
    decode = msgspec.json.Decoder(_Line).decode
    for file in files:
        for number, text in enumerate(_lines_of(file), 1):
            try:
                line = decode(text) if text.strip() else _Line()
                chat = line.session_id or str(file)
                if line.cwd and chat not in projects:
                    projects[chat] = _project_of(file, line.cwd)
                for use in _tool_uses(line):
                    # A resumed chat starts with a copy of the earlier one.
                    is_named = use.get("id") and line.timestamp
                    key = (str(use["id"]), line.timestamp) if is_named else len(calls)
                    project = projects.get(chat) or str(Path.cwd())
                    calls[key] = PastCall(_event(line, use, chat), project, _time_of(line))
            except (ValueError, RecursionError, InvalidInput) as error:
                skipped.append(f"{file}, line {number}: {truncate(str(error), 100)}")
    return sorted(calls.values(), key=lambda call: call.at)


class Replay:
    """Judges calls one after another, as if a person said "always" wherever that is offered."""

    def __init__(self, policy: Policy, own: tuple[str, ...]) -> None:
        self._policy, self._own = policy, own
        self._credential_in = functools.cache(credential_in)
        self._workspace = functools.cache(Workspace.at)
        self._last_used: dict[str, datetime] = {}  # by the key of each granted kind
        self._rulings: dict[object, Ruling] = {}
        self._verdicts: Counter[Verdict] = Counter()
        self._kinds: Counter[str] = Counter()
        self._reasons: Counter[str] = Counter()
        self._chats: set[str | None] = set()

    def judge(self, call: PastCall, *, answers: bool = True) -> Verdict:
        """Unless it `answers`, a call that asks is given no "always"."""
        verdict = self._verdict(call, answers)
        self._verdicts[verdict] += 1
        self._chats.add(call.event.chat)
        return verdict

    def forecast(self, skipped: list[str]) -> Forecast:
        verdicts = self._verdicts
        return Forecast(
            calls=verdicts.total(),
            asked=verdicts["always"] + verdicts["once"],
            always=verdicts["always"],
            denied=verdicts["denied"],
            chats=len(self._chats),
            skipped=skipped,
            kinds=dict(self._kinds.most_common(_MOST_LISTED)),
            reasons=dict(self._reasons.most_common(_MOST_LISTED)),
        )

    def _verdict(self, call: PastCall, answers: bool) -> Verdict:
        if call.event.is_among(_AGENT.dialogs):
            return "passed"
        event = call.event
        # Agents repeat most of their commands, and the same call gets the same ruling.
        arguments = msgspec.json.encode(event.without_description(event.arguments))
        same = (call.project, event.cwd, event.server, event.name, arguments)
        if (ruling := self._rulings.get(same)) is None:
            ruling = self._rulings[same] = self.ruling(call)
        if ruling.effect != "ask":
            return "passed" if ruling.effect == "allow" else "denied"
        explanation = ruling.explanation
        if not (explanation and explanation.kinds):
            self._reasons[(explanation and explanation.once) or ruling.reason] += 1
            return "once"
        is_granted = all(self._is_live(kind.key, call.at) for kind in explanation.kinds)
        if is_granted or answers:
            self._last_used |= {kind.key: call.at for kind in explanation.kinds}
            self._kinds.update(kind.words for kind in explanation.kinds)
        return "passed" if is_granted else "always"

    def ruling(self, call: PastCall) -> Ruling:
        event = call.event
        workspace = self._workspace(event.cwd or call.project, call.project)._replace(
            is_posix=_AGENT.has_posix_shell(event.body), credential_in=self._credential_in
        )
        try:
            targets = find_targets(event.name, event.arguments, workspace, self._own)
        except (OSError, ValueError):
            targets = None
        review = ToolChecks(arguments=event.arguments, ask=tool_asks(event), targets=targets)
        proposal = Proposal(
            name=event.name,
            server=event.server,
            sent=event.arguments,
            review=review,
            agent=_AGENT.name,
            chat_id=event.chat,
            origin="hook",
        )
        return self._policy.judge(proposal, review)

    def _is_live(self, key: str, now: datetime) -> bool:
        used = self._last_used.get(key)
        return used is not None and now - used < timedelta(days=ALWAYS_IDLE_DAYS)


def _lines_of(file: Path) -> Iterator[bytes]:
    try:
        with file.open("rb") as lines:
            yield from lines
    except OSError as error:
        raise InvalidInput(f"{file} can't be read: {error.strerror}.") from None


def _tool_uses(line: _Line) -> list[dict[str, Any]]:
    content = line.message.content if isinstance(line.message, _Message) else None
    blocks = content if isinstance(content, list) else ()
    return [each for each in blocks if isinstance(each, dict) and each.get("type") == "tool_use"]


def _event(line: _Line, use: dict[str, Any], chat: str) -> Event:
    body = {
        "session_id": chat[-100:],
        "cwd": line.cwd,
        "permission_mode": "default",
        "tool_name": use.get("name"),
        "tool_input": normalize_arguments(use.get("input")),
    }
    return Event(_AGENT, HookPhase.BEFORE, body)


def _time_of(line: _Line) -> datetime:
    try:
        return datetime.fromisoformat(line.timestamp or "").astimezone(UTC)
    except (ValueError, OverflowError):
        return _NO_TIME


def _project_of(file: Path, first_folder: str) -> str:
    """The folder that the transcript is filed under, or else the first one that its chat names."""
    start = Path(first_folder)
    filed = (each for each in (start, *start.parents) if _filed_as(each) in file.parts)
    return str(next(filed, start))


def _filed_as(folder: Path) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", str(folder))
