"""Undoing a call from the inbox. It changes the server's own files, so it is the operator's."""

from sayso._core.errors import Conflict, NotFound
from sayso._core.model.call import Call
from sayso._undo import copies
from sayso._undo.restore import Plan, carry_out, plan_undo

from .access import ADMINS, DECIDERS, Part
from .tables import changelog


class LocalUndo(Part):
    roles = DECIDERS

    def is_offered(self, call: Call) -> bool:
        """The copies are on the agent's machine, which need not be this one."""
        return self.actor.is_operator and copies.exists(call.id, call.chat_id)

    def plan(self, call: Call) -> Plan:
        self.actor.require(ADMINS)
        self.actor.require_operator()
        if edit := copies.load(call.id, call.chat_id):
            return plan_undo([edit])
        raise NotFound(f"This machine has no copies of the files of call {call.id}.")

    def carry_out(self, call: Call, fingerprint: str) -> Plan:
        """`fingerprint` is that of the plan that the person saw."""
        plan = self.plan(call)
        if plan.fingerprint != fingerprint:
            raise Conflict("The files have changed since this page was loaded. Reload it.")
        done = carry_out(plan)
        if done.restores:
            with self.database.write() as writing:
                data = {"callId": call.id, "files": len(done.restores)}
                changelog.record(writing, "call_undone", self.actor.name, **data)
        return done
