"""The `Ledger` interface: what the gate, the gateway and the commands can ask of any ledger.

A ledger is opened as someone, and each method allows only what they may see or do. Every method
that takes an id also takes a unique prefix of one. `by` is a person's name, which a local ledger
does not check. Behind a server, it must be the token's own name.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Protocol

from sayso._core.errors import Error, InvalidInput
from sayso._core.model.call import Call, Pause, Question, Request, RequestState, State, Step
from sayso._core.model.commands import Claim, Proposal, Report, Vote
from sayso._core.record import Record
from sayso._core.values import Arguments

if TYPE_CHECKING:
    from sayso._core.rules.grants import Grant, Terms
    from sayso._policy.file.source import PolicySource
    from sayso._policy.policy import Policy
    from sayso._receipts.period import Period

    from .parking import Parking
    from .records import (
        Granted,
        GrantUses,
        Kind,
        LoggedChange,
        NewToken,
        Offer,
        Person,
        Profile,
        Role,
        Token,
    )

Also = Literal["all"] | Sequence[str]  # the other pending requests that a new grant is to answer


class Ledger(Protocol):
    policy_source: PolicySource  # the policy file of the process that opened it

    @property
    def calls(self) -> Calls: ...
    @property
    def requests(self) -> Requests: ...
    @property
    def grants(self) -> Grants: ...
    @property
    def pauses(self) -> Pauses: ...
    @property
    def people(self) -> People: ...
    @property
    def tokens(self) -> Tokens: ...
    @property
    def workers(self) -> Workers: ...
    @property
    def parking(self) -> Parking: ...
    @property
    def audit(self) -> Audit: ...

    @property
    def tenant(self) -> str | None:
        """The tenant that it is confined to, by its token or by `within`."""

    def within(self, tenant: str | None) -> Ledger:
        """A view that holds only this tenant. With None, it is the ledger as it was opened."""

    def now(self) -> datetime:
        """The time by which deadlines are judged."""

    def public_keys(self) -> dict[str, Any]:
        """The public keys that verify this ledger's receipts, as a JWKS."""

    def subscribe(
        self, call_id: str | None, wake: Callable[[], None]
    ) -> AbstractContextManager[None]:
        """Call `wake`, from any thread, when this call may have changed. None means any call."""

    def close(self) -> None: ...


class Inputs(Record, frozen=True, kw_only=True):
    """A call's arguments with their secrets revealed, for the process that runs it."""

    sent: Arguments
    arguments: Arguments
    secrets: list[Any] = []  # noqa: RUF012 (every secret value, including those before an edit)
    steps: tuple[Step, ...] = ()  # the steps whose results hold a secret, revealed


class Calls(Protocol):
    """The commands on calls. An agent's are safe to repeat, and return the call's new state."""

    def find(self, proposal: Proposal) -> Call | None:
        """The call that was already made under the proposal's key, with the same arguments."""

    def allows(self, proposal: Proposal) -> bool:
        """Whether the proposal would now pass without a person. Nothing is recorded."""

    def propose(self, proposal: Proposal) -> Call:
        """Record a call, which comes back blocked, pending, approved or already claimed."""

    def inputs(self, call: Call) -> Inputs: ...
    def claim(self, call: Call, claim: Claim) -> Call:
        """Start a run if the call is still as approved. Compare `run_id` to see if it started."""

    def renew(self, call_id: str, run_id: str, lease: float) -> Call: ...
    def ask(self, call_id: str, run_id: str, question: Question, refusal: str | None) -> Call:
        """Open a request for a question that a running tool asks."""

    def record_step(self, call_id: str, run_id: str, step: Step) -> Call: ...
    def finish(self, call: Call | str, report: Report) -> Call:
        """Record how a run ended."""

    def collect(self, call_id: str, waiter: str) -> Call:
        """Record that the caller has the outcome, so that an identical call is a new one."""

    def cancel(self, call_id: str, reason: str | None = None) -> Call: ...
    def settle(self, call_id: str, ran: bool, by: str | None, reason: str | None) -> Call: ...

    def reconsider(self, call_id: str, by: str | None) -> None:
        """Forget the denials of calls like this one."""

    def get(self, call_id: str) -> Call: ...
    def receipt(self, call_id: str) -> dict[str, Any]: ...

    def list(
        self,
        *,
        state: State | None = None,
        chat: str | None = None,
        before: str | None = None,
        limit: int | None = 100,
    ) -> list[Call]:
        """Calls, the newest first."""


