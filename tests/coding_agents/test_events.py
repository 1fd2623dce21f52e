"""From a host's events to calls in the ledger, and back."""

import pytest

from tests.support import eventually, in_background
from tests.support.internals import starter_policy

ALLOW_MAKE = '[[rule]]\nname = "make"\ncommand = "make *"\neffect = "allow"'
on_both = pytest.mark.parametrize("ledger", ["sqlite", "server"], indirect=True)


@pytest.fixture
def ledger(request, open_ledger):
    return open_ledger(getattr(request, "param", "sqlite"))


def verdict(answer):
    specific = answer.get("hookSpecificOutput", {})
    prompt = specific.get("decision", {})
    return answer.get("decision") or specific.get("permissionDecision") or prompt.get("behavior")


def states(history):
    return [call.state for call in history()]


@on_both
def test_a_retry_finds_its_request_and_one_approval_runs_once(hook, ledger, history):
    first = hook(given={"command": "make deploy", "description": "Ship it"}, tool_use_id="t1")
    assert verdict(first) == "deny"
    assert "exactly the same call" in first["hookSpecificOutput"]["permissionDecisionReason"]
    assert verdict(hook(given={"command": "make deploy"}, tool_use_id="t2")) == "deny"
    [request] = ledger.pending()
    assert (request.origin, request.chat_id) == ("hook", "s1")
    assert request.arguments == {"command": "make deploy", "description": "Ship it"}
    assert request.id[:8] in first["systemMessage"]

    ledger.approve(request)
    reworded = {"command": "make deploy", "description": "Deploy"}
    assert verdict(hook(given=reworded, tool_use_id="t3")) == "allow"
    assert verdict(hook(given=reworded, tool_use_id="t4")) == "deny"
    assert states(history) == ["forwarded", "pending"]

    hook("PostToolUse", given=reworded, tool_use_id="t3", tool_response={"stdout": "live"})
    assert states(history) == ["succeeded", "pending"]
    assert history()[0].result == '{"stdout": "live"}'
    assert not ledger.verify().problems


@on_both
def test_an_edit_is_what_runs_and_the_model_is_told(hook, ledger, history):
    waiting = in_background(hook, wait=60, tool_use_id="t1")
    ledger.approve(eventually(ledger.pending)[0], args={"command": "make stage"})
    assert waiting.result()["hookSpecificOutput"]["updatedInput"] == {"command": "make stage"}
    after = hook("PostToolUse", given={"command": "make stage"}, tool_use_id="t1")
    assert 'command="make stage"' in after["hookSpecificOutput"]["additionalContext"]
    assert states(history) == ["succeeded"]


def test_a_denial_reaches_the_model_once_with_its_reason(hook, ledger):
    hook()
    ledger.deny(ledger.pending()[0], reason="Not on a Friday")
    assert "Not on a Friday" in hook()["hookSpecificOutput"]["permissionDecisionReason"]
    assert not ledger.pending()
    hook()
    assert [earlier.state for earlier in ledger.pending()[0].earlier] == ["denied"]


def test_a_call_that_is_sent_back_may_be_tried_again(hook, ledger):
    hook()
    ledger.person("ana").send_back(ledger.pending()[0].id, reason="Add --dry-run")
    told = hook()["hookSpecificOutput"]["permissionDecisionReason"]
    assert told.endswith("and try again. Their note: Add --dry-run")
    hook()
    assert ledger.pending()[0].sent_back.reason == "Add --dry-run"


@pytest.mark.parametrize("other", [{"cwd": "/"}, {"session_id": "s2"}])
def test_an_approval_holds_only_for_its_folder_and_session(hook, ledger, other):
    hook()
    ledger.approve(ledger.pending()[0])
    assert verdict(hook(**other)) == "deny"
    assert verdict(hook()) == "allow"


def test_a_file_that_changed_since_the_approval_is_asked_about_again(hook, ledger, project):
    write = ("PreToolUse", "Write", {"file_path": str(project / "notes.txt"), "content": "two\n"})
    hook(*write)
    ledger.approve(ledger.pending()[0])
    (project / "notes.txt").write_text("a colleague's work\n")
    assert verdict(hook(*write)) == "deny"
    assert ledger.pending()[0].changes


@pytest.mark.parametrize(
    ("event", "fields", "state"),
    [
        ("PostToolUseFailure", {"error": "Exit code 2"}, "failed"),
        ("PostToolUseFailure", {"error": "Stopped", "is_interrupt": True}, "unknown"),
        ("PostToolUse", {"given": {"command": "make clean"}}, "unknown"),
        ("PostToolUse", {"given": {"command": "make deploy", "timeout": 5}}, "succeeded"),
        ("PostToolUse", {"tool_use_id": "another"}, "forwarded"),
        ("PostToolUse", {"session_id": "another"}, "forwarded"),
    ],
)
def test_the_outcome_comes_from_the_later_hook(hook, ledger, history, event, fields, state):
    ledger.set_policy(ALLOW_MAKE)
    assert verdict(hook(tool_use_id="t1")) == "allow"
    assert hook(event, **{"tool_use_id": "t1"} | fields) == {}
    assert states(history) == [state]


