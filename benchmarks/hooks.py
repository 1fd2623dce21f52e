"""A hook's whole process under the starter policy, beside `python -c pass`.

Run: python benchmarks/hooks.py [--quick]
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import time

from report import Report

from sayso._coding_agents.install.launch import program
from sayso._policy.file.starter import starter_policy

ROUNDS = 10 if "--quick" in sys.argv else 100
BARE = "python -c pass"
CALLS = {
    "Read": {"file_path": "notes.txt"},
    "Bash": {"command": "cat notes.txt | wc -l"},
}


def hooks(folder, report):
    project, policy = folder / "project", folder / "policy.toml"
    project.mkdir()
    (project / "notes.txt").write_text("one\n")
    policy.write_text(starter_policy())
    hook = [*program(), "hook", "claude-code", "--wait", "0", "--policy", policy]
    hook += ["--url", f"sqlite:///{folder}/ledger.db"]
    environment = os.environ | {"CLAUDE_PROJECT_DIR": str(project)}
    samples = {}

    def measure(name, command, body=None):
        cpu, start = _children_cpu(), time.perf_counter()
        done = subprocess.run(
            command,
            input=json.dumps(body).encode(),
            stdout=subprocess.PIPE,
            cwd=project,
            env=environment,
            check=True,
        )
        samples.setdefault(name, []).append((time.perf_counter() - start, _children_cpu() - cpu))
        return done.stdout

    for number in range(ROUNDS + 1):
        if number == 1:
            samples.clear()  # the first round made the ledger
        for tool, given in CALLS.items():
            body = {"session_id": "s", "cwd": str(project), "tool_use_id": f"{tool}{number}"}
            body |= {"tool_name": tool, "tool_input": given}
            measure(BARE, [sys.executable, "-c", "pass"])
            answer = measure(f"before {tool}", hook, body | {"hook_event_name": "PreToolUse"})
            assert json.loads(answer)["hookSpecificOutput"]["permissionDecision"] == "allow", answer
            answer = measure(f"after {tool}", hook, body | {"hook_event_name": "PostToolUse"})
            assert json.loads(answer) == {}, answer

    medians = {
        name: [1000 * statistics.median(column) for column in zip(*each, strict=True)]
        for name, each in samples.items()
    }
    bare, bare_cpu = medians[BARE]
    report.table(
        ("Process", "Median, ms", "Times bare", "CPU, ms", "CPU, times bare"),
        [(name, wall, wall / bare, cpu, cpu / bare_cpu) for name, (wall, cpu) in medians.items()],
    )
    for name, (wall, _) in medians.items():
        if name != BARE:
            report.target(f"The hook {name}, times {BARE}", wall / bare, 8)


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    sys.argv = [word for word in sys.argv if word != "--quick"]
    Report.run([hooks])
