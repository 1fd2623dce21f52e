"""A run in which little happened proves little, so that is a failure too."""

from .promises import grant_used

_ROLES = ("agent", "worker", "approver", "replica")
# These take a fault at just the right moment, so only a long run is sure to have them.
_RARE = ("leases lost", "idempotent reruns", "late reports", "answers kept with no reply")
_LONG = 200  # faults


def work(log, ledger):
    started = {}
    places, ran = {}, set()
    for entry in sorted(log.all("started") + log.all("effect"), key=lambda each: each["line"]):
        if entry["is"] == "started":
            started[entry["pid"]] = entry  # ids are reused in a long run
        else:
            ran.add(entry["call"])
            places[entry["call"]] = started[entry["pid"]]
    answers = [each for each in log.all("deciding") if each["ticket"] in log.acknowledged]
    tickets = {each["reason"] for call in ledger.calls for each in ledger.decisions(call)}
    unanswered = {each["ticket"] for each in log.all("deciding")} - log.acknowledged - log.refused

    def calls_with(*types):
        return [call for call in ledger.calls if ledger.of_type(call, *types)]

    def reported_late(call):
        ends = ledger.of_type(call, "succeeded", "failed")
        return any(not event["data"].get("settled") for event in ends)

    return {
        "calls": len(ledger.calls),
        "ran": len(ran),
        "ran directly": sum(not place["served"] for place in places.values()),
        "ran behind replicas": sum(place["served"] for place in places.values()),
        "ran on workers": sum(place["role"] == "worker" for place in places.values()),
        "ran by grant": sum(bool(grant_used(ledger, call)) for call in ran),
        "ran edited": len(ran & {each["call"] for each in answers if each["edit"]}),
        "ran after a question": sum(bool(each["payload"]) for each in log.all("effect")),
        "ran by quorum": len(ran.intersection(calls_with("voted"))),
        "retries": sum(len(askings) - 1 for askings in log.asked.values() if askings),
        "decisions acknowledged": len(answers),
        "denials": sum(each["verdict"] == "deny" for each in answers),
        "decisions refused": len(log.refused),
        "answers kept with no reply": len(unanswered & tickets),
        "leases lost": len(calls_with("lost")),
        "idempotent reruns": len(calls_with("rerun")),
        "late reports": sum(map(reported_late, calls_with("lost"))),
    }


def gaps(log, work, database, calls, faults):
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
    kinds = [f"{signal} of {role}" for signal in ("SIGKILL", "SIGSTOP") for role in _ROLES]
    kinds += ["dropped reply from a replica", "full disk"]
    if database == "postgres":
        kinds += ["dropped reply from PostgreSQL", "PostgreSQL restart"]
    for kind in kinds:
        if kind not in hits:
            yield f"this fault never hit: {kind}"
