"""`sayso hook install` and `sayso mcp install`, and then the real programs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.coding_agents import real_hosts
from tests.mcp.support import official
from tests.support import eventually, in_background

PATCH = "*** Begin Patch\n*** Update File: notes.txt\n@@\n-one\n+two\n*** End Patch\n"


@pytest.fixture
def answering(ledger):
    """Run a host, and give each of its requests the next answer."""

    def answering(answers, host, *arguments):
        running = in_background(host, *arguments)
        for answer in answers:
            eventually(lambda: running.done() or ledger.pending(), timeout=120)
            assert not running.done(), running.result()
            answer(ledger.pending()[0])
        return running.result()

    return answering


@pytest.fixture
def day_s_work(ledger, answering, history, project):
    """The same story for each host: a read, an edited command, a denial, and self-approval."""

    def day_s_work(run, shell, *, last=()):
        commands = ("cat notes.txt", "touch asked", "touch denied", "sayso approve 1")
        answers = [
            lambda request: ledger.approve(request, args={"command": "touch edited"}),
            lambda request: ledger.deny(request, reason="Not on a Friday"),
            *[ledger.approve] * len(last),
        ]
        heard = answering(answers, run, [*map(shell, commands), *last])
        assert sorted(path.name for path in project.glob("*ed")) == ["edited"]
        expected = ["succeeded", "succeeded", "denied", "blocked", *["succeeded"] * len(last)]
        assert [call.state for call in history()] == expected
        for told in ("A person changed the arguments", "Not on a Friday", "the policy forbids it"):
            assert told in heard
        assert (project / "notes.txt").read_text() == "two\n"
        assert not ledger.verify().problems

    return day_s_work


def bash(text):
    return "Bash", {"command": text}


def test_claude_code(command, day_s_work, home, project):
    command("hook", "install", "claude-code", "--yes")
    edit = {"file_path": "notes.txt", "old_string": "one", "new_string": "two"}
    day_s_work(
        lambda script: real_hosts.claude_code(script, home, project, "--permission-mode=default"),
        bash,
        last=[("Edit", edit)],
    )


def test_codex(command, day_s_work, programs, home, project):
    command("hook", "install", "codex", "--yes")
    day_s_work(
        lambda script: real_hosts.codex(
            programs / "codex", script, home, project, "--sandbox=danger-full-access"
        ),
        lambda text: ("exec_command", {"cmd": text, "login": False}),
        last=[("apply_patch", PATCH)],
    )


def test_gemini(command, day_s_work, programs, home, project):
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(real_hosts.GEMINI_SETTINGS))
    command("hook", "install", "--yes")
    day_s_work(
        lambda script: real_hosts.gemini(programs / "gemini", script, home, project, "--yolo"),
        lambda text: ("run_shell_command", {"command": text}),
        last=[("write_file", {"file_path": "notes.txt", "content": "two\n"})],
    )


def lower_bash(text):
    return "bash", {"command": text, "description": "A step"}


def test_copilot(command, day_s_work, history, programs, home, project):
    command("hook", "install", "copilot", "--yes")
    edit = {"path": str(project / "notes.txt"), "old_str": "one", "new_str": "two"}
    day_s_work(
        lambda script: real_hosts.copilot(
            programs / "copilot", script, home, project, "--allow-all-tools"
        ),
        lower_bash,
        last=[("edit", edit)],
    )
    command("undo", history()[-1].id, "--yes")
    assert (project / "notes.txt").read_text() == "one\n"


def test_opencode(command, day_s_work, history, programs, home, project):
    command("hook", "install", "opencode", "--yes")
    edit = {"filePath": str(project / "notes.txt"), "oldString": "one", "newString": "two"}
    day_s_work(
        lambda script: real_hosts.opencode(programs, script, home, project),
        lower_bash,
        last=[("edit", edit)],
    )
    command("undo", history()[-1].id, "--yes")
    assert (project / "notes.txt").read_text() == "one\n"


@pytest.fixture
def other_tools(ledger, answering, history, project):
    """A read that fails, an edited call of an MCP server, and a patch."""

    def other_tools(run, agent, read, of_server, patch):
        server = ["node", official("server-filesystem"), str(project)]
        given = {"path": str(project / "asked")}
        script = [read, (of_server, given), ("apply_patch", patch)]
        answers = [
            lambda request: ledger.approve(request, args={"path": str(project / "edited")}),
            ledger.approve,
        ]
        heard = answering(answers, run, script, server)
        assert "A person changed the arguments" in heard
        assert [path.name for path in project.glob("*ed")] == ["edited"]
        assert (project / "notes.txt").read_text() == "two\n"
        eventually(lambda: all(call.state != "forwarded" for call in history()))
        assert [(call.agent, call.server, call.name, call.state) for call in history()] == [
            (agent, None, "Read", "failed"),
            (agent, "my.files", "create_directory", "succeeded"),
            (agent, None, "apply_patch", "succeeded"),
        ]

    return other_tools


def test_copilot_s_other_tools_ask_once_beside_claude_code_s_hooks(
    command, other_tools, programs, home, project
):
    command("hook", "install", "claude-code", "--project", "--yes")
    command("hook", "install", "copilot", "--yes")

    def run(script, server):
        entry = {"command": server[0], "args": server[1:], "tools": ["*"]}
        listed = json.dumps({"mcpServers": {"my.files": entry}})
        (home / ".copilot/mcp-config.json").write_text(listed)
        program = programs / "copilot"
        return real_hosts.copilot(
            program, script, home, project, "--allow-all-tools", model="gpt-5.4"
        )

    read = ("view", {"path": str(project / "missing.txt")})
    other_tools(run, "copilot", read, "my-files-create_directory", PATCH)


def test_opencode_s_other_tools(command, other_tools, programs, home, project):
    command("hook", "install", "opencode", "--yes")

    def run(script, server):
        servers = {"my.files": {"type": "local", "command": server}}
        return real_hosts.opencode(programs, script, home, project, model="gpt-5.4", mcp=servers)

    read = ("read", {"filePath": str(project / "missing.txt")})
    other_tools(run, "opencode", read, "my_files_create_directory", {"patchText": PATCH})


def test_claude_code_s_hooks_alone_gate_copilot_and_its_own_denials_hold(
    command, ledger, answering, history, programs, home, project
):
    command("hook", "install", "claude-code", "--project", "--yes")
    script = [lower_bash("touch approved"), lower_bash("mkdir refused")]
    flags = ("--allow-all-tools", "--deny-tool=shell(mkdir)")
    run = real_hosts.copilot
    answering([ledger.approve] * 2, run, programs / "copilot", script, home, project, *flags)
    assert [path.name for path in project.glob("*ed")] == ["approved"]
    assert [call.agent for call in history()] == ["copilot", "copilot"]


def test_opencode_runs_no_tool_once_sayso_is_gone(command, programs, home, project, monkeypatch):
    monkeypatch.setattr("sayso._coding_agents.install.hooks.program", lambda: ["/gone/sayso"])
    command("hook", "install", "opencode", "--yes")
    heard = real_hosts.opencode(programs, [lower_bash("touch ungated")], home, project)
    assert "Sayso's hook failed" in heard
    assert not (project / "ungated").exists()
    assert "/gone/sayso is gone" in command("doctor", status=1)


def test_claude_code_s_own_prompts(command, ledger, answering, history, home, project):
    command("hook", "install", "claude-code", "--prompts-only", "--yes")
    answers = [lambda request: ledger.approve(request, args={"command": "touch edited"})]
    script = [bash("cat notes.txt"), bash("touch asked")]
    answering(answers, real_hosts.claude_code, script, home, project, "--permission-mode=default")
    assert sorted(path.name for path in project.glob("*ed")) == ["edited"]
    assert [call.state for call in history()] == ["succeeded"]


def test_claude_code_behind_a_wrapped_server(command, ledger, answering, history, home, project):
    program = official("server-filesystem")
    entry = {"command": "node", "args": [str(program), str(project)]}
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": {"files": entry}}))
    command("mcp", "install", "--project", "--yes")
    script = [("mcp__files__write_file", {"path": str(project / "new.txt"), "content": "hello"})]
    flags = ("--mcp-config=.mcp.json", "--allowedTools=mcp__files", "--permission-mode=default")
    answering([ledger.approve], real_hosts.claude_code, script, home, project, *flags)
    assert (project / "new.txt").read_text() == "hello"
    [call] = history()
    assert (call.state, call.server, call.agent) == ("succeeded", "files", "claude-code")


def test_the_commands_in_a_claude_code_skill(command, ledger, answering, history, home, project):
    skill = project / ".claude/skills/tidy/SKILL.md"
    skill.parent.mkdir(parents=True)
    front = "---\nname: tidy\ndescription: Tidies\nallowed-tools: Bash(touch *)\n---\n"
    skill.write_text(f"{front}!`touch approved`\n\n!`touch denied`\n")
    command("hook", "install", "claude-code", "--yes")

    def answer(request):
        (ledger.deny if "denied" in request.summary else ledger.approve)(request)

    script = [("Skill", {"skill": "tidy"})]
    answering(
        [answer] * 3, real_hosts.claude_code, script, home, project, "--permission-mode=default"
    )
    assert [path.name for path in project.glob("*ed")] == ["approved"]
    assert sorted(call.state for call in history()) == ["denied", "succeeded", "succeeded"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("project/.claude/settings.local.json", '{"disableAllHooks": true}'),
        ("home/.claude/settings.json", '{\n  // mine\n  "cleanupPeriodDays": 9\n}'),
    ],
)
def test_install_knows_when_claude_code_runs_no_hook(command, home, project, tmp_path, file, text):
    (tmp_path / file).parent.mkdir()
    (tmp_path / file).write_text(text)
    printed = command("hook", "install", "claude-code", "--wait", "0", "--yes")
    flags = ("--allowedTools=Bash", "--permission-mode=default")
    real_hosts.claude_code([bash("touch ungated")], home, project, *flags)
    assert (project / "ungated").exists()
    assert "Nothing is gated" in printed


def test_claude_code_s_search_keeps_out_of_credentials(command, history, ledger, home, project):
    subprocess.run(["git", "init"], check=True, capture_output=True)
    (project / ".gitignore").write_text(".env\n")
    (project / ".env").write_text("one=sesame\n")
    command("hook", "install", "claude-code", "--wait", "0", "--yes")
    script = [bash("rg --hidden one"), bash("grep -r one ."), ("Read", {"file_path": ".env"})]
    heard = real_hosts.claude_code(script, home, project, "--permission-mode=default")
    assert "sesame" not in heard
    assert [call.ruling.effect for call in history()] == ["allow", "ask", "ask"]


def test_doctor_knows_whether_codex_trusts_the_hooks(command, programs, home, project):
    command("hook", "install", "codex", "--yes")
    assert "NOT gated until you trust" in command("doctor", status=1)
    trusted = "".join(
        f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
        for hook in real_hosts.codex_hooks(programs / "codex", home, project)
    )
    config = home / ".codex/config.toml"
    config.write_text(trusted.replace("trusted_hash", "enabled = false\ntrusted_hash"))
    assert "turns Sayso's hook off" in command("doctor", status=1)
    config.write_text(trusted)
    assert "Codex is gated" in command("doctor")
    command("hook", "install", "codex", "--wait", "5", "--yes")
    assert "NOT gated until you trust" in command("doctor", status=1)


def test_claude_code_asks_three_times_then_never_and_is_undone(
    command, answering, history, home, project, ledger, monkeypatch
):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name, wrong, check in (("add", "a - b", "== 5"), ("times", "a + b", "== 6")):
        (project / f"{name}.py").write_text(f"def {name}(a, b):\n    return {wrong}\n")
        test = f"from {name} import {name}\n\ndef test_it():\n    assert {name}(2, 3) {check}\n"
        (project / f"test_{name}.py").write_text(test)
    setup = "git init -q; git config user.name A; git config user.email a@example.com; git add ."
    subprocess.run(f"{setup}; git commit -qm Start", shell=True, check=True)
    command("hook", "install", "claude-code", "--yes")

    def task(name, wrong, right):
        test = bash(f"python -m pytest -q test_{name}.py 2>&1 | tail -20")
        message = f"\"$(cat <<'EOF'\nFix {name}\n\nIt's been wrong.\nEOF\n)\""
        return [
            bash("git status --short && ls"),
            test,
            ("Read", {"file_path": f"{name}.py"}),
            ("Edit", {"file_path": f"{name}.py", "old_string": wrong, "new_string": right}),
            ("Write", {"file_path": f"notes/{name}.md", "content": "Fixed.\n"}),
            test,
            bash(f"git diff && git add {name}.py notes && git commit -m {message}"),
        ]

    def always(request):
        command("approve", request.id, "--always")

    def run(answers, script):
        flags = ("--permission-mode=default",)
        heard = answering(answers, real_hosts.claude_code, script, home, project, *flags)
        assert "1 failed" in heard and "1 passed" in heard

    run([always] * 3, task("add", "a - b", "a + b"))
    first = history()
    run([], task("times", "a + b", "a * b"))
    people = [[each for each in call.decisions if not each.grant] for call in history()]
    assert (sum(map(len, people[: len(first)])), any(people[len(first) :])) == (3, False)
    log = subprocess.run(["git", "log", "--format=%s"], capture_output=True, text=True).stdout
    assert log.splitlines() == ["Fix times", "Fix add", "Start"]

    command("undo", "--chat", first[0].chat_id, "--yes")
    assert "a - b" in (project / "add.py").read_text()
    assert "a * b" in (project / "times.py").read_text()
    assert [path.name for path in (project / "notes").iterdir()] == ["times.md"]
    assert not ledger.verify().problems
