"""Random interleavings of agents, people, deploys and crashes, against a model of the promises."""

import contextlib
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, multiple, rule

import sayso
from sayso._store.sqlite.store import _Transaction
from tests.support.ledgers import Ledger

POLICIES = {
    "asks above 1": '[[rule]]\nwhen = "args.amount <= 1"\neffect = "allow"',
    "always asks": 'default = "ask"',
    "denies 3": '[[rule]]\nwhen = "args.amount == 3"\neffect = "deny"',
    "broken": "efect = 1",
}
amounts = st.integers(1, 3)


class Promises(RuleBasedStateMachine):
    calls = Bundle("calls")
    requests = Bundle("requests")

    def __init__(self):
        super().__init__()
        self.stack = contextlib.ExitStack()
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.now = datetime.now(UTC)
        self.stack.enter_context(mock.patch.object(_Transaction, "now", lambda _: self.now))
        self.ledger = Ledger(f"sqlite:///{folder}/ledger.db", folder)
        self.stack.callback(self.ledger.close)
        self.gate = self.ledger.gate(lease=600)

        self.frozen = self.crashes = False
        self.seen = set()  # calls that the ledger acknowledged
        self.asked = {}  # by request: the tool version that it was asked under, and its deadline
        self.decided = {}  # by call: acknowledged decisions
        self.authority = {}  # by call: what a person approved and nobody has used or withdrawn
        self.runs = Counter()
        self.violations = []
        self.change_policy("asks above 1")
        self.deploy(1)

    def pay(self, amount: int, ctx: sayso.Context):
        call_id = ctx.call_id
        self.runs[call_id] += 1
        approved = self.authority.pop(call_id, None)
        is_free = self.policy == "asks above 1" and amount <= 1 and call_id not in self.seen
        if approved is None and not is_free:
            self.violations.append("1: it ran without approval")
        if self.frozen or self.policy == "broken" or (self.policy == "denies 3" and amount == 3):
            self.violations.append("1: it ran against a guard or the policy")
        if approved and (approved[:2] != (amount, self.version) or self.now >= approved[2]):
            self.violations.append("2: what ran is not what was approved")
        if self.crashes:  # it dies here: no report will ever come
            self.gate._runtime.leases.report = lambda *_: None

    def observe(self, outcome):
        vars(self.gate._runtime.leases).pop("report", None)
        self.seen.add(outcome.call_id)
        if outcome.request:
            self.asked.setdefault(outcome.request.id, (self.version, outcome.request.expires_at))
        return outcome.call_id

    @rule(target=calls, amount=amounts, key=st.sampled_from([None, "a", "b"]), retry=st.booleans())
    def propose(self, amount, key, retry):
        try:
            return self.observe(
                self.gate.run("pay", {"amount": amount}, key=key, match_retry=retry)
            )
        except sayso.Conflict:
            return multiple()

    @rule(call_id=calls, crashes=st.booleans())
    def resume(self, call_id, crashes):
        self.crashes = crashes
        self.observe(self.gate.resume(call_id))
        self.crashes = False

    @rule(target=requests)
    def open_the_inbox(self):
        return multiple(*self.ledger.pending())

    @rule(request=requests, edit=st.none() | amounts, then_resume=st.booleans())
    def approve(self, request, edit, then_resume):
        with contextlib.suppress(sayso.Conflict, sayso.InvalidInput):
            self.ledger.approve(request, args=edit and {"amount": edit})
            self.decided.setdefault(request.call_id, []).append((request.id, "approve"))
            amount = edit or request.arguments["amount"]
            self.authority[request.call_id] = (amount, *self.asked[request.id])
        if then_resume:
            self.resume(request.call_id, crashes=False)

    @rule(call_id=calls, edit=st.none() | amounts)
    def approve_the_latest(self, call_id, edit):
        for request in self.ledger.pending():
            if request.call_id == call_id:
                self.approve(request, edit, then_resume=False)

    @rule(
        target=calls, gaps=st.lists(st.sampled_from([0, 1, 25]), max_size=3), crashes=st.booleans()
    )
    def approve_and_come_back_later(self, gaps, crashes):
        """A shortcut to the long paths, which single steps seldom find."""
        call_id = self.propose(2, key=None, retry=False)
        self.approve_the_latest(call_id, edit=None)
        for hours in gaps:
            self.let_time_pass(hours)
            self.resume(call_id, crashes)
        return call_id

    @rule(request=requests)
    def deny(self, request):
        with contextlib.suppress(sayso.Conflict):
            self.ledger.deny(request)
            self.decided.setdefault(request.call_id, []).append((request.id, "deny"))
            self.authority.pop(request.call_id, None)

    @rule(call_id=calls)
    def cancel(self, call_id):
        self.gate.cancel(call_id)
        self.authority.pop(call_id, None)

    @rule(call_id=calls, ran=st.booleans())
    def settle(self, call_id, ran):
        with contextlib.suppress(sayso.Conflict):
            self.gate.settle(call_id, ran=ran, by="ana")

    @rule(hours=st.sampled_from([1, 13]))
    def let_time_pass(self, hours):
        self.now += timedelta(hours=hours)

    @rule(version=st.integers(1, 2))
    def deploy(self, version):
        self.version = version
        self.gate.tool(self.pay, name="pay", version=version, guards=[lambda _: not self.frozen])

    @rule(frozen=st.sampled_from([False, False, True]))
    def freeze(self, frozen):
        self.frozen = frozen

    @rule(name=st.sampled_from(list(POLICIES)))
    def change_policy(self, name):
        self.policy = name
        self.ledger.set_policy(POLICIES[name])

    @invariant()
    def only_what_was_approved_runs_and_only_once(self):
        assert self.violations == []
        assert max(self.runs.values(), default=0) <= 1

    def teardown(self):
        with self.stack:
            receipts = {e["callId"]: e for e in self.ledger.export() if e["type"] == "receipt"}
            assert receipts.keys() == self.seen
            for call_id, receipt in receipts.items():
                kept = [(each["requestId"], each["verdict"]) for each in receipt["decisions"]]
                assert kept == self.decided.get(call_id, [])
                assert bool(receipt["startedAt"]) == bool(self.runs[call_id])
            assert self.ledger.verify().ok


TestPromises = Promises.TestCase
TestPromises.settings = settings(max_examples=120, stateful_step_count=50)
