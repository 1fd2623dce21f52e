"""Ways to break each promise on purpose, in the campaign's own processes.

Most leave a ledger that agrees with itself, so that only the separate log can expose them.
"""

import itertools
import os

from msgspec.structs import replace

from sayso._core.lifecycle import decide, end, identity
from sayso._ledger import database
from sayso._ledger.calls import propose
from sayso._ledger.local import LocalLedger
from sayso._ledger.requests import LocalRequests
from sayso._ledger.tables import calls, grants, parked
from sayso._ledger.tables.tenancy import unconfined
from sayso._policy import always
from sayso._receipts.keys import Keys
from sayso._store import migrations
from sayso._undo import restore
from sayso.mcp._gateway.calls import GatedCall

from .typescript import PROGRAMS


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
        new = change.call.decisions[len(change.before.decisions) :]
        if not new or new[0].verdict == "revise" or next(turns) % 3:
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


def ignore_tenants():
    """A tenant's person reaches every tenant's calls."""
    acting_as = LocalLedger.acting_as

    def as_the_operator(self, actor):
        is_of_a_tenant = actor.person and actor.tenant
        return acting_as(
            self, actor._replace(role="admin", tenant=None) if is_of_a_tenant else actor
        )

    LocalLedger.acting_as = as_the_operator


def share_grants():
    covers, answer_new = grants.covers, grants.answer_new

    def from_any_tenant(transaction, change, may_answer):
        return answer_new(unconfined(transaction), change, may_answer=may_answer)

    grants.in_tenant = lambda tenant, text: text
    grants.covers = lambda grant, call: covers(replace(grant, tenant=call.tenant), call)
    grants.answer_new = from_any_tenant


def share_keys():
    with_key, get = calls.with_key, calls.get
    identity.in_tenant = lambda tenant, text: text
    calls.with_key = lambda transaction, scope: with_key(unconfined(transaction), scope)
    calls.get = lambda transaction, *rest: get(unconfined(transaction), *rest)


def skip_in_bulk():
    """The last vote of a batch is acknowledged, and not recorded."""
    decide_many = LocalRequests.decide_many

    def all_but_the_last(self, votes):
        return decide_many(self, votes[:-1]) + [self.get(each) for each, _ in votes[-1:]]

    LocalRequests.decide_many = all_but_the_last


def take_send_back_for_yes():
    real = decide.decide

    def as_a_yes(change, request, vote, valid_votes):
        verdict = "approve" if vote.verdict == "revise" else vote.verdict
        real(change, request, vote._replace(verdict=verdict), valid_votes)

    decide.decide = as_a_yes


def go_on_twice():
    finish, turns = parked.finish, itertools.count()

    def or_hand_out_again(transaction, holder, error):
        if next(turns) % 2 == 0:
            parked.retry(transaction, holder.id)
        finish(transaction, holder, error)

    parked.finish = or_hand_out_again


def lose_parked_runs():
    take, turns = parked.take, itertools.count()

    def or_delete(transaction, holder, lease):
        if next(turns) % 2 == 0:
            parked.delete(transaction, holder.id)
        return take(transaction, holder, lease)

    parked.take = or_delete


def stretch_always():
    """An "always" to edits also covers the agent's instructions."""
    always._INSTRUCTIONS = "no such file"


def undo_newer_work():
    plan_file = restore._plan_file

    def whoever_wrote_last(path, history):
        now = restore.hash_of(restore.read_file(path)[0])
        return plan_file(path, [*history[:-1], replace(history[-1], after=now)])

    restore._plan_file = whoever_wrote_last


def resend_over_mcp():
    exchange = GatedCall._exchange

    async def twice(self, request):
        await exchange(self, request)
        return await exchange(self, request)

    GatedCall._exchange = twice


def forget_keys_in_typescript():
    os.environ["NODE_OPTIONS"] = f"--import={(PROGRAMS / 'forget-keys.mjs').as_uri()}"


def commit_each_step():
    steps_from = migrations.steps_from

    def with_commits(version, ledger, **dialect):
        steps = steps_from(version, ledger, **dialect)
        return [each for step in steps for each in (step, "COMMIT", "BEGIN")] if version else steps

    migrations.steps_from = with_commits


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
        ignore_tenants,
        share_grants,
        share_keys,
        skip_in_bulk,
        take_send_back_for_yes,
        go_on_twice,
        lose_parked_runs,
        stretch_always,
        undo_newer_work,
        resend_over_mcp,
        forget_keys_in_typescript,
        commit_each_step,
    )
}
