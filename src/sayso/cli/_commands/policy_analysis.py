"""The commands that read past calls: policy replay, policy shadow, policy suggest and insights."""

from argparse import Namespace
from math import ceil

from sayso import policy as tools
from sayso._connect import existing_url, is_server
from sayso._contract.ledger import Ledger
from sayso._core.durations import roughly
from sayso._policy.analysis import replay as replaying
from sayso._policy.analysis import suggest as suggesting
from sayso._policy.analysis.insights import Answers
from sayso._policy.file.source import required_policy
from sayso._system.terminal import SHORT_ID, visible
from sayso.cli._display.output import clock, count, paint, print_json, print_table
from sayso.cli._display.progress import Progress
from sayso.cli.command import TENANT, Flag, command, number, time_span
from sayso.cli.ledger import ledger_command, open_ledger

from .policy import POLICY_IN_FORCE

_BAR = 40
_SINCE = time_span("--since", "such as 30d (default: all)")
_LIMIT = number("-n", "--limit", default=20, help="calls to name (default: 20)")


@command(
    "policy replay",
    "list what a draft would have changed",
    Flag("file", help="the draft"),
    TENANT,
    _SINCE,
    _LIMIT,
)
def replay(options: Namespace) -> int:
    draft = required_policy(options.file)
    with open_ledger(options) as ledger:
        history = ledger.audit.history(options.since)
        with Progress("Replaying", len(history)) as bar:
            result = replaying.replay(draft, bar.track(history), options.limit)
    return _report(result, options)


@ledger_command("policy shadow", "list what the draft in shadow would change", _SINCE, _LIMIT)
def shadow(ledger: Ledger, options: Namespace) -> int:
    history = ledger.audit.history(options.since)
    with Progress("Reading", len(history)) as bar:
        result = replaying.shadowed(bar.track(history), options.limit)
    if not (result.calls or result.skipped or options.json):
        print('No draft has run in shadow. Put shadow = "draft.toml" at the top of your policy.')
        return 0
    return _report(result, options)


def _report(result: replaying.Replay, options: Namespace) -> int:
    """Print a replay. The status is 1 if a refused call would pass, so CI can stop such a draft."""
    if options.json:
        print_json(result)
        return int(result.slipped_count > 0)
    if result.slipped_count:
        many = count(result.slipped_count, "call")
        print(paint(f"{many} that a person denied or edited would now pass:", "red"))
        _print_differences(result.slipped, result.slipped_count)
    else:
        print(paint("No call that a person denied or edited would now pass.", "green"))
    for shift in result.shifts:
        print()
        print(paint(f"{shift.was} -> {shift.would}: {count(shift.calls, 'call')}", "bold"))
        key = (shift.was, shift.would)
        shown = [each for each in result.changed if (each.was, each.would) == key]
        _print_differences(shown, len(shown))
    print(
        f"\nOf {count(result.calls, 'call')}: {count(result.prompts_saved, 'prompt')} saved, "
        f"{result.prompts_added:,} added."
    )
    if result.skipped:
        print(
            f"Skipped: {result.skipped:,} (erased, refused by their tool, or the draft was broken)."
        )
    return int(result.slipped_count > 0)


def _print_differences(differences: list[replaying.Difference], total: int) -> None:
    if differences:
        rows = [
            (d.call_id[:SHORT_ID], clock(d.created_at), d.fate, d.summary, d.reason)
            for d in differences
        ]
        print_table("ID  WHEN  THEN  CALL  NOW", rows)
    if total > len(differences):
        print(f"and {total - len(differences):,} more: raise --limit.")


@ledger_command(
    "policy suggest",
    "propose rules from past decisions",
    number("--least", default=10, help="approvals behind a rule (default: 10)"),
    POLICY_IN_FORCE,
)
def suggest(ledger: Ledger, options: Namespace) -> None:
    policy = required_policy(options.policy) if options.policy else ledger.audit.policy()
    history = ledger.audit.history()
    with Progress("Learning", 2 * len(history)) as bar:
        found = suggesting.suggest(policy, lambda: bar.track(history), options.least)
    if options.json:
        print_json(found)
        return
    if not found:
        print(
            f"# Nothing to suggest: no kind of call has {options.least} approvals and no refusal."
        )
        return
    print("# Nothing was changed. Copy what you agree with into a draft, and replay it.")
    file = options.policy or ledger.policy_source.path
    place = (
        "the server's policy file"
        if is_server(existing_url(options.url)) and not options.policy
        else file
    )
    print(visible(f"# To put a rule in force, add it to the end of {place}. No restart is needed."))
    for each in found:
        print()
        left_open = f" It allows any {', '.join(each.open)}." if each.open else ""
        saved = count(each.prompts_saved, "prompt")
        print(paint(f"# Would have saved {saved}.{left_open}", "green"))
        print(*map(visible, each.rule.split("\n")), sep="\n")


@command(
    "insights",
    "count prompts and answers, by day, tool and rule",
    number("--days", default=30, help="default: 30"),
    TENANT,
)
def insights(options: Namespace) -> None:
    found = tools.insights(days=options.days, tenant=options.tenant, url=options.url)
    if options.json:
        print_json(found)
        return
    overall, wait = found.overall, found.median_seconds_to_decide
    print(
        f"In {count(options.days, 'day')}: {count(found.calls, 'call')}, "
        f"{count(overall.prompts, 'prompt')}, {found.granted:,} answered by grants."
    )
    if not overall.prompts:
        return
    if wait is not None:
        print(f"{overall.approval_rate:.0%} approved as asked. Median wait: {roughly(wait)}.")
    most = max(day.prompts for day in found.days)
    print()
    days = [day for day in found.days if day.prompts]
    bars = [(str(d.day), f"{d.prompts:,}", "#" * ceil(_BAR * d.prompts / most)) for d in days]
    print_table("DAY  PROMPTS  ", bars)
    for title, rows in (("TOOL", found.tools), ("RULE", found.rules)):
        print()
        print_table(f"{title}  PROMPTS  EDITED  DENIED  APPROVED", list(map(_row, rows)))


def _row(answers: Answers) -> list[str]:
    rate = "-" if answers.approval_rate is None else f"{answers.approval_rate:.0%}"
    counts = (answers.prompts, answers.edited, answers.denied)
    return [answers.name, *(f"{n:,}" for n in counts), rate]
