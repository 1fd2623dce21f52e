"""Pauses. A pause keeps calls from starting, but neither approves nor denies them."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from sayso._core.errors import InvalidInput
from sayso._core.model.call import Call, Pause

from .quorum import folded


def covering(pauses: Iterable[Pause], call: Call) -> Pause | None:
    """The first of these pauses that applies to the call."""
    for pause in pauses:
        if fits(agent_names(call), pause.agent) and fits(tool_names(call), pause.tool):
            return pause
    return None


def agent_names(call: Call) -> tuple[str, ...]:
    return (call.agent, *call.agent_path)


def tool_names(call: Call) -> tuple[str, ...]:
    """The names that a pause may use for a tool, including those that coding agents show."""
    if call.server is None:
        return (call.name,)
    joined = (f"{call.server}{between}{call.name}" for between in ("/", ".", ":", "__"))
    return (call.name, *joined, f"mcp__{call.server}__{call.name}")


def fits(names: Iterable[str], pattern: str | None) -> bool:
    """Whether any name matches the pattern, which may be several globs with commas between.

    Case and surrounding spaces are ignored, because pausing too much is the safer mistake.
    """
    if pattern is None:
        return True
    globs = [folded(each) for each in (pattern, *pattern.split(","))]
    return any(
        name == glob or fnmatchcase(name, glob) for name in map(folded, names) for glob in globs
    )


def check_spelling(pattern: str | None, known: Collection[str], what: str) -> None:
    """Raise if a name matches nothing but is close to a known one, as it is probably a typo."""
    import difflib

    if pattern is None or pattern in known:
        return
    spellings = {folded(name): name for name in known}
    for part in filter(None, map(folded, pattern.split(","))):
        if fits(known, part) or not set(part).isdisjoint("*?"):
            continue
        if near := difflib.get_close_matches(part, spellings, n=1, cutoff=0.7):
            raise InvalidInput(
                f"Nothing was paused: there is no {what} {part!r}. Did you mean "
                f"{spellings[near[0]]!r}? For one that has made no call yet, write '{part}*'."
            )


def describe_pause(pause: Pause) -> str:
    tools = f"calls of {pause.tool}" if pause.tool else "all calls"
    tools += f" by {pause.agent}" if pause.agent else ""
    return f"{tools} in {pause.tenant}" if pause.tenant else tools
