"""The commands on calls. An agent runs its own calls, and people read and settle them."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from sayso._contract.ledger import Inputs
from sayso._core.errors import Forbidden, InvalidInput, NotFound, PolicyError, TooManyPending
from sayso._core.lifecycle import end, run
from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.propose import collect
from sayso._core.model.call import Call, Question, Settlement, State, Step
from sayso._core.model.commands import Claim, Proposal, Report
from sayso._core.rules.quorum import is_barred
from sayso._core.values import check_name, check_text, truncate
from sayso._ledger.access import AGENTS, DECIDERS, Part
from sayso._ledger.tables import calls, changelog, denials, journal, pauses
from sayso._ledger.tables.sql import whole_id
from sayso._ledger.tables.tenancy import within
from sayso._receipts.receipt import receipt_of
from sayso._store.transaction import Transaction

from .claim import claim_call
from .propose import ASK_THE_OPERATOR, find_by_key, propose, would_allow
from .secrets import Secrets

_SEARCH_SPAN = 5000


class LocalCalls(Part):
    # An agent's commands

    def find(self, proposal: Proposal) -> Call | None:
        return find_by_key(self.database, self._as_own(proposal))

    def allows(self, proposal: Proposal) -> bool:
        return would_allow(self.database, self._as_own(proposal))

    def propose(self, proposal: Proposal) -> Call:
        try:
            return propose(self.database, self._as_own(proposal))
        except TooManyPending:
            self.database.sweep()  # some may be overdue but not yet marked expired
            return propose(self.database, self._as_own(proposal))

    def inputs(self, call: Call) -> Inputs:
        self.actor.require(AGENTS)
        secrets, names = self._secrets(call), call.definition.secret
        return Inputs(
            sent=secrets.reveal(call.inputs, names),
            arguments=secrets.reveal(call.arguments, names),
            secrets=list(secrets.values),
            steps=secrets.revealed_steps(call),
        )

    def claim(self, call: Call, claim: Claim) -> Call:
        self.actor.require(AGENTS)
        try:
            return claim_call(self.database, call, claim)
        except PolicyError:
            if call.tenant:  # the error may quote another tenant's rule
                raise PolicyError(ASK_THE_OPERATOR) from None
            raise

    def renew(self, call_id: str, run_id: str, lease: float) -> Call:
        return self._update_own(call_id, lambda change: run.renew(change, run_id, lease))

    def ask(self, call_id: str, run_id: str, question: Question, refusal: str | None) -> Call:
        def ask(change: Change) -> None:
            scrub = self._secrets(change.call).scrub
            texts = {n: scrub(getattr(question, n)) for n in ("message", "metadata", "payload")}
            run.ask(change, run_id, replace(question, **texts), refusal)

        return self._update_own(call_id, ask)

    def record_step(self, call_id: str, run_id: str, step: Step) -> Call:
        def record(change: Change) -> None:
            secrets = self._secrets(change.call)
            run.record_step(change, run_id, secrets.mask_step(step))
            if secrets.sealed != change.call.sealed:
                change.update(sealed=secrets.sealed)

        return self._update_own(call_id, record)

    def finish(self, call: Call | str, report: Report) -> Call:
        return self._update_own(
            call, lambda change: end.finish(change, self._without_secrets(change, report))
        )

    def collect(self, call_id: str, waiter: str) -> Call:
        return self._update_own(call_id, lambda change: collect(change, waiter))

    def cancel(self, call_id: str, reason: str | None = None) -> Call:
        reason, by = check_text(reason, "reason"), self.actor.author and self.actor.name
        return self.database.update(
            self.whole_id(call_id), lambda _, change: end.cancel(change, reason, by)
        )

    # A person's commands

    def settle(self, call_id: str, ran: bool, by: str | None, reason: str | None) -> Call:
        self.actor.require(DECIDERS)
        if type(ran) is not bool:
            raise InvalidInput(f"ran must be True or False, not {truncate(repr(ran), 60)}.")
        name, authentication, _ = self.actor.identify(by)

        def settle(transaction: Transaction, change: Change) -> None:
            by_name = self.actor.identify(by, tenant=change.call.tenant).name
            _refuse_if_barred(transaction, by_name, [change.call], f"settle call {change.call.id}")
            settlement = Settlement(
                by=by_name,
                ran=ran,
                settled_at=change.now,
                authentication=authentication,
                reason=check_text(reason, "reason"),
            )
            end.settle(change, settlement)

        try:
            return self.database.update(self.whole_id(call_id), settle)
        except Forbidden as error:
            self.database.log_refusal(
                "settlement", name, reason=str(error), authentication=authentication, callId=call_id
            )
            raise

    def reconsider(self, call_id: str, by: str | None) -> None:
        self.actor.require(DECIDERS)
        call = self.get(call_id)
        name = self.actor.identify(by, tenant=call.tenant).name
        with self.database.within(call.tenant).write() as writing:
            concerned = [call, *denials.against(writing, call)]
            _refuse_if_barred(writing, name, concerned, "set these denials aside")
            if not denials.forget(writing, call):
                raise NotFound(f"No denial stands against calls like {call.id}.")
            changelog.record(writing, "denials_forgotten", name, callId=call.id)

    # Reading

    def whole_id(self, prefix: str) -> str:
        with self.database.read() as reading:
            return whole_id(reading, "calls", prefix, self.actor.viewer)

    def get(self, call_id: str) -> Call:
        return self.database.current(call_id, self.actor.viewer)

    def get_with_pause(self, call_id: str) -> Call:
        """Like `get`, but first records a pause on an approved call, as a claim would."""
        call = self.get(call_id)
        if call.state is State.APPROVED:
            self.database.update(call, pauses.apply)
        return self.get(call.id)

    def receipt(self, call_id: str) -> dict[str, Any]:
        call_id = self.get(call_id).id
        with self.database.read() as reading:
            [trail] = journal.trails_of(reading, call_id)
        assert trail.call
        return receipt_of(self.database.keys, trail.call, trail.signature, trail.events)

    def containing(
        self, pieces: list[set[str]], state: State | None, before: int | None, limit: int
    ) -> tuple[list[Call], int]:
        """Search the next few thousand calls for the pieces. Returns matches and a cursor."""
        self.database.sweep()
        with self.database.read() as reading:
            viewer = self.actor.viewer
            return calls.containing(reading, viewer, pieces, state, before, _SEARCH_SPAN, limit)

    def list(
        self,
        *,
        state: State | None = None,
        chat: str | None = None,
        before: str | None = None,
        limit: int | None = 100,
    ) -> list[Call]:
        chat = None if chat is None else check_name(chat, "chat")
        before = self.whole_id(before) if before else None
        self.database.sweep()
        with self.database.read() as reading:
            viewer = self.actor.viewer
            return calls.newest(reading, viewer, state=state, chat=chat, before=before, limit=limit)

    def _as_own(self, proposal: Proposal) -> Proposal:
        self.actor.require(AGENTS)
        tenant = self.actor.within(proposal.tenant).tenant
        return replace(proposal, agent=self.actor.agent or proposal.agent, tenant=tenant)

    def _update_own(self, call: Call | str, command: Callable[[Change], None]) -> Call:
        """Run a command on the agent's own call.

        A `Call` came from `get`, which checked its owner.
        """
        self.actor.require(AGENTS)
        if isinstance(call, str) and self.actor.agent:
            call = self.get(call)
        return self.database.update(call, lambda _, change: command(change))

    def _without_secrets(self, change: Change, report: Report) -> Report:
        """Blank the call's secrets and credentials in a run's result and error."""
        call, found = change.call, change.credentials if report.result else set()
        if call.sealed or found:
            secrets = self._secrets(call)
            secrets.also_scrub(found)
            try:
                result, reason = secrets.scrub_json(report.result), secrets.scrub(report.reason)
            except RecursionError:
                result, reason = None, "it is nested too deeply to be cleared of secrets"
            return replace(report, result=result, reason=reason)
        if (call.definition.secret or call.masked_hash) and call.ended_at:
            # The secrets were dropped when the call ended, so the result can't be checked for them.
            return replace(report, result=None, reason="it reported after it was settled")
        return report

    def _secrets(self, call: Call) -> Secrets:
        return Secrets(self.database.keys, call)


def _refuse_if_barred(transaction: Transaction, name: str, about: list[Call], what: str) -> None:
    from sayso._ledger.tables import people  # not loaded by an agent's process

    person = people.find_or_stranger(within(transaction, about[0].tenant), name)
    if person.removed:
        raise Forbidden(f"{name} may not {what}: they were removed.")
    if any(is_barred(person.as_voter(), call.ruling.requirements) for call in about):
        raise Forbidden(f"{name} may not {what}: the agent acts for them.")
