"""Explaining, testing and replaying policies. These read all calls, so they are for admins."""

from collections.abc import Iterator
from typing import Annotated

import msgspec
from fastapi import Query
from msgspec import Meta
from msgspec.structs import replace
from starlette.responses import Response, StreamingResponse

from sayso._contract.bodies import Body, Label, Seconds
from sayso._contract.records import Extent
from sayso._contract.views import call_view
from sayso._core.errors import Forbidden, InvalidInput, PolicyError
from sayso._policy.analysis import explain as explaining
from sayso._policy.analysis import replay as replaying
from sayso._policy.analysis import suggest
from sayso._policy.analysis.insights import MOST_DAYS, Insights, insights
from sayso._policy.analysis.past_calls import as_proposed
from sayso._policy.examples import Trial, proposal_of
from sayso._policy.file.parsing import parse_policy
from sayso._policy.policy import Policy
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Admin, Caller
from sayso.server.replies import encode, json_reply

from .openapi import documented
from .shared import Limit, api_router

router = api_router("Policy")

Days = Annotated[int, Query(ge=1, le=MOST_DAYS)]
Within = Annotated[float | None, Query(gt=0, le=3650 * 86400)]


class DraftBody(Body, frozen=True, kw_only=True):
    """`text` is the text of a policy file. Without it, the policy in force is used."""

    text: Annotated[str, Meta(max_length=1_000_000)] | None = None


class ExplainBody(DraftBody, frozen=True, kw_only=True):
    """Give a past call's id or a made-up call. A made-up call's paths are not resolved."""

    call_id: Label | None = None
    call: Trial | None = None


class ReplayBody(DraftBody, frozen=True, kw_only=True):
    within: Seconds | None = None
    limit: Annotated[int, Meta(ge=1, le=500)] = 20


@router.get("/policy", **documented(dict[str, str | None]))
def get_policy(caller: Admin) -> Response:
    """The `text` and the `version` of the policy in force."""
    policy = caller.ledger.audit.policy()
    return json_reply({"text": policy.text, "version": policy.version})


@router.post("/policy/explain", **documented(explaining.Explanation, ExplainBody))
def explain(caller: Admin, given: FromBody[ExplainBody]) -> Response:
    """Which rules decide a call, and why."""
    return json_reply(explained(caller, given))


def explained(caller: Caller, given: ExplainBody) -> explaining.Explanation:
    policy = policy_of(caller, given)
    if given.call_id:
        call = caller.ledger.calls.get(given.call_id)
        return explaining.explain(policy, call, as_proposed(call))
    if given.call is None:
        raise InvalidInput("Give a callId, or a call with its tool and args.")
    proposal = proposal_of(given.call, (), is_here=False)
    return explaining.explain(policy, proposal, proposal.review)


@router.post("/policy/test", **documented(list[explaining.Check], DraftBody))
def test(caller: Admin, given: FromBody[DraftBody]) -> Response:
    """Try each of a policy's examples."""
    return json_reply(explaining.run_examples(policy_of(caller, given), (), is_here=False))


@router.post("/policy/replay", **documented(replaying.Replay, ReplayBody))
def replay(caller: Admin, given: FromBody[ReplayBody]) -> Response:
    """How a draft would have changed past calls: all, or those of the last `within` seconds."""
    history = caller.ledger.audit.history(given.within)
    return json_reply(replaying.replay(policy_of(caller, given), history, given.limit))


@router.get("/policy/shadow", **documented(replaying.Replay))
def shadow(caller: Admin, within: Within = None, limit: Limit = 20) -> Response:
    """How the draft that runs in shadow would have changed past calls."""
    return json_reply(replaying.shadowed(caller.ledger.audit.history(within), limit))


@router.get("/policy/suggestions", **documented(list[suggest.Suggestion]))
def suggestions(
    caller: Admin, least: Annotated[int, Query(ge=1, le=10**6)] = suggest.LEAST_APPROVALS
) -> Response:
    """Allow rules that would have saved prompts without allowing a refused call.

    None is applied.
    """
    return json_reply(suggested(caller, least))


def suggested(caller: Caller, least: int = suggest.LEAST_APPROVALS) -> list[suggest.Suggestion]:
    history = caller.ledger.audit.history()
    return suggest.suggest(caller.ledger.audit.policy(), lambda: history, least)


@router.get("/insights", **documented(Insights))
def get_insights(caller: Admin, days: Days = 30) -> Response:
    """Prompts per day, the time to decide, and the answers by tool and by rule."""
    history = caller.ledger.audit.history(days * 86400)
    return json_reply(insights(history, history.now, days))


@router.get("/history", include_in_schema=False)
def stream_history(caller: Admin, within: Within = None) -> Response:
    """All past calls as JSON Lines, for Sayso's own client to replay a policy on."""
    history = caller.ledger.audit.history(within)

    def chunks() -> Iterator[bytes]:
        lines = [msgspec.json.encode(Extent(calls=len(history), now=history.now))]
        for call in history:
            lines.append(encode(call_view(replace(call, result=None))))
            if len(lines) == 100:
                yield b"\n".join([*lines, b""])
                lines.clear()
        yield b"\n".join([*lines, b"null\n"])

    return StreamingResponse(chunks(), media_type="application/jsonl")


def policy_of(caller: Caller, given: DraftBody) -> Policy:
    if given.text is None:
        return caller.ledger.audit.policy()
    try:
        draft = parse_policy(given.text.replace("\r\n", "\n"), "The draft")
    except PolicyError as error:
        raise InvalidInput(str(error)) from None
    if caller.tenant and any(rule.scope and rule.scope.paths for rule in draft.rules):
        raise Forbidden(
            "A path rule follows links on the server, so only its operator may try one."
        )
    return draft
