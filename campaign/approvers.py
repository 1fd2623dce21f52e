"""People who approve, edit, deny, grant and settle. Each notes what they send before sending it."""

import random
import time
import uuid
from datetime import UTC, datetime

import sayso

from .log import note
from .shop import LEASE

PEOPLE = ("ana", "ben", "cy")
REMOTE = "ben"  # who decides through the replicas, and less often
_ROTA = (*("ana", "cy") * 5, "ben")
_GRANT_USES = 4


def decide(gate, board, seed, name):
    settle_at = 0.0
    while not board.is_closing:
        time.sleep(0.25 if name == REMOTE else 0.05)
        try:
            for request in gate.pending():
                if _is_for(name, request):
                    _answer(gate, seed, name, request)
            if name == PEOPLE[-1] and time.monotonic() > settle_at:
                settle_at = time.monotonic() + 2 * LEASE
                _settle(gate, name)
        except sayso.LedgerError as error:
            note("error", text=str(error)[:300])


def tidy_up(gate):
    """End every call that is left, so that each has its final receipt."""
    while calls := _calls(gate, "pending", "approved", "running", "unknown"):
        for call in calls:
            gate.cancel(call.id)
        _settle(gate, PEOPLE[-1])


def _calls(gate, *states):
    return [call for state in states for call in gate._ledger.calls.list(state=state)]


def _is_for(name, request):
    """Most requests are one person's. Some are raced for, and anyone takes one that is left."""
    if any(decision.by == name for decision in request.decisions):
        return False
    order = request.arguments["order"]
    is_left = (datetime.now(UTC) - request.created_at).total_seconds() > LEASE
    is_own = _ROTA[int(request.call_id, 16) % len(_ROTA)] == name
    return is_own or is_left or bool(request.decisions) or order % 11 == 0


def _answer(gate, seed, name, request):
    shown = request.arguments
    dice = random.Random(f"{seed} {name} {shown['order']} {shown['amount']}")
    verdict = "deny" if dice.random() < 0.12 else "approve"
    edit = payload = grant = None
    if verdict == "approve" and request.message:
        payload = {"days": dice.randint(1, 9)}
    elif verdict == "approve" and request.name == "refund" and dice.random() < 0.25:
        grant = {"at_most": max(shown["amount"], 500), "uses": _GRANT_USES}
    elif verdict == "approve" and dice.random() < 0.15:
        edit = {"amount": dice.randint(1, 1000)}
    ticket = uuid.uuid4().hex  # sent as the reason, by which the checker finds it in the ledger
    note(
        "deciding",
        ticket=ticket,
        by=name,
        call=request.call_id,
        request=request.id,
        tool=request.name,
        user=request.user,
        shown=shown,
        question=request.message,
        verdict=verdict,
        edit=edit,
        payload=payload,
        grant=grant,
    )
    try:
        if grant:
            terms = {"at_most": {"amount": grant["at_most"]}, "uses": grant["uses"]}
            gate.grant(request.id, by=name, scope="agent", vary=("order", "to", "memo"), **terms)
        elif verdict == "deny":
            gate.deny(request.id, by=name, reason=ticket)
        else:
            answer = {"payload": payload} if payload else {"args": edit}
            gate.approve(request.id, by=name, reason=ticket, **answer)
    except (sayso.Conflict, sayso.InvalidInput) as error:
        note("refused", ticket=ticket, text=str(error)[:300])
    else:
        note("acknowledged", ticket=ticket)


def _settle(gate, name):
    """With a guess, as a run that reports late must be able to overrule it."""
    for call in _calls(gate, "unknown"):
        ticket = uuid.uuid4().hex
        try:
            gate.settle(call.id, ran=int(call.id, 16) % 2 == 0, by=name, reason=ticket)
        except sayso.Conflict:
            continue
        note("settled", call=call.id, ticket=ticket)
