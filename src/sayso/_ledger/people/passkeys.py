"""Enrolling passkeys, and checking what they sign.

A challenge is the hash of a statement that any replica can rebuild, so none is stored.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from sayso._contract.records import Passkey, Person
from sayso._core.errors import Conflict, Forbidden, InvalidInput, NotFound
from sayso._core.model.decision import Assertion
from sayso._core.record import Record
from sayso._core.values import canonical, check_name
from sayso._ledger.access import DECIDERS, Part
from sayso._ledger.tables import changelog, people
from sayso._receipts.passkeys import challenge_of, check
from sayso._store.transaction import Transaction

_LIFE = 300
_MOST = 10

Statement = Callable[[int], str]  # builds the text to sign from the challenge's time


class RelyingParty(NamedTuple):
    """The site that passkeys are bound to. It comes from the server, never from the browser."""

    id: str
    origin: str


class Signed(Record, frozen=True, kw_only=True):
    """A browser's answer to a challenge."""

    at: int
    credential_id: str
    client_data: str
    authenticator_data: str
    signature: str


class Evidence(Record, frozen=True, kw_only=True):
    party: RelyingParty
    signed: Signed


def signing_options(
    transaction: Transaction, person: Person, party: RelyingParty, statement: Statement
) -> dict[str, Any]:
    from webauthn import generate_authentication_options, helpers

    at = int(transaction.now().timestamp())
    if not (own := _descriptors(person, party)):
        raise Forbidden("You have no passkey for this site. Add one on your account page.")
    options = generate_authentication_options(
        rp_id=party.id,
        challenge=challenge_of(statement(at)),
        timeout=_LIFE * 1000,
        allow_credentials=own,
        user_verification=helpers.structs.UserVerificationRequirement.REQUIRED,
    )
    return {"at": at, "options": helpers.options_to_json_dict(options)}


def accept(
    transaction: Transaction, name: str, evidence: Evidence, statement: Statement
) -> Assertion:
    """Check that one of this person's passkeys has just signed the statement."""
    party, signed = evidence.party, evidence.signed
    _check_fresh(transaction, signed.at)
    transaction.lock(people.LOCK)
    person = people.find_or_stranger(transaction, name)
    used = next((each for each in person.passkeys if each.id == signed.credential_id), None)
    if used is None:
        raise Forbidden(f"That passkey is not one of {name}'s.")
    assertion = Assertion(
        statement=statement(signed.at),
        credential_id=used.id,
        public_key=used.public_key,
        rp_id=party.id,
        origin=party.origin,
        client_data=signed.client_data,
        authenticator_data=signed.authenticator_data,
        signature=signed.signature,
    )
    counted = replace(used, sign_count=check(assertion, used.sign_count))
    kept = tuple(counted if each is used else each for each in person.passkeys)
    people.put(transaction, replace(person, passkeys=kept))
    return assertion


def _enrolment_options(
    transaction: Transaction, name: str, party: RelyingParty, session: str
) -> dict[str, Any]:
    """The WebAuthn options for adding a passkey. If the person has one, it must sign `vouch`."""
    from webauthn import generate_registration_options, helpers
    from webauthn.helpers import structs

    person = people.find_or_stranger(transaction, name)
    at, statement = int(transaction.now().timestamp()), _enrolment(person, session)
    options = generate_registration_options(
        rp_id=party.id,
        rp_name="Sayso",
        user_name=name,
        user_id=os.urandom(32),  # reusing an id would overwrite another passkey
        challenge=challenge_of(statement(at)),
        timeout=_LIFE * 1000,
        exclude_credentials=_descriptors(person, party),
        authenticator_selection=structs.AuthenticatorSelectionCriteria(
            resident_key=structs.ResidentKeyRequirement.PREFERRED,
            user_verification=structs.UserVerificationRequirement.REQUIRED,
        ),
    )
    if person.passkeys and not _descriptors(person, party):
        raise Forbidden("Your passkeys are for another address. Ask an admin to remove them.")
    vouch = signing_options(transaction, person, party, statement) if person.passkeys else None
    return {"at": at, "options": helpers.options_to_json_dict(options), "vouch": vouch}


class Enrolment(Record, frozen=True, kw_only=True):
    at: int
    label: str
    credential: dict[str, Any]
    vouch: Signed | None = None


