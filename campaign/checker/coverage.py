"""A run in which little happened proves little, so that is a failure too."""

from .evidence import grouped
from .promises import grant_used

_ROLES = ("agent", "worker", "approver", "replica")
_ROLES_OF_WAYS = {
    "parking": ("parker",),
    "hooks": ("hook", "undo"),
    "gateway": ("gateway",),
    "typescript": ("TypeScript agent",),
    "migration": ("migration",),
}
# These take a fault at just the right moment, so only a long run is sure to have them.
_RARE = (
    *("leases lost", "idempotent reruns", "late reports", "answers kept with no reply"),
    *("ran by a tenant's grant", "decided in bulk behind replicas", "stuck runs retried"),
)
_LONG = 200  # faults


def work(log, ledger, ways):
    started = {}
    places, ran = {}, set()
    for entry in sorted(log.all("started") + log.all("effect"), key=lambda each: each["line"]):
        if entry["is"] == "started":
            started[entry["pid"]] = entry  # ids are reused in a long run
        else:
            ran.add(entry["call"])
            # An MCP server whose gateway has just been killed has another parent.
            places[entry["call"]] = started.get(entry["pid"], {"role": "gateway", "served": False})
    answers = [each for each in log.all("deciding") if each["ticket"] in log.acknowledged]
    tickets = {each["reason"] for call in ledger.calls for each in ledger.decisions(call)}
    unanswered = {each["ticket"] for each in log.all("deciding")} - log.acknowledged - log.refused

    def calls_with(*types):
        return [call for call in ledger.calls if ledger.of_type(call, *types)]

    def reported_late(call):
        ends = ledger.of_type(call, "succeeded", "failed")
        return any(not event["data"].get("settled") for event in ends)

    def ran_on(role):
        return sum(place["role"] == role for place in places.values())

    def tenant(call):
        return ledger.calls.get(call, {}).get("tenant")

    tenants_of_keys = (
        {each["tenant"] for each in askings if each["way"] == "key"}
        for askings in log.asked.values()
    )
    by_hook = [call for call, record in ledger.calls.items() if record["origin"] == "hook"]
    edits = grouped(log.all("wrote"), lambda each: (each["chat"], each["file"])).values()
    of_ways = {
        "tenants": {
            "decided by a tenant's person": sum(each["by"] == "dee" for each in answers),
            "tries at another tenant's ids": len(log.all("tried")),
        },
        "parking": {"parked runs that went on": len(log.all("went on"))},
        "hooks": {
            "ran through hooks": len(log.all("used")),
            "ran by always": sum(bool(grant_used(ledger, call)) for call in by_hook),
            "hooks in the background": sum(each["count"] for each in log.all("in the background")),
            "undos": len(log.all("undone")),
            "files with newer work": sum(
                writes[-1]["by"] == "person" and any(each["by"] == "agent" for each in writes)
                for writes in edits
            ),
        },
        "gateway": {"ran through the gateway": ran_on("gateway")},
        "typescript": {"ran in TypeScript": ran_on("TypeScript agent")},
        "migration": {"migrations killed and finished": len(log.all("migrated"))},
    }
    return {
        "calls": len(ledger.calls),
        "ran": len(ran),
        "ran directly": sum(not place["served"] for place in places.values()),
        "ran behind replicas": sum(place["served"] for place in places.values()),
        "ran on workers": ran_on("worker"),
        "ran by grant": sum(bool(grant_used(ledger, call)) for call in ran),
        "ran edited": len(ran & {each["call"] for each in answers if each["edit"]}),
        "ran after a question": sum(bool(each["payload"]) for each in log.all("effect")),
        "ran by quorum": len(ran.intersection(calls_with("voted"))),
        "ran in a tenant": sum(bool(tenant(call)) for call in ran),
        "ran by a tenant's grant": sum(bool(tenant(c) and grant_used(ledger, c)) for c in ran),
        "keys used in two tenants": sum(len(tenants) > 1 for tenants in tenants_of_keys),
        "retries": sum(len(askings) - 1 for askings in log.asked.values() if askings),
        "decisions acknowledged": len(answers),
        "denials": sum(each["verdict"] == "deny" for each in answers),
        "decided in bulk": sum(each["in_bulk"] for each in answers),
        "decided in bulk behind replicas": sum(a["in_bulk"] and a["by"] == "ben" for a in answers),
        "sent back": sum(each["verdict"] == "revise" for each in answers),
        "revisions": sum(bool(request["sentBack"]) for request in ledger.requests.values()),
        "decisions refused": len(log.refused),
        "answers kept with no reply": len(unanswered & tickets),
        "leases lost": len(calls_with("lost")),
        "idempotent reruns": len(calls_with("rerun")),
        "late reports": sum(map(reported_late, calls_with("lost"))),
        "stuck runs retried": len(log.all("retrying")) - len(log.all("not retried")),
    } | {name: count for way in ways for name, count in of_ways[way].items()}


def gaps(log, work, database, ways, calls, faults):
    if work["calls"] < calls:
        yield f"only {work['calls']:,} of {calls:,} calls were made"
    if work["ran"] < 0.4 * work["calls"]:
        yield f"only {work['ran']:,} of {work['calls']:,} calls ran"
    for name, count in work.items():
        if not count and (name not in _RARE or faults >= _LONG):
            yield f"none of these: {name}"
    hits = [fault["kind"] for fault in log.all("fault")]
    if len(hits) < faults:
        yield f"only {len(hits):,} of {faults:,} faults hit"
    roles = [*_ROLES, *(role for way in ways for role in _ROLES_OF_WAYS.get(way, ()))]
    kinds = [f"{signal} of {role}" for signal in ("SIGKILL", "SIGSTOP") for role in roles]
    kinds += ["dropped reply from a replica", "full disk"]
    if database == "postgres":
        kinds += ["dropped reply from PostgreSQL", "PostgreSQL restart"]
    for kind in kinds:
        if kind not in hits:
            yield f"this fault never hit: {kind}"
