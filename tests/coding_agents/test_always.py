"""Answering "always": what it lets pass from then on, and what it never does."""

import json

import pytest

from sayso._core.errors import InvalidInput
from sayso._core.model.commands import Approve
from tests.support.internals import starter_policy


@pytest.fixture(autouse=True)
def starter(ledger, project, monkeypatch):
    ledger.set_policy(starter_policy())
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project))


@pytest.fixture
def passes(hook):
    """Whether the hook lets a call through. A text is a command."""

    def passes(given, tool="Bash", **fields):
        given = {"command": given} if isinstance(given, str) else given
        answer = hook("PreToolUse", tool, given, **fields)
        return answer["hookSpecificOutput"]["permissionDecision"] == "allow"

    return passes


@pytest.fixture
def always(passes, ledger):
    """Make a call that asks, answer "always", and return its request."""

    def always(*call, **fields):
        assert not passes(*call, **fields)
        request = ledger.pending()[-1]
        with ledger.connect() as connection:
            connection.requests.decide(request.id, Approve(always=True))
        assert passes(*call, **fields)
        return request

    return always


def grants(ledger):
    with ledger.connect() as connection:
        return connection.grants.list(ended=False)


def test_a_kind_passes_in_other_chats_until_it_is_revoked(always, passes, ledger, project):
    request = always("npm test && git add -A")
    assert "`npm test` and `git add` will pass without asking" in request.explanation.always
    assert f"by the agent coder in {project}" in request.explanation.always
    assert passes("CI=1 npm test -- src/a.test.js 2>&1 | tail -5", session_id="s2")
    assert not passes("npm run lint")
    assert not passes("mkdir web; cd web && npm test")
    [testing] = [grant for grant in grants(ledger) if grant.kind.words == "`npm test`"]
    assert testing.uses == 1
    assert testing.expires_at > testing.created_at
    with ledger.connect() as connection:
        connection.grants.revoke(testing.id, None)
    assert passes("git add notes.txt")
    assert not passes("npm test")
    assert not ledger.verify().problems


def test_each_use_puts_off_its_end(always, passes, ledger):
    always("make test")
    [before] = grants(ledger)
    assert (before.expires_at - before.created_at).days == 30
    assert passes("make test", session_id="s2")
    assert grants(ledger)[0].expires_at > before.expires_at


def test_it_holds_for_one_project(always, passes, tmp_path, monkeypatch):
    always("make test")
    (other := tmp_path / "other").mkdir()
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(other))
    assert not passes("make test", cwd=str(other))


def test_it_asks_again_when_the_script_behind_it_changes(always, passes, project):
    def write(scripts, recipe):
        (project / "package.json").write_text(json.dumps({"scripts": scripts}))
        (project / "Makefile").write_text(recipe)

    write({"test": "jest"}, "lint:\n\truff check\n")
    always("npm test; make lint")
    write({"test": "jest", "build": "tsc"}, "lint:\n\truff check\ndocs:\n\tmkdocs\n")
    assert passes("npm test")
    assert passes("make lint")
    write({"test": "jest", "pretest": "./other"}, "lint:\n\t./other\n")
    assert not passes("npm test")
    assert not passes("make lint")


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("git push --force", "`git push --force` can't be undone"),
        ("npm test && npm publish", "published"),
        ("cat .env", "secrets in .env"),
        ("python -c 'print(1)'", "other code"),
    ],
)
def test_a_call_with_no_kind_is_approved_once(always, passes, ledger, command, why):
    request = always(command)
    assert request.explanation.always is None
    assert why in request.explanation.once
    assert grants(ledger) == []
    assert not passes(command, session_id="s2")


def test_it_never_beats_a_rule_or_the_agent_s_own_wish(always, passes, ledger):
    always("make test")
    assert not passes({"command": "make test", "dangerouslyDisableSandbox": True})
    for effect in ("ask", "deny"):
        ledger.set_policy(starter_policy() + f'[[rule]]\ncommand = "make *"\neffect = "{effect}"')
        assert not passes("make test", session_id=effect)
    assert ledger.pending()[-1].explanation.once.endswith("asks each time")


