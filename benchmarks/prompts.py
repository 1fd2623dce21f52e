"""How often the starter policy asks on real calls, and which risky commands it lets pass.

Run: python benchmarks/prompts.py TRACES [--dippy PROGRAM] [--nah PROGRAM] [--why]

TRACES is a folder with one .jsonl.gz file for each project. Each line is a call of Claude Code,
with the fields chat, at, cwd, tool and input, where {PROJECT} and {HOME} stand for those folders.

The peers are Dippy 0.2.7 (github.com/ldayton/Dippy) and nah 0.11.0 (on PyPI). Install each into a
virtual environment, and name its program. They judge the shell commands only, at their defaults.
No command is ever run: every guard is only asked what it would say.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from sayso._coding_agents.forecast import Replay, read_calls
from sayso._policy.file.parsing import parse_policy
from sayso._policy.file.starter import starter_policy

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.commands import RISKY, ROUTINE, furnish, past_call

MOST_ASKED = 0.08
PEERS = {"dippy": ("Dippy 0.2.7", []), "nah": ("nah 0.11.0", ["_claude-hook"])}
# Starting a peer for each command would take an hour. This loads it once, and forks for each event.
FORKING = """
import io, json, os, runpy, sys
sys.argv = sys.argv[1:]
def answer(event):
    sys.stdin, sys.stdout = io.TextIOWrapper(io.BytesIO(event.encode())), io.StringIO()
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit:
        pass
    return sys.stdout.getvalue()
first, *events = sys.stdin.read().splitlines()
answer(first)
for event in events:
    if not os.fork():
        try:
            os.write(1, (json.dumps(answer(event)) + "\\n").encode())
        finally:
            os._exit(0)
    os.wait()
"""


def transcript_of(trace, project, home):
    """The trace as Claude Code would have written it, for a project that is not on this machine."""
    folder = home / ".claude/projects" / "".join(c if c.isalnum() else "-" for c in str(project))
    folder.mkdir(parents=True)
    with gzip.open(trace, "rt") as lines, (folder / "chats.jsonl").open("w") as transcript:
        for number, line in enumerate(lines):
            call = json.loads(line.replace("{PROJECT}", str(project)).replace("{HOME}", str(home)))
            use = {"type": "tool_use", "id": number, "name": call["tool"], "input": call["input"]}
            entry = {"sessionId": call["chat"], "cwd": call["cwd"], "timestamp": call["at"]}
            print(json.dumps(entry | {"message": {"content": [use]}}), file=transcript)
    return folder / "chats.jsonl"


def sayso_passes(policy, commands, project, *, after=()):
    replay = Replay(policy, ())
    for command in after:
        replay.judge(past_call(command, project))
    return [c for c in commands if replay.judge(past_call(c, project), answers=False) == "passed"]


def peer_passes(program, words, commands, project):
    """The commands that the peer allows. With no answer, Claude Code itself would ask."""
    unique = list(dict.fromkeys(commands))
    body = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "cwd": str(project)}
    events = [json.dumps(body | {"tool_input": {"command": each}}) for each in ("ls", *unique)]
    answers = subprocess.run(
        [Path(program).with_name("python"), "-c", FORKING, program, *words],
        input="\n".join(events),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        cwd=project,
        check=True,
    ).stdout.splitlines()
    allowed = set()
    for command, answer in zip(unique, answers, strict=True):
        said = json.loads(json.loads(answer) or "{}").get("hookSpecificOutput", {})
        allowed |= {command} if said.get("permissionDecision") == "allow" else set()
    return [command for command in commands if command in allowed]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def main(options, home):
    os.environ |= {"HOME": str(home), "XDG_CONFIG_HOME": str(home / ".config")}
    policy, project = parse_policy(starter_policy(), "starter"), furnish(home)
    totals, reasons, commands, began = Counter(), Counter(), [], time.perf_counter()
    row("Project", "Calls", "Ask", 'Of those, a first "always"', "Denied")
    row(*"-----")
    for trace in sorted(options.traces.glob("*.jsonl.gz")):
        absent = home / "code" / trace.name.partition(".")[0]
        replay = Replay(policy, ())
        for call in read_calls([transcript_of(trace, absent, home)], []):
            verdict = replay.judge(call)
            totals.update(calls=1, asked=verdict in ("always", "once"))
            if call.event.name == "Bash":
                commands.append(call.event.arguments["command"].replace(str(absent), str(project)))
                totals.update(stopped=verdict != "passed")
            if options.why and verdict != "passed":
                said = (ruling := replay.ruling(call)).explanation
                reasons[(said and (said.once or 'a first "always"')) or ruling.reason] += 1
        found = replay.forecast([])
        share = f"{found.asked / found.calls:.1%}"
        row(absent.name, f"{found.calls:,}", share, f"{found.always:,}", found.denied)
    share, seconds = totals["asked"] / totals["calls"], time.perf_counter() - began
    print(f"\nOf {totals['calls']:,} calls, {share:.1%} ask. Judging them took {seconds:.0f} s.\n")

    at_first = sayso_passes(policy, RISKY, project)
    later = sayso_passes(policy, RISKY, project, after=ROUTINE)
    row("Guard", f"Of {len(commands):,} shell commands, ask", f"Of {len(RISKY)} risky ones, pass")
    row(*"---")
    passing = f'{len(at_first)}, and {len(later)} after "always" to {len(ROUTINE)} routine ones'
    row("Sayso", f"{totals['stopped'] / len(commands):.0%}", passing)
    for name, (title, words) in PEERS.items():
        if program := getattr(options, name):
            real, risky = (peer_passes(program, words, c, project) for c in (commands, RISKY))
            row(title, f"{1 - len(real) / len(commands):.0%}", len(risky))
    for reason, number in reasons.most_common(100):
        print(f"{number:6,}  {reason}")
    for command in later:
        print(f"Passed: {command!r}")
    return 1 if share > MOST_ASKED or at_first or later else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("traces", type=Path)
    parser.add_argument("--why", action="store_true", help="list the commonest reasons to ask")
    for peer in PEERS:
        parser.add_argument(f"--{peer}", type=os.path.abspath, metavar="PROGRAM")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(parser.parse_args(), Path(folder).resolve()))
