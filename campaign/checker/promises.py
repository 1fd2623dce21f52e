"""The promises about what runs and what is kept. Each function yields its violations."""

from collections import Counter
from datetime import datetime

from .evidence import grouped, hash_of

_ASKS_IN_MID_RUN = ("ship", "book")
_IDEMPOTENT = "restock"
_KEYED = ("key", "submit")


def _people_needed(tool, step, args):
    if step == "prepare":
        return 0
    if tool == "pay":
        return 0 if args["amount"] <= 100 else 1 if args["amount"] <= 900 else 2
    return 1


def _is_forbidden(tool, args):
    return args["to"] == "mallory" or (tool == "refund" and args["amount"] == 13)


def _as_proposed(log, ledger, effect):
    """What an agent sent to make this call, or None."""
    proposed = [each["data"]["inputHash"] for each in ledger.of_type(effect["call"], "proposed")]
    for asking in log.asked[effect["args"]["order"]]:
        is_alike = (asking["tool"], asking["tenant"]) == (effect["tool"], effect["tenant"])
        if is_alike and [hash_of(asking["args"])] == proposed:
            return asking
    return None


def _needed(log, ledger, effect):
    """An edit never lowers the number."""
    versions = (effect, _as_proposed(log, ledger, effect) or effect)
    return max(_people_needed(effect["tool"], effect["step"], each["args"]) for each in versions)


def _meant(answer):
    return answer["shown"] | (answer["edit"] or {})


def _recorded(ledger, answer):
    """The ledger's decision for what a person sent, or None. A grant takes no reason."""
    for decision in ledger.decisions(answer["call"]):
        if answer["grant"]:
            if (decision["requestId"], decision["by"]) == (answer["request"], answer["by"]):
                return decision
        elif decision["reason"] == answer["ticket"]:
            return decision
    return None


def counted(log, ledger, call):
    """The answers that were acknowledged, or whose reply was lost after they were recorded."""
    return [
        answer
        for answer in log.answers[call]
        if answer["ticket"] not in log.refused
        and (answer["ticket"] in log.acknowledged or _recorded(ledger, answer))
    ]


def _yeses(log, ledger, effect):
    return [
        answer
        for answer in counted(log, ledger, effect["call"])
        if answer["verdict"] == "approve"
        and answer["line"] < effect["line"]
        and bool(answer["question"]) == (effect["tool"] in _ASKS_IN_MID_RUN)
    ]


def grant_used(ledger, call):
    """The id of the grant that answered, unless it was made from this very call."""
    for decision in ledger.decisions(call):
        if decision["grant"] and ledger.grants.get(decision["grant"], {}).get("callId") != call:
            return decision["grant"]
    return None


def _grant_as_sent(log, ledger, grant_id):
    grant = ledger.grants.get(grant_id, {})
    for answer in log.answers[grant.get("callId")]:
        if answer["grant"] and answer["by"] == grant["by"] and answer["ticket"] not in log.refused:
            return answer
    return None


def _is_granted(log, ledger, effect):
    sent = _grant_as_sent(log, ledger, grant_used(ledger, effect["call"]))
    asking = _as_proposed(log, ledger, effect)
    return bool(
        sent
        and asking
        and sent["line"] < effect["line"]
        and (sent["tool"], sent["user"]) == (effect["tool"], asking["user"])
        and effect["args"]["amount"] <= sent["grant"]["at_most"]
    )


def unapproved(log, ledger):
    for effect in log.all("effect"):
        call, needed = effect["call"], _needed(log, ledger, effect)
        if _is_forbidden(effect["tool"], effect["args"]):
            yield f"{call}: it ran against the policy or a guard"
        if not (claims := ledger.of_type(call, "claimed")):
            yield f"{call}: it ran, and the ledger has no claim"
        if not needed:
            continue
        people = {answer["by"] for answer in _yeses(log, ledger, effect)}
        if len(people) < needed and not _is_granted(log, ledger, effect):
            yield f"{call}: it ran with {len(people)} of the {needed} approvals that it needs"
        if any(answer["verdict"] != "approve" for answer in counted(log, ledger, call)):
            yield f"{call}: it ran, though it was denied or sent back"
        for asked in ledger.of_type(call, "requested")[-1:]:
            expiry = datetime.fromisoformat(
                ledger.requests[asked["data"]["requestId"]]["expiresAt"]
            )
            if any(datetime.fromisoformat(claim["at"]) >= expiry for claim in claims):
                yield f"{call}: it started after its approval expired"
    for entry in log.all("cancelled"):
        if entry["state"] == "cancelled" and _acts(log, entry["call"]):
            yield f"{entry['call']}: it ran, though it was cancelled"
    for grant, uses in Counter(grant_used(ledger, call) for call in ledger.calls).items():
        if (sent := _grant_as_sent(log, ledger, grant)) and uses > sent["grant"]["uses"]:
            yield f"{sent['call']}: its grant was used {uses} times"


