"""Ways to break each promise on purpose, in the campaign's own processes.

Most leave a ledger that agrees with itself, so that only the separate log can expose them.
"""

import itertools

from msgspec.structs import replace

from sayso._core.lifecycle import decide, end
from sayso._ledger import database
from sayso._ledger.calls import propose
from sayso._ledger.tables import calls
from sayso._receipts.keys import Keys


def take_no_for_yes():
    real = decide.decide

    def as_a_yes(change, request, vote, valid_votes):
        real(change, request, vote._replace(verdict="approve"), valid_votes)

    decide.decide = as_a_yes


def ignore_edits():
    decide._apply = lambda change, edit: None


def forget_keys():
    propose._same_among = lambda *_: None
    propose._find_by_key = lambda *_, replaces_others: None


def rerun_lost_calls():
    """Shows only under faults."""
    pass_time = end.pass_time

    def and_allow_a_rerun(change):
        pass_time(change)
        if change.call.state == "unknown" and not change.call.rerunnable:
            change.update(rerunnable=True)

    end.pass_time = and_allow_a_rerun


def lose_decisions():
    save, turns = calls.save, itertools.count()

    def or_not(transaction, change, signature):
        if len(change.call.decisions) == len(change.before.decisions) or next(turns) % 3:
            save(transaction, change, signature)

    def unless_new(transaction, change, signature):
        (save if change.before.state == "proposed" else or_not)(transaction, change, signature)

    calls.save = unless_new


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
