"""Carrying a coding agent's own allow, ask and deny rules over into Sayso's policy."""

import shlex
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sayso._coding_agents.base import InstallableAgent, OwnRule, RuleKeys
from sayso._core import known_tools
from sayso._core.errors import InvalidInput, PolicyError
from sayso._core.values import truncate
from sayso._policy.file.parsing import parse_policy
from sayso._policy.matching.globs import has_wildcard
from sayso._policy.programs.names import sounds_final
from sayso._policy.programs.usage import Usage, usage_of
from sayso._system.toml import table_text

from .files import read_text

_TOO_WIDE = "it is too wide to be safe, since {}"


class Translation(NamedTuple):
    file: Path
    source: str  # the agent's rule, with its effect
    rule: str = ""  # Sayso's, as TOML
    problem: str = ""  # why there is none


class _LeftOut(Exception):
    """Says why a rule is not carried over."""


def translations(agent: InstallableAgent, name: str, policy: str) -> list[Translation]:
    """The agent's rules that `policy` does not hold yet. `name` is the agent's name in rules."""
    held = tomllib.loads(policy).get("rule", [])
    found = []
    for file in filter(Path.is_file, agent.rule_files()):
        for each in _in_file(agent, name, file):
            table = tomllib.loads(each.rule)["rule"][0] if each.rule else None
            if table not in held:
                held += [table] if table else []
                found.append(each)
    return found


def _in_file(agent: InstallableAgent, name: str, file: Path) -> Iterator[Translation]:
    try:
        rules = list(agent.own_rules(file, read_text(file)))
    except InvalidInput as error:
        yield Translation(file, "its rules", problem=str(error))
        return
    folders = agent.folders_in_project()
    project = next((each.parent for each in folders if file.is_relative_to(each)), None)
    for rule in rules:
        source = truncate(f"{rule.effect} {rule.text}", 200)
        try:
            keys = _keys_of(rule, rule.project or project)
            head: RuleKeys = {
                "name": [truncate(f"{agent.title}: {rule.text}", 100)],
                "agent": [name],
            }
            text = table_text("rule", head | keys | {"effect": [rule.effect]})
            _check(text)
        except _LeftOut as why:
            yield Translation(file, source, problem=str(why))
        else:
            yield Translation(file, source, text)


def _keys_of(rule: OwnRule, project: Path | None) -> RuleKeys:
    if rule.keys is None:
        raise _LeftOut("Sayso's rules can't say the same")
    keys = dict(rule.keys)
    if rule.effect == "allow":
        keys = _narrowed({"server": [""]} | keys, project)
    if project and "path" in keys:
        keys["path"] = [_in_project(path, project) for path in keys["path"]]
    return keys


def _narrowed(keys: RuleKeys, project: Path | None) -> RuleKeys:
    """An allow rule that reaches no further than is safe."""
    tools = keys["tool"]
    if "command" in keys:
        try:
            return keys | _effects_allowed(keys["command"]) | {"path": ["./**"]}
        except ValueError:  # from shlex
            raise _LeftOut("its command has an open quote") from None
    if keys["server"] == [""] and all(tool.lower() in known_tools.FILE_TOOLS for tool in tools):
        for path in keys.setdefault("path", ["./**"]):
            _check_reach(path)
        return keys
    if any(map(has_wildcard, keys["server"] if keys["server"] != [""] else tools)):
        raise _LeftOut(_TOO_WIDE.format("it allows tools that you have not seen"))
    if "when" not in keys and any(tool.lower() in known_tools.OPEN_ENDED for tool in tools):
        raise _LeftOut(_TOO_WIDE.format("it allows any command or any address"))
    if project:
        raise _LeftOut(
            'it holds in one project, and such a rule can\'t. Answer "always" there instead'
        )
    return keys


def _effects_allowed(commands: list[str]) -> RuleKeys:
    """`git branch *` must not admit `git branch -D`, so a wildcard is held to harmless effects."""
    is_known = []
    for command in commands:
        *fixed, last = shlex.split(command) or ["*"]
        if last not in ("*", "**"):
            if has_wildcard(command):
                raise _LeftOut(_TOO_WIDE.format("its wildcard can stand for another command"))
            continue
        if not fixed or any(map(has_wildcard, fixed)):
            raise _LeftOut(_TOO_WIDE.format("its wildcard can stand for another command"))
        usage = usage_of(tuple(fixed))
        if usage.does == "irreversible" or any(map(sounds_final, fixed)):
            raise _LeftOut(_TOO_WIDE.format(f"`{shlex.join(fixed)}` may publish or delete"))
        if _leaves_the_choice_open(usage, fixed):
            raise _LeftOut(
                _TOO_WIDE.format(f"what follows `{shlex.join(fixed)}` decides what it does")
            )
        is_known.append(usage.does != "unknown")
    # Sayso can't judge the options of an unknown program, so the user's rule is kept as it is.
    return {"does": ["read", "write", "run", "network"]} if any(is_known) else {}


def _leaves_the_choice_open(usage: Usage, words: list[str]) -> bool:
    """Such as `git`, `npm run`, `python` or `curl`."""
    if usage.does == "unknown":
        return len(words) == 1 or not usage.has_kind
    is_chosen = usage.scripts or usage.tasks or usage.urls
    return not is_chosen and not {"script", "task", "command", "url"}.isdisjoint(
        usage.entry.operands
    )


def _check_reach(pattern: str) -> None:
    fixed = pattern.partition("*")[0]
    start = Path(fixed).expanduser() if fixed.startswith("~/") else Path("/", fixed.lstrip("/"))
    is_above_home = fixed.startswith(("/", "~")) and Path.home().is_relative_to(start)
    if is_above_home or ".." in pattern.split("/"):
        raise _LeftOut(_TOO_WIDE.format("it reaches your home folder or other projects"))


def _in_project(pattern: str, project: Path) -> str:
    """The policy serves every project, so a project's own pattern must name its folder."""
    if pattern.startswith(("/", "~")):
        return pattern
    return f"/{project.resolve().as_posix()}/{pattern.removeprefix('./')}"


def _check(text: str) -> None:
    try:
        flaws = [str(flaw) for flaw in parse_policy(text, "as a rule").flaws()]
    except PolicyError as error:
        flaws = [str(error)]
    if flaws:
        raise _LeftOut(f"Sayso's rules can't say the same ({flaws[0].rstrip('.')})")
