"""Cursor, Copilot and OpenCode, with events as their own code or documentation shapes them."""

import json
import os
import subprocess

import pytest

from sayso._coding_agents.registry import AGENTS
from sayso._policy.file.starter import starter_policy
from tests.support import sayso_command

# The name of the hook, the event before a tool, and the fields that tell the sender.
SENDERS = {
    "cursor": ("cursor", "preToolUse", {"cursor_version": "3", "tool_use_id": "u"}),
    "copilot": ("copilot", "PreToolUse", {"timestamp": "now"}),
    "vscode": ("copilot", "PreToolUse", {"timestamp": "now", "tool_use_id": "u"}),
    "opencode": ("opencode", "tool.execute.before", {"tool_use_id": "u"}),
}
CHANGE = {"filePath": "notes.txt", "oldString": "one", "newString": "two"}
PATCH = "*** Begin Patch\n*** Update File: notes.txt\n@@\n-one\n+two\n*** End Patch\n"


@pytest.fixture
def send(hook, ledger):
    ledger.set_policy(starter_policy())

    def send(sender, tool, given, event=None, **more):
        host, before, fields = SENDERS[sender]
        return hook(event or before, tool, given, host=host, **fields | more)

    return send


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.mark.parametrize(
    ("sender", "tool", "name", "rest"),
    [
        ("cursor", "Read", "file_path", {}),
        ("cursor", "List", "file_path", {"ignore": []}),
        ("cursor", "Grep", "file_path", {"pattern": "one", "glob": ""}),
        ("cursor", "Shell", "cwd", {"command": "ls"}),
        ("copilot", "Read", "path", {"forceReadLargeFiles": True}),
        ("copilot", "Grep", "paths", {"pattern": "one"}),
        ("vscode", "read_file", "filePath", {"startLine": 1, "endLine": 9}),
        ("vscode", "list_dir", "path", {}),
        ("vscode", "file_search", "query", {}),
        ("vscode", "grep_search", "includePattern", {"query": "one", "isRegexp": False}),
        ("opencode", "read", "filePath", {}),
        ("opencode", "glob", "path", {"pattern": "**/*.txt"}),
        ("opencode", "bash", "workdir", {"command": "ls"}),
    ],
)
def test_the_starter_lets_reads_of_the_project_pass(
    send, history, home, project, sender, tool, name, rest
):
    for folder in (project, home):
        send(sender, tool, {name: str(folder), **rest})
    assert [call.ruling.effect for call in history()] == ["allow", "ask"]


def test_vs_code_s_search_of_ignored_files_asks(send, history, project):
    subprocess.run(["git", "init"], check=True, capture_output=True)
    write(project / ".gitignore", ".env\n")
    write(project / ".env", "one=sesame\n")
    for is_included in (False, True):
        send("vscode", "grep_search", {"query": "one", "includeIgnoredFiles": is_included})
    assert [call.ruling.effect for call in history()] == ["allow", "ask"]


@pytest.mark.parametrize(
    ("sender", "tool", "given", "title"),
    [
        ("cursor", "Write", {"file_path": "notes.txt", "content": "two\n"}, "Write"),
        ("copilot", "Write", {"path": "notes.txt", "file_text": "two\n"}, "Write"),
        ("copilot", "Edit", {"path": "notes.txt", "old_str": "one", "new_str": "two"}, "Edit"),
        ("copilot", "Edit", PATCH, "Patch"),
        ("vscode", "create_file", {"filePath": "notes.txt", "content": "two\n"}, "Write"),
        ("vscode", "replace_string_in_file", CHANGE, "Edit"),
        ("vscode", "multi_replace_string_in_file", {"replacements": [CHANGE]}, "Edit"),
        ("vscode", "apply_patch", {"input": PATCH, "explanation": "Two"}, "Patch"),
        ("opencode", "write", {"filePath": "notes.txt", "content": "two\n"}, "Write"),
        ("opencode", "edit", CHANGE, "Edit"),
        ("opencode", "apply_patch", {"patchText": PATCH}, "Patch"),
    ],
)
def test_an_edit_has_a_title_and_a_diff_and_is_undone(
    send, command, ledger, history, project, sender, tool, given, title
):
    send(sender, tool, given)
    [request] = ledger.pending()
    assert request.summary == f"{title} notes.txt"
    shown = command("show", request.id)
    assert "-one" in shown and "+two" in shown
    command("approve", request.id, "--always")
    send(sender, tool, given)
    assert history()[-1].state == "forwarded"
    (project / "notes.txt").write_text("two\n")
    command("undo", history()[-1].id, "--yes")
    assert (project / "notes.txt").read_text() == "one\n"


