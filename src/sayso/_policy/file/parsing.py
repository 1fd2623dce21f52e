"""From the text of a policy file to rules, or to an error that names the line and the fix."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, get_args

from sayso._core.durations import seconds
from sayso._core.errors import InvalidInput, PolicyError, suggest
from sayso._core.model.call import Effect
from sayso._core.rules.denials import DenialLimit
from sayso._core.values import check_name, hash_text
from sayso._policy import approvers
from sayso._policy.budgets import read_budget
from sayso._policy.conditions import Condition
from sayso._policy.fields import BadKey, texts
from sayso._policy.matching import scope
from sayso._policy.policy import Policy
from sayso._policy.rules import Rule, name_test
from sayso._policy.spelling import flaw_in
from sayso._system.toml import KeyLines, Place, Table, is_table_array, parse_toml

if TYPE_CHECKING:
    from sayso._policy.examples import Example

_SELECTORS = ("tool", "server", "agent", "tenant", "user")
_ONLY_FOR_ASK = ("expires", "grants", *approvers.KEYS)
_RULE_KEYS = ("name", "effect", "when", "budget", *scope.KEYS, *_SELECTORS, *_ONLY_FOR_ASK)
_TOP_KEYS = ("default", "shadow", "denial_limit", "denial_window")
_EFFECTS: tuple[Effect, ...] = get_args(Effect)
_TOML_HINTS = {
    "Invalid value": 'Text goes in quotes, as in effect = "deny".',
    "Cannot overwrite": "A key comes twice. Start each rule with its own [[rule]] line.",
    "Unescaped": "Double each backslash, or put the text in single quotes.",
}


def parse_policy(text: str, source: str) -> Policy:
    try:
        document = parse_toml(text, source, _TOML_HINTS)
    except InvalidInput as error:
        raise PolicyError(str(error)) from None
    reader = _Reader(text, source)
    settings, rules = reader.read(document)
    examples = reader.examples(document["example"]) if "example" in document else ()
    if reader.problems:
        raise PolicyError("\n".join(reader.problems))
    usual = DenialLimit()
    return Policy(
        tuple(rules),
        settings.get("default"),
        text,
        hash_text(text)[:16],
        denial_limit=DenialLimit(
            settings.get("denial_limit", usual.limit), settings.get("denial_window", usual.window)
        ),
        shadow=settings.get("shadow"),
        examples=examples,
    )


class _Reader:
    """Gathers every problem, so that one run of `sayso policy check` shows them all."""

    def __init__(self, text: str, source: str) -> None:
        self._lines = KeyLines(text, source)
        self.problems: list[str] = []

    def read(self, document: Table) -> tuple[Table, list[Rule]]:
        self._known_keys(document, None, (*_TOP_KEYS, "rule", "example"))
        settings: Table = {}
        for key in _TOP_KEYS:
            if key in document:
                with self._at(None, key):
                    settings[key] = _value(key, document[key])
        tables = document.get("rule", [])
        if not is_table_array(tables):
            self._report(None, "rule", "start each rule with [[rule]], in double brackets.")
            return settings, []
        return settings, [self._rule(index, table) for index, table in enumerate(tables)]

    def examples(self, tables: object) -> "tuple[tuple[int, Example], ...]":
        from sayso._policy.examples import read_example

        if not is_table_array(tables):
            self._report(
                None, "example", "start each example with [[example]], in double brackets."
            )
            return ()
        found = []
        for index, table in enumerate(tables):
            with self._at(("example", index), None):
                found.append((self._lines.line(("example", index)), read_example(table)))
        return tuple(found)

    def _rule(self, index: int, table: Table) -> Rule:
        place = ("rule", index)
        all_known = self._known_keys(table, place, _RULE_KEYS)
        if "effect" not in table and all_known:
            self._report(place, None, 'this rule needs an effect: "allow", "ask" or "deny".')
        values: Table = {}
        for key in _RULE_KEYS:
            if key in table:
                with self._at(place, key):
                    if key in _ONLY_FOR_ASK and values.get("effect", "ask") != "ask":
                        raise InvalidInput(f'{key} applies only where effect = "ask".')
                    values[key] = _value(key, table[key])
        deciders, rule_scope = approvers.Deciders(), None
        with self._at(place, None):
            deciders = approvers.deciders_of(values)
        with self._at(place, None):
            rule_scope = scope.scope_of(values)
        if "budget" in table and values.get("effect") == "allow":
            self._report(
                place, "budget", 'a rule with a budget says what happens over it: "ask" or "deny".'
            )
        if "budget" in table and "name" not in table:
            self._report(
                place, "budget", "a rule with a budget needs a name, to keep its totals under."
            )
        selectors = {key: values[key] for key in _SELECTORS if key in values}
        effect = values.get("effect", "deny")
        flaws = [flaw_in(key, glob) for key, globs in selectors.items() for glob in globs if glob]
        return Rule(
            name=values.get("name", f"#{index + 1}"),
            effect=effect,
            line=self._lines.line(place),
            selectors=selectors,
            patterns={key: name_test(key, globs, effect) for key, globs in selectors.items()},
            condition=values.get("when"),
            scope=rule_scope,
            expires=values.get("expires"),
            deciders=deciders,
            budget=values.get("budget"),
            allows_grants=values.get("grants", True),
            flaws=(
                *filter(None, flaws),
                *(rule_scope.flaws if rule_scope else ()),
                *deciders.flaws(),
            ),
        )

    def _known_keys(self, table: Table, place: Place, known: tuple[str, ...]) -> bool:
        unknown = [key for key in table if key not in known]
        for key in unknown:
            if place is not None and key in _TOP_KEYS:
                hint = "Move it above the first [[rule]]."
            elif place is None and key in _RULE_KEYS:
                hint = "Put it under a [[rule]] line."
            else:
                hint = suggest(key.lower(), known)
            self._report(place, key, f"unknown key {key!r}. {hint}")
        return not unknown

    @contextmanager
    def _at(self, place: Place, key: str | None) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            self._report(place, error.key if isinstance(error, BadKey) else key, str(error))

    def _report(self, place: Place, key: str | None, problem: str) -> None:
        self.problems.append(self._lines.message(place, key, problem))


def _value(key: str, value: object) -> Any:
    if key in ("effect", "default"):
        return _effect(value)
    if key in ("name", "shadow"):
        return check_name(value, key)
    if key in ("expires", "denial_window"):
        return seconds(value, key)
    if key == "when":
        if not isinstance(value, str):
            raise InvalidInput('when must be a condition in quotes, like "args.amount > 1000".')
        return Condition(value)
    if key == "budget":
        return read_budget(value)
    if key == "grants":
        if type(value) is not bool:
            raise InvalidInput(f"grants must be true or false, not {value!r}.")
        return value
    if key == "denial_limit":
        if type(value) is not int or not 1 <= value <= 50:
            raise InvalidInput(f"denial_limit must be a whole number from 1 to 50, not {value!r}.")
        return value
    if key in approvers.KEYS:
        return approvers.read_value(key, value)
    if key in scope.KEYS:
        return scope.read_value(key, value)
    if (key, value) == ("server", ""):  # for no server
        return ("",)
    globs = texts(key, value)
    if key == "tool":
        for glob in globs:
            _check_tool(glob)
    return globs


def _check_tool(glob: str) -> None:
    """Other programs' ways to name tools would match none, and so hold nothing."""
    if glob.startswith("mcp__"):
        server, _, tool = glob.removeprefix("mcp__").partition("__")
        problem = f'holds its server. Write server = "{server}" and tool = "{tool or "*"}"'
    elif "|" in glob or "," in glob:
        problem = 'is read as one name. Use a list, as in ["Edit", "Write"]'
    elif glob.endswith(")"):
        problem = "is read as one name. Put what is in brackets in command or path"
    elif glob.startswith(("^", ".*")) or glob.endswith(("$", "_.*")):
        problem = 'is a regular expression. Use a glob, as in "delete_*"'
    else:
        return
    raise InvalidInput(f"tool {glob!r} {problem}.")


def _effect(value: object) -> Effect:
    for effect in _EFFECTS:
        if value == effect:
            return effect
    raise InvalidInput(f"unknown effect {value!r}. {suggest(str(value).lower(), _EFFECTS)}")
