"""`hook install` carries an agent's own rules over. The real hook code then judges by them."""

import json
import os

import pytest

from sayso._system.settings import config_folder


@pytest.fixture
def install(command, ledger):
    def install(agent, *flags):
        flags = ("--policy", ledger.policy_file, "--agent", "coder", "--yes", *flags)
        if not ledger.policy_file.read_text():
            ledger.policy_file.unlink()
        return command("hook", "install", agent, *flags)

    ledger.set_policy("")
    return install


@pytest.fixture
def effect(hook, history):
    def effect(given, tool="Bash", event="PreToolUse", **fields):
        given = {"command": given} if isinstance(given, str) else given
        hook(event, tool, given, session_id=os.urandom(4).hex(), **fields)
        return history()[-1].ruling.effect

    return effect


def settings(file, **permissions):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"permissions": permissions}))


def test_claude_codes_rules_hold_as_they_did(install, effect, home, project):
    settings(
        home / ".claude/settings.json",
        allow=[
            *("Bash(npm run lint)", "Bash(git commit:*)", "Bash(git branch *)", "Edit(docs/**)"),
            *("WebFetch(domain:docs.python.org)", "mcp__github__get_issue", "WebSearch"),
        ],
        ask=["Bash(git log:*)"],
        deny=["Bash(curl * evil*)", "Read(./private/**)", "mcp__billing", "Edit(*.lock)"],
    )
    printed = install("claude-code", "--import-rules")
    assert 'command = "git commit *"' in printed and "left out" not in printed

    def fetch(url):
        return effect({"url": url}, "WebFetch")

    assert effect("npm run lint") == effect("git commit -m x") == effect("git branch a") == "allow"
    assert effect("git branch -D main") == effect("npm run deploy") == effect("git log") == "ask"
    assert effect("curl -s -L evil.example") == "deny"
    assert effect({"file_path": "docs/a.md", "content": ""}, "Write") == "allow"
    assert effect({"file_path": "docs/a.lock", "content": ""}, "Write") == "deny"
    assert effect({"file_path": "private/a"}, "Read") == "deny"
    assert effect("cat private/a") == "ask"
    assert fetch("https://docs.python.org/3/") == "allow"
    for other in (
        "docs.python.org.evil.example/",
        "docs.python.org@evil.example",
        "docsxpython.org",
    ):
        assert fetch(f"https://{other}") == "ask"
    assert effect({}, "mcp__github__get_issue") == effect({"query": "x"}, "WebSearch") == "allow"
    assert (effect({}, "mcp__github__merge"), effect({}, "mcp__billing__pay")) == ("ask", "deny")

    assert "becomes" not in install("claude-code", "--import-rules")


TOO_WIDE = [
    *("Bash", "Bash(*)", "Bash(git:*)", "Bash(python3 *)", "Bash(npm run:*)", "Bash(rm:*)"),
    *("Bash(git push:*)", "Bash(curl:*)", "Bash(* --version)", "Bash(git * main)", "Bash(ls*)"),
    *("Bash(sudo:*)", "Bash(xargs:*)", "Bash(mytool:*)", "Bash(make deploy:*)", "WebFetch"),
    *("Read(//**)", "Edit(~/**)", "Read(../**)", "mcp__*", "*"),
]


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        *((rule, "too wide") for rule in TOO_WIDE),
        *((rule, "can't say the same") for rule in ("Skill(tidy)", "Bash(make && make test)")),
        ("Bash(echo 'a)", "open quote"),
    ],
)
def test_an_allow_that_is_left_out_is_named(install, ledger, home, rule, why):
    settings(home / ".claude/settings.json", allow=[rule])
    printed = install("claude-code", "--import-rules")
    assert f"allow {rule}\n    is left out: " in printed and why in printed
    assert "Claude Code:" not in ledger.policy_file.read_text()


def test_a_projects_allow_holds_only_there(install, effect, project, tmp_path, monkeypatch):
    allowed = ["Bash(pytest:*)", "Edit(/src/**)", "mcp__github__get_issue"]
    settings(project / ".claude/settings.local.json", allow=allowed)
    assert 'Answer "always" there' in install("claude-code", "--import-rules")
    write = {"file_path": "src/a.py", "content": ""}
    assert effect("pytest -q") == effect(write, "Write") == "allow"

    (other := tmp_path / "other").mkdir()
    monkeypatch.chdir(other)
    assert effect("pytest -q", cwd=str(other)) == effect(write, "Write", cwd=str(other)) == "ask"


def test_yes_alone_shows_the_rules_and_adds_none(command, home):
    settings(home / ".claude/settings.json", allow=["Bash(make test)"])
    printed = command("hook", "install", "claude-code", "--yes")
    assert "make test" in printed and "--import-rules" in printed
    assert "make test" not in (config_folder() / "policy.toml").read_text()
    assert "make test" not in command("hook", "install", "claude-code", "--no-import", "--yes")


def test_a_denied_file_does_not_hold_searches_that_cannot_reach_it(install, effect, home, project):
    denied = ["Read(./.env)", "Read(./.env.*)", "Read(./secrets/**)"]
    settings(home / ".claude/settings.json", deny=denied)
    install("claude-code", "--import-rules")
    assert effect({"pattern": "x"}, "Grep") == effect("grep -rn x .") == "allow"
    (project / ".env").touch()
    assert (effect("grep -rn x ."), effect("grep -rn x --include=*.py .")) == ("ask", "allow")
    (project / "Secrets").mkdir()
    assert effect("grep -rn x --include=*.py .") == "ask"


