"""The admin's page: people, groups and tokens. Its buttons call the HTTP API."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from sayso._contract.records import Person
from sayso._core.errors import PolicyError
from sayso._core.model.decision import GROUP
from sayso._policy.policy import Policy
from sayso.server._auth.caller import Admin
from sayso.server.state import own_url

from .rendering import render

router = APIRouter()


@router.get("/admin")
def admin_page(request: Request, caller: Admin) -> Response:
    ledger, people = caller.ledger, caller.ledger.people.list()
    try:
        policy, problems = ledger.audit.policy(), []
    except PolicyError as error:
        policy, problems = Policy(), str(error).split("\n")
    problems += ledger.people.rules_they_cannot_meet(policy)
    return render(
        request,
        "admin.html",
        caller=caller,
        people=sorted(people, key=lambda person: person.removed),
        groups=_groups(people, policy),
        tokens=ledger.tokens.list(),
        problems=problems,
        address=own_url(request),
    )


def _groups(people: list[Person], policy: Policy) -> list[tuple[str, list[str], list[str]]]:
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