class Requests(Protocol):
    def get(self, request_id: str) -> Request: ...
    def decide(self, request_id: str, vote: Vote) -> Request: ...

    def decide_many(self, votes: Sequence[tuple[str, Vote]]) -> list[Request | Error]:
        """Decide each listed request by itself. Returns the request or the refusal, in order."""

    def waiting_for(self, by: str | None, *, chat: str | None = None) -> list[Request]:
        """The pending requests that this person's approval would bring closer to their quorum."""

    def list(
        self,
        *,
        state: RequestState | None = RequestState.PENDING,
        chat: str | None = None,
        limit: int | None = None,
    ) -> list[Request]:
        """Requests, the oldest first."""


class Grants(Protocol):
    """Making and ending grants. `origin` is the id of the request or past call to start from."""

    def offer(self, origin: str, terms: Terms | None, by: str | None) -> Offer: ...
    def create(self, origin: str, terms: Terms | None, by: str | None, also: Also) -> Granted: ...
    def get(self, grant_id: str) -> GrantUses: ...
    def revoke(self, grant_id: str, by: str | None) -> Grant: ...
    def list(self, *, ended: bool, limit: int | None = None) -> list[Grant]: ...


class Pauses(Protocol):
    def begin(
        self, agent: str | None, tool: str | None, by: str | None, reason: str | None
    ) -> Pause: ...

    def lift(
        self, agent: str | None, tool: str | None, by: str | None, made_by: str | None
    ) -> Pause:
        """Lift the pause that `made_by` made: by default one's own, or else the only one."""

    def list(self) -> list[Pause]: ...


class People(Protocol):
    def add(self, name: str, profile: Profile) -> Person:
        """Add a person, or restore one who was removed. An existing person is changed."""

    def change(self, name: str, profile: Profile) -> Person: ...
    def invite(self, name: str, expires: float | None) -> NewToken: ...
    def remove(self, name: str) -> Person: ...
    def remove_passkey(self, name: str, passkey_id: str) -> Person: ...
    def list(self) -> list[Person]: ...


class Tokens(Protocol):
    def create(self, name: str, role: Role, expires: float | None, kind: Kind) -> NewToken: ...

    def embed(self, name: str, groups: tuple[str, ...], origin: str, expires: float) -> NewToken:
        """Vouch for a person and their groups, with a token for `<sayso-inbox>` at this origin."""

    def revoke(self, name_or_id: str) -> list[Token]:
        """Revoke all credentials of this name, or the one whose id starts with this text."""

    def list(self) -> list[Token]: ...


class Workers(Protocol):
    def heartbeat(self, agent: str, worker: str, tools: Mapping[str, str], lease: float) -> None:
        """Offer these versions of these tools for `lease` seconds. No tools means it has left."""

    def take(self, agent: str, worker: str, limit: int) -> list[str]:
        """The ids of submitted calls that the worker should now check, claim and run."""


class History(Protocol):
    """Past calls, the oldest first. Each pass reads them again, a page at a time."""

    now: datetime

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Call]: ...


class Audit(Protocol):
    def export(self, period: Period) -> Iterator[bytes]:
        """The signed statements of a period, as JSON Lines."""

    def changes(self, kind: str | None, period: Period, limit: int) -> list[LoggedChange]:
        """The change log, the newest first."""

    def history(self, within: float | None = None) -> History: ...

    def policy(self) -> Policy:
        """The policy in force, which behind a server is the server's."""


def check_by(by: str | None, holder: str) -> None:
    """Raise unless `by` is None or the name of the token's holder."""
    if by not in (None, holder):
        raise InvalidInput(
            f"This token is {holder}'s, so it can't act as {by!r}. Leave out `by`, or use that "
            "person's token."
        )
