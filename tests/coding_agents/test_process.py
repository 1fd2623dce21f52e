"""A host runs the tool if its hook fails or is late, so the process always answers."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from sayso.cli._commands import hook
from sayso.cli.parser import parse_arguments
from tests.support import SAYSO, eventually, sayso_command
from tests.support.internals import starter_policy

HEAVY = {
    *("argparse", "asyncio", "cel_expr_python", "concurrent", "cryptography", "difflib"),
    *("fastapi", "httpx2", "jinja2", "jsonschema_rs", "logging", "opentelemetry"),
    *("psycopg", "pydantic", "shutil", "ssl", "subprocess", "tempfile", "tree_sitter"),
}
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}


def reason(output):
    specific = json.loads(output)["hookSpecificOutput"]
    assert specific["permissionDecision"] == "deny"
    return specific["permissionDecisionReason"]


def send(process, body):
    process.stdin.write(json.dumps(body).encode())
    process.stdin.close()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("not json", "not valid JSON"),
        ("[]", "must be a JSON object"),
        ("[" * 100_000, "nested deeper"),
        ('{"hook_event_name": "PreToolUse", "hook_event_name": "Stop"}', "appears twice"),
        ('{"hook_event_name": "BeforeTool"}', "no event 'BeforeTool' of Claude Code"),
        (" " * (65 << 20), "over the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_an_unreadable_event_blocks(text, cause):
    done = sayso_command("hook", "claude-code", input=text, status=2)
    assert cause in reason(done.stdout)
    assert done.stderr.startswith("sayso: The tool did not run")


@pytest.mark.parametrize(
    ("fields", "flags", "cause"),
    [
        ({"tool_input": "ls"}, [], "tool_input must be a JSON object"),
        ({"cwd": "/a\0b"}, [], "cwd must be a path"),
        ({"tool_name": None}, [], "tool_name must be"),
        ({"tool_input": {"command": "\ud800"}}, [], "surrogate"),
        ({"tool_input": {"command": "x" * (5 << 20)}}, [], "over the limit of 4 MB"),
        ({}, ["--policy", "missing.toml"], "missing.toml: can't be read"),
        ({}, ["--url=sqlite:///notes.txt"], "not a database"),
        ({}, ["--token-file", "missing"], "token file missing can't be read"),
    ],
)
def test_any_error_is_a_no_with_its_cause(body, fields, flags, cause):
    done = sayso_command("hook", "claude-code", *flags, input=json.dumps(body(**fields)))
    assert cause in reason(done.stdout)


def test_an_error_is_answered_in_each_event_s_own_form(body):
    def answer(host, event):
        flags = ("--url", "sqlite:///notes.txt")
        return json.loads(sayso_command("hook", host, *flags, input=json.dumps(body(event))).stdout)

    prompt = answer("codex", "PermissionRequest")["hookSpecificOutput"]
    assert prompt["decision"]["behavior"] == "deny"
    assert answer("gemini", "BeforeTool")["decision"] == "deny"
    assert list(answer("gemini", "AfterTool")) == ["systemMessage"]


def test_a_mistaken_flag_blocks():
    assert "--wait" in sayso_command("hook", "codex", "--wait", "soon", status=2).stderr


def test_the_short_cut_knows_the_parser_s_flags():
    options = vars(parse_arguments(["hook", "gemini"]))
    assert options.keys() - {"handler", "invoked", "background"} == set(hook._FLAGS.values())


def test_the_host_s_questions_to_its_user_are_left_alone(body):
    question = json.dumps(body("PermissionRequest", "AskUserQuestion"))
    assert sayso_command("hook", "claude-code", input=question).stdout == "{}\n"


@pytest.mark.parametrize("stuck", ["input", "ledger"])
def test_it_answers_in_time_whatever_holds_it_up(ledger, body, stuck, tmp_path):
    ledger.pending()
    hasty = "import sayso._coding_agents.limits as h, sayso.cli; h.GRACE = 1; sayso.cli.main()"
    command = [sys.executable, "-c", hasty, "hook", "claude-code", "--wait", "0"]
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with subprocess.Popen(command, **PIPES) as process:
            if stuck == "ledger":
                send(process, body())
            assert "no answer within 1 seconds" in reason(process.stdout.read())


@pytest.mark.parametrize(
    "fault",
    [
        "p._handle = lambda *_: 1 / 0; p.describe = lambda _: signal.raise_signal(signal.SIGINT)",
        "p._handle = lambda *_: 1 / 0; p.describe = lambda _: sys.exit()",
        "p._handle = lambda *_: ctypes.PyDLL(None).sleep(50); p._watch = lambda *_: None",
    ],
    ids=["interrupted twice", "stopped while failing", "stuck in native code"],
)
def test_a_hook_that_cannot_answer_still_fails_with_a_reason(fault):
    code = "import ctypes, signal, sys, sayso._coding_agents.hook.process as p"
    code += "; p.GRACE = 0; p._LAST_RESORT = 1"
    code += f"; {fault}; p.run(p.Options('codex', wait={0 if 'sleep' in fault else 60}))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=45)
    assert (done.returncode, bool(done.stderr)) == (1 if "sleep" in fault else 2, True)


def test_being_stopped_is_a_no_and_decides_nothing(ledger, body):
    with subprocess.Popen([*SAYSO, "hook", "claude-code"], **PIPES) as process:
        send(process, body())
        eventually(ledger.pending)
        process.terminate()
        assert "was stopped" in reason(process.stdout.read())
    assert len(ledger.pending()) == 1


def test_it_does_not_outlive_its_host_s_shell(ledger, body):
    command = ["sh", "-c", '"$@" || exit 2', "sh", *SAYSO, "hook", "claude-code"]
    with subprocess.Popen(command, **PIPES) as shell:
        send(shell, body())
        eventually(ledger.pending)
        shell.kill()
        assert "has ended" in reason(shell.stdout.read())
    assert len(ledger.pending()) == 1


@pytest.mark.parametrize(
    ("tool", "given"),
    [("Read", {"file_path": "notes.txt"}), ("Bash", {"command": "cat notes.txt | wc -l"})],
)
def test_an_allowed_call_imports_nothing_heavy(ledger, body, tool, given):
    ledger.set_policy(starter_policy())
    flags = ["--policy", ledger.policy_file, "--wait", "0"]
    event = json.dumps(body("PreToolUse", tool, given))
    sayso_command("hook", "claude-code", *flags, input=event)  # the first call stores the policy
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sayso", "hook", "claude-code", *flags],
        input=event,
        capture_output=True,
        text=True,
    )
    answer = json.loads(done.stdout)["hookSpecificOutput"]
    assert answer["permissionDecision"] == "allow", answer
    imported = {line.split("|")[-1].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "sqlite3" in imported
    assert imported & HEAVY == set()


def test_codex_s_questions_to_its_user_are_left_alone(body):
    question = json.dumps(body("PreToolUse", "request_user_input_async"))
    assert sayso_command("hook", "codex", "--wait", "0", input=question).stdout == "{}\n"


def test_cursor_is_gated_in_its_own_dialect_by_claude_code_s_hook(ledger, project):
    denial = '[[rule]]\neffect = "deny"\nserver = "bank"\n[[rule]]\neffect = "allow"\ntool = "pay"'
    ledger.set_policy(starter_policy() + denial)

    def answer(event, tool, given):
        fields = {"conversation_id": "c1", "tool_use_id": tool, "workspace_roots": [str(project)]}
        sent = json.dumps(
            fields | {"hook_event_name": event, "tool_name": tool, "tool_input": given}
        )
        flags = ("--policy", ledger.policy_file, "--wait", "0")
        return json.loads(sayso_command("hook", "claude-code", *flags, input=sent).stdout)

    listing = ("Shell", {"command": "ls", "working_directory": str(project)})
    assert answer("preToolUse", *listing) == {"permission": "allow"}
    assert answer("postToolUse", *listing) == {}
    assert answer("preToolUse", "MCP:pay", {})["permission"] == "deny"  # it may be the bank's
    with ledger.connect() as connection:
        found = [(call.agent, call.chat_id, call.state) for call in connection.calls.list()]
    assert found == [("cursor", "c1", "pending"), ("cursor", "c1", "succeeded")]


def test_the_hook_after_a_tool_lets_the_agent_go_on_unless_something_depends_on_it(
    ledger, hook, body, history, tmp_path
):
    def after(**fields):
        event = json.dumps(body("PostToolUse", **fields))
        return sayso_command("hook", "claude-code", "--background", input=event).stdout

    ledger.set_policy('[[rule]]\ncommand = "ls"\neffect = "allow"')
    allowed = {"given": {"command": "ls"}, "tool_use_id": "1"}
    hook(**allowed)
    with closing(sqlite3.connect(ledger.url.removeprefix("sqlite:///"))) as other:
        other.execute("BEGIN IMMEDIATE")  # a hook that recorded first could not answer now
        assert after(**allowed) == "{}\n"
    eventually(lambda: history()[0].state == "succeeded")

    hook(tool_use_id="2")
    ledger.approve(ledger.pending()[0], args={"command": "make test"})
    hook(tool_use_id="2")
    assert "A person changed" in after(given={"command": "make test"}, tool_use_id="2")
    assert (history()[1].state, list(tmp_path.glob("data/sayso/awaited/*"))) == ("succeeded", [])


def test_the_background_flag_never_lets_a_tool_run_unchecked(ledger, body):
    flags = ("--wait", "0", "--background")
    done = sayso_command("hook", "claude-code", *flags, input=json.dumps(body()))
    assert "request" in reason(done.stdout)
