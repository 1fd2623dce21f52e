"""A person's commands: deciding a request, and settling an unknown outcome."""

from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sayso._core import schemas
from sayso._core.errors import Forbidden, InvalidInput
from sayso._core.lifecycle import decide as deciding
from sayso._core.lifecycle import end
from sayso._core.lifecycle.change import Change
from sayso._core.model.call import Call, Request, Settlement
from sayso._core.model.commands import Vote
from sayso._core.model.decision import Assertion
from sayso._core.rules.escalation import waited
from sayso._core.rules.quorum import Voter, is_barred
from sayso._core.values import (
    Arguments,
    check_name,
    check_text,
    digest,
    normalize_arguments,
    same,
    truncate,
)
from sayso._ledger.database import Ledger, call_id_of, found, resolve
from sayso._ledger.people import passkeys
from sayso._ledger.policies import Policies
from sayso._ledger.tables import changelog, eligibility, people
from sayso._ledger.tables.calls import Transaction
from sayso._receipts.passkeys import approval_statement
from sayso._system.settings import os_user

from . import escalating
from .secrets import Secrets


class Deciding:
    def __init__(self, ledger: Ledger, policies: Policies) -> None:
        self.ledger = ledger
        self.policies = policies

    def decide(self, request_id: str, vote: Vote) -> Request:
        by, authentication = identify(vote.by, vote.authentication)
        try:
            return self._decide(request_id, vote, by, authentication)
        except Forbidden as error:
            self._log_refusal(error, "decision", by, authentication, requestId=request_id)
            raise

    def _log_refusal(self, error: Forbidden, what: str, by: str, how: str, **facts: str) -> None:
        store = self.ledger.store
        changelog.refusal(store, what, by, reason=str(error), authentication=how, **facts)

    def _decide(self, request_id: str, vote: Vote, by: str, authentication: str) -> Request:
        verdict, reason = deciding.verdict_of(vote), check_text(vote.reason, "reason")
        with self.ledger.writing() as writing:
            transaction = writing.transaction
            request_id = resolve(transaction, "requests", request_id)
            people.read_ahead(transaction, by)
            change = writing.load_for_request(request_id)
            escalating.note_due(transaction, change)
            answer = self._answer(transaction, change, request_id, by, vote)
            deciding.decide(
                change,
                answer.request,
                verdict,
                voter=answer.voter,
                standing=partial(eligibility.standing, transaction, answer.request),
                authentication=authentication,
                credential=vote.credential,
                reason=reason,
                edit=answer.edit,
                payload=answer.payload,
                passkey=_assertion(transaction, answer, vote) if verdict == "approve" else None,
            )
        assert change.call.request
        return change.call.request

    def challenge(
        self, request_id: str, vote: Vote, party: passkeys.RelyingParty
    ) -> dict[str, Any]:
        """What a browser needs to have a passkey sign this approval. Nothing is recorded."""
        by, _ = identify(vote.by, vote.authentication)
        with self.ledger.store.read() as reading:
            request_id = resolve(reading, "requests", request_id)
            call_id = call_id_of(reading, request_id)
            change = Change(found(reading.call(call_id), call_id), reading.now())
            end.pass_time(change)
            answer = self._answer(reading, change, request_id, by, vote)
            person = people.find_or_stranger(reading, by)
            return passkeys.signing_options(reading, person, party, answer.statement)

    def _answer(
        self, transaction: Transaction, change: Change, request_id: str, by: str, vote: Vote
    ) -> "_Answer":
        request = change.call.request
        if request is None or request.id != request_id:
            request = transaction.request(request_id)
        assert request
        person = people.find_or_stranger(transaction, by)
        if person.removed:
            raise Forbidden(f"{by} was removed, and may not decide request {request.id}.")
        voter = person.as_voter(waited(request, change.now))
        deciding.check_open(request, voter)
        given = {} if vote.arguments is None else normalize_arguments(vote.arguments, "the edit")
        edit = self._edit(transaction, change, request, given) if given else None
        payload = schemas.answer_payload(request, vote.payload) if vote.verdict != "deny" else None
        return _Answer(change.call, request, voter, edit, payload)

    def _edit(
        self, transaction: Transaction, change: Change, request: Request, given: Arguments
    ) -> deciding.Edit | None:
        call = change.call
        secrets, names = Secrets(self.ledger.keys, call), call.definition.secret
        real = secrets.reveal(call.arguments, names)
        # A form may send every field back, masks included. Only what differs is an edit.
        values = {
            name: value
            for name, value in given.items()
            if name not in real or not same(value, call.arguments[name])
        }
        if not values:
            return None
        edited = normalize_arguments(real | values, "the edited arguments")
        schemas.check_edit(request, real, edited, values)
        ruling = self.policies.judge_edit(transaction, call, edited)
        masked = secrets.mask(values, names)
        change.update(sealed=secrets.sealed)
        return deciding.Edit(masked, replace(ruling, reason=secrets.scrub(ruling.reason)))

    def settle(
        self,
        call_id: str,
        ran: bool,
        by: str | None,
        reason: str | None,
        authentication: str | None = None,
    ) -> Call:
        if type(ran) is not bool:
            raise InvalidInput(f"ran must be True or False, not {truncate(repr(ran), 60)}.")
        by, authentication = identify(by, authentication)
        try:
            return self._settle(call_id, ran, by, reason, authentication)
        except Forbidden as error:
            self._log_refusal(error, "settlement", by, authentication, callId=call_id)
            raise

    def _settle(
        self, call_id: str, ran: bool, by: str, reason: str | None, authentication: str
    ) -> Call:
        with self.ledger.writing() as writing:
            change = writing.load(call_id)
            person = people.find_or_stranger(writing.transaction, by)
            if person.removed or is_barred(person.as_voter(), change.call.ruling.requirements):
                why = "they were removed" if person.removed else "the agent acts for them"
                raise Forbidden(f"{by} may not settle call {change.call.id}: {why}.")
            settlement = Settlement(
                by=by,
                ran=ran,
                settled_at=change.now,
                authentication=authentication,
                reason=check_text(reason, "reason"),
            )
            end.settle(change, settlement)
        return change.call


class _Answer(Struct, frozen=True):
    """A vote that has been checked against its request."""

    call: Call
    request: Request
    voter: Voter
    edit: deciding.Edit | None
    payload: Any

    def statement(self, at: int) -> str:
        call, edit = self.call, self.edit
        return approval_statement(
            call_id=call.id,
            request_id=self.request.id,
            name=call.name,
            by=self.voter.name,
            input_hash=digest(call.arguments | edit.values) if edit else call.input_hash,
            payload=self.payload,
            at=at,
        )


def _assertion(transaction: Transaction, answer: _Answer, vote: Vote) -> Assertion | None:
    if vote.evidence is None:
        return None
    evidence = passkeys.evidence_of(vote.evidence)
    # Many passkeys keep no count of their signatures, so a count alone would miss a replay.
    spent = {each.passkey.statement for each in answer.call.decisions if each.passkey}
    if answer.statement(evidence.signed.at) in spent:
        raise Forbidden("That passkey signature was already used.")
    return passkeys.accept(transaction, answer.voter.name, evidence, answer.statement)


def identify(by: str | None, authentication: str | None) -> tuple[str, str]:
    """Who acts, and how that is known."""
    return (
        (os_user(), "os-account")
        if by is None
        else (check_name(by, "by"), authentication or "asserted")
    )