def _enrol(
    writing: Transaction, name: str, party: RelyingParty, session: str, given: Enrolment
) -> Passkey:
    from webauthn import helpers, verify_registration_response
    from webauthn.helpers.exceptions import WebAuthnException

    _check_fresh(writing, given.at)
    writing.lock(people.LOCK)
    person = people.find_or_stranger(writing, name)
    statement = _enrolment(person, session)
    if len(person.passkeys) >= _MOST:
        raise InvalidInput(f"You have {_MOST} passkeys, which is the limit. Remove one.")
    # An existing passkey must confirm, or a stolen session could add its own and approve with it.
    if person.passkeys:
        if given.vouch is None:
            raise Forbidden("To add a passkey, confirm with one that you already have.")
        accept(writing, name, Evidence(party=party, signed=given.vouch), statement)
        person = people.find_or_stranger(writing, name)
    try:
        verified = verify_registration_response(
            credential=given.credential,
            expected_challenge=challenge_of(statement(given.at)),
            expected_rp_id=party.id,
            expected_origin=party.origin,
            require_user_verification=True,
        )
    except (WebAuthnException, LookupError, TypeError, ValueError) as error:
        raise Forbidden(f"The new passkey is not valid: {error}") from None
    passkey = Passkey(
        id=helpers.bytes_to_base64url(verified.credential_id),
        label=check_name(given.label, "A passkey's name"),
        public_key=helpers.bytes_to_base64url(verified.credential_public_key),
        rp_id=party.id,
        sign_count=verified.sign_count,
        created_at=writing.now(),
    )
    if any(each.id == passkey.id for one in people.everyone(writing) for each in one.passkeys):
        raise Conflict("That passkey is already enrolled.")
    people.put(writing, replace(person, passkeys=(*person.passkeys, passkey)))
    changelog.record(writing, "passkey_added", name, name=name, passkey=passkey)
    return passkey


def evidence_of(given: dict[str, Any]) -> Evidence:
    try:
        return msgspec.convert(given, Evidence)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"The passkey's answer is not valid: {error}.") from None


def _enrolment(person: Person, session: str) -> Statement:
    """The statement to sign. It lists the current passkeys, so a signature can add only one."""
    had = [each.id for each in person.passkeys]
    return lambda at: canonical(["sayso enrolment", person.name, session, had, at])


def _check_fresh(transaction: Transaction, at: int) -> None:
    now = int(transaction.now().timestamp())
    if not now - _LIFE <= at <= now + 1:
        raise Forbidden("The passkey's challenge has expired. Try again.")


def _descriptors(person: Person, party: RelyingParty) -> list[Any]:
    from webauthn import base64url_to_bytes
    from webauthn.helpers.structs import PublicKeyCredentialDescriptor

    return [
        PublicKeyCredentialDescriptor(id=base64url_to_bytes(each.id))
        for each in person.passkeys
        if each.rp_id == party.id
    ]


def remove(writing: Transaction, person: Person, passkey_id: str, by: str) -> Person:
    """Remove the passkey whose id starts with `passkey_id`. The caller must hold `people.LOCK`."""
    prefix = check_name(passkey_id, "A passkey's id")
    chosen = [each for each in person.passkeys if each.id.startswith(prefix)]
    if len(chosen) != 1:
        problem = "several passkeys" if chosen else "no passkey"
        raise NotFound(f"{person.name} has {problem} {prefix!r}. See: sayso people show NAME")
    person = replace(person, passkeys=tuple(each for each in person.passkeys if each not in chosen))
    people.put(writing, person)
    changelog.record(writing, "passkey_removed", by, name=person.name, id=chosen[0].id)
    return person


class LocalPasskeys(Part):
    """A person's own passkeys. `session` ties a challenge to the sign-in that asked for it."""

    roles = DECIDERS

    def challenge(self, party: RelyingParty, session: str) -> dict[str, Any]:
        with self.database.read() as reading:
            return _enrolment_options(reading, self.actor.name, party, session)

    def enrol(self, party: RelyingParty, session: str, given: Enrolment) -> Passkey:
        try:
            with self.database.write() as writing:
                return _enrol(writing, self.actor.name, party, session, given)
        except Forbidden as error:
            self.database.log_refusal("passkey", self.actor.name, reason=str(error))
            raise

    def remove(self, passkey_id: str) -> Person:
        with self.database.write() as writing:
            writing.lock(people.LOCK)
            name = self.actor.name
            person = remove(writing, people.find_or_stranger(writing, name), passkey_id, name)
            if not person.passkeys:
                raise Forbidden("Your last passkey vouches for any new one. Ask an admin.")
            return person
