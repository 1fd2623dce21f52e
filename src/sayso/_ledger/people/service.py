"""Adding, changing, inviting and removing people."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import astuple, replace

from sayso._contract.records import NewToken, Person, Profile
from sayso._core.errors import Conflict, Forbidden, InvalidInput, NotFound, suggest
from sayso._core.values import check_name
from sayso._ledger.access import ADMINS, Part
from sayso._ledger.tables import changelog, eligibility, people, tokens
from sayso._policy.policy import Policy
from sayso._store.transaction import Transaction

from . import passkeys

_GROUPS = ("groups", "provider_groups", "application_groups")
_LOGGED = ("role", *_GROUPS, "email", "slack_id", "subject", "removed")


class LocalPeople(Part):
    roles = ADMINS

    def add(self, name: str, profile: Profile) -> Person:
        with self.database.write() as writing:
            writing.lock(people.LOCK)
            before = people.find(writing, check_name(name, "A person's name"))
            _check_unchanged(before, profile)
            person = replace(
                before or Person(name=name, tenant=writing.tenant),
                removed=False,
                is_from_provider=False,
            )
            if before and before.removed:
                person = replace(person, subject=None)  # they may be back under a new account
            return self._save(writing, before, _with_profile(person, profile))

    def change(self, name: str, profile: Profile) -> Person:
        with self.database.write() as writing:
            person = _require(writing, name)
            _check_unchanged(person, profile)
            return self._save(writing, person, _with_profile(person, profile))

    def invite(self, name: str, expires: float | None) -> NewToken:
        """Make an invitation for a person, and revoke any earlier one."""
        with self.database.write() as writing:
            person = _require(writing, name)
            earlier = [each for each in tokens.held_by(writing, name) if each.kind == "invitation"]
            tokens.end(writing, earlier, self.actor.name)
            return tokens.issue(writing, name, person.role, "invitation", expires, self.actor.name)

    def remove(self, name: str) -> Person:
        """Remove a person. Their entry stays, so that no sign-in or token can add them again."""
        with self.database.write() as writing:
            person = _require(writing, name, or_lapsed=True)
            removed = replace(shut_out(writing, person, self.actor.name), is_from_provider=False)
            return self._save(writing, person, replace(removed, passkeys=()))

    def remove_passkey(self, name: str, passkey_id: str) -> Person:
        with self.database.write() as writing:
            return passkeys.remove(writing, _require(writing, name), passkey_id, self.actor.name)

    def rules_they_cannot_meet(self, policy: Policy) -> list[str]:
        with self.database.read() as reading:
            return eligibility.shortfalls(reading, policy)

    def list(self, *, all_tenants: bool = True) -> list[Person]:
        with self.database.read() as reading:
            return people.in_reach(reading) if all_tenants else people.everyone(reading)

    def _save(self, writing: Transaction, before: Person | None, after: Person) -> Person:
        loses_role = before is not None and before.role == "admin" and after.role != "admin"
        if self.actor.author and after.name == self.actor.name and (loses_role or after.removed):
            raise Forbidden("That would lock you out. Ask another admin to do it.")
        return save(writing, before, after, self.actor.name)


def shut_out(writing: Transaction, person: Person, by: str) -> Person:
    """Revoke a person's credentials and groups, and mark them as removed. The caller saves them."""
    held = tokens.held_by(writing, person.name)
    tokens.remember_removal(writing, held)
    tokens.end(writing, held, by)
    person = tokens.disown(writing, person)
    return replace(person, role="approver", removed=True, **dict.fromkeys(_GROUPS, ()))


def save(writing: Transaction, before: Person | None, after: Person, by: str) -> Person:
    """Store a person and log what changed. The caller must hold `people.LOCK`."""
    if after == before:
        return after
    if before:  # keep old aliases, so that a call which excludes them by one still does
        dropped = [name for name in before.aliases if name not in after.aliases]
        after = replace(after, other_names=(*after.other_names, *dropped))
    people.put(writing, after)
    if before and before.role != after.role:
        tokens.change_role(writing, after.name, after.role)
    changed: dict[str, Any] = {
        field.encode_name: value
        for field in msgspec.structs.fields(Person)
        if field.name in _LOGGED
        and (value := getattr(after, field.name)) != (before and getattr(before, field.name))
        and (before or value)
    }
    is_new = before is None or before.removed
    kind = "person_removed" if after.removed else "person_added" if is_new else "person_changed"
    if changed:
        changelog.record(writing, kind, by, name=after.name, **changed)
    return after


def _require(writing: Transaction, name: str, *, or_lapsed: bool = False) -> Person:
    """Lock the directory, and get a person who has not been removed.

    `or_lapsed` also accepts someone whom only the identity provider shut out.
    """
    writing.lock(people.LOCK)
    person = people.find(writing, check_name(name, "A person's name"))
    if person is None:
        known = [each.name for each in people.everyone(writing) if not each.removed]
        raise NotFound(f"There is no person {name!r}. {suggest(name, known)}")
    if person.removed and not (or_lapsed and person.is_from_provider):
        raise NotFound(people.was_removed(name))
    return person


def _check_unchanged(person: Person | None, profile: Profile) -> None:
    """Raise if the person changed after the form was loaded, so admins don't undo each other."""
    if profile.was is UNSET:
        return
    if person is None or person.removed:
        if profile.was:
            raise Conflict("They were removed meanwhile. Reload the page.")
    elif profile.was is None:
        raise Conflict(f"{person.name} is here already. Edit them, or choose another name.")
    elif astuple(profile.was) != (person.role, person.groups, person.email, person.slack_id):
        raise Conflict(f"Someone changed {person.name} meanwhile. Reload the page, and try again.")


def _with_profile(person: Person, profile: Profile) -> Person:
    groups = set(person.groups if profile.groups is UNSET else _groups(profile.groups, person))
    for group in _groups(profile.leave, person):
        if group in person.provider_groups:
            raise InvalidInput(f"The provider put {person.name} in {group}. Change that there.")
        if group in person.application_groups:
            raise InvalidInput(f"Your application put {person.name} in {group}. Change that there.")
        if group not in groups:
            raise InvalidInput(f"{person.name} is not in {group!r}. {suggest(group, groups)}")
        groups.remove(group)
    person = replace(person, groups=tuple(sorted({*groups, *_groups(profile.join, person)})))
    if profile.role is not UNSET:
        person = replace(person, role=profile.role)
    if profile.email is not UNSET:
        if profile.email and not is_email(profile.email):
            raise InvalidInput(f"{profile.email!r} is not a mail address, like ana@example.com.")
        person = replace(person, email=profile.email or None)
    if profile.slack_id is not UNSET:
        if profile.slack_id and not re.fullmatch("[UW][A-Z0-9]{2,30}", profile.slack_id):
            raise InvalidInput(
                f"{profile.slack_id!r} is not a Slack member ID, like U012AB3CD. "
                'In Slack, open their profile and choose "Copy member ID".'
            )
        person = replace(person, slack_id=profile.slack_id or None)
    return person


def is_email(text: str) -> bool:
    found = re.fullmatch(r'[^\s@<>,;:"()\[\]\\]+@[\w.-]+', text)
    return bool(found) and text.isprintable() and len(text) <= 254


def _groups(typed: Iterable[str], person: Person) -> Iterator[str]:
    """The groups that someone typed. Commas separate them, except in an LDAP name or an old one."""
    for name in map(people.group_name, typed):
        is_one = "=" in name or name in person.all_groups
        parts = filter(None, map(str.strip, name.split(",")))
        yield from [name] if is_one else map(people.group_name, parts)
