"""The commands, on a database that this process opens itself."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from sayso._contract.ledger import Inputs
from sayso._core import credentials
from sayso._core.errors import LedgerError, PolicyError, TooManyPending
from sayso._core.lifecycle import claim as claiming
from sayso._core.lifecycle import end, run
from sayso._core.lifecycle import propose as proposing
from sayso._core.lifecycle.change import Change
from sayso._core.model.call import Call, Question, Request, RequestState, State, Step
from sayso._core.model.commands import Claim, Proposal, Report, Vote
from sayso._core.values import check_name, check_text
from sayso._policy.file.source import PolicySource
from sayso._policy.policy import Policy
from sayso._receipts.receipt import receipt_of
from sayso._store.base import Store

from . import signers
from .calls.claim import revalidate, would_allow
from .calls.propose import Intake
from .calls.secrets import Secrets
from .database import Ledger, call_id_of, resolve
from .policies import Policies, rule_warnings
from .tables.calls import Stale, Transaction

if TYPE_CHECKING:
    from .calls.decide import Deciding
    from .tables.tokens import Kind, NewToken, Role, Token, Tokens


class LocalService:
    def __init__(self, store: Store, policy: PolicySource) -> None:
        self.ledger = Ledger(store)
        self.policies = Policies(store, policy)

    # Imported on first use: a coding agent's hook starts a process for every call.

    @cached_property
    def tokens(self) -> "Tokens":
        from .tables.tokens import Tokens

        return Tokens(self.ledger.store)

    @cached_property
    def deciding(self) -> "Deciding":
        from .calls.decide import Deciding

        return Deciding(self.ledger, self.policies)

    # The agent's side

    def find(self, proposal: Proposal) -> Call | None:
        with self.ledger.store.read() as reading:
            call = Intake(self.ledger, proposal).find(reading)
        return self.call(call.id) if call and call.deadline else call

    def allows(self, proposal: Proposal) -> bool:
        try:
            return would_allow(self.ledger.store, self.policies.current(), proposal)
        except PolicyError:
            return False

    def rule_warnings(self, server: str | None, tools: list[str], *, complete: bool) -> list[str]:
        return rule_warnings(self.policies.source, server, tools, complete=complete)

    def propose(self, proposal: Proposal) -> Call:
        intake = Intake(self.ledger, proposal)
        try:
            try:
                return intake.admit(self.policies, may_guess=True)
            except Stale:
                return intake.admit(self.policies)
        except TooManyPending:
            self.ledger.sweep()  # some may have expired with nobody looking
            return intake.admit(self.policies)

    def inputs(self, call: Call) -> Inputs:
        secrets, names = self._secrets(call), call.definition.secret
        return Inputs(
            sent=secrets.reveal(call.inputs, names),
            arguments=secrets.reveal(call.arguments, names),
            secrets=list(
                secrets.reveal({mask: mask for mask in call.sealed}, call.sealed).values()
            ),
            steps=secrets.revealed_steps(call),
        )

    def claim(self, call: Call | str, claim: Claim) -> Call:
        policy = self.policies.current()
        return self.ledger.transact(call, partial(self._revalidate, claim, policy))

    def _revalidate(
        self, claim: Claim, policy: Policy, transaction: Transaction, change: Change
    ) -> None:
        if claiming.is_current(change, claim):
            revalidate(transaction, change, claim, policy, self._secrets(change.call))

    def renew(self, call: Call | str, run_id: str, lease: float) -> Call:
        return self.ledger.update(call, lambda change: run.renew(change, run_id, lease))

    def ask(self, call: Call | str, run_id: str, question: Question, refusal: str | None) -> Call:
        return self.ledger.update(call, lambda change: run.ask(change, run_id, question, refusal))

    def record_step(self, call: Call | str, run_id: str, step: Step) -> Call:
        def record(change: Change) -> None:
            secrets = self._secrets(change.call)
            run.record_step(change, run_id, secrets.mask_step(step))
            if secrets.sealed != change.call.sealed:
                change.update(sealed=secrets.sealed)

        return self.ledger.update(call, record)

    def finish(self, call: Call | str, report: Report) -> Call:
        return self.ledger.update(
            call, lambda change: end.finish(change, self._without_secrets(change.call, report))
        )

    def _without_secrets(self, call: Call, report: Report) -> Report:
        found = credentials.of_call(call) if report.result else set()
        if call.sealed or found:
            secrets = self._secrets(call)
            secrets.also_scrub(found)
            try:
                result, reason = secrets.scrub_json(report.result), secrets.scrub(report.reason)
            except RecursionError:
                result, reason = None, "it is nested too deeply to be cleared of secrets"
            return replace(report, result=result, reason=reason)
        if (call.definition.secret or call.masked_hash) and call.ended_at:
            # The secrets are erased, so nothing can tell whether the report repeats them.
            return replace(report, result=None, reason="it reported after it was settled")
        return report

    def collect(self, call: Call | str, waiter: str) -> Call:
        return self.ledger.update(call, lambda change: proposing.collect(change, waiter))

    def cancel(self, call_id: str, reason: str | None = None, by: str | None = None) -> Call:
        reason = check_text(reason, "reason")
        return self.ledger.update(call_id, lambda change: end.cancel(change, reason, by))

    # A person's side

    def decide(self, request_id: str, vote: Vote) -> Request:
        return self.deciding.decide(request_id, vote)

    def settle(
        self,
        call_id: str,
        ran: bool,
        by: str | None,
        reason: str | None,
        authentication: str | None = None,
    ) -> Call:
        return self.deciding.settle(call_id, ran, by, reason, authentication)

    def create_token(
        self, name: str, role: "Role", expires: float | None, kind: "Kind"
    ) -> "NewToken":
        return self.tokens.create(name, role, expires, kind)

    def list_tokens(self) -> "list[Token]":
        return self.tokens.live()

    def revoke_token(self, name_or_id: str) -> "list[Token]":
        return self.tokens.revoke(name_or_id)

    # Reading

    def now(self) -> datetime:
        with self.ledger.store.read() as reading:
            return reading.now()

    def call(self, call_id: str) -> Call:
        return self.ledger.current(call_id)

    def calls(
        self,
        *,
        state: State | None = None,
        chat: str | None = None,
        before: str | None = None,
        limit: int = 100,
        agent: str | None = None,
        viewer: tuple[str, ...] | None = None,
    ) -> list[Call]:
        self.ledger.sweep()
        with self.ledger.store.read() as reading:
            return reading.calls(
                state=state,
                chat=_chat(chat),
                agent=agent,
                before=before,
                limit=limit,
                viewer=viewer,
            )

    def request(self, request_id: str) -> Request:
        with self.ledger.store.read() as reading:
            request_id = resolve(reading, "requests", request_id)
            call_id = call_id_of(reading, request_id)
        request = self.call(call_id).request
        if request is None or request.id != request_id:
            with self.ledger.store.read() as reading:
                request = reading.request(request_id)
        assert request
        return request

    def requests(
        self,
        *,
        state: RequestState | None = RequestState.PENDING,
        chat: str | None = None,
        after: str | None = None,
        limit: int = 100,
        agent: str | None = None,
    ) -> list[Request]:
        self.ledger.sweep()
        with self.ledger.store.read() as reading:
            return reading.requests(
                state=state, chat=_chat(chat), agent=agent, after=after, limit=limit
            )

    def receipt(self, call_id: str) -> dict[str, Any]:
        call_id = self.call(call_id).id
        with self.ledger.store.read() as reading:
            account = reading.account(call_id)
        if account is None or account.call is None:
            raise LedgerError(f"The record of call {call_id} is damaged. Run: sayso verify")
        return receipt_of(self.ledger.keys, account.call, account.signature, account.events)

    def export(self) -> Iterator[dict[str, Any]]:
        from .audit.export import export

        return export(self.ledger)

    def public_keys(self) -> dict[str, Any]:
        return signers.public_keys(self.ledger.store, self.ledger.keys)

    def subscribe(
        self, call_id: str | None, wake: Callable[[], None]
    ) -> AbstractContextManager[None]:
        return self.ledger.waiters.subscribe(call_id, wake)

    def close(self) -> None:
        self.ledger.close()

    def _secrets(self, call: Call) -> Secrets:
        return Secrets(self.ledger.keys, call)


def _chat(chat: str | None) -> str | None:
    return None if chat is None else check_name(chat, "chat")
