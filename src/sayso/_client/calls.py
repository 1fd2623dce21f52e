"""Calls and requests, through a server."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from sayso._contract.bodies import MOST_DECISIONS
from sayso._contract.ledger import Inputs
from sayso._contract.views import CallView, DecisionResult, DecisionResults, call_of
from sayso._core.errors import Error, PolicyError, RunConflict
from sayso._core.model.call import Call, Question, Request, RequestState, State, Step
from sayso._core.model.commands import Approve, Claim, Proposal, Report, Run, ToolChecks, Vote
from sayso._core.values import check_name, check_text, normalize, normalize_arguments
from sayso._policy.file.source import PolicySource
from sayso._policy.preview_filter import screened
from sayso._system.ids import new_id

from .transport import RemotePart, Transport, error_of, id_in_path, read_reply

# How many seconds to keep trying while the server is away.
_RETRY_PROPOSAL = 10.0
_RETRY_RUN = 30.0


class RemoteCalls(RemotePart):
    def __init__(self, transport: Transport, policy: PolicySource) -> None:
        super().__init__(transport)
        self._policy = policy

    def find(self, proposal: Proposal) -> Call | None:
        body = _proposal_body(proposal)
        found = self._transport.post(list[CallView], "/calls/find", body, _RETRY_PROPOSAL)
        return next(map(call_of, found), None)

    def allows(self, proposal: Proposal) -> bool:
        body = _proposal_body(self._with_own_policy(proposal))
        reply = self._transport.post(dict[str, Any], "/calls/judge", body, _RETRY_PROPOSAL)
        return reply["allowed"] is True

    def propose(self, proposal: Proposal) -> Call:
        body = _proposal_body(self._with_own_policy(proposal))
        return self._post("/calls", body, _RETRY_PROPOSAL, {"Idempotency-Key": new_id()})

    def inputs(self, call: Call) -> Inputs:
        return self._transport.get(Inputs, f"{_path(call)}/inputs", retry_for=_RETRY_RUN)

    def claim(self, call: Call, claim: Claim) -> Call:
        body = _checks_body(self._tightened(call, claim.review), claim.run, claim.waiter)
        return self._post(f"{_path(call)}/claim", body | {"version": claim.version})

    def renew(self, call_id: str, run_id: str, lease: float) -> Call:
        return self._post(f"{_path(call_id)}/renew", {"runId": run_id, "lease": lease}, 1)

    def ask(self, call_id: str, run_id: str, question: Question, refusal: str | None) -> Call:
        body = {"runId": run_id, "question": msgspec.to_builtins(question), "refusal": refusal}
        return self._post(f"{_path(call_id)}/ask", body)

    def record_step(self, call_id: str, run_id: str, step: Step) -> Call:
        return self._post(f"{_path(call_id)}/steps", {"runId": run_id, **msgspec.to_builtins(step)})

    def finish(self, call: Call | str, report: Report) -> Call:
        body = msgspec.to_builtins(report)
        body["resultText"] = body.pop("result")
        return self._post(f"{_path(call)}/finish", body)

    def collect(self, call_id: str, waiter: str) -> Call:
        return self._post(f"{_path(call_id)}/collect", {"waiter": waiter})

    def cancel(self, call_id: str, reason: str | None = None) -> Call:
        return self._post(f"{_path(call_id)}/cancel", {"reason": check_text(reason, "reason")}, 3)

    def settle(self, call_id: str, ran: bool, by: str | None, reason: str | None) -> Call:
        self._transport.check_name(by)
        body = {"ran": normalize(ran, "ran"), "reason": check_text(reason, "reason")}
        view = self._transport.send_once(CallView, "POST", f"{_path(call_id)}/settle", body)
        return call_of(view)

    def reconsider(self, call_id: str, by: str | None) -> None:
        self._transport.check_name(by)
        self._transport.send_once(dict, "POST", f"{_path(call_id)}/reconsider")

    def get(self, call_id: str) -> Call:
        return call_of(self._transport.get(CallView, _path(call_id)))

    def receipt(self, call_id: str) -> dict[str, Any]:
        return self._transport.get(dict[str, Any], f"{_path(call_id)}/receipt")

    def list(
        self,
        *,
        state: State | None = None,
        chat: str | None = None,
        before: str | None = None,
        limit: int | None = 100,
    ) -> list[Call]:
        query = {"state": state and state.value, "chatId": chat, "before": before}
        return [*map(call_of, self._transport.pages(CallView, "/calls", "before", limit, **query))]

    def _post(
        self,
        path: str,
        body: dict[str, Any],
        retry_for: float = _RETRY_RUN,
        headers: dict[str, str] | None = None,
    ) -> Call:
        try:
            reply = self._transport.send("POST", path, body, retry_for=retry_for, headers=headers)
        except RunConflict as conflict:  # return the call, as a local ledger does
            reply = self._transport.send("GET", _path(conflict.call_id), retry_for=retry_for)
        return call_of(read_reply(reply, CallView))

    def _with_own_policy(self, proposal: Proposal) -> Proposal:
        try:
            return replace(proposal, review=self._tightened(proposal, proposal.review))
        except PolicyError as error:
            broken = replace(proposal.review, invalid=f"the policy file is broken: {error}"[:4000])
            return replace(proposal, review=broken)

    def _tightened(self, subject: Call | Proposal, review: ToolChecks) -> ToolChecks:
        """Apply the agent's own policy. It can deny or ask, but never loosens the server's."""
        policy = self._policy.current()
        if policy.version is None or review.invalid or review.rejection:
            return review
        review = screened(policy, review)
        ruling = policy.judge(subject, replace(review, ask=bool(review.ask), asks=()))
        if ruling.effect == "deny":
            return replace(review, rejection=ruling.reason)
        if ruling.requirements or ruling.is_budgeted:
            raise PolicyError(
                "A rule that names approvers or has a budget belongs in the server's policy."
            )
        return replace(review, ask=True) if ruling.effect == "ask" else review


class RemoteRequests(RemotePart):
    def get(self, request_id: str) -> Request:
        return self._transport.get(Request, f"/requests/{id_in_path(request_id)}")

    def decide(self, request_id: str, vote: Vote) -> Request:
        path = f"/requests/{id_in_path(request_id)}/decision"
        return self._transport.send_once(Request, "POST", path, _vote_body(vote))

    def decide_many(self, votes: Sequence[tuple[str, Vote]]) -> list[Request | Error]:
        listed = [
            _vote_body(vote) | {"requestId": check_name(each, "An id")} for each, vote in votes
        ]
        results: list[Request | Error] = []
        for start in range(0, len(listed), MOST_DECISIONS):
            body = {"decisions": listed[start : start + MOST_DECISIONS]}
            reply = self._transport.send_once(DecisionResults, "POST", "/decisions", body)
            results += map(_result_of, reply.results)
        return results

    def waiting_for(self, by: str | None, *, chat: str | None = None) -> list[Request]:
        self._transport.check_name(by)
        return self._transport.pages(Request, "/requests", "after", None, mine=True, chatId=chat)

    def list(
        self,
        *,
        state: RequestState | None = RequestState.PENDING,
        chat: str | None = None,
        limit: int | None = None,
    ) -> list[Request]:
        query = {"state": str(state or "all"), "chatId": chat}
        return self._transport.pages(Request, "/requests", "after", limit, **query)


def _vote_body(vote: Vote) -> dict[str, Any]:
    body: dict[str, Any] = {
        "verdict": vote.verdict,
        "by": None if vote.by is None else check_name(vote.by, "by"),
        "reason": check_text(vote.reason, "reason"),
    }
    if isinstance(vote, Approve) and vote.arguments is not None:
        body["arguments"] = normalize_arguments(vote.arguments, "the edit")
    if isinstance(vote, Approve) and vote.payload is not UNSET:
        body["payload"] = normalize(vote.payload, "payload")
    if isinstance(vote, Approve) and vote.always:
        body["always"] = True
    return body


def _result_of(result: DecisionResult) -> Request | Error:
    if result.error:
        return error_of(result.error.code, result.error.message, result.error.by)
    assert result.request
    return result.request


def _path(call: Call | str) -> str:
    return f"/calls/{id_in_path(call.id if isinstance(call, Call) else call)}"


def _checks_body(review: ToolChecks, run: Run | None, waiter: str | None) -> dict[str, Any]:
    body: dict[str, Any] = msgspec.to_builtins(review) | {"waiter": waiter}
    body["tool"] = body.pop("definition")
    body["ask"] = body.pop("asks") or review.ask
    del body["schemaHash"], body["hasSamePreview"]
    return body | {"runId": run.id, "lease": run.lease, "forward": run.forward} if run else body


def _proposal_body(proposal: Proposal) -> dict[str, Any]:
    is_as_sent = proposal.sent is proposal.review.arguments
    return _checks_body(proposal.review, proposal.run, proposal.waiter) | {
        "name": proposal.name,
        "sent": None if is_as_sent else proposal.sent,
        "key": proposal.key,
        "chatId": proposal.chat_id,
        "tenant": proposal.tenant,
        "user": proposal.user,
        "server": proposal.server,
        "origin": proposal.origin,
        "agentPath": proposal.agent_path,
        "place": proposal.place,
        "submitted": proposal.submitted,
        "trace": proposal.trace,
        **msgspec.to_builtins(proposal.background or {}),
    }
