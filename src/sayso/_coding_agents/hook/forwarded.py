"""Finding a forwarded call again, from the process of a later hook.

Nothing is kept outside the ledger. The id of a call's run says in which phase the call was
forwarded. It also holds a tag made from the agent's own id for the tool use, if there was one.
"""

import contextlib

from sayso._coding_agents.base import HookPhase
from sayso._contract.ledger import Ledger
from sayso._core.errors import InvalidInput
from sayso._core.model.call import Call, State
from sayso._core.values import hash_text, normalize_arguments, same
from sayso._system.ids import new_id

from .events import Event


def new_run_id(phase: HookPhase, tag: str) -> str:
    return f"{phase.value}-{tag}-{new_id()}"


def tag_of(event: Event) -> str:
    return hash_text(event.use_id)[:16] if event.use_id else ""


def phase_and_tag(call: Call) -> tuple[str, str]:
    phase, _, rest = (call.run_id or "").partition("-")
    return phase, rest.partition("-")[0]


def let_through(ledger: Ledger, event: Event) -> Call | None:
    """The call that the hook before this prompt forwarded. A prompt's event has no id."""
    for call in _calls_of_tool(ledger, event, State.FORWARDED):
        if phase_and_tag(call)[0] == HookPhase.BEFORE.value and is_as_approved(
            event, call, exactly=True
        ):
            return call
    return None


def reported_on(ledger: Ledger, event: Event) -> list[Call]:
    """The calls whose outcome this event gives: for each phase, the latest that fits."""
    for state in (State.FORWARDED, State.UNKNOWN):  # a late result still settles a call
        tagged: dict[str, Call] = {}
        alike: dict[str, Call] = {}
        for call in _calls_of_tool(ledger, event, state):
            phase, tag = phase_and_tag(call)
            if tag and tag == tag_of(event):
                tagged.setdefault(phase, call)
            elif not (tag and event.use_id) and is_as_approved(event, call):
                alike.setdefault(phase, call)
        if found := tagged or alike:
            return list(found.values())
    return []


def in_skill(ledger: Ledger, event: Event) -> list[Call]:
    """The commands that were let through for the skill which this event reports on."""
    if not (event.is_among(("Skill",)) and event.use_id):
        return []
    calls = ledger.calls.list(state=State.FORWARDED, chat=event.chat)
    return [call for call in calls if phase_and_tag(call) == (HookPhase.SKILL.value, tag_of(event))]


def is_as_approved(event: Event, call: Call, *, exactly: bool = False) -> bool:
    """Whether the event has the approved arguments. Unless `exactly`, it may have more.

    An agent fills in some defaults of its own before it runs a tool.
    """
    with contextlib.suppress(InvalidInput):
        given = event.without_description(normalize_arguments(event.arguments))
        approved = event.without_description(call.arguments)
        return same(given if exactly else {name: given.get(name) for name in approved}, approved)
    return False


def _calls_of_tool(ledger: Ledger, event: Event, state: State) -> list[Call]:
    """This chat's calls of the event's tool that are in `state`, the newest first."""
    return [
        call
        for call in ledger.calls.list(state=state, chat=event.chat)
        if (call.origin, call.chat_id, call.agent_path) == ("hook", event.chat, event.agent_path)
        and (call.server, call.name) == (event.server, event.name)
    ]
