"""Working with a policy file."""

from . import AddCommand, count, life

_FILE = "default: $SAYSO_POLICY, else your own"


def declare(add: AddCommand) -> None:
    add("policy", "", "check, explain, test, replay and improve a policy")
    starter = "print a first policy for coding agents and file servers"
    add("policy starter", "policy:starter", starter, ledger=False, json=False)
    check = add("policy check", "policy:check", "find the mistakes in a policy file")
    test = add("policy test", "policy:test", "try the examples in a policy file")
    for command in (check, test):
        command.add_argument("file", nargs="?", help=_FILE)

    explain = add("policy explain", "policy:explain", "say which rules decide a call, and why")
    explain.add_argument("tool", nargs="?", help="the tool's name")
    explain.add_argument("args", nargs="?", default="{}", help="its arguments, as JSON")
    explain.add_argument("--call", metavar="ID", help="a past call or request, in place of a tool")
    for name in ("server", "agent", "user", "chat"):
        explain.add_argument(f"--{name}", help=f"the call's {name}")

    replay = add("policy replay", "policy_analysis:replay", "list what a draft would have changed")
    replay.add_argument("file", help="the draft")
    shadow = add(
        "policy shadow", "policy_analysis:shadow", "list what the draft in shadow would change"
    )
    for command in (replay, shadow):
        command.add_argument(
            "--since", type=life, metavar="TIME", help="such as 30d (default: all)"
        )
        command.add_argument(
            "-n", "--limit", type=count, default=20, metavar="N", help="calls to name (default: 20)"
        )
    suggest = add("policy suggest", "policy_analysis:suggest", "propose rules from past decisions")
    suggest.add_argument(
        "--least", type=count, default=10, metavar="N", help="approvals behind a rule (default: 10)"
    )
    for command in (explain, suggest):
        command.add_argument("--policy", metavar="FILE", help="default: the one in force")

    insights = add(
        "insights", "policy_analysis:insights", "count prompts and answers, by day, tool and rule"
    )
    insights.add_argument("--days", type=count, default=30, metavar="N", help="default: 30")
