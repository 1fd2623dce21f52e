"""The commands of a page that runs a tool: claim the call, ask, record a step and finish."""

from msgspec.structs import replace

from sayso._core.errors import Conflict, InvalidInput, NotFound
from sayso._core.lifecycle.change import question_hash
from sayso._core.lifecycle.claim import is_claimable
from sayso._core.lifecycle.run import holds_lease
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.call import Call, Question, State, Step
from sayso._core.model.commands import Claim, Run
from sayso._core.schemas import MAX_PAYLOAD, shape_of
from sayso._core.values import canonical, check_text, normalize, truncate
from sayso._core.wording import for_model
from sayso._gate import results
from sayso._gate.flow import run_sync
from sayso.protocols._turns.chat import Chat
from sayso.protocols._turns.toolbox import browser_tool, runs_in_page
from sayso.protocols._validation import Json, identifier, member


class PageRun:
    """One command from a page. The page chooses the run's id, so repeating a command is safe."""

    def __init__(self, chat: Chat, call_id: str, body: Json) -> None:
        self._ledger = chat.ledger
        self._body = body
        self._run = Run(id=identifier(body, "runId", ""), lease=chat.runtime.leases.lease)
        self._call = chat.call(call_id)
        if not runs_in_page(self._call):
            raise NotFound("This chat has no such call for a page to run.")

    def claim(self) -> Json:
        call = self._call
        tool = browser_tool(member(self._body, "tool", dict, ""), "tool")
        if (tool.name, tool.server) != (call.name, call.server):
            raise InvalidInput(f"tool is not the definition of {call.name}.")
        if is_claimable(call, self._run.id):
            try:
                bound = tool.rebind(call.inputs, call.arguments)
            except InvalidInput as error:
                review = tool.blank_review(call.arguments, str(error))
            else:
                review = run_sync(tool.review(call, bound, None, early=False))
            claim = Claim(version=call.version, review=review, run=self._run)
            call = self._ledger.calls.claim(call, claim)
        if not self._is_running(call):
            return self._status_of(call)
        steps = {step.name: {"result": step.result, "error": step.error} for step in call.steps}
        return self._status_of(call) | {"arguments": call.arguments, "steps": steps}

    def renew(self) -> Json:
        return self._status_of(
            self._ledger.calls.renew(self._call.id, self._run.id, self._run.lease)
        )

    def status(self) -> Json:
        return self._status_of(self._call)

    def ask(self) -> Json:
        """Return an earlier yes to this question that the run has not `used`, or open a request."""
        call, question = self._call, _question_of(self._body)
        used, asked = member(self._body, "used", list, ""), question_hash(question)
        for number, answer in enumerate(call.answers if self._is_running(call) else ()):
            if answer.question == asked and number not in used:
                given = answer.decision
                decision = {"by": given.by, "reason": given.reason, "payload": given.payload}
                return self._status_of(call) | {"answer": number, "decision": decision}
        return self._status_of(self._ledger.calls.ask(call.id, self._run.id, question, None))

    def step(self) -> Json:
        body = self._body
        error = member(body, "error", str, "", optional=True)
        step = Step(name=identifier(body, "name", ""), error=error and truncate(error))
        if "result" in body:
            step = replace(step, result=canonical(normalize(body["result"], "result")))
        return self._status_of(self._ledger.calls.record_step(self._call.id, self._run.id, step))

    def finish(self) -> Json:
        outcome = self._body.get("outcome")
        if outcome == "succeeded":
            report = results.success(self._run.id, self._body.get("result"))
        elif outcome in ("failed", "unknown", "cancelled"):
            report = results.ended(self._run.id, outcome, member(self._body, "reason", str, ""))
        else:
            raise InvalidInput("outcome must be succeeded, failed, unknown or cancelled.")
        return self._status_of(self._ledger.calls.finish(self._call.id, report))

    def leave(self) -> Json:
        """Cancel a call whose page is closing, since its paused function can never continue."""
        if self._call.state not in WAITING or not holds_lease(self._call, self._run.id):
            raise Conflict("This run is not paused.")
        return self._status_of(self._ledger.calls.cancel(self._call.id, "its page was closed"))

    def _is_running(self, call: Call) -> bool:
        return call.state is State.RUNNING and call.run_id == self._run.id

    def _status_of(self, call: Call) -> Json:
        return {
            "state": call.state,
            "version": call.version,
            "held": holds_lease(call, self._run.id),
            "lease": self._run.lease,
            "message": for_model.for_model(call) if call.state is not State.SUCCEEDED else "",
        }


def _question_of(body: Json) -> Question:
    if not (message := check_text(body.get("message"), "message")):
        raise InvalidInput("requestApproval needs a message that says what is asked.")
    payload = normalize(body.get("payload"), "payload", MAX_PAYLOAD)
    return Question(
        message=message,
        metadata=normalize(body.get("metadata"), "metadata"),
        payload=payload,
        payload_schema=None if payload is None else shape_of(payload),
        has_default=payload is not None,
    )
