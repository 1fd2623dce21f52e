"""People who approve, edit, deny, grant and settle. Each notes what they send before sending it."""

import random
import time
import uuid
from datetime import UTC, datetime

import sayso
from sayso._core.model.commands import Approve, Deny, SendBack

from .log import note, note_error
from .parking import retry_stuck
from .shop import LEASE, REVISED

PEOPLE = ("ana", "ben", "cy")
REMOTE = "ben"  # who decides through the replicas, and less often
OF_A_TENANT = "dee"
_IN_BULK = ("ben", "cy")
_ROTA = (*("ana", "cy") * 5, REMOTE)
_TENANTS_ROTA = (*("ana", "cy") * 3, OF_A_TENANT)
_GRANT_USES = 4
_REFUSALS = (sayso.Conflict, sayso.InvalidInput)


def decide(gate, board, seed, name):
    settle_at = 0.0
    tenant = None if name == REMOTE else "*"  # whose calls they may decide
    while not board.is_closing:
        time.sleep(0.25 if name == REMOTE else 0.05)
        try:
            requests = [each for each in gate.pending() if is_for(name, each, board)]
            if name in _IN_BULK:
                _answer_in_bulk(gate, seed, name, requests, tenant)
            else:
                for request in requests:
                    answer(gate, seed, name, request, tenant)
            if name == PEOPLE[-1] and time.monotonic() > settle_at:
                settle_at = time.monotonic() + 2 * LEASE
                _settle(gate, name)
                retry_stuck(gate, name)
        except sayso.LedgerError as error:
            note_error(error)


def tidy_up(gate):
    """End every call that is left, so that each has its final receipt."""
    while calls := _calls(gate, "pending", "approved", "running", "forwarded", "unknown"):
        for call in calls:
            gate.cancel(call.id)
        _settle(gate, PEOPLE[-1])


def _calls(gate, *states):
    return [call for state in states for call in gate._ledger.calls.list(state=state)]


def is_for(name, request, board):
    """Most requests are one person's. Some are raced for, and anyone takes one that is left."""
    if any(decision.by == name for decision in request.decisions):
        return False
    if request.tenant and not request.decisions and board.awaits("tenants"):
        return name == OF_A_TENANT
    is_raced_for = request.arguments.get("order", 1) % 11 == 0
    is_left = (datetime.now(UTC) - request.created_at).total_seconds() > LEASE
    rota = _TENANTS_ROTA if request.tenant else _ROTA
    is_own = rota[int(request.call_id, 16) % len(rota)] == name
    return is_own or is_left or bool(request.decisions) or is_raced_for


def _choose(seed, name, request):
    shown = request.arguments
    if request.origin == "hook":
        wish = shown["content"].split()[-1]
        return {"verdict": "deny"} if wish == "no" else {"always": wish == "always"}
    dice = random.Random(f"{seed} {name} {shown['order']} {shown['amount']}")
    if shown["order"] % 13 == 0 and shown["memo"] != REVISED:
        return {"verdict": "revise"}
    if dice.random() < 0.1:
        return {"verdict": "deny"}
    if request.message:
        return {"payload": {"days": dice.randint(1, 9)}}
    if request.name == "refund" and dice.random() < 0.25:
        return {"grant": {"at_most": max(shown["amount"], 500), "uses": _GRANT_USES}}
    return {"edit": {"amount": dice.randint(1, 1000)}} if dice.random() < 0.15 else {}


def _announce(name, request, tenant, choice, *, in_bulk=False):
    """Note an answer. Its ticket is sent as the reason, by which the checker finds it again."""
    plain = {"verdict": "approve", "edit": None, "payload": None, "grant": None, "always": False}
    sent = plain | choice | {"ticket": uuid.uuid4().hex, "by": name}
    note(
        "deciding",
        call=request.call_id,
        request=request.id,
        tool=request.name,
        user=request.user,
        shown=request.arguments,
        question=request.message,
        tenant=tenant,
        in_bulk=in_bulk,
        **sent,
    )
    return sent


def _vote(sent):
    signed = {"by": sent["by"], "reason": sent["ticket"]}
    if sent["verdict"] != "approve":
        return (Deny if sent["verdict"] == "deny" else SendBack)(**signed)
    if sent["payload"]:
        return Approve(payload=sent["payload"], **signed)
    return Approve(arguments=sent["edit"], always=sent["always"], **signed)


def answer(gate, seed, name, request, tenant):
    """Give whether it was acknowledged."""
    sent = _announce(name, request, tenant, _choose(seed, name, request))
    try:
        if grant := sent["grant"]:
            terms = {"at_most": {"amount": grant["at_most"]}, "uses": grant["uses"]}
            gate.grant(request.id, by=name, scope="agent", vary=("order", "to", "memo"), **terms)
        else:
            gate._ledger.requests.decide(request.id, _vote(sent))
    except _REFUSALS as error:
        note("refused", ticket=sent["ticket"], text=str(error)[:300])
        return False
    note("acknowledged", ticket=sent["ticket"])
    return True


def _answer_in_bulk(gate, seed, name, requests, tenant):
    batch = {}
    for request in requests:
        if "grant" in (choice := _choose(seed, name, request)):
            answer(gate, seed, name, request, tenant)
        else:
            batch[request.id] = _announce(name, request, tenant, choice, in_bulk=True)
    results = gate._ledger.requests.decide_many([(key, _vote(each)) for key, each in batch.items()])
    for sent, result in zip(batch.values(), results, strict=True):
        if isinstance(result, _REFUSALS):
            note("refused", ticket=sent["ticket"], text=str(result)[:300])
        elif isinstance(result, Exception):
            raise result
        else:
            note("acknowledged", ticket=sent["ticket"])


def _settle(gate, name):
    """With a guess, as a run that reports late must be able to overrule it."""
    for call in _calls(gate, "unknown"):
        ticket = uuid.uuid4().hex
        try:
            gate.settle(call.id, ran=int(call.id, 16) % 2 == 0, by=name, reason=ticket)
        except sayso.Conflict:
            continue
        note("settled", call=call.id, ticket=ticket)
