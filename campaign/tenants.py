"""Each tenant has an approver of the same name, who also tries the other tenant's ids."""

import time
from functools import partial

import sayso

from .approvers import OF_A_TENANT, answer, is_for
from .log import note, note_error
from .shop import other_tenant


def decide(gates, board, seed):
    """`gates` has each tenant's gate, which holds the token of that tenant's approver."""
    while not board.is_closing:
        time.sleep(0.5)
        for tenant, gate in gates.items():
            try:
                requests = gate.pending()
                if requests:
                    note("saw", tenant=tenant, calls=[each.call_id for each in requests[:100]])
                own = [each for each in requests if is_for(OF_A_TENANT, each, board)]
                is_trying = own and (board.awaits("tenants") or int(own[0].id, 16) % 4 == 0)
                if is_trying:
                    _try_as(other_tenant(tenant), gates, own[0])
                if sum(answer(gate, seed, OF_A_TENANT, each, tenant) for each in own) and is_trying:
                    note("round", way="tenants")
            except sayso.LedgerError as error:
                note_error(error)


def _try_as(tenant, gates, request):
    gate = gates[tenant]
    note("saw", tenant=tenant, calls=[grant.call_id for grant in gate.grants()[:100]])
    attempts = {
        "read": partial(gate._ledger.calls.get, request.call_id),
        "decide": partial(gate.approve, request.id),
        "grant": partial(gate.grant, request.id, scope="agent"),
    }
    for action, attempt in attempts.items():
        try:
            attempt()
            reply = "success"
        except sayso.LedgerError:
            raise
        except sayso.Error as error:
            reply = type(error).__name__
        note("tried", tenant=tenant, action=action, call=request.call_id, reply=reply)
