"""Describing who agreed to what, from a verified receipt alone."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from sayso._core.model.decision import Requirement, past_tense
from sayso._core.rules.rulings import describe_requirement
from sayso._core.values import canonical, truncate
from sayso._receipts.verify.findings import Agreement
from sayso._system.terminal import SHORT_ID

from .output import STATE_STYLES, paint

_LONGEST = 2000
_AUTHENTICATIONS = {
    "asserted": "by a name that the program gave, unchecked",
    "os-account": "from their account on the ledger's machine",
    "token": "with their token",
    "session": "signed in to the inbox",
    "oidc": "signed in by OpenID Connect",
    "embed": "signed in to an application that vouched for them",
    "slack": "from Slack",
}


def describe(agreement: Agreement) -> Iterator[str]:
    tool = f"{agreement.name} on {agreement.server}" if agreement.server else agreement.name
    state = paint(agreement.state, STATE_STYLES.get(agreement.state))
    yield f"{paint(tool, 'bold')}  {state}  {paint(f'call {agreement.call_id}', 'dim')}"
    arguments = agreement.arguments or f"erased; their SHA-256 was {agreement.input_hash}"
    yield _fact("Arguments", arguments)
    if agreement.original_arguments:
        yield _fact("Before edit", agreement.original_arguments)
    if agreement.rules:
        yield _fact("Rules", ", ".join(agreement.rules))
    for requirement in msgspec.convert(agreement.requirements, list[Requirement]):
        yield _fact("Needed", describe_requirement(requirement))
    for_whom = f" for {agreement.user}" if agreement.user else ""
    steps = [
        (agreement.created_at, f"agent {agreement.agent} made the call{for_whom}"),
        *((each["at"], _escalation(each)) for each in agreement.escalations),
        *((each["decidedAt"], _decision(each, agreement)) for each in agreement.decisions),
    ]
    if settled := agreement.settlement:
        finding = "it ran" if settled["ran"] else "it did not run"
        said = f"{settled['by']} settled that {finding}, {_how(settled)}{_reason(settled)}"
        steps.append((settled["settledAt"], said))
    timed = [(datetime.fromisoformat(at), text) for at, text in steps]
    for at, text in sorted(timed, key=lambda step: step[0]):
        yield f"  {paint(utc(at), 'dim')}  {paint(text, None)}"


def utc(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def _fact(title: str, text: str) -> str:
    return f"  {paint(title.ljust(11), 'dim')}  {paint(truncate(text, _LONGEST), None)}"


def _escalation(event: dict[str, Any]) -> str:
    return f"escalated to {', '.join(event.get('to', ()))}"


def _decision(decision: dict[str, Any], agreement: Agreement) -> str:
    said = _answer(decision, agreement)
    return f"VOID, as people were asked again: {said}" if decision["voided"] else said


def _answer(decision: dict[str, Any], agreement: Agreement) -> str:
    did = past_tense(decision["verdict"])
    who = decision["by"]
    if decision.get("groups"):
        who += f" ({', '.join(decision['groups'])})"
    if grant := decision.get("grant"):
        return f"{did} under grant {grant[:SHORT_ID]}, which {who} made, {_how(decision)}"
    if decision.get("edited"):
        did = f"edited {', '.join(decision['edited'])} and {did}"
    if decision["inputHash"] != agreement.input_hash:
        did += " other arguments than the final ones"
    if decision.get("payload") is not None:
        did += f" with the answer {truncate(canonical(decision['payload']), _LONGEST)}"
    how = _how(decision)
    if passkey := decision.get("passkey"):
        how += f", and signed it with passkey {passkey['credentialId'][:SHORT_ID]} (checked)"
    return f"{who} {did}, {how}{_reason(decision)}"


def _how(act: dict[str, Any]) -> str:
    return _AUTHENTICATIONS.get(act["authentication"], f"authenticated by {act['authentication']}")


def _reason(act: dict[str, Any]) -> str:
    return f". Reason: {canonical(act['reason'])}" if act.get("reason") else ""