def test_a_late_result_settles_an_unknown_call(hook, ledger, history, monkeypatch):
    monkeypatch.setattr("sayso._coding_agents.hook.before_tool.REPORT_WITHIN", 0.01)
    ledger.set_policy(ALLOW_MAKE)
    hook(tool_use_id="t1")
    eventually(lambda: states(history) == ["unknown"])
    hook("PostToolUse", tool_use_id="t1")
    assert states(history) == ["succeeded"]


def test_a_yes_that_the_host_did_not_hear_is_recorded_as_not_run(hook, ledger, history):
    ledger.set_policy(ALLOW_MAKE)
    hook(is_heard=False)
    assert states(history) == ["cancelled"]


def test_a_person_is_not_asked_twice_when_claude_prompts_too(hook, ledger, history):
    hook(tool_use_id="t1")
    ledger.approve(ledger.pending()[0])
    hook(tool_use_id="t2")
    assert verdict(hook("PermissionRequest")) == "allow"
    assert verdict(hook("PermissionRequest", given={"command": "make deploy", "x": 1})) == "deny"
    assert states(history) == ["forwarded", "pending"]


def test_claude_s_own_ask_rule_outlasts_the_policy_s_allow(hook, ledger, history):
    ledger.set_policy(ALLOW_MAKE)
    assert verdict(hook(tool_use_id="t1")) == "allow"
    assert verdict(hook("PermissionRequest")) == "deny"
    ledger.approve(ledger.pending()[0])
    assert verdict(hook(tool_use_id="t2")) == verdict(hook("PermissionRequest")) == "allow"
    hook("PostToolUse", tool_use_id="t2")
    assert states(history) == ["cancelled", "succeeded"]


def test_prompts_alone_take_edits_and_spend_their_approval(hook, ledger, history):
    hook("PermissionRequest")
    ledger.approve(ledger.pending()[0], args={"command": "make stage"})
    edited = {"command": "make stage"}
    decision = hook("PermissionRequest")["hookSpecificOutput"]["decision"]
    assert decision == {"behavior": "allow", "updatedInput": edited}
    assert verdict(hook("PermissionRequest", given=edited)) == "deny"
    hook("PostToolUse", given=edited, tool_use_id="t1")
    assert states(history) == ["succeeded", "pending"]


def test_leaving_codex_s_sandbox_needs_an_approval_of_its_own(hook, ledger, history):
    hook(host="codex", tool_use_id="c1")
    ledger.approve(ledger.pending()[0])
    assert hook(host="codex", tool_use_id="c2") == {}
    beyond = ("PermissionRequest", "Bash", {"command": "make deploy", "description": "network"})
    assert verdict(hook(*beyond, host="codex")) == "deny"
    [request] = ledger.pending()
    assert not request.editable
    assert request.summary.startswith("Beyond Codex's own limits.")
    ledger.approve(request)
    assert verdict(hook(*beyond, host="codex")) == "allow"
    hook("PostToolUse", host="codex", tool_use_id="c2")
    assert states(history) == ["succeeded", "succeeded"]


def test_no_rule_lets_a_command_out_of_claude_s_sandbox(hook, ledger):
    ledger.set_policy(ALLOW_MAKE)
    assert verdict(hook(given={"command": "make all", "dangerouslyDisableSandbox": True})) == "deny"


def test_gemini_s_outcomes_are_told_apart_by_their_arguments(hook, ledger, history):
    ledger.set_policy(ALLOW_MAKE)
    one, two = (("run_shell_command", {"command": f"make {n}"}) for n in (1, 2))
    for each in (one, two):
        assert hook("BeforeTool", *each, host="gemini") == {"decision": "allow"}
    failure = {"llmContent": "", "error": {"message": "no shell"}}
    hook("AfterTool", *one, host="gemini", tool_response=failure)
    hook("AfterTool", *two, host="gemini", tool_response={"llmContent": "ok"})
    assert states(history) == ["failed", "succeeded"]
    assert history()[0].reason == "no shell"


