"""The insights page, and the page on which a draft policy is tried."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from sayso._contract.bodies import Label
from sayso._core.durations import roughly
from sayso._core.errors import PolicyError
from sayso._core.values import parse
from sayso._policy.analysis import explain as explaining
from sayso._policy.analysis import replay
from sayso._policy.analysis.insights import insights
from sayso._policy.examples import Trial
from sayso.server._api.policy import Days, DraftBody, ExplainBody, explained, policy_of, suggested
from sayso.server._auth.body import FromBody
from sayso.server._auth.caller import Admin

from .rendering import render

router = APIRouter()

_MOST_READ = 200_000  # calls; so that a page loads within a few seconds
_LISTED = 20


class TrialBody(DraftBody, frozen=True, kw_only=True):
    tool: Label
    args: str  # JSON text, since a browser would round large integers
    agent: str = ""
    user: str = ""


@router.get("/insights")
def insights_page(request: Request, caller: Admin, days: Days = 30) -> Response:
    history = caller.ledger.audit.history(days * 86400, _MOST_READ)
    values = {"found": insights(history, history.now, days), "days": days, "roughly": roughly}
    cut = history.is_cut and _MOST_READ
    return render(request, "insights.html", caller=caller, cut=cut, **values)


@router.get("/insights/suggestions")
def suggestions(request: Request, caller: Admin) -> Response:
    found, file = suggested(caller), caller.ledger.policy_source.path
    return render(
        request, "suggestions.html", suggestions=found, file=str(file), is_new=not file.exists()
    )


@router.get("/policy")
def policy_page(request: Request, caller: Admin, call: str | None = None) -> Response:
    text, problem, explanation, shadow = "", None, None, None
    try:
        policy = caller.ledger.audit.policy()
    except PolicyError as error:
        problem = str(error)
    else:
        text = policy.text
        explanation = explained(caller, ExplainBody(call_id=call)) if call else None
        if policy.shadow:
            history = caller.ledger.audit.history(at_most=_MOST_READ)
            shadow = replay.shadowed(history, _LISTED)
    values = {"text": text, "problem": problem, "explanation": explanation, "shadow": shadow}
    past = caller.ledger.calls.get(call) if call else None
    return render(request, "policy.html", caller=caller, call=past, **values)


@router.post("/policy/try")
def try_draft(request: Request, caller: Admin, given: FromBody[DraftBody]) -> Response:
    draft = policy_of(caller, given)
    history = caller.ledger.audit.history(at_most=_MOST_READ)
    return render(
        request,
        "policy_tried.html",
        checks=explaining.run_examples(draft, (), is_here=False),
        replay=replay.replay(draft, history, _LISTED),
        cut=history.is_cut and _MOST_READ,
        explanation=None,
    )


@router.post("/policy/explain")
def explain(request: Request, caller: Admin, given: FromBody[TrialBody]) -> Response:
    trial = Trial(
        tool=given.tool.strip(),
        args=parse(given.args or "{}", "The arguments"),
        agent=given.agent.strip() or "default",
        user=given.user.strip() or None,
    )
    explanation = explained(caller, ExplainBody(text=given.text, call=trial))
    return render(request, "policy_tried.html", explanation=explanation)
