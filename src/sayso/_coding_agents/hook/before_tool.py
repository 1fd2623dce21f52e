"""Deciding whether a coding agent's tool may run.

The agent runs the tool itself. So Sayso spends the approval when it tells the agent to go ahead,
and the call is then `forwarded` until the hook after the tool reports how it ended.
"""

import os
from collections.abc import Callable
from typing import Any

from sayso._coding_agents import background
from sayso._coding_agents.base import Body, HookPhase
from sayso._coding_agents.limits import REPORT_WITHIN
from sayso._core.known_tools import summary_template
from sayso._core.lifecycle.transitions import WAITING
from sayso._core.model.call import Call, Definition, State
from sayso._core.model.commands import Report
from sayso._core.values import Arguments, hash_text, normalize_arguments, truncate
from sayso._gate.flow import run_sync
from sayso._gate.outcome import Outcome, call_of
from sayso._gate.runtime import GateRuntime, Scope
from sayso._gate.tools.tool import Bound, Tool
from sayso._policy.matching.workspace import ELSEWHERE, Workspace
from sayso._system.settings import env, public_url
from sayso._system.terminal import SHORT_ID, visible
from sayso._undo import copies

from . import Options, forwarded
from .events import Event

# Sends the answer, and says whether the agent was still there to hear it.
Say = Callable[[Body], bool]


def open_runtime(options: Options) -> GateRuntime:
    return GateRuntime(
        options.url,
        policy=options.policy,
        agent=options.agent or env("SAYSO_AGENT") or options.coding_agent,
        token=options.token(),
        tenant=options.tenant,
    )


def decide(runtime: GateRuntime, event: Event, options: Options, say: Say) -> Call:
    agent, phase = event.agent, event.phase
    tag, escalates = forwarded.tag_of(event), phase is HookPhase.PROMPT and agent.prompt_escalates
    ask = True if escalates else tool_asks(event)
    if phase is HookPhase.PROMPT and (earlier := forwarded.let_through(runtime.ledger, event)):
        if earlier.request and not escalates:
            say(agent.allow(phase, None))
            return earlier
        tag, ask = forwarded.phase_and_tag(earlier)[1], True
        if not escalates:
            _withdraw(runtime, earlier, f"{agent.title} wants a person's approval first")

    workspace = _workspace(event)
    tool = _tool(event, workspace, ask, escalates=escalates)
    runner = runtime.forwarder(
        tool,
        options.wait,
        match_retry=True,
        report_within=REPORT_WITHIN,
        run_id=forwarded.new_run_id(phase, tag),
    )
    scope = Scope(chat=event.chat, agent_path=event.agent_path).narrowed(
        options.user, None, options.tenant
    )
    place = hash_text(ascii((event.cwd, escalates)))[:32]
    outcome = run_sync(runner.run(tool.name, event.arguments, None, scope, place))
    call = call_of(outcome)
    if call.state is State.FORWARDED and call.run_id == runner.run_id:
        run_sync(runner.collect(outcome))
        # Without the agent's own id, a late outcome could be taken for that of the next call.
        if call.request or not tag or copies.exists(call.id, call.chat_id):
            background.mark(call.id)
        if not say(_yes(event, call, is_harmless=ask is False)):
            _withdraw(runtime, call, f"{agent.title} had stopped waiting")
    elif say(_no(event, outcome)):
        run_sync(runner.collect(outcome))
    return call


def tool_asks(event: Event) -> bool | None:
    """Whether the call asks when no rule decides it. None leaves that to the policy's default."""
    if event.agent.needs_person(event.name, event.arguments):
        return True
    return False if event.is_among(event.agent.harmless) else None


def _yes(event: Event, call: Call, *, is_harmless: bool) -> Body:
    is_planning = event.body.get("permission_mode") == "plan"
    if event.phase is HookPhase.BEFORE and not call.request and (is_harmless or is_planning):
        return {}  # nobody said yes to this call, so the agent's own permission checks still apply
    return event.agent.allow(
        event.phase, None if call.original_arguments is None else call.arguments
    )


def _no(event: Event, outcome: Outcome) -> Body:
    request, message = outcome.request, outcome.message
    if outcome.state in (State.FORWARDED, State.SUCCEEDED):
        message = f"An identical call was let through already, so this one did not run. {message}"
    if not (request and outcome.state in WAITING):
        return event.agent.deny(event.phase, message)
    short = request.id[:SHORT_ID]
    message += (
        f" That is request {short}. To go on waiting, make exactly the same call again. "
        "Do not try to get the same done in another way."
    )
    inbox = f"  |  {url}" if (url := public_url()) else ""
    for_user = f"Sayso holds: {visible(request.summary)}\nsayso show {short}  |  sayso watch{inbox}"
    return event.agent.deny(event.phase, message) | {"systemMessage": for_user}


def _withdraw(runtime: GateRuntime, call: Call, reason: str) -> None:
    report = Report(run_id=call.run_id or "", outcome="cancelled", reason=reason)
    runtime.ledger.calls.finish(call, report)
    background.unmark(call.id)


def _workspace(event: Event) -> Workspace:
    if event.body.get("tool_target_is_remote"):
        return ELSEWHERE
    # The model can choose the event's folder, so that one must not say what the project is.
    started_in, variable = os.getcwd(), event.agent.project_variable  # noqa: PTH109
    project = env("SAYSO_PROJECT") or (env(variable) if variable else started_in)
    workspace = Workspace.at(event.cwd or started_in, project=project)
    return workspace._replace(is_posix=event.agent.has_posix_shell(event.body))


def _tool(event: Event, workspace: Workspace, ask: bool | None, *, escalates: bool) -> Tool:
    summary = None if event.server else summary_template(event.name, event.arguments)
    if escalates:
        as_text = event.name.replace("{", "{{").replace("}", "}}")
        summary = f"Beyond {event.agent.title}'s own limits. {summary or as_text}"
    where = f" in {event.cwd}" if event.cwd else ""
    why = ", and itself wants a person to approve it" if ask else ""
    return Tool(
        name=event.name,
        server=event.server,
        origin="hook",
        description=truncate(f"{event.agent.title} runs it{where}{why}.", 500),
        binder=_Binder(event, keeps_description=escalates),
        ask=ask,
        definition=Definition(
            summary=summary, editable=event.agent.takes_edits(event.phase, event.body)
        ),
        workspace=workspace,
    )


class _Binder:
    """People see a command's description, yet a retry with another one is the same call.

    In an escalation it says what is asked for, such as a host to reach, and so it counts.
    """

    schema = None

    def __init__(self, event: Event, *, keeps_description: bool) -> None:
        self._event = event
        self._keeps_description = keeps_description
        self._given: Arguments = {}

    def to_json(self, given: Any) -> Arguments:
        self._given = normalize_arguments(given)
        return (
            self._given if self._keeps_description else self._event.without_description(self._given)
        )

    def bind(self, sent: Arguments) -> Bound:
        # Only a proposal gets this description. A claim brings the one that was approved.
        arguments, self._given = self._given or sent, {}
        return Bound(arguments, arguments)
