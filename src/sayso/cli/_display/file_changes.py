"""Showing changes to settings files as diffs, and asking before they are made."""

import itertools
import sys
from argparse import Namespace

from sayso._coding_agents.install.files import FileChange
from sayso._coding_agents.install.own_rules import Translation
from sayso.cli.command import OneOf, switch

from .output import paint
from .prompts import confirm

_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}

YES_OR_DRY_RUN = OneOf(
    switch("-y", "--yes", help="make the change unasked"),
    switch("--dry-run", help="only show the change"),
)


def offer(
    changes: list[FileChange], notes: list[str], afterwards: list[str], options: Namespace
) -> int:
    """Show the changes, and make them if the user agrees. Returns the exit status."""
    due = [change for change in changes if change.after != change.before]
    for change in changes:
        for line in change.diff():
            print(paint(line.expandtabs(4), _DIFF_STYLES.get(line[0])))
        print("" if change in due else paint(f"{change.path} needs no change.", None))
    for note in notes:
        print(paint(note, "yellow"))
    if not due or options.dry_run:
        return 0
    if not (options.yes or _confirmed()):
        return 1
    for change in due:
        change.check()
    for change in due:
        backup = change.apply()
        verb = (
            "Changed" if change.before and change.after else "Wrote" if change.after else "Removed"
        )
        print(paint(f"{verb} {change.path}{f' (backup: {backup})' if backup else ''}", None))
    print(*afterwards, sep="\n")
    return 0


def print_translations(translations: list[Translation]) -> None:
    """Each of an agent's own rules, with Sayso's rule for it or the reason that there is none."""
    for file, group in itertools.groupby(translations, key=lambda each: each.file):
        print(paint(f"The agent's own rules in {file}:", "bold"))
        for each in group:
            print(paint(f"  {each.source}", None))
            keys = [line for line in each.rule.split("\n")[1:] if not line.startswith("name =")]
            if each.rule:
                print(paint(f"    becomes {', '.join(keys)}", "green"))
            else:
                print(paint(f"    is left out: {each.problem}.", "yellow"))
        print()


def _confirmed() -> bool:
    if not sys.stdin.isatty():
        print("Nothing was changed. To make this change, add --yes.")
        return False
    if confirm("Make this change?"):
        return True
    print("Nothing was changed.")
    return False
