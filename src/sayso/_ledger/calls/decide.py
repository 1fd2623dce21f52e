"""Deciding a request: check the person, their edit and their passkey, then count the vote."""

from functools import partial
from typing import Any, assert_never

from msgspec.structs import replace

from sayso._core import schemas
from sayso._core.errors import Forbidden, InvalidInput
from sayso._core.lifecycle import decide as core
from sayso._core.lifecycle.change import Change
from sayso._core.lifecycle.decide import CheckedVote, Edit
from sayso._core.lifecycle.end import pass_time
from sayso._core.model.call import Call, Request
from sayso._core.model.commands import Approve, Deny, SendBack, Vote
from sayso._core.model.decision import Assertion
from sayso._core.rules.escalation import waited
from sayso._core.values import Arguments, check_text, digest, normalize_arguments, same
from sayso._ledger.access import Actor, Author
from sayso._ledger.database import Database
from sayso._ledger.people import passkeys
from sayso._ledger.tables import audiences, calls, eligibility, people, requests
from sayso._ledger.tables.sql import whole_id
from sayso._ledger.tables.tenancy import within
from sayso._receipts.passkeys import approval_statement
from sayso._store.transaction import Transaction

from .secrets import Secrets


def decide(database: Database, actor: Actor, request_id: str, vote: Vote) -> Request:
    with database.unit_of_work() as work:
        transaction = work.transaction
        request_id = whole_id(transaction, "requests", request_id)
        change = work.load_for_request(request_id)
        transaction = within(transaction, change.call.tenant)
        author = actor.identify(vote.by, vote.authentication, change.call.tenant)
        audiences.note_escalations(transaction, change)
        request = _request_of(transaction, change.call, request_id)
        checked = _check_vote(database, transaction, change, request, author, vote)
        if isinstance(vote, Approve) and vote.passkey is not None:
            assertion = _check_passkey(transaction, change.call, request, checked, vote.passkey)
            checked = checked._replace(passkey=assertion)
        core.decide(
            change, request, checked, partial(eligibility.valid_votes, transaction, request)
        )
        if isinstance(vote, Approve) and vote.always:
            _remember(transaction, change.call, request, checked)
    assert change.call.request
    return change.call.request


def _remember(transaction: Transaction, call: Call, request: Request, vote: CheckedVote) -> None:
    """Grant the kinds that the request showed. If it showed none, the approval is for once."""
    from sayso._ledger.tables import always  # slow to load, and most decisions do without it

    if vote.edit:
        raise InvalidInput('"Always" is about the call as it was shown, so it takes no edit.')
    if request.explanation and request.explanation.kinds:
        always.remember(transaction, call, request.explanation.kinds, call.decisions[-1])


def challenge(
    database: Database, actor: Actor, request_id: str, vote: Vote, party: passkeys.RelyingParty
) -> dict[str, Any]:
    """The WebAuthn options with which a browser has a passkey sign this approval. Saves nothing."""
    with database.read() as reading:
        change = Change(calls.get(reading, requests.call_id_of(reading, request_id)), reading.now())
        pass_time(change)
        reading = within(reading, change.call.tenant)
        author = actor.identify(vote.by, tenant=change.call.tenant)
        request = _request_of(reading, change.call, request_id)
        checked = _check_vote(database, reading, change, request, author, vote)
        statement = partial(_statement, change.call, request, checked)
        person = people.find_or_stranger(reading, author.name)
        return passkeys.signing_options(reading, person, party, statement)


def _request_of(transaction: Transaction, call: Call, request_id: str) -> Request:
    is_latest = call.request is not None and call.request.id == request_id
    request = call.request if is_latest else requests.find(transaction, request_id)
    assert request
    return request


def _check_vote(
    database: Database,
    transaction: Transaction,
    change: Change,
    request: Request,
    author: Author,
    vote: Vote,
) -> CheckedVote:
    reason = check_text(vote.reason, "reason")
    person = people.find_or_stranger(transaction, author.name)
    if person.removed:
        raise Forbidden(f"{author.name} was removed, and may not decide request {request.id}.")
    voter = person.as_voter(waited(request, change.now))
    core.check_open(request, voter)
    checked = CheckedVote(vote.verdict, voter, author.authentication, author.credential, reason)
    match vote:
        case Deny() | SendBack():
            return checked
        case Approve():
            edit = _check_edit(database, transaction, change, request, vote.arguments)
            return checked._replace(
                edit=edit, payload=schemas.answer_payload(request, vote.payload)
            )
        case _:
            assert_never(vote)


def _check_edit(
    database: Database,
    transaction: Transaction,
    change: Change,
    request: Request,
    given: Arguments | None,
) -> Edit | None:
    """Check an edit against the schema and the policy. The tool's guards see it at the claim."""
    if given is None:
        return None
    call = change.call
    secrets, names = Secrets(database.keys, call), call.definition.secret
    real = secrets.reveal(call.arguments, names)
    # A form may send every field back, masks included. Only what differs is an edit.
    values = {
        name: value
        for name, value in normalize_arguments(given, "the edit").items()
        if name not in real or not same(value, call.arguments[name])
    }
    if not values:
        return None
    edited = normalize_arguments(real | values, "the edited arguments")
    schemas.check_edit(request, real, edited, values)
    ruling = database.policies.judge_edit(transaction, call, edited)
    masked = secrets.mask(values, names)
    change.update(sealed=secrets.sealed)
    return Edit(masked, replace(ruling, reason=secrets.scrub(ruling.reason)))


def _check_passkey(
    transaction: Transaction, call: Call, request: Request, vote: CheckedVote, given: dict[str, Any]
) -> Assertion:
    evidence, statement = passkeys.evidence_of(given), partial(_statement, call, request, vote)
    # Many passkeys have no signature counter, so the counter alone would not catch a replay.
    spent = {each.passkey.statement for each in call.decisions if each.passkey}
    if statement(evidence.signed.at) in spent:
        raise Forbidden("That passkey signature was already used.")
    return passkeys.accept(transaction, vote.voter.name, evidence, statement)


def _statement(call: Call, request: Request, vote: CheckedVote, at: int) -> str:
    """The text that a passkey signs to approve this call with this edit and payload."""
    return approval_statement(
        call_id=call.id,
        request_id=request.id,
        name=call.name,
        by=vote.voter.name,
        input_hash=digest(call.arguments | vote.edit.values) if vote.edit else call.input_hash,
        payload=vote.payload,
        at=at,
    )
