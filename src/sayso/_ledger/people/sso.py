"""Single sign-on: turning an identity provider's claims into a person and a session."""

from typing import NamedTuple

from msgspec.structs import replace

from sayso._contract.records import NewToken, Person
from sayso._core.errors import Forbidden
from sayso._ledger.database import Database
from sayso._ledger.tables import people as directory
from sayso._ledger.tables import tokens
from sayso._store.transaction import Transaction

from . import service

_SESSION_LIFE = 12 * 3600  # groups are read only at sign-in, so this limits their age
_BY = "oidc"
_TOO_MANY_GROUPS = (
    "The provider left out your groups, as you are in too many. Ask its admin to send only the "
    "groups that are assigned to this application."
)


class Identity(NamedTuple):
    subject: str
    name: str
    email: str | None  # only if the provider has verified it
    groups: tuple[str, ...] | None  # None if the provider left them out
    other_names: tuple[str, ...] = ()  # other names that an app may use for them
    tenant: str | None = None


def admit(
    database: Database, identity: Identity, approver_groups: set[str], admin_groups: set[str]
) -> NewToken:
    """Open a session for someone whom the provider signed in, or raise `Forbidden`.

    A provider may accept anyone, so the person must be in a named group or added by an admin.
    """
    groups = set(identity.groups or ())
    is_welcome = "*" in approver_groups or bool(groups & (approver_groups | admin_groups))
    with database.write() as writing:
        writing.lock(directory.LOCK)
        before = _recognise(writing, identity)
        person = before or Person(name=identity.name, tenant=identity.tenant, is_from_provider=True)
        if identity.groups is None and (
            person.provider_groups or (person.is_from_provider and not is_welcome)
        ):
            raise Forbidden(_TOO_MANY_GROUPS)  # they may still be in them, so revoke nothing
        if groups & admin_groups:
            person = replace(person, role="admin")
        elif admin_groups.intersection(person.provider_groups):
            person = replace(person, role="approver")
        if identity.email and not person.email and not directory.by_email(writing, identity.email):
            person = replace(person, email=identity.email)
        person = replace(
            person,
            subject=identity.subject,
            provider_groups=tuple(sorted(groups)),
            other_names=tuple(dict.fromkeys((*person.other_names, *identity.other_names))),
            removed=False,
        )
        if is_welcome or not person.is_from_provider:
            service.save(writing, before, person, _BY)
            return tokens.issue(
                writing, person.name, person.role, "session", _SESSION_LIFE, person.name, "oidc"
            )
        if before and not before.removed:
            service.save(writing, before, service.shut_out(writing, before, _BY), _BY)
    raise Forbidden(f"{person.name} is not an approver here. Ask an admin to add you.")


def _recognise(transaction: Transaction, identity: Identity) -> Person | None:
    """Find the person by subject, then address, then name.

    Once a person has a subject it must match, because names and addresses can be reassigned.
    """
    person = (
        directory.by_subject(transaction, identity.subject)
        or (directory.by_email(transaction, identity.email) if identity.email else None)
        or directory.find(transaction, identity.name)
    )
    if person and person.removed and not person.is_from_provider:
        raise Forbidden(f"{person.name} was removed. Ask an admin to add you again.")
    if person and person.subject not in (None, identity.subject):
        raise Forbidden(f"{person.name} signs in with another account. Ask an admin.")
    return person
