"""What the gate, the gateway and the command line need from a ledger, wherever it is."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol

from sayso._client.paging import gather
from sayso._core.model.call import Call, Question, Request, RequestState, State, Step
from sayso._core.model.commands import Claim, Proposal, Report, Vote
from sayso._core.record import Record
from sayso._core.values import Arguments

if TYPE_CHECKING:
    from sayso._ledger.tables.tokens import Kind, NewToken, Role, Token


class Inputs(Record, frozen=True, kw_only=True):
    """A call's arguments with their secrets revealed, for the process that runs it."""

    sent: Arguments
    arguments: Arguments
    secrets: list[Any] = []  # noqa: RUF012 (all that it has had, also before an edit)
    steps: tuple[Step, ...] = ()  # those whose results repeat a secret, and so are stored sealed


class Ledger(Protocol):
    """Every method that takes an id also takes a unique prefix of one."""

    # The agent's side. Each command is safe to repeat, and returns the call as it then stands.

    def find(self, proposal: Proposal) -> Call | None:
        """The call that the proposal's key already names."""

    def allows(self, proposal: Proposal) -> bool:
        """Whether the proposal would now pass without a person. Nothing is recorded."""

    def rule_warnings(self, server: str | None, tools: list[str], *, complete: bool) -> list[str]:
        """Rules that seem meant for these tools, and match none."""

    def propose(self, proposal: Proposal) -> Call: ...

    def inputs(self, call: Call) -> Inputs: ...

    def claim(self, call: Call | str, claim: Claim) -> Call: ...

    def renew(self, call_id: str, run_id: str, lease: float) -> Call: ...

    def ask(self, call_id: str, run_id: str, question: Question, refusal: str | None) -> Call: ...

    def record_step(self, call_id: str, run_id: str, step: Step) -> Call: ...

    def finish(self, call: Call | str, report: Report) -> Call: ...

    def collect(self, call_id: str, waiter: str) -> Call: ...

    def cancel(self, call_id: str, reason: str | None = None) -> Call: ...

    # A person's side.

    def decide(self, request_id: str, vote: Vote) -> Request: ...

    def settle(self, call_id: str, ran: bool, by: str | None, reason: str | None) -> Call: ...

    def create_token(
        self, name: str, role: Role, expires: float | None, kind: Kind
    ) -> NewToken: ...

    def list_tokens(self) -> list[Token]: ...

    def revoke_token(self, name_or_id: str) -> list[Token]: ...

    # Reading.

    def now(self) -> datetime:
        """The time by which deadlines are judged."""

    def call(self, call_id: str) -> Call: ...

    def calls(
        self,
        *,
        state: State | None = None,
        chat: str | None = None,
        before: str | None = None,
        limit: int = 100,
    ) -> list[Call]: ...

    def request(self, request_id: str) -> Request: ...

    def requests(
        self,
        *,
        state: RequestState | None = RequestState.PENDING,
        chat: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> list[Request]: ...

    def receipt(self, call_id: str) -> dict[str, Any]: ...

    def export(self) -> Iterator[dict[str, Any]]: ...

    def public_keys(self) -> dict[str, Any]: ...

    def subscribe(
        self, call_id: str | None, wake: Callable[[], None]
    ) -> AbstractContextManager[None]:
        """Call `wake`, from any thread, when this call (with None, any) may have changed."""

    def close(self) -> None: ...


def all_pending(ledger: Ledger, chat: str | None = None) -> list[Request]:
    def page(last: Request | None, size: int) -> list[Request]:
        return ledger.requests.list(chat=chat, after=last.id if last else None, limit=size)

    return gather(page)
