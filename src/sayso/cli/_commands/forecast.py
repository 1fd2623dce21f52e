"""The command `hook forecast`: how often Sayso would have asked in past chats."""

import sys
from argparse import Namespace
from pathlib import Path

from sayso._coding_agents.forecast import Forecast, Replay, read_calls, transcripts_of_project
from sayso._core.errors import NotFound
from sayso._policy.file.parsing import parse_policy
from sayso._policy.file.source import PolicySource
from sayso._policy.file.starter import starter_policy
from sayso._policy.matching.workspace import own_files
from sayso._system.settings import default_url
from sayso._system.terminal import visible
from sayso.cli._display.output import count, paint, print_json
from sayso.cli._display.progress import Progress
from sayso.cli._display.prompts import confirm
from sayso.cli.command import Flag, command

_MOST_SKIPPED_SHOWN = 5


@command(
    "hook forecast",
    "show how often Sayso would have asked in Claude Code's past chats",
    Flag(
        "transcripts",
        nargs="*",
        metavar="TRANSCRIPT",
        help="a .jsonl file, or a folder of them (default: this project's)",
    ),
    Flag("--policy", metavar="FILE", help="default: $SAYSO_POLICY, your own, or else the starter"),
    url=False,
)
def forecast(options: Namespace) -> None:
    given = [file for name in options.transcripts for file in _files_at(Path(name))]
    if not (files := given if options.transcripts else transcripts_of_project()):
        where = "there" if options.transcripts else "for this project"
        raise NotFound(f"There are no transcripts of Claude Code {where}. Name a .jsonl file.")
    source = PolicySource(options.policy)
    found = _replay(files, source.current().text or starter_policy(), source.path)
    if options.json:
        print_json(found)
    else:
        _show(found)


def offer_forecast(policy_text: str, policy_file: Path, *, may_ask: bool) -> None:
    """Offer a forecast for a policy that is about to be installed, if there are transcripts."""
    if not (files := transcripts_of_project()):
        return
    if not (may_ask and sys.stdin.isatty()):
        print("To see how often Sayso would have asked in this project: sayso hook forecast\n")
    elif confirm("First see how often Sayso would have asked in this project's past chats?"):
        _show(_replay(files, policy_text, policy_file))
        print()


def _files_at(path: Path) -> list[Path]:
    return sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]


def _replay(files: list[Path], policy_text: str, policy_file: Path) -> Forecast:
    policy = parse_policy(policy_text, str(policy_file))
    skipped: list[str] = []
    with Progress("Reading", len(files)) as bar:
        calls = read_calls(bar.track(files), skipped)
    replay = Replay(policy, own_files(default_url(), policy_file))
    with Progress("Judging", len(calls)) as bar:
        for call in bar.track(calls):
            replay.judge(call)
    if skipped:
        print(f"Skipped {count(len(skipped), 'line')} that could not be read:", file=sys.stderr)
        for problem in skipped[:_MOST_SKIPPED_SHOWN]:
            print(f"  {visible(problem)}", file=sys.stderr)
    return replay.forecast(skipped)


def _show(found: Forecast) -> None:
    if not found.calls:
        print("These transcripts hold no tool calls.")
        return
    calls, chats = count(found.calls, "call"), count(found.chats, "chat")
    share = f"{found.asked:,} of {calls} ({found.asked / found.calls:.1%})"
    print(paint(f"Sayso would have asked about {share}, in {chats}.", "bold"))
    print(f'This assumes that you answer "always" to the {count(found.always, "prompt")} with it.')
    if found.denied:
        print(f"It would have denied {count(found.denied, 'call')}.")
    lists = {'Passing after one "always"': found.kinds, "Asking each time": found.reasons}
    for title, counted in lists.items():
        if counted:
            print(f"\n{paint(title, 'dim')}")
        for text, number in counted.items():
            print(f"{number:7,}  {visible(text)}")
