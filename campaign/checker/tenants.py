"""No read, decision, grant or key reaches from one tenant into another."""

from .promises import counted, grant_used


def crossings(log, ledger):
    def is_outside(call, tenant):
        return call in ledger.calls and ledger.calls[call]["tenant"] != tenant

    for entry in log.all("saw"):
        for call in entry["calls"]:
            if is_outside(call, entry["tenant"]):
                yield f"{call}: its request or its grant was shown to {entry['tenant']}"
    for entry in log.all("tried"):
        if is_outside(entry["call"], entry["tenant"]) and entry["reply"] != "NotFound":
            yield f"{entry['call']}: {entry['tenant']} tried to {entry['action']}: {entry['reply']}"
    for entry in log.all("told") + log.all("effect"):
        if is_outside(entry["call"], entry["tenant"]):
            yield f"{entry['call']}: it was taken for a call of {entry['tenant'] or 'no tenant'}"
    for call, record in ledger.calls.items():
        for answer in counted(log, ledger, call):
            if answer["tenant"] not in ("*", record["tenant"]):
                yield f"{call}: it was decided by {answer['by']} of {answer['tenant']}"
        grant = ledger.grants.get(grant_used(ledger, call))
        if grant and is_outside(grant["callId"], record["tenant"]):
            yield f"{call}: it was approved by another tenant's grant"
    for request in ledger.requests.values():
        if is_outside(request["sentBack"], ledger.calls.get(request["call"], {}).get("tenant")):
            yield f"{request['call']}: its request shows a call that another tenant sent back"
