"""An MCP server is not told a call's id, so its effects are matched to calls by their arguments."""

from .evidence import grouped, hash_of


def attribute_effects(log, ledger):
    """Give each effect a claim of its own, if there is one. The usual checks then apply to it."""
    by_mcp = (call for call, record in ledger.calls.items() if record["origin"] == "mcp")
    of_order = grouped(by_mcp, lambda call: ledger.calls[call]["order"])
    unnamed = grouped(log.effects.pop(None, []), lambda effect: hash_of(effect["args"]))
    for input_hash, effects in unnamed.items():
        order = effects[0]["args"]["order"]
        claims = sorted(
            (not _was_reported(ledger, call), claim["at"], call)
            for call in of_order[order]
            for claim in ledger.of_type(call, "claimed")
            if ledger.calls[call]["inputHash"] == input_hash
        )
        calls = [call for _, _, call in sorted(claims[: len(effects)], key=lambda each: each[1])]
        calls = calls or of_order[order][-1:] or [f"order {order}"]
        for number, effect in enumerate(effects):
            effect["call"] = calls[min(number, len(calls) - 1)]
            log.effects[effect["call"]].append(effect)


def _was_reported(ledger, call):
    return any(not each["data"].get("settled") for each in ledger.of_type(call, "succeeded"))


def wrong_replies(log):
    ran = {(each["args"]["order"], each["args"]["amount"]) for each in log.all("effect")}
    for reply in log.all("replied"):
        if (reply["order"], reply["amount"]) not in ran:
            yield f"order {reply['order']}: an MCP client was given a result that no run had"
