"""The stop switch. It keeps calls from starting, and decides nothing."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from .change import Change
from .model import Call, Pause, State


def covering(pauses: Iterable[Pause], call: Call) -> Pause | None:
    agents = (call.agent, *call.agent_path)
    for pause in pauses:
        if _fits(call.name, pause.tool) and any(_fits(agent, pause.agent) for agent in agents):
            return pause
    return None


def _fits(name: str, glob: str | None) -> bool:
    return glob is None or name == glob or fnmatchcase(name, glob)


def hold(change: Change, pause: Pause | None) -> None:
    """Put an approved call under this pause or, with None, let it go."""
    call = change.call
    if call.state is State.APPROVED and call.pause != pause:
        change.update(pause=pause, was_paused=True)
        if pause:
            change.note("held_by_pause", by=pause.by, reason=pause.reason)
        else:
            change.note("pause_lifted")


def describe_pause(pause: Pause) -> str:
    tools = f"calls of {pause.tool}" if pause.tool else "all calls"
    return f"{tools} by {pause.agent}" if pause.agent else tools
