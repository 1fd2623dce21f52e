"""The floor, Sayso and its peers, each doing the same job: a transfer that asks above 1000."""

import itertools
import sqlite3
import time

SMALL, LARGE = 10, 5000


class Contender:
    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()
        self.runs = 0
        self.started_at = None

    def transfer(self, reference: str, amount: int) -> str:
        self.started_at = time.monotonic()
        self.runs += 1
        return "sent"

    def reference(self):
        return f"r{next(self.numbers)}"


class BareCommits(Contender):
    """A floor's steps, each one commit. A subclass gives `_insert` and `_set`."""

    def held(self):
        row = self._insert("pending")
        self._set(row, "approved")
        self._set(row, "running")
        self.transfer("r", LARGE)
        self._set(row, "succeeded")

    def allowed(self):
        row = self._insert("running")
        self.transfer("r", SMALL)
        self._set(row, "succeeded")


class Floor(BareCommits):
    """One table and one statement to a commit, through the bare driver."""

    name = "Floor"

    def __init__(self, folder):
        super().__init__(folder)
        self.database = sqlite3.connect(folder / "floor.db", isolation_level=None)
        self.database.execute("PRAGMA journal_mode = WAL")
        self.database.execute("PRAGMA synchronous = FULL")
        self.database.execute("CREATE TABLE calls (id INTEGER PRIMARY KEY, state, arguments)")

    def _insert(self, state):
        sql = "INSERT INTO calls (state, arguments) VALUES (?, ?)"
        return self.database.execute(sql, (state, self.reference())).lastrowid

    def _set(self, row, state):
        self.database.execute("UPDATE calls SET state = ? WHERE id = ?", (state, row))


class Sayso(Contender):
    name = "Sayso"
    policy = """
        default = "allow"
        [[rule]]
        tool = "transfer"
        when = "args.amount > 1000"
        effect = "ask"
    """

    def __init__(self, folder, url=None):
        import sayso

        super().__init__(folder)
        policy = folder / "policy.toml"
        if not policy.exists():
            policy.write_text(self.policy)
        self.gate = sayso.Gate(url or f"sqlite:///{folder}/sayso.db", policy=policy)
        self.gated = self.gate.tool(self.transfer)

    def held(self):
        outcome = self.gate.run("transfer", {"reference": self.reference(), "amount": LARGE})
        self.gate.approve(outcome.request.id, by="approver")
        self.gate.resume(outcome.call_id)

    def allowed(self):
        self.gated(self.reference(), SMALL)

    def wait_in_place(self):
        self.gated(self.reference(), LARGE)

    def pending(self):
        return [request.id for request in self.gate.pending()]

    def approve(self, request_id):
        self.gate.approve(request_id, by="approver")


class AgentBarrier(Contender):
    name = "agentbarrier"

    def __init__(self, folder):
        from agentbarrier import runtime
        from agentbarrier.errors import ApprovalRequired
        from agentbarrier.models import Decision

        super().__init__(folder)
        large = runtime.ArgumentCondition("amount", runtime.ConditionOperator.GT, 1000)
        effects = runtime.PolicyEffect
        rule = runtime.PolicyRule("large", effects.REQUIRE_APPROVAL, "transfer", (large,))
        self.store = runtime.SQLiteRuntimeStore(folder / "agentbarrier.db")
        policy = runtime.RuntimePolicy("1", (rule,), effects.ALLOW)
        self.gated = runtime.RuntimeBarrier(policy=policy, store=self.store).protect(
            self.transfer, tool_name="transfer", idempotency_key="reference"
        )
        self.required, self.yes = ApprovalRequired, Decision.APPROVE

    def held(self):
        reference = self.reference()
        try:
            self.gated(reference, LARGE)
        except self.required as hold:
            self.store.decide(hold.action.action_id, self.yes, decided_by="approver")
            self.gated(reference, LARGE)

    def allowed(self):
        self.gated(self.reference(), SMALL)


class CtrlRun(Contender):
    name = "ctrlrun, as shipped (NORMAL)"
    synchronous = "NORMAL"
    policy = """
        schema: ctrlrun.policy/v2
        actions:
          bank.transfer:
            rules:
              - {when: {amount_lte: 1000}, decision: allow}
              - {decision: approve}
    """

    def __init__(self, folder):
        import ctrlrun

        super().__init__(folder)
        policy = folder / f"ctrlrun-{self.synchronous}" / "ctrlrun.yaml"
        if not policy.exists():
            policy.parent.mkdir()
            policy.write_text(self.policy)
        self.ctrlrun = ctrlrun
        control = self.open_control(policy)
        self.store = control.store
        options = {"effect": "transfer:{reference}", "control": control}
        self.gated = ctrlrun.protect("bank.transfer", **options)(self.transfer)
        self.waiting = ctrlrun.protect("bank.transfer", wait=True, **options)(self.transfer)

    def open_control(self, policy):
        control = self.ctrlrun.Control.from_file(policy)
        control.store._connection().execute(f"PRAGMA synchronous = {self.synchronous}")
        return control

    def held(self):
        reference = self.reference()
        with self.ctrlrun.context(agent="agent"):
            try:
                self.gated(reference, LARGE)
            except self.ctrlrun.ApprovalRequired as hold:
                self.approve(hold.request_id)
                with self.ctrlrun.with_approval(hold.request_id):
                    self.gated(reference, LARGE)

    def allowed(self):
        with self.ctrlrun.context(agent="agent"):
            self.gated(self.reference(), SMALL)

    def wait_in_place(self):
        with self.ctrlrun.context(agent="agent"):
            self.waiting(self.reference(), LARGE)

    def pending(self):
        sql = "SELECT approval_id FROM approvals WHERE status = 'pending'"
        return [row[0] for row in self.store._connection().execute(sql)]

    def approve(self, request_id):
        self.store.grant_approval(request_id, "approver")


class CtrlRunFull(CtrlRun):
    name = "ctrlrun, set to FULL"
    synchronous = "FULL"
