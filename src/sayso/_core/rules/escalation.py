"""When a pending request is escalated, and when its approvers are reminded."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from sayso._core.model.call import Request


class Prompt(NamedTuple):
    """One escalation or reminder."""

    at: datetime
    kind: Literal["escalation", "reminder"]
    to: tuple[str, ...] = ()  # the people and groups that an escalation brings in


def asked_at(request: Request) -> datetime:
    """When people were first asked. Escalation counts from here, so an edit does not delay it."""
    return request.first_asked_at or request.created_at


def waited(request: Request, now: datetime) -> float:
    return (now - asked_at(request)).total_seconds()


def escalations(request: Request) -> list[Prompt]:
    """The escalations that are due before the request expires, in order."""
    brought_in: dict[datetime, dict[str, None]] = {}
    for requirement in request.requirements:
        for step in requirement.escalations:
            at = asked_at(request) + timedelta(seconds=step.after)
            if at < request.expires_at:
                brought_in.setdefault(at, {}).update(dict.fromkeys(step.to))
    return sorted(Prompt(at, "escalation", tuple(names)) for at, names in brought_in.items())


def prompts(request: Request) -> list[Prompt]:
    """The reminders and escalations that are due between the request's creation and expiry."""
    reminders = {
        Prompt(request.created_at + timedelta(seconds=after), "reminder")
        for requirement in request.requirements
        for after in requirement.reminders
    }
    every = sorted([*escalations(request), *reminders])
    return [each for each in every if request.created_at < each.at < request.expires_at]
