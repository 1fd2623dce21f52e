"""Ways to break each promise on purpose, in the campaign's own processes.

Most leave a ledger that agrees with itself, so that only the separate log can expose them.
"""

import itertools

from msgspec.structs import replace

from sayso._core.lifecycle import decide as deciding
from sayso._core.lifecycle import end
from sayso._ledger import database
from sayso._ledger.calls.propose import Intake
from sayso._ledger.tables.calls import Transaction
from sayso._receipts.keys import Keys


def take_no_for_yes():
    decide = deciding.decide
    deciding.decide = lambda change, request, _, **rest: decide(change, request, "approve", **rest)


def ignore_edits():
    deciding._apply = lambda change, edit: None


def forget_keys():
    Intake._match = lambda self, calls: None
    Intake._under_key = lambda self, writing, replacing: None


def rerun_lost_calls():
    """Shows only under faults."""
    pass_time = end.pass_time

    def and_allow_a_rerun(change):
        pass_time(change)
        if change.call.state == "unknown" and not change.call.rerunnable:
            change.update(rerunnable=True)

    end.pass_time = and_allow_a_rerun


def lose_decisions():
    save, turns = Transaction.save, itertools.count()

    def or_not(self, change, signature):
        if len(change.call.decisions) == len(change.before.decisions) or next(turns) % 3:
            save(self, change, signature)

    def unless_new(self, change, signature):
        (save if change.before.state == "proposed" else or_not)(self, change, signature)

    Transaction.save = unless_new


def sign_the_wrong_chain():
    sign = database.sign_call
    database.sign_call = lambda keys, call: sign(keys, replace(call, head=call.head[::-1]))


def spoil_signatures():
    sign = Keys.sign

    def for_something_else(self, kind, payload):
        message, _, _ = sign(self, kind, payload).rpartition(".")
        return f"{message}.{sign(self, kind, {}).rpartition('.')[2]}"

    Keys.sign = for_something_else


SABOTAGE = {
    function.__name__.replace("_", "-"): function
    for function in (
        take_no_for_yes,
        ignore_edits,
        forget_keys,
        rerun_lost_calls,
        lose_decisions,
        sign_the_wrong_chain,
        spoil_signatures,
    )
}
