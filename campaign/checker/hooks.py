"""What a coding agent ran on its hooks' word, and what an undo left of its files."""

from pathlib import PurePath

from .evidence import grouped, hash_of
from .promises import counted


def _kind(args):
    """An "always" covers one project, and tells the agent's instructions from its other files."""
    path = PurePath(args["file_path"])
    return path.parent, path.name == "AGENTS.md"


def _calls(ledger):
    """The hooks' calls, by the hash of their arguments, which no two steps share."""
    by_hook = (call for call, record in ledger.calls.items() if record["origin"] == "hook")
    return grouped(by_hook, lambda call: ledger.calls[call]["inputHash"])


def unapproved(log, ledger):
    calls = _calls(ledger)
    answers = (each for alike in calls.values() for c in alike for each in counted(log, ledger, c))
    yeses = (each for each in answers if each["verdict"] == "approve")
    of_kind = grouped(yeses, lambda yes: _kind(yes["shown"]))
    for use in log.all("used"):
        args = use["args"]
        if not any(ledger.of_type(call, "forwarded") for call in calls[hash_of(args)]):
            yield f"{args['file_path']}: it was used, and the ledger has no claim"
        earlier = (yes for yes in of_kind[_kind(args)] if yes["line"] < use["line"])
        if use["tool"] == "Write" and not any(y["always"] or y["shown"] == args for y in earlier):
            yield f'{args["file_path"]}: it was written with no approval and no "always"'


def repeated(ledger):
    for calls in _calls(ledger).values():
        for call in calls:
            if (count := len(ledger.of_type(call, "forwarded"))) > 1:
                yield f"{call}: a hook let it through {count} times"


def lost(log, ledger):
    calls = _calls(ledger)
    for entry in log.all("reported"):
        ends = (e for c in calls[hash_of(entry["args"])] for e in ledger.of_type(c, "succeeded"))
        if all(end["data"].get("settled") for end in ends):
            yield f"{entry['args']['file_path']}: the ledger lacks the outcome that was reported"


def wrong_undos(log):
    writes = grouped(log.all("wrote"), lambda each: (each["chat"], each["file"]))
    for undo in log.all("undone"):
        for name, text in undo["files"].items():
            versions = [None]  # the person's last version, and then the agent's
            for write in writes[undo["chat"], name]:
                if write["line"] < undo["line"]:
                    versions = [*(versions if write["by"] == "agent" else ()), write["text"]]
            if text not in (versions if undo["was_killed"] else versions[:1]):
                yield f"{undo['chat']}: the undo left {text!r} in {name}, and not {versions[0]!r}"
