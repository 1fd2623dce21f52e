"""people list, groups, show, add, invite, set and remove."""

import sys
from argparse import Namespace

from msgspec import UNSET

from sayso._contract.records import Person, Profile
from sayso._core.errors import NotFound, suggest
from sayso._system.terminal import visible
from sayso.cli._display.output import clock, print_json, print_table

from .requests import open_ledger
from .tokens import print_link


def list_all(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        everyone = ledger.people.list()
    if options.json:
        print_json(everyone)
    elif everyone:
        rows = [
            (p.name, _role(p), p.email or "-", p.slack_id or "-", str(len(p.passkeys)), _groups(p))
            for p in everyone
        ]
        print_table(("NAME", "ROLE", "EMAIL", "SLACK", "PASSKEYS", "GROUPS"), rows)
    else:
        print("There is nobody yet. Start with: sayso people invite NAME")


def list_groups(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        everyone = ledger.people.list()
    names = sorted({group for person in everyone for group in person.all_groups})
    groups = {name: [p.name for p in everyone if name in p.all_groups] for name in names}
    if options.json:
        print_json(groups)
    elif groups:
        print_table(("GROUP", "MEMBERS"), [(name, ", ".join(groups[name])) for name in names])
    else:
        print("There are no groups. Start one with: sayso people set NAME --group GROUP")


def show(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        known = {person.name: person for person in ledger.people.list()}
    if options.name not in known:
        raise NotFound(f"There is no person {options.name!r}. {suggest(options.name, known)}")
    _report(options, known[options.name])


def add(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        _report(options, ledger.people.add(options.name, _profile(options)))


def change(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        _report(options, ledger.people.change(options.name, _profile(options)))


def invite(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        ledger.people.add(options.name, _profile(options))
        invitation = ledger.people.invite(options.name, options.expires)
    print_link(options, invitation)
    if sys.stderr.isatty() and invitation.expires_at:
        until = clock(invitation.expires_at)
        print(f"Send it to them alone. It works once, until {until}.", file=sys.stderr)


def remove(options: Namespace) -> None:
    with open_ledger(options) as ledger:
        if options.passkey is None:
            _report(options, ledger.people.remove(options.name))
        else:
            _report(options, ledger.people.remove_passkey(options.name, options.passkey))


def _profile(options: Namespace) -> Profile:
    return Profile(
        role=options.role or UNSET,
        join=tuple(options.group),
        leave=tuple(getattr(options, "leave", ())),
        email=UNSET if options.email is None else options.email,
        slack_id=UNSET if options.slack is None else options.slack,
    )


def _report(options: Namespace, person: Person) -> None:
    if options.json:
        print_json(person)
        return
    facts = [
        ("Name", person.name),
        ("Role", _role(person)),
        ("Groups", _groups(person)),
        ("Email", person.email),
        ("Slack", person.slack_id),
        *(("Passkey", f"{each.id}  {each.label}") for each in person.passkeys),
    ]
    for name, value in facts:
        if value:
            print(visible(f"{name:<9}{value}"))


def _role(person: Person) -> str:
    if person.removed:
        return "shut out" if person.is_from_provider else "removed"
    return person.role


def _groups(person: Person) -> str:
    return ", ".join(person.all_groups)