@pytest.mark.parametrize(
    ("command", "file"), [("cargo build", ".cargo/config.toml"), ("yarn install", ".yarnrc.yml")]
)
def test_it_asks_again_when_the_tool_s_settings_change(always, passes, project, command, file):
    always(command)
    (project / file).parent.mkdir(exist_ok=True)
    (project / file).write_text("# other\n")
    assert not passes(command)


def test_edits_of_the_agent_s_instructions_are_a_kind_of_their_own(always, passes):
    always({"file_path": "notes.txt", "content": ""}, "Write")
    assert not passes({"file_path": ".claude/rules/style.md", "content": ""}, "Write")
    always({"file_path": "AGENTS.md", "content": ""}, "Write")
    assert passes({"file_path": "src/CLAUDE.md", "content": ""}, "Write")


def test_edits_in_the_project_are_one_kind(always, passes, home):
    always({"file_path": "notes.txt", "old_string": "one", "new_string": "two"}, "Edit")
    assert passes({"file_path": "src/new.py", "content": ""}, "Write")
    for path in ("../other.txt", ".env", ".git/config", ".claude/settings.json", ".mcp.json"):
        assert not passes({"file_path": path, "content": "{}"}, "Write"), path
    assert passes({"file_path": str(home / ".claude/plans/a.md"), "content": ""}, "Write")


def test_a_host_and_a_server_s_tool_are_kinds(always, passes):
    always({"url": "https://docs.example.com/a"}, "WebFetch")
    assert passes({"url": "https://docs.example.com/b"}, "WebFetch")
    assert not passes({"url": "https://docs.example.com@example.org/"}, "WebFetch")
    always({"id": 1}, "mcp__tracker__get_issue")
    assert passes({"id": 2}, "mcp__tracker__get_issue")
    assert not passes({"id": 2}, "mcp__other__get_issue")
    assert always({"id": 1}, "mcp__tracker__delete_issue").explanation.always is None


def test_it_takes_no_edit(passes, ledger):
    passes("make test")
    vote = Approve(always=True, arguments={"command": "make lint"})
    with ledger.connect() as connection, pytest.raises(InvalidInput, match="takes no edit"):
        connection.requests.decide(ledger.pending()[0].id, vote)
    assert len(ledger.pending()) == 1


def test_the_card_shows_which_part_asks_and_the_reach_comes_first(always, passes, ledger, command):
    always("make test")
    passes("git status && make test && git commit -m done")
    passes("ls && git push --force")
    committing, pushing = (request.id for request in ledger.pending())
    card = command("show", committing)
    assert "  passes  git status\n  passes  make test\n  asks    git commit -m done\n" in card
    assert "From now on, `git commit` will pass" in card
    assert command("approve", committing, "--always").startswith("From now on, `git commit`")
    assert "`git commit`" in command("grant", "list")
    said = command("approve", pushing, "--always")
    assert "approved only once, because `git push --force` can't be undone" in said


def test_settings_ask_and_are_denied_where_they_touch_the_hook(passes, command, home, history):
    command("hook", "install", "claude-code", "--no-starter", "--yes")
    file = home / ".claude/settings.json"
    settings = json.loads(file.read_text())
    for given, effect in [
        ({"content": json.dumps(settings | {"model": "opus"})}, "ask"),
        ({"content": json.dumps({"model": "opus"})}, "deny"),
        ({"content": json.dumps(settings | {"disableAllHooks": True})}, "deny"),
        ({"old_string": " || exit 2", "new_string": " || true"}, "deny"),
        ({"old_string": '"hooks": {', "new_string": '"model": "opus", "hooks": {'}, "ask"),
    ]:
        assert not passes(
            {"file_path": str(file)} | given, "Write" if "content" in given else "Edit"
        )
        assert history()[-1].ruling.effect == effect, given