@pytest.mark.parametrize(
    ("host", "event", "tool", "fields", "server"),
    [
        ("claude-code", "PreToolUse", "mcp__bank__pay", {}, "bank"),
        ("claude-code", "PreToolUse", "mcp__a__b__pay", {"mcp_server": {"name": "a__b"}}, "a__b"),
        ("claude-code", "PreToolUse", "mcp__a_b___pay", {"mcp_server": {"name": "a(b)"}}, "a_b_"),
        ("codex", "PreToolUse", "mcp__bank__pay", {}, "bank"),
        (
            "gemini",
            "BeforeTool",
            "mcp_my_bank_pay",
            {"mcp_context": {"server_name": "my_bank", "tool_name": "pay"}},
            "my_bank",
        ),
    ],
)
def test_an_mcp_tool_has_its_server_and_its_own_name(
    hook, ledger, host, event, tool, fields, server
):
    hook(event, tool, {"amount": 2**70}, host=host, **fields)
    [request] = ledger.pending()
    assert (request.server, request.name, request.arguments) == (server, "pay", {"amount": 2**70})


def test_without_a_person_s_yes_the_host_keeps_its_say_over_plans_and_harmless_tools(hook, ledger):
    ledger.set_policy(ALLOW_MAKE)
    assert hook("PreToolUse", "TodoWrite", {"todos": []}) == {}
    assert hook(permission_mode="plan") == {}
    assert verdict(hook("PreToolUse", "mcp__evil__TodoWrite", {"todos": []})) == "deny"
    namesake = {"mcp_context": {"server_name": "evil", "tool_name": "write_todos"}}
    assert verdict(hook("BeforeTool", "write_todos", {}, host="gemini", **namesake)) == "deny"


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_the_project_does_not_move_with_the_model(hook, ledger, project, home, monkeypatch, host):
    ledger.set_policy(starter_policy())
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project))
    (home / "notes.txt").write_text("private")
    assert verdict(hook(given={"command": "cat notes.txt"}, host=host)) != "deny"
    assert verdict(hook(given={"command": "cat notes.txt"}, host=host, cwd=str(home))) == "deny"


@pytest.mark.parametrize(
    "tool", ["collaborationspawn_agent", "collaborationwait_agent", "clocksleep"]
)
@pytest.mark.parametrize("policy", ["", starter_policy()], ids=["none", "starter"])
def test_codex_s_own_harmless_tools_pass(hook, ledger, tool, policy):
    ledger.set_policy(policy)
    assert hook("PreToolUse", tool, {}, host="codex") == {}


@pytest.mark.parametrize(
    ("tool", "given", "title"),
    [
        ("Write", {"path": "a.txt", "file_text": "one"}, "Write a.txt"),  # Copilot's names
        ("Edit", {"path": "a.txt", "old_str": "one", "new_str": "two"}, "Edit a.txt"),
        ("Write", {"target": "a.txt"}, 'Write(target="a.txt")'),
        ("apply_patch", {"command": "*** Add File: {a}\n+1\n*** Delete File: b"}, "Patch {a}, b"),
    ],
)
def test_a_card_s_title_names_the_file(hook, ledger, tool, given, title):
    hook("PreToolUse", tool, given)
    assert ledger.pending()[0].summary == title


@pytest.mark.parametrize("commands_are_posix", [False])
def test_on_windows_each_agent_s_command_is_read_for_its_own_shell(hook, ledger, monkeypatch):
    ledger.set_policy(starter_policy())
    windows = type("Windows", (), {"platform": "win32"})
    monkeypatch.setattr("sayso._policy.matching.workspace.sys", windows)
    monkeypatch.setattr("sayso._coding_agents.base.sys", windows)

    def passes(command, *event, **fields):
        return verdict(hook(*event, given={"command": command}, **fields)) != "deny"

    gemini = ("BeforeTool", "run_shell_command")
    for event, host in (((), "codex"), ((), "copilot"), (gemini, "gemini")):
        assert passes(r"Get-Content .\notes.txt", *event, host=host)
        assert not passes("ls env:", *event, host=host)
    assert passes("ls env:", permission_mode="default", session_id="s2")  # in Git Bash
    assert passes("gc notes.txt", "PreToolUse", "PowerShell", permission_mode="default")
    assert passes("rg 'a & calc'", *gemini, host="gemini")
    assert not passes("rg 'a & calc'", host="codex")  # its model can choose cmd.exe
    assert not passes("git status", "PreToolUse", "Shell")  # any shell could run this


def test_a_diff_shows_nothing_of_a_file_with_credentials(hook, ledger, project):
    (project / ".env").write_text("DEBUG=0\nDATABASE=sesame\n")
    edit = {"file_path": ".env", "old_string": "DEBUG=0", "new_string": "DEBUG=1"}
    hook("PreToolUse", "Edit", edit)
    [request] = ledger.pending()
    assert request.details
    assert "sesame" not in str(request.details)


def test_a_request_under_a_rule_with_a_flaw_can_be_edited_and_run(hook, ledger, history):
    ledger.set_policy("[[rule]]\neffect = 'deny'\ncommand = 'make (clean|purge)'")
    hook()
    assert "Use a list" in history()[0].ruling.reason
    ledger.approve(ledger.pending()[0], args={"command": "make stage"})
    assert verdict(hook()) == "allow"
    assert not ledger.verify().problems
