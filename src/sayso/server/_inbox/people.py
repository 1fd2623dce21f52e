"""The pages about people: a person's own account and passkeys, and the admin's page."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from sayso._contract import records
from sayso._core.errors import InvalidInput, PolicyError
from sayso._core.model.decision import GROUP
from sayso._ledger.people.passkeys import Enrolment
from sayso._policy.policy import Policy
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Admin, Person
from sayso.server.replies import json_reply
from sayso.server.state import own_url, party_of

from .rendering import render

router = APIRouter()


@router.get("/account")
def account_page(request: Request, caller: Person) -> Response:
    obstacle = None
    try:
        party_of(request)
    except InvalidInput as error:
        obstacle = str(error)
    return render(request, "account.html", caller=caller, obstacle=obstacle)


@router.post("/account/passkeys/challenge")
def challenge(request: Request, caller: Person) -> Response:
    return json_reply(caller.ledger.passkeys.challenge(party_of(request), caller.token.id))


@router.post("/account/passkeys")
def enrol(request: Request, caller: Person, given: FromBody[Enrolment]) -> Response:
    return json_reply(caller.ledger.passkeys.enrol(party_of(request), caller.token.id, given))


@router.delete("/account/passkeys/{passkey_id}")
def remove(caller: Person, passkey_id: str) -> Response:
    return json_reply(caller.ledger.passkeys.remove(passkey_id))


@router.get("/admin")
def admin_page(request: Request, caller: Admin) -> Response:
    ledger, people = caller.ledger, caller.ledger.people.list(all_tenants=False)
    try:
        policy, problems = ledger.audit.policy() if caller.is_operator else Policy(), []
    except PolicyError as error:
        policy, problems = Policy(), str(error).split("\n")
    problems += ledger.people.rules_they_cannot_meet(policy)
    return render(
        request,
        "admin.html",
        caller=caller,
        people=sorted(people, key=lambda person: person.removed),
        groups=_groups(people, policy),
        tokens=ledger.tokens.list(all_tenants=False),
        problems=problems,
        address=own_url(request),
    )


def _groups(people: list[records.Person], policy: Policy) -> list[tuple[str, list[str], list[str]]]:
    """Each group that has a member or that a rule names, with its members and those rules."""
    rules: dict[str, list[str]] = {group: [] for each in people for group in each.all_groups}
    for rule in policy.rules:
        for name in rule.deciders.requirement.names if rule.deciders.requirement else ():
            if name.startswith(GROUP):
                rules.setdefault(name.removeprefix(GROUP), []).append(rule.name)
    return [
        (group, [each.name for each in people if group in each.all_groups], rules[group])
        for group in sorted(rules, key=lambda group: (not rules[group], group))
    ]
