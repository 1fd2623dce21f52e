"""`sayso pause`, and its subcommands list and lift."""

import shlex
from argparse import Namespace

from sayso._contract.ledger import Ledger
from sayso._core.model.call import Pause
from sayso._core.rules.pauses import describe_pause
from sayso.cli._display.output import paint, report
from sayso.cli.command import BY, REASON, Flag
from sayso.cli.ledger import ledger_command

_SCOPE = (
    Flag("--agent", metavar="GLOB", help="only this agent"),
    Flag("--tool", metavar="GLOB", help="only this tool"),
)


@ledger_command("pause", "keep calls from starting, approved ones too", REASON, *_SCOPE, BY)
def pause(ledger: Ledger, options: Namespace) -> None:
    made = ledger.pauses.begin(options.agent, options.tool, options.by, options.reason)
    paused = f"Paused {describe_pause(made)}. Calls that have started go on."
    report(options, made, paused, f"To lift it: {lift_command(made)}")


@ledger_command("pause list", "list the pauses in force")
def list_pauses(ledger: Ledger, options: Namespace) -> None:
    pauses = ledger.pauses.list()
    if pauses and not options.json:
        print_pauses(pauses)
    else:
        report(options, pauses, "Nothing is paused.")


@ledger_command(
    "pause lift",
    "lift a pause",
    Flag("--made-by", metavar="NAME", help="whose pause (default: your own)"),
    *_SCOPE,
    BY,
)
def lift(ledger: Ledger, options: Namespace) -> None:
    lifted = ledger.pauses.lift(options.agent, options.tool, options.by, options.made_by)
    report(options, lifted, f"Lifted the pause on {describe_pause(lifted)}.")
    if not options.json and (others := ledger.pauses.list()):
        print("Still paused:")
        print_pauses(others)


def print_pauses(pauses: list[Pause]) -> None:
    for each in pauses:
        why = f" ({each.reason})" if each.reason else ""
        command = lift_command(each, names_maker=len({pause.by for pause in pauses}) > 1)
        print(paint(f"{each.by} paused {describe_pause(each)}{why}: {command}", "yellow"))


def lift_command(pause: Pause, *, names_maker: bool = False) -> str:
    """The command that lifts a pause."""
    flags = [f"--{name}={value}" for name in ("agent", "tool") if (value := getattr(pause, name))]
    if names_maker:
        flags.append(f"--made-by={pause.by}")
    return shlex.join(["sayso", "pause", "lift", *flags])
