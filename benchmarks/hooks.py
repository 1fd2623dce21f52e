"""All that Claude Code waits for around one allowed call, beside nah's hook and `python -c pass`.

Run: python benchmarks/hooks.py [--quick]

The hooks are the entries that `sayso hook install` writes, under the starter policy.
"""

import json
import os
import shlex
import statistics
import subprocess
import sys
import time
from contextlib import closing

from report import Report

from sayso._coding_agents.install.launch import program
from sayso._connect import connect

ROUNDS = 10 if "--quick" in sys.argv else 100
BARE, NAH = "python -c pass", "nah 0.11.0, before Bash"
CALLS = {
    "Read": {"file_path": "notes.txt"},
    "Bash": {"command": "cat notes.txt | wc -l"},
}


def hooks(folder, report):
    project, url = folder / "project", f"sqlite:///{folder}/ledger.db"
    project.mkdir()
    (project / "notes.txt").write_text("one\n")
    nah = _install_nah(folder / "nah")
    homes = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(folder))
    environment = os.environ | homes | {"CLAUDE_PROJECT_DIR": str(project)}
    samples = {}

    def run(command, body=None):
        given = json.dumps(body).encode()
        options = {"cwd": project, "env": environment, "shell": True, "check": True}
        return subprocess.run(command, input=given, capture_output=True, **options).stdout

    def measure(name, command, body=None):
        start = time.perf_counter()
        answer = run(command, body)
        samples.setdefault(name, []).append(time.perf_counter() - start)
        return answer

    run(shlex.join([*program(), "hook", "install", "claude-code", "--url", url, "--yes"]))
    installed = json.loads((folder / ".claude/settings.json").read_text())["hooks"]
    before, after = (installed[f"{when}ToolUse"][0]["hooks"][0] for when in ("Pre", "Post"))
    with closing(connect(url, judges=False)) as ledger:
        for number in range(ROUNDS + 1):
            if number == 1:
                samples.clear()  # the first round warms the caches
            for tool, given in CALLS.items():
                body = {"session_id": "s", "cwd": str(project), "tool_use_id": f"{tool}{number}"}
                body |= {"tool_name": tool, "tool_input": given, "hook_event_name": "PreToolUse"}
                measure(BARE, shlex.join([sys.executable, "-c", "pass"]))
                if tool == "Bash":
                    assert b'"allow"' in measure(NAH, nah, body)
                assert b'"allow"' in measure(f"before {tool}", before["command"], body)
                body["hook_event_name"] = "PostToolUse"
                assert json.loads(measure(f"after {tool}", after["command"], body)) == {}
                while ledger.calls.list(state="forwarded"):
                    time.sleep(0.02)
                time.sleep(0.05)  # for the hook's process to end, as it would in a model's turn

    ms = {name: 1000 * statistics.median(each) for name, each in samples.items()}
    report.table(
        ("Process", "Median, ms", "Times bare"),
        [(name, each, each / ms[BARE]) for name, each in ms.items()],
    )
    for tool in CALLS:
        report.target(f"The hook before {tool} / {BARE}", ms[f"before {tool}"] / ms[BARE], 8)
    both = ms["before Bash"] + ms["after Bash"]
    report.target("Both hooks around a command / nah's hook", both / ms[NAH], 1)


def _install_nah(folder):
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, folder], check=True)
    install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", folder, "nah==0.11.0"]
    subprocess.run(install, check=True)
    return shlex.join([str(folder / "bin/nah"), "_claude-hook"])


if __name__ == "__main__":
    sys.argv = [word for word in sys.argv if word != "--quick"]
    Report.run([hooks])
