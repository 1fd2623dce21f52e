"""policy check."""

from argparse import Namespace

from .._core.errors import NotFound
from .._policy.source import PolicySource
from .output import count, paint, print_json, print_table


def check(options: Namespace) -> None:
    source = PolicySource(options.file)
    policy = source.current()
    if policy.version is None:
        raise NotFound(f"There is no policy at {source.path}. Name one: sayso policy check FILE")
    if options.json:
        rules = [{"name": r.name, "effect": r.effect, "line": r.line} for r in policy.rules]
        print_json({"version": policy.version, "default": policy.default, "rules": rules})
        return
    if policy.rules:
        print_table(
            ("LINE", "EFFECT", "RULE", "TOOLS"),
            [
                (str(rule.line), rule.effect, rule.name, ", ".join(rule.selectors.get("tool", "*")))
                for rule in policy.rules
            ],
        )
    rest = policy.default or "ask, unless the tool says it needs no approval"
    print(paint(f"OK: {count(len(policy.rules), 'rule')}, version {policy.version}.", "green"))
    print(f"Where no rule matches: {rest}.")