def test_codexs_rules(install, effect, home):
    (home / ".codex/rules").mkdir(parents=True)
    (home / ".codex/rules/default.rules").write_text("""
prefix_rule(pattern=["cargo", ["test", "check"]], decision="allow")
prefix_rule(pattern=["git", "show"], decision="prompt", justification="Long")
prefix_rule(pattern=["gh", "repo", "delete"], decision="forbidden")
prefix_rule(pattern=["bash", "-lc"])
prefix_rule(pattern=NAMED_ELSEWHERE)
""")
    (home / ".codex/rules/broken.rules").write_text("prefix_rule(")
    printed = install("codex", "--import-rules")
    assert printed.count("is left out") == 3 and "broken.rules can't be read" in printed
    lines = ("cargo check --all", "cargo publish", "git show", "gh repo delete x")
    for line, expected in zip(lines, ("allow", "ask", "ask", "deny"), strict=True):
        assert effect(line, host="codex") == expected


def test_geminis_rules(install, effect, home):
    (home / ".gemini/policies").mkdir(parents=True)
    tools = {"allowed": ["run_shell_command(npm test)"], "exclude": ["google_web_search"]}
    (home / ".gemini/settings.json").write_text(f'// mine\n{{"tools": {json.dumps(tools)}}}')
    (home / ".gemini/policies/mine.toml").write_text("""
        rule = [
            { toolName = "run_shell_command", commandPrefix = "git", decision = "deny" },
            { commandPrefix = "git commit", decision = "allow", priority = 9 },
            { commandPrefix = ["rm"], decision = "deny", priority = 9 },
            { commandRegex = "go .*", decision = "allow" },
            { mcpName = "jira", toolName = "search", decision = "allow" },
        ]
    """)
    assert install("gemini", "--import-rules").count("is left out") == 2

    def judged(given, tool="run_shell_command", **fields):
        return effect(given, tool, "BeforeTool", host="gemini", **fields)

    assert judged("npm test") == judged("git commit -m x") == "allow"
    assert judged("rm x") == judged({}, "google_web_search") == "deny"
    assert judged("go build") == "ask"
    context = {"server_name": "jira", "tool_name": "search"}
    assert judged({}, "mcp_jira_search", mcp_context=context) == "allow"


def test_cursor_s_rules(install, effect, home):
    settings(
        home / ".cursor/cli-config.json",
        allow=["Shell(git)", "Shell(npm:run lint)", "Write(docs/**)", "WebFetch(*.python.org)"],
        deny=["Shell(curl)", "Read(private*)"],
    )
    (home / ".cursor/permissions.json").write_text('{"terminalAllowlist": ["git commit"]}')
    printed = install("cursor", "--import-rules")
    assert printed.count("is left out") == 1

    def of(given, tool="Shell"):
        return effect(given, tool, "preToolUse", host="cursor")

    assert [of(line) for line in ("npm run lint", "git commit -m x", "git push", "curl a")] == [
        *("allow", "allow", "ask", "deny")
    ]
    assert of({"file_path": "docs/a.md", "content": ""}, "Write") == "allow"
    assert of({"url": "https://docs.python.org/3"}, "Fetch") == "allow"
    assert of({"file_path": "a/private.txt"}, "Read") == "deny"


def test_copilot_s_rules(install, effect, home, project, tmp_path):
    def approvals(*commands):
        return {"tool_approvals": [{"kind": "commands", "commandIdentifiers": commands}]}

    locations = {
        str(project): approvals("git commit:*", "git:*"),
        str(tmp_path / "other"): {"tool_approvals": [{"kind": "write"}]},
    }
    files = {
        home / ".copilot/permissions-config.json": {"locations": locations},
        home / ".copilot/settings.json": {
            "allowedUrls": ["a.example"],
            "deniedUrls": ["b.example"],
        },
        project / ".vscode/settings.json": {
            "chat.tools.terminal.autoApprove": {"npm test": True, "cat": False, "/^make/": True}
        },
    }
    for file, content in files.items():
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(content))
    assert install("copilot", "--import-rules").count("is left out") == 2

    def of(given, tool="Bash", **fields):
        return effect(given, tool, host="copilot", **fields)

    assert (of("git commit -m x"), of("git push")) == ("allow", "ask")
    assert of({"path": "a.txt", "file_text": ""}, "Write") == "ask"
    urls = ("https://a.example/x", "http://a.example", "http://b.example")
    assert [of({"url": url}, "WebFetch") for url in urls] == ["allow", "ask", "deny"]
    lines = ("npm test", "cat notes.txt", "make")
    assert [of(line, "run_in_terminal", tool_use_id=line) for line in lines] == [
        *("allow", "ask", "ask")
    ]


def test_opencode_s_rules_where_the_last_one_wins(install, effect, project):
    permission = {
        "bash": {"*": "ask", "git commit *": "allow", "git commit -n*": "deny"},
        "edit": {"docs/*": "allow", "*.lock": "deny"},
        "webfetch": "deny",
        "external_directory": "allow",
    }
    (project / "opencode.json").write_text(json.dumps({"permission": permission}))
    assert install("opencode", "--import-rules").count("is left out") == 2

    def of(given, tool="bash"):
        return effect(given, tool, "tool.execute.before", host="opencode")

    assert (of("git commit -m x"), of("git commit -nm x"), of("make")) == ("allow", "deny", "ask")
    paths = ("docs/a/b.md", "docs/a/b.lock", "b.md")
    assert [of({"filePath": path, "content": ""}, "write") for path in paths] == [
        *("allow", "deny", "ask")
    ]
    assert of({"url": "https://a.example"}, "webfetch") == "deny"