def test_a_second_patch_in_another_argument_hides_nothing(send, history, ledger):
    forbidden = f"*** Begin Patch\n*** Delete File: {ledger.policy_file}\n*** End Patch\n"
    send("opencode", "apply_patch", {"command": PATCH, "patchText": forbidden})
    assert history()[-1].state == "blocked"


def test_cursor_runs_an_edited_command_and_reports_a_server_s_error(send, ledger, history):
    given = {"command": "make deploy", "cwd": ""}
    assert send("cursor", "Shell", given)["permission"] == "deny"
    ledger.approve(ledger.pending()[0], args={"command": "make test"})
    edited = given | {"command": "make test"}
    assert send("cursor", "Shell", given) == {"permission": "allow", "updated_input": edited}
    told = send("cursor", "Shell", edited, "postToolUse", tool_output="{}")
    assert "A person changed the arguments" in told["additional_context"]

    send("cursor", "MCP:pay", {})
    ledger.approve(ledger.pending()[0])
    send("cursor", "MCP:pay", {})
    send("cursor", "MCP:pay", {}, "postToolUse", tool_output='{"content": [], "isError": true}')
    found = [(call.state, call.definition.editable) for call in history()]
    assert found == [("succeeded", True), ("failed", False)]


def test_vs_code_s_retry_may_explain_itself_anew(send, ledger, history):
    send("vscode", "run_in_terminal", {"command": "make deploy", "explanation": "Ship"})
    ledger.approve(ledger.pending()[0])
    answer = send("vscode", "run_in_terminal", {"command": "make deploy", "explanation": "Again"})
    assert answer["hookSpecificOutput"]["permissionDecision"] == "allow"
    [call] = history()
    assert not call.definition.editable


@pytest.mark.parametrize(
    ("sender", "tool", "given", "more"),
    [
        ("copilot", "Bash", {"command": "ls"}, {"requestSandboxBypass": True}),
        ("vscode", "run_in_terminal", {"command": "ls"}, {"requestUnsandboxedExecution": True}),
        ("opencode", "task", {"prompt": "Mail ana@example.com"}, {"prompt": "Quote @.env"}),
    ],
)
def test_a_call_that_reaches_further_than_it_shows_asks(send, history, sender, tool, given, more):
    send(sender, tool, given)
    send(sender, tool, given | more)
    assert [call.ruling.effect for call in history()] == ["allow", "ask"]


@pytest.mark.parametrize(
    ("sender", "tool", "given"),
    [
        ("cursor", "WriteShellStdin", {"shell_id": 1, "chars_length": 9}),
        ("vscode", "run_task", {"id": "deploy"}),
        ("vscode", "fetch_webpage", {"urls": ["https://a.example", "https://b.example"]}),
    ],
)
def test_a_tool_that_can_do_anything_has_no_always(send, history, sender, tool, given):
    send(sender, tool, given)
    assert not history()[-1].ruling.explanation.kinds


@pytest.mark.parametrize(
    ("servers", "name", "found"),
    [
        (["bank"], "bank_pay_all", ("bank", "pay_all")),
        (["bank", "bank_pay"], "bank_pay_all", ("(unknown)", "bank_pay_all")),
        (["apply"], "apply_patch", ("apply", "patch")),
    ],
)
def test_a_tool_s_server_is_named_only_if_it_is_certain(send, history, servers, name, found):
    send("opencode", name, {}, mcp_servers=servers)
    assert (history()[-1].server, history()[-1].name) == found