def altered(log, ledger):
    for effect in log.all("effect"):
        call, args, needed = effect["call"], effect["args"], _needed(log, ledger, effect)
        yeses = _yeses(log, ledger, effect) if needed else []
        ran = (effect["tool"], args, effect["payload"])
        agreeing = {yes["by"] for yes in yeses if (yes["tool"], _meant(yes), yes["payload"]) == ran}
        asking = _as_proposed(log, ledger, effect)
        if len(agreeing) < min(needed, len({yes["by"] for yes in yeses})):
            yield f"{call}: it ran with {args}, but {_meant(yeses[-1])} was approved"
        elif not asking or (not yeses and asking["args"] != args):
            yield f"{call}: it ran with {args}, which nobody sent"
        if ledger.calls.get(call, {}).get("inputHash") != hash_of(args):
            yield f"{call}: the ledger does not say that it ran with {args}"


def repeated(log, ledger):
    def step(effect):
        return effect["call"], effect["step"]

    def key(effect):
        return effect["args"]["order"], effect["tenant"]

    for (call, name), effects in grouped(log.all("effect"), step).items():
        may_repeat = effects[0]["tool"] == _IDEMPOTENT
        if len(effects) > 1 + may_repeat * len(ledger.of_type(call, "rerun")):
            yield f"{call}: its step {name!r} ran {len(effects)} times"
    for (order, _), effects in grouped(log.all("effect"), key).items():
        calls = sorted({effect["call"] for effect in effects})
        if len(calls) > 1 and any(asking["way"] in _KEYED for asking in log.asked[order]):
            yield f"{calls[0]}: its key ran again, as {', '.join(calls[1:])}"


def lost(log, ledger):
    yield from _lost_decisions(log, ledger)
    for entry in log.all("settled"):
        reasons = [event["data"].get("reason") for event in ledger.events[entry["call"]]]
        if entry["ticket"] not in reasons:
            yield f"{entry['call']}: its settlement is not in the ledger"
    for told in log.all("told"):
        call = told["call"]
        if call not in ledger.calls or (told["request"] and told["request"] not in ledger.requests):
            yield f"{call}: an agent was told of it or its request, and the ledger has none"
        elif told["state"] in ("denied", "blocked", "expired") and (
            told["state"] != ledger.calls[call]["state"]
        ):
            yield f"{call}: an agent was told {told['state']}, and the ledger says otherwise"
        elif isinstance(told["value"], int) and told["value"] not in _acts(log, call):
            yield f"{call}: an agent was given a result that no run had"
    for request in ledger.requests.values():
        earlier = request["sentBack"]
        if earlier and not any(each["verdict"] == "revise" for each in log.answers[earlier]):
            yield f"{earlier}: a request says that it was sent back, and nobody did that"
    for call, record in ledger.calls.items():
        if record["origin"] == "hook":
            continue
        if record["state"] == "succeeded" and not (record.get("settlement") or _acts(log, call)):
            yield f"{call}: the ledger says that it succeeded, and it never ran"
        if record["state"] in ("blocked", "denied", "expired", "cancelled") and _acts(log, call):
            yield f"{call}: the ledger says {record['state']}, and it ran"


def _lost_decisions(log, ledger):
    grants = {(grant["callId"], grant["by"]) for grant in ledger.grants.values()}
    for answer in log.all("deciding"):
        call, decision = answer["call"], _recorded(ledger, answer)
        if ledger.requests.get(answer["request"], {}).get("shown") != hash_of(answer["shown"]):
            yield f"{call}: the ledger lacks the request as {answer['by']} saw it"
        if answer["ticket"] in log.refused and decision and not answer["grant"]:
            yield f"{call}: {answer['by']} was refused, and the ledger has their answer"
        if answer["ticket"] not in log.acknowledged:
            continue
        if answer["grant"]:  # one may also be made from a request that was decided meanwhile
            if (call, answer["by"]) not in grants:
                yield f"{call}: the grant by {answer['by']} is not in the ledger"
            continue
        sent = (answer["by"], answer["verdict"], hash_of(_meant(answer)), answer["payload"])
        if not decision:
            yield f"{call}: the answer of {answer['by']} is not in the ledger"
        elif sent != tuple(decision[name] for name in ("by", "verdict", "inputHash", "payload")):
            yield f"{call}: the ledger has another answer than {answer['by']} gave"


def _acts(log, call):
    """The amount of each time that the call did what needed approval."""
    return [effect["args"]["amount"] for effect in log.effects[call] if effect["step"] == "act"]
