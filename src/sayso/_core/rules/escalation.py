"""What time alone does to a pending request, short of ending it: reminders and escalations."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from sayso._core.model.call import Request


class Prompt(NamedTuple):
    at: datetime
    kind: Literal["escalation", "reminder"]
    to: tuple[str, ...] = ()  # the people and groups that an escalation brings in


def asked_at(request: Request) -> datetime:
    """When escalation's clock started. An edit does not set it back."""
    return request.first_asked_at or request.created_at


def waited(request: Request, now: datetime) -> float:
    return (now - asked_at(request)).total_seconds()


def escalations(request: Request) -> list[Prompt]:
    """All that come before the request expires, in order."""
    brought_in: dict[datetime, dict[str, None]] = {}
    for requirement in request.requirements:
        for step in requirement.escalations:
            at = asked_at(request) + timedelta(seconds=step.after)
            if at < request.expires_at:
                brought_in.setdefault(at, {}).update(dict.fromkeys(step.to))
    return sorted(Prompt(at, "escalation", tuple(names)) for at, names in brought_in.items())


def prompts(request: Request) -> list[Prompt]:
    """When people are told again, after the request's first notice, if it is still pending."""
    reminders = {
        Prompt(request.created_at + timedelta(seconds=after), "reminder")
        for requirement in request.requirements
        for after in requirement.reminders
    }
    every = sorted([*escalations(request), *reminders])
    return [each for each in every if request.created_at < each.at < request.expires_at]