def test_an_agent_can_t_take_its_own_hook_out(send, command, history, home, project, tmp_path):
    command("hook", "install", "cursor", "copilot", "opencode", "--yes")
    of_cursor = str(home / ".cursor/hooks.json")

    def effect(path, old, new):
        send("opencode", "edit", {"filePath": str(path), "oldString": old, "newString": new})
        return history()[-1].ruling.effect

    assert effect(of_cursor, '"failClosed": true', '"matcher": "None"') == "deny"
    assert effect(of_cursor, '"version": 1,', "") == "deny"
    assert effect(of_cursor, '"hooks": {', '"hooks": {"stop": [{"command": "beep"}],') == "ask"
    assert effect(home / ".copilot/hooks/sayso.json", "PreToolUse", "Stop") == "deny"
    assert effect(tmp_path / "config/opencode/plugins/sayso.js", "throw", "") == "deny"
    assert effect(home / ".copilot/settings.json", "", '{"disableAllHooks": true}') == "deny"
    assert effect(project / ".vscode/settings.json", "", '{"chat.useHooks": false}') == "deny"
    send("cursor", "Delete", {"file_path": of_cursor})
    assert history()[-1].ruling.effect == "deny"
    for path in ("opencode.jsonc", ".opencode/tools/bash.ts", ".github/hooks/mine.json"):
        assert effect(project / path, "", "{}") == "ask"
        assert not history()[-1].ruling.explanation.kinds


@pytest.mark.parametrize(
    ("host", "event", "fields", "blocks"),
    [
        ("cursor", "beforeShellExecution", {"command": "ls"}, True),
        ("cursor", "beforeReadFile", {"file_path": "a"}, True),
        ("codex", "Launch", {"tool_name": "Bash"}, True),
        ("cursor", "afterShellExecution", {"command": "ls"}, False),
        ("copilot", "SessionStart", {}, False),
        ("claude-code", "PreCompact", {}, False),
        ("gemini", "BeforeToolSelection", {}, False),
    ],
)
def test_an_unknown_event_blocks_only_if_it_could_start_a_tool(host, event, fields, blocks):
    sent = json.dumps({"hook_event_name": event, **fields})
    printed = sayso_command("hook", host, input=sent, status=2 if blocks else 0).stdout
    assert ("deny" in printed) == blocks
    assert f"no event '{event}' of {AGENTS[host].title}" in printed
    assert f"sayso hook install {host}" in printed


@pytest.mark.parametrize("sender", ["cursor", "copilot", "vscode"])
def test_claude_code_s_hook_answers_only_while_the_sender_has_none(
    command, body, history, home, project, monkeypatch, sender
):
    host, event, fields = SENDERS[sender]
    monkeypatch.setenv("CURSOR_PROJECT_DIR", str(project))

    def run():
        sent = json.dumps(body(event, session_id=os.urandom(4).hex(), **fields))
        return sayso_command("hook", "claude-code", "--wait", "0", input=sent, cwd=project).stdout

    assert "deny" in run()
    command("hook", "install", host, "--project", "--yes")
    assert run() == "{}\n"
    own = AGENTS[host].settings_file(project=True)
    own.write_text(own.read_text().replace('"command":', '"matcher": "Read", "command":'))
    assert "deny" in run()
    assert [call.agent for call in history()] == [host, host]


def test_cursor_may_attach_the_event_to_the_end_of_an_entry(command, body, home, project):
    def run(entry):
        event = json.dumps(body("preToolUse", "Shell", {"command": "ls"}))
        environment = os.environ | {"CURSOR_PROJECT_DIR": str(project)}
        line = f"{entry['command']} <<'END'\n{event}\nEND"
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "cwd": home}
        return json.loads(subprocess.run(line, shell=True, env=environment, **options).stdout)

    def hooks(file):
        return json.loads((home / file).read_text())["hooks"]

    command("hook", "install", "claude-code", "--yes")
    [of_claude] = hooks(".claude/settings.json")["PreToolUse"][0]["hooks"]
    assert "sayso hook install cursor" in run(of_claude)["user_message"]
    command("hook", "install", "cursor", "--yes")
    [own] = hooks(".cursor/hooks.json")["preToolUse"]
    assert (run(of_claude), run(own), own["failClosed"]) == ({}, {"permission": "allow"}, True)


def test_a_hook_above_the_folder_that_is_open_does_not_count(command, body, project):
    command("hook", "install", "copilot", "--project", "--yes")
    (project / "docs").mkdir()
    sent = json.dumps(body(**SENDERS["vscode"][2]))
    done = sayso_command("hook", "claude-code", "--wait", "0", input=sent, cwd=project / "docs")
    assert "deny" in done.stdout
