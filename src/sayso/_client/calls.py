"""The commands, sent to a Sayso server."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from sayso._contract.bodies import id_in_path, read_reply
from sayso._contract.ledger import Inputs
from sayso._contract.waiters import Waiters
from sayso._core.errors import Conflict, LedgerError, PolicyError
from sayso._core.ids import new_id
from sayso._core.lifecycle.decide import verdict_of
from sayso._core.model.call import Call, Question, Request, RequestState, State, Step
from sayso._core.model.commands import Claim, Proposal, Report, Run, ToolChecks, Vote
from sayso._core.values import check_name, check_text, normalize, normalize_arguments
from sayso._ledger.policies import rule_warnings
from sayso._ledger.tables.tokens import Kind, NewToken, Role, Token
from sayso._policy.file.source import PolicySource
from sayso._policy.preview_filter import screened

from .heard import Heard
from .transport import Transport

T = TypeVar("T")

_PROPOSING = 10.0  # seconds to keep trying
_RUNNING = 30.0


class RemoteLedger:
    def __init__(self, url: str, token: str | None, policy: PolicySource) -> None:
        self.transport = Transport(url, token)
        self._policy = policy
        self._waiters = Waiters(lambda: _Listener(self.transport, self._on_approved))
        self._heard = Heard()

    # The agent's side

    def find(self, proposal: Proposal) -> Call | None:
        calls = self._post("/calls/find", _proposal_body(proposal), list[Call], _PROPOSING)
        return calls[0] if calls else None

    def allows(self, proposal: Proposal) -> bool:
        body = _proposal_body(self._with_more_care(proposal))
        return self._post("/calls/judge", body, dict[str, Any], _PROPOSING)["allowed"] is True

    def rule_warnings(self, server: str | None, tools: list[str], *, complete: bool) -> list[str]:
        return rule_warnings(self._policy, server, tools, complete=complete)

    def propose(self, proposal: Proposal) -> Call:
        body, once = _proposal_body(self._with_more_care(proposal)), {"Idempotency-Key": new_id()}
        return read_reply(
            self.transport.send("POST", "/calls", body, patience=_PROPOSING, headers=once), Call
        )

    def inputs(self, call: Call) -> Inputs:
        return read_reply(
            self.transport.send("GET", f"{_path(call)}/inputs", patience=_RUNNING), Inputs
        )

    def claim(self, call: Call | str, claim: Claim) -> Call:
        subject = call if isinstance(call, Call) else self.call(call)
        body = _findings(self._tightened(subject, claim.review), claim.run, claim.waiter)
        try:
            return self._run_command(call, "claim", body | {"version": claim.version})
        except Conflict:
            return self._heard.note(
                read_reply(self.transport.send("GET", _path(call), patience=_RUNNING), Call)
            )

    def renew(self, call_id: str, run_id: str, lease: float) -> Call:
        return self._post(f"{_path(call_id)}/renew", {"runId": run_id, "lease": lease}, Call, 1)

    def ask(self, call_id: str, run_id: str, question: Question, refusal: str | None) -> Call:
        body = {"runId": run_id, "question": msgspec.to_builtins(question), "refusal": refusal}
        return self._run_command(call_id, "ask", body)

    def record_step(self, call_id: str, run_id: str, step: Step) -> Call:
        return self._run_command(call_id, "steps", {"runId": run_id, **msgspec.to_builtins(step)})

    def finish(self, call: Call | str, report: Report) -> Call:
        body = msgspec.to_builtins(report)
        body["resultText"] = body.pop("result")
        return self._run_command(call, "finish", body)

    def collect(self, call_id: str, waiter: str) -> Call:
        return self._run_command(call_id, "collect", {"waiter": waiter})

    def cancel(self, call_id: str, reason: str | None = None) -> Call:
        body = {"reason": check_text(reason, "reason")}
        return self._heard.note(self._post(f"{_path(call_id)}/cancel", body, Call))

    def _with_more_care(self, proposal: Proposal) -> Proposal:
        try:
            return replace(proposal, review=self._tightened(proposal, proposal.review))
        except PolicyError as error:
            broken = replace(proposal.review, invalid=f"the policy file is broken: {error}"[:4000])
            return replace(proposal, review=broken)

    def _tightened(self, subject: Call | Proposal, review: ToolChecks) -> ToolChecks:
        """The server's policy binds. One of the agent's own can only add to it."""
        policy = self._policy.current()
        if policy.version is None or review.invalid or review.rejection:
            return review
        review = screened(policy, review)
        ruling = policy.judge(subject, replace(review, ask=bool(review.ask)))
        if ruling.effect == "deny":
            return replace(review, rejection=ruling.reason)
        if ruling.requirements or ruling.is_budgeted:
            raise PolicyError(
                "A rule that names approvers or has a budget belongs in the server's policy."
            )
        return replace(review, ask=True) if ruling.effect == "ask" else review

    # A person's side. The server takes `by` from the token.

    def decide(self, request_id: str, vote: Vote) -> Request:
        body: dict[str, Any] = {
            "verdict": verdict_of(vote),
            "by": None if vote.by is None else check_name(vote.by, "by"),
            "reason": check_text(vote.reason, "reason"),
        }
        if vote.arguments is not None:
            body["arguments"] = normalize_arguments(vote.arguments, "the edit")
        if vote.payload is not UNSET:
            body["payload"] = normalize(vote.payload, "payload")
        path = f"{_path(request_id, 'requests')}/decision"
        return read_reply(self.transport.send("POST", path, body, repeatable=False), Request)

    def settle(self, call_id: str, ran: bool, by: str | None, reason: str | None) -> Call:
        self.transport.check_name(by)
        body = {"ran": normalize(ran, "ran"), "reason": check_text(reason, "reason")}
        return read_reply(
            self.transport.send("POST", f"{_path(call_id)}/settle", body, repeatable=False), Call
        )

    def create_token(self, name: str, role: Role, expires: float | None, kind: Kind) -> NewToken:
        body = {"name": name, "role": role, "expires": expires, "kind": kind}
        return read_reply(self.transport.send("POST", "/tokens", body, repeatable=False), NewToken)

    def list_tokens(self) -> list[Token]:
        return read_reply(self.transport.send("GET", "/tokens"), list[Token])

    def revoke_token(self, name_or_id: str) -> list[Token]:
        reply = self.transport.send("DELETE", _path(name_or_id, "tokens"), repeatable=False)
        return read_reply(reply, list[Token])

    # Reading

    def now(self) -> datetime:
        """This machine's time will do, since the server announces each deadline that passes."""
        return datetime.now(UTC)

    def call(self, call_id: str) -> Call:
        path = _path(call_id)
        return self._heard.take(call_id) or self._heard.note(
            read_reply(self.transport.send("GET", path), Call)
        )

    def calls(
        self,
        *,
        state: State | None = None,
        chat: str | None = None,
        before: str | None = None,
        limit: int = 100,
    ) -> list[Call]:
        query: dict[str, Any] = {"state": state and state.value, "chatId": chat, "before": before}
        return read_reply(self.transport.send("GET", "/calls", limit=limit, **query), list[Call])

    def request(self, request_id: str) -> Request:
        return read_reply(self.transport.send("GET", _path(request_id, "requests")), Request)

    def requests(
        self,
        *,
        state: RequestState | None = RequestState.PENDING,
        chat: str | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> list[Request]:
        query: dict[str, Any] = {"state": str(state or "all"), "chatId": chat, "after": after}
        return read_reply(
            self.transport.send("GET", "/requests", limit=limit, **query), list[Request]
        )

    def receipt(self, call_id: str) -> dict[str, Any]:
        return read_reply(self.transport.send("GET", f"{_path(call_id)}/receipt"), dict[str, Any])

    def export(self) -> Iterator[dict[str, Any]]:
        with self.transport.lines("/export") as lines:
            yield from map(json.loads, lines)

    def public_keys(self) -> dict[str, Any]:
        return read_reply(self.transport.send("GET", "/keys"), dict[str, Any])

    def subscribe(
        self, call_id: str | None, wake: Callable[[], None]
    ) -> AbstractContextManager[None]:
        return self._waiters.subscribe(call_id, wake)

    def close(self) -> None:
        self._waiters.close(wait=False)
        self.transport.close()

    def _on_approved(self, call: Call) -> None:
        if self._waiters.awaits(call.id):
            self._heard.note(call, is_announced=True)

    def _run_command(self, call: Call | str, name: str, body: dict[str, Any]) -> Call:
        return self._heard.note(self._post(f"{_path(call)}/{name}", body, Call, _RUNNING))

    def _post(self, path: str, body: dict[str, Any], kind: type[T], patience: float = 3) -> T:
        return read_reply(self.transport.send("POST", path, body, patience=patience), kind)


class _Listener:
    def __init__(self, http: Transport, on_approved: Callable[[Call], None]) -> None:
        self._stack = ExitStack()
        self._lines = self._stack.enter_context(http.lines("/events"))
        self._on_approved = on_approved

    def wait(self) -> list[str]:
        for line in self._lines:
            if line.startswith(b":"):
                return []
            if line.startswith(b"data: "):
                call_id, _, record = line[6:].partition(b" ")
                if record:
                    self._on_approved(read_reply(record, Call))
                return [call_id.decode()]
        raise LedgerError("The server closed its stream of events.")

    def close(self) -> None:
        self._stack.close()


def _path(subject: Call | str, kind: str = "calls") -> str:
    return f"/{kind}/{id_in_path(subject.id if isinstance(subject, Call) else subject)}"


def _findings(review: ToolChecks, run: Run | None, waiter: str | None) -> dict[str, Any]:
    body: dict[str, Any] = msgspec.to_builtins(review) | {"waiter": waiter}
    body["tool"] = body.pop("definition")
    del body["schemaHash"], body["hasSamePreview"]
    return body | {"runId": run.id, "lease": run.lease, "forward": run.forward} if run else body


def _proposal_body(proposal: Proposal) -> dict[str, Any]:
    is_as_sent = proposal.sent is proposal.review.arguments
    return _findings(proposal.review, proposal.run, proposal.waiter) | {
        "name": proposal.name,
        "sent": None if is_as_sent else proposal.sent,
        "key": proposal.key,
        "chatId": proposal.chat_id,
        "user": proposal.user,
        "server": proposal.server,
        "origin": proposal.origin,
        "agentPath": proposal.agent_path,
        "place": proposal.place,
        "submitted": proposal.submitted,
        "trace": proposal.trace,
    }
