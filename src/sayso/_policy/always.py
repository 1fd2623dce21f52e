"""Explaining a call that asks: which of its parts ask, and what "always" would let pass.

"Always" remembers kinds of call. A command's kinds are found where it runs, in
`matching/actions.py`. The kinds of other tools are found here.
"""

import re
from collections.abc import Collection

from msgspec.structs import replace

from sayso._core import known_tools
from sayso._core.credentials import found_in
from sayso._core.model.commands import ToolChecks
from sayso._core.model.targets import Action, CallExplanation, Kind, Targets
from sayso._core.rules.grants import ALWAYS_IDLE_DAYS, tool_hash
from sayso._core.values import digest, truncate
from sayso._system.text import listed

from .matching.agent_files import INSTRUCTIONS
from .matching.scope import Parts
from .programs.names import host_of, sounds_final
from .rules import Subject

_ORIGINS = ("hook", "shell", "mcp")  # a tool in Python has no project. `sayso grant` is for those
_MOST_PARTS = 100
# A tool with one of these arguments runs whatever it is given.
_CODE = ("code", "script", "sql", "statement", "expression", "function")
_INSTRUCTIONS = rf"(?i)/{INSTRUCTIONS}\Z"


def explain(
    subject: Subject, review: ToolChecks, parts: Parts, passing: set[int], obstacle: str | None
) -> CallExplanation | None:
    """`passing` is the parts that rules allow. `obstacle` is why the policy rules out "always"."""
    if subject.origin not in _ORIGINS and not parts.is_command:
        return None
    actions: tuple[Action, ...] = ()
    if parts.is_command:
        if len(passing) == parts.count():  # then it is the call as a whole that asks
            passing = set()
        places = range(min(parts.count(), _MOST_PARTS))
        actions = tuple(
            replace(action, asks=at not in passing, kinds=_tied_to_source(action.kinds, subject))
            for at, action in zip(places, map(parts.action, places), strict=True)
        )
        asking = [action for action in actions if action.asks]
        kinds = tuple(dict.fromkeys(kind for action in asking for kind in action.kinds))
        once = next((action.why for action in asking if not action.kinds), None) or parts.unread
    else:
        found = _kinds_of_tool(subject, review, parts.targets)
        kinds = () if isinstance(found, str) else _tied_to_source(found, subject)
        once = found if isinstance(found, str) else None
    if subject.origin not in _ORIGINS:
        once = "only the calls of coding agents, `sayso run` and the gateway have kinds"
    if any(found_in({"": kind.words}) for kind in kinds):  # a grant would keep it, unmasked
        once = "it holds a credential"
    if once or obstacle or not kinds:
        return CallExplanation(parts=actions, once=once or obstacle or "it has no kind")
    return CallExplanation(
        parts=actions, kinds=kinds, always=reach_of(kinds, subject, parts.targets)
    )


def still_asking(
    explanation: CallExplanation, granted: Collection[str], subject: Subject, targets: Targets
) -> CallExplanation:
    """The explanation, given that "always" was said to the kinds with these keys."""
    parts = tuple(
        replace(part, asks=False) if _is_granted(part, granted) else part
        for part in explanation.parts
    )
    kinds = tuple(kind for kind in explanation.kinds if kind.key not in granted)
    if not any(part.asks for part in parts):  # then something other than its kind holds it
        return explanation
    always = reach_of(kinds, subject, targets) if kinds else None
    return replace(explanation, parts=parts, kinds=kinds, always=always)


def _is_granted(part: Action, granted: Collection[str]) -> bool:
    return bool(part.kinds) and all(kind.key in granted for kind in part.kinds)


def reach_of(kinds: tuple[Kind, ...], subject: Subject, targets: Targets) -> str:
    what = listed(kind.words for kind in kinds)
    where = "" if targets.is_elsewhere else f" in {', '.join(targets.projects)}"
    who = f"{subject.agent} for {subject.user}" if subject.user else subject.agent
    who += f" of {subject.tenant}" if subject.tenant else ""
    return (
        f"From now on, {what} will pass without asking, by the agent {who}{where}, in any chat. "
        f"This ends after {ALWAYS_IDLE_DAYS} days without use."
    )


def _tied_to_source(kinds: tuple[Kind, ...], subject: Subject) -> tuple[Kind, ...]:
    """A kind holds for one server, and for one `PATH` of `sayso run`."""
    # A hook's place is its working folder, and a kind already names the folder where it holds.
    place = None if subject.origin == "hook" else subject.place
    return tuple(replace(k, key=digest([k.key, subject.server, place])[:32]) for k in kinds)


def _kinds_of_tool(
    subject: Subject, review: ToolChecks, targets: Targets
) -> tuple[Kind, ...] | str:
    """The kinds of a call that is not a command, or why it has none."""
    name, arguments = subject.name, review.arguments
    for touch in targets.touches:
        if touch.credentials:
            return f"it may reach secrets in {truncate(touch.credentials[0], 200)}"
        if targets.is_elsewhere:
            continue
        if touch.doubt:
            return touch.doubt
        for path in touch.paths:
            if not targets.is_in_project(path):
                return f"it reaches {truncate(path, 200)}, outside the project"
    is_edit = name in known_tools.WRITES or name in known_tools.INEXACT_WRITES
    is_kept = subject.origin == "mcp" or subject.server is None  # so that it can be undone
    if is_edit and is_kept and targets.touches and not targets.is_elsewhere:
        paths = (path for touch in targets.touches for path in touch.paths)
        return tuple(dict.fromkeys(_kind_of_edit(path, targets) for path in paths))
    if sounds_final(name) or name in known_tools.EDITS:
        return f"going by its name, {name} may publish, overwrite or delete"
    has_code = any(key in arguments for key in _CODE) or name in known_tools.RUN_ANYTHING
    if has_code or ("query" in arguments and _runs_queries(name)):
        return "it runs the code that it is given"
    words = f"any call of {name} on {subject.server}" if subject.server else f"any call of {name}"
    if "url" in arguments or "fetch" in name.lower():
        urls = known_tools.each(arguments.get("urls", arguments.get("url", "")))
        is_single = len(urls) == 1 and not {"url", "urls"} <= arguments.keys()
        if not (is_single and (host := host_of(str(urls[0])))):
            return "it is not given one plain web address"
        words = f"{words.removeprefix('any call of ')} for {host}"
    elif name == "Skill":
        words = f"the skill {truncate(repr(arguments.get('skill')), 200)}"
    return (Kind(key=digest([targets.projects, words, tool_hash(review)]), words=words),)


def _kind_of_edit(path: str, targets: Targets) -> Kind:
    """What a misled agent writes into its instructions misleads every later chat too."""
    if re.search(_INSTRUCTIONS, path):
        words = "edits of the instructions for agents, such as AGENTS.md and CLAUDE.md"
        return Kind(key=digest([targets.projects, "instructions"]), words=words)
    words = "edits in this project (not of its secrets, .git or the agent's settings)"
    return Kind(key=digest([targets.projects, "edits"]), words=words)


def _runs_queries(tool: str) -> bool:
    """Most tools with a `query` only search. These may be given SQL."""
    name = tool.lower()
    return name.endswith("query") or "sql" in name or "exec" in name
