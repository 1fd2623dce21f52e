"""Helpers for your own tests: a temporary gate, and an approver that follows a script."""

import contextlib
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from msgspec import UNSET

from ._core.durations import Duration
from ._core.errors import Conflict, Error, InvalidInput
from ._core.model.call import Request
from ._core.model.commands import Approve, Deny, SendBack, Vote
from ._gate.flow import Signal
from ._gate.gate import Gate, runtime_of

__all__ = ["Approver", "approve", "deny", "send_back", "temporary_gate"]


@contextlib.contextmanager
def temporary_gate(
    policy: str = "", *, agent: str = "default", wait: Duration | None = 30, lease: Duration = 30
) -> Iterator[Gate]:
    """A real gate on a temporary ledger. `policy` is the text of a policy file.

    It reads neither your ledger nor your policy. A call that nobody answers stops waiting after
    `wait`.
    """
    with tempfile.TemporaryDirectory(prefix="sayso-", ignore_cleanup_errors=True) as folder:
        rules = Path(folder, "policy.toml")
        rules.write_text(policy or "# no rules", encoding="utf-8")
        url = f"sqlite:///{Path(folder, 'ledger.db')}"
        with Gate(url, policy=rules, agent=agent, wait=wait, lease=lease) as gate:
            yield gate


class _Answer(NamedTuple):
    tool: str | None
    vote: Vote

    def __repr__(self) -> str:
        return f"{self.vote.verdict}({repr(self.tool) if self.tool else ''})"


def approve(
    tool: str | None = None,
    *,
    args: dict[str, Any] | None = None,
    payload: Any = UNSET,
    by: str = "tester",
) -> _Answer:
    """An answer that approves one request, for `tool` or for any tool."""
    return _Answer(tool, Approve(by=by, arguments=args, payload=payload))


def deny(tool: str | None = None, *, reason: str | None = None, by: str = "tester") -> _Answer:
    """An answer that denies one request, for `tool` or for any tool."""
    return _Answer(tool, Deny(by=by, reason=reason))


def send_back(tool: str | None = None, *, reason: str, by: str = "tester") -> _Answer:
    """An answer that sends one request back for another attempt, for `tool` or for any tool."""
    return _Answer(tool, SendBack(by=by, reason=reason))


class Approver:
    """Inside `with`, a thread gives each request the first unused answer that fits it.

    A request with no answer is cancelled, so that the test does not hang. Leaving the block then
    fails, as it does if an answer was refused or never used. `requests` lists all that was asked.
    """

    def __init__(self, gate: Gate, *answers: _Answer) -> None:
        if not all(isinstance(answer, _Answer) for answer in answers):
            raise InvalidInput("An Approver's answers come from approve(), deny() and send_back().")
        self.requests: list[Request] = []
        self._gate = gate
        self._ledger = runtime_of(gate).ledger
        self._unused = list(answers)
        self._problems: list[str] = []
        self._signal = Signal()
        self._leaving = False
        self._thread = threading.Thread(target=self._work, name="sayso-approver", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._leaving = True
        self._signal.notify()
        self._thread.join()
        if self._unused:
            self._problems.append(f"Nothing asked for {', '.join(map(repr, self._unused))}.")
        if error:
            for problem in self._problems:
                error.add_note(problem)
        elif self._problems:
            raise AssertionError(" ".join(self._problems))

    def _work(self) -> None:
        try:
            with self._ledger.subscribe(None, self._signal.notify):
                while True:
                    is_last_look = self._leaving
                    while pending := self._gate.pending():
                        self._answer(pending[0])
                    if is_last_look:
                        return
                    self._signal.wait(1)
        except Error as error:
            self._problems.append(f"The approver stopped: {error}")

    def _answer(self, request: Request) -> None:
        if request.id not in (each.id for each in self.requests):  # a quorum takes several answers
            self.requests.append(request)
        answer = next((each for each in self._unused if each.tool in (None, request.name)), None)
        if answer is None:
            problem = f"The script has no answer for {request.summary}."
        else:
            self._unused.remove(answer)
            try:
                self._ledger.requests.decide(request.id, answer.vote)
                return
            except Error as error:
                problem = f"{answer!r} was refused: {error}"
        self._problems.append(problem)
        with contextlib.suppress(Conflict):
            self._gate.cancel(request.call_id, reason=problem[:1000])
