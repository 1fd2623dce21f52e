"""`sayso policy`, with its subcommands starter, upgrade, check, test and explain."""

from argparse import Namespace

from sayso._coding_agents.install.files import replacing
from sayso._connect import existing_url, is_server, ledger_url
from sayso._core.errors import InvalidInput, NotFound
from sayso._core.values import parse
from sayso._ledger.local import LocalLedger
from sayso._policy.analysis import explain as explaining
from sayso._policy.analysis.past_calls import as_proposed
from sayso._policy.examples import proposal_of, read_trial
from sayso._policy.file.source import PolicySource, misplaced_paths, required_policy
from sayso._policy.file.starter import starter_policy, upgrade
from sayso._policy.matching.workspace import own_files
from sayso._policy.policy import Policy
from sayso._system.terminal import visible
from sayso.cli._display.file_changes import YES_OR_DRY_RUN, offer
from sayso.cli._display.output import count, paint, print_json, print_table
from sayso.cli.command import Flag, command, group
from sayso.cli.ledger import find_call_id, open_ledger

_EFFECT_STYLES = {"allow": "green", "ask": "yellow", "deny": "red"}
_FILE = Flag("file", nargs="?", help="default: $SAYSO_POLICY, else your own")
_CALL_FIELDS = ("server", "agent", "tenant", "user", "chat")
POLICY_IN_FORCE = Flag("--policy", metavar="FILE", help="default: the one in force")

group("policy", "check, explain, test, replay and improve a policy")


@command(
    "policy starter",
    "print a first policy for coding agents and file servers",
    url=False,
    json=False,
)
def starter(_: Namespace) -> None:
    print(starter_policy(), end="")


@command(
    "policy upgrade",
    "swap an older starter's rules for today's, and keep your own",
    _FILE,
    YES_OR_DRY_RUN,
    url=False,
    json=False,
)
def upgrade_policy(options: Namespace) -> int:
    source = PolicySource(options.file, quiet=True)
    before = required_policy(source.path, quiet=True).text
    after, notes = upgrade(before)
    change = replacing(source.path, before, after)
    return offer([change], notes, ["It applies to the next call."], options)


@command("policy check", "find the mistakes in a policy file", _FILE)
def check(options: Namespace) -> int:
    """Check a policy. The exit status is 1 if a rule would not do what it seems to say."""
    policy = required_policy(options.file, quiet=True)
    flaws, warnings = policy.flaws(), [*misplaced_paths(policy), *_shortfalls(options, policy)]
    if options.json:
        rules = [{"name": r.name, "effect": r.effect, "line": r.line} for r in policy.rules]
        summary = {"version": policy.version, "default": policy.default, "rules": rules}
        print_json(summary | {"problems": flaws, "warnings": warnings})
        return int(bool(flaws))
    if policy.rules:
        rows = [
            (str(rule.line), rule.effect, rule.name, ", ".join(rule.selectors.get("tool", "*")))
            for rule in policy.rules
        ]
        print_table("LINE  EFFECT  RULE  TOOLS", rows)
    rest = policy.default or "ask, unless the tool says it needs no approval"
    summary_line = f"{count(len(policy.rules), 'rule')}, version {policy.version}."
    for flaw in flaws:
        print(paint(flaw, "red"))
    if flaws:
        print(paint(f"{count(len(flaws), 'problem')} in {summary_line}", "red"))
    else:
        print(paint(f"OK: {summary_line}", "green"))
    print(f"Where no rule matches: {rest}.")
    for warning in warnings:
        print(paint(warning, "yellow"))
    return int(bool(flaws))


def _shortfalls(options: Namespace, policy: Policy) -> list[str]:
    """Warnings about rules that the people in a local ledger could never satisfy."""
    names_people = any(rule.deciders.requirement for rule in policy.rules)
    if not names_people or is_server(ledger_url(options.url)):
        return []
    try:
        existing_url(options.url)
    except NotFound:
        return []
    with open_ledger(options) as ledger:
        assert isinstance(ledger, LocalLedger)
        return ledger.people.rules_they_cannot_meet(policy)


@command("policy test", "try the examples in a policy file", _FILE)
def test(options: Namespace) -> int:
    policy = required_policy(options.file)
    if not policy.examples:
        raise InvalidInput(
            "This policy has no examples. Add an [[example]] with tool, args and expect."
        )
    checks = explaining.run_examples(policy, own_files(ledger_url(options.url), options.file))
    failed = [each for each in checks if not each.passed]
    if options.json:
        print_json(checks)
    else:
        for each in failed:
            print(paint(f"line {each.line}, {each.example}: expected {each.expected}", "red"))
            print(visible(f"  but got {each.got}"))
        print(f"{len(checks) - len(failed)} of {count(len(checks), 'example')} passed.")
    return 1 if failed else 0


@command(
    "policy explain",
    "say which rules decide a call, and why",
    Flag("tool", nargs="?", help="the tool's name"),
    Flag("args", nargs="?", default="{}", help="its arguments, as JSON"),
    Flag("--call", metavar="ID", help="a past call or request, in place of a tool"),
    *(Flag(f"--{name}", help=f"the call's {name}") for name in _CALL_FIELDS),
    Flag("--context", default="{}", metavar="JSON", help="the call's context"),
    POLICY_IN_FORCE,
)
def explain(options: Namespace) -> None:
    if (options.tool is None) == (options.call is None):
        raise InvalidInput(
            """Name a tool, as in: sayso policy explain pay '{"amount": 5}'. Or use --call ID."""
        )
    explanation = _explanation(options)
    if options.json:
        print_json(explanation)
        return
    print(paint(f"{explanation.effect}: {explanation.reason}", _EFFECT_STYLES[explanation.effect]))
    if explanation.needs:
        print(visible(f"It needs {explanation.needs}."))
    if explanation.findings:
        print()
        rows = [(str(f.line), f.effect, f.rule, f.outcome, f.why) for f in explanation.findings]
        print_table("LINE  EFFECT  RULE  OUTCOME  WHY", rows)
    if explanation.other_rules:
        print(paint(f"Rules for other tools: {explanation.other_rules:,}.", "dim"))


def _explanation(options: Namespace) -> explaining.Explanation:
    url = ledger_url(options.url)
    if options.policy or not is_server(url):
        policy = PolicySource(options.policy).current()
    else:
        with open_ledger(options) as ledger:
            policy = ledger.audit.policy()
    if options.call:
        with open_ledger(options) as ledger:
            call = ledger.calls.get(find_call_id(ledger, options.call))
        return explaining.explain(policy, call, as_proposed(call))
    given = {name: value for name in _CALL_FIELDS if (value := getattr(options, name))}
    args, context = parse(options.args, "args"), parse(options.context, "context")
    trial = read_trial(tool=options.tool, args=args, context=context, **given)
    proposal = proposal_of(trial, own_files(url, options.policy))
    return explaining.explain(policy, proposal, proposal.review)
