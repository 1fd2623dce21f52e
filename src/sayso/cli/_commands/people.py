"""`sayso people`, with its subcommands list, groups, show, add, invite, set and remove."""

import sys
from argparse import Namespace

from msgspec import UNSET

from sayso._contract.ledger import Ledger
from sayso._contract.records import Person, Profile
from sayso._core.errors import NotFound, suggest
from sayso.cli._display.output import clock, of_tenant, report, report_list
from sayso.cli.command import Flag, group, repeated, time_span
from sayso.cli.ledger import ledger_command

from .tokens import NAME, PUBLIC_URL, print_link

_PROFILE_FLAGS = (
    Flag("--role", choices=("approver", "admin"), help="a new person is an approver"),
    repeated("--group", None, "a group to join; may be repeated"),
    Flag("--email", metavar="ADDRESS", help='their mail address, or "" for none'),
    Flag("--slack", metavar="ID", help='their Slack member ID, or "" for none'),
)

group("people", "manage who may decide, and their groups")


@ledger_command("people list", "list people")
def list_all(ledger: Ledger, options: Namespace) -> None:
    everyone = ledger.people.list()
    rows = [
        (
            of_tenant(p.name, p.tenant),
            _role(p),
            p.email or "-",
            p.slack_id or "-",
            str(len(p.passkeys)),
            _groups(p),
        )
        for p in everyone
    ]
    none = "There is nobody yet. Start with: sayso people invite NAME"
    report_list(options, everyone, "NAME  ROLE  EMAIL  SLACK  PASSKEYS  GROUPS", rows, none)


def _directory(ledger: Ledger) -> list[Person]:
    """The people of the ledger's own tenant. The operator's list has every tenant's."""
    return [person for person in ledger.people.list() if person.tenant == ledger.tenant]


@ledger_command("people groups", "list groups and their members")
def list_groups(ledger: Ledger, options: Namespace) -> None:
    everyone = _directory(ledger)
    names = sorted({group for person in everyone for group in person.all_groups})
    groups = {name: [p.name for p in everyone if name in p.all_groups] for name in names}
    rows = [(name, ", ".join(members)) for name, members in groups.items()]
    none = "There are no groups. Start one with: sayso people set NAME --group GROUP"
    report_list(options, groups, "GROUP  MEMBERS", rows, none)


@ledger_command("people show", "show one person, with their passkeys", NAME)
def show(ledger: Ledger, options: Namespace) -> None:
    known = {person.name: person for person in _directory(ledger)}
    if options.name not in known:
        raise NotFound(f"There is no person {options.name!r}. {suggest(options.name, known)}")
    _report(options, known[options.name])


@ledger_command("people add", "add someone, or bring them back", NAME, *_PROFILE_FLAGS)
def add(ledger: Ledger, options: Namespace) -> None:
    _report(options, ledger.people.add(options.name, _profile(options)))


@ledger_command(
    "people invite",
    "add someone, and print a link to join with",
    NAME,
    *_PROFILE_FLAGS,
    time_span("--expires", "default: 7d"),
    PUBLIC_URL,
)
def invite(ledger: Ledger, options: Namespace) -> None:
    ledger.people.add(options.name, _profile(options))
    invitation = ledger.people.invite(options.name, options.expires)
    print_link(options, invitation)
    if sys.stderr.isatty() and invitation.expires_at:
        until = clock(invitation.expires_at)
        print(f"Send it to them alone. It works once, until {until}.", file=sys.stderr)


@ledger_command(
    "people set",
    "change someone's role, groups or addresses",
    NAME,
    *_PROFILE_FLAGS,
    repeated("--leave", "GROUP", "a group to leave"),
)
def change(ledger: Ledger, options: Namespace) -> None:
    _report(options, ledger.people.change(options.name, _profile(options)))


@ledger_command(
    "people remove",
    "end someone's access and unused approvals",
    NAME,
    Flag("--passkey", metavar="ID", help="remove only this passkey of theirs"),
)
def remove(ledger: Ledger, options: Namespace) -> None:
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
    facts = [
        ("Name", person.name),
        ("Role", _role(person)),
        ("Groups", _groups(person)),
        ("Email", person.email),
        ("Slack", person.slack_id),
        *(("Passkey", f"{each.id}  {each.label}") for each in person.passkeys),
    ]
    report(options, person, *(f"{name:<9}{value}" for name, value in facts if value))


def _role(person: Person) -> str:
    if person.removed:
        return "shut out" if person.is_from_provider else "removed"
    return person.role


def _groups(person: Person) -> str:
    return ", ".join(person.all_groups)
