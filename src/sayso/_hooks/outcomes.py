"""Recording how a tool ended, from the hook that comes after it."""

from typing import Any

from .._core.commands import Report
from .._core.messages import edit_notice
from .._core.model import Call
from .._core.values import clip
from .._gate import results
from .._service import connect
from .._service.protocol import Service
from . import Options, runs
from .events import Event
from .hosts import Body


def open_service(options: Options) -> Service:
    """With no policy, so that a broken one loses no outcome."""
    return connect(options.url, token=options.token(), judges=False)


def record(service: Service, event: Event) -> Body:
    calls = runs.reported_on(service, event)
    for call in calls:
        service.finish(call, _report(event, call))
    # No event follows a skill's own commands. The skill loads only if they all succeed.
    for call in runs.in_skill(service, event):
        run_id = call.run_id or ""
        if event.host.failure(event.body) is None:
            service.finish(call, results.success(run_id, None, keep=False))
        else:
            reason = "its skill failed to load"
            service.finish(call, Report(run_id=run_id, outcome="unknown", reason=reason))
    notice = next(filter(None, map(edit_notice, calls)), None)
    return event.host.tell_model(event.body["hook_event_name"], notice) if notice else {}


def _report(event: Event, call: Call) -> Report:
    run_id = call.run_id or ""
    if not runs.is_as_approved(event, call):
        reason = "something changed its arguments after the gate"
        return Report(run_id=run_id, outcome="unknown", reason=reason)
    if (failure := event.host.failure(event.body)) is None:
        return results.success(run_id, event.body.get("tool_response"), keep=bool(call.request))
    outcome: Any = "unknown" if event.body.get("is_interrupt") else "failed"
    return Report(run_id=run_id, outcome=outcome, reason=clip(failure))
