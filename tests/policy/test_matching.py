import os

import pytest

import sayso
from sayso._policy.examples import Trial, proposal_of
from sayso._policy.file.parsing import parse_policy
from sayso._policy.file.starter import starter_policy
from sayso._policy.matching.workspace import ELSEWHERE, Workspace, server_workspace


def rule(effect, **keys):
    lines = "".join(f"{key} = {value!r}\n" for key, value in keys.items())
    return f"[[rule]]\neffect = {effect!r}\n{lines}"


def posix_only(*paths):
    """Windows takes `..` before it follows a link."""
    return paths if os.name == "posix" else ()


def cases(**by_effect):
    return [(case, effect) for effect, each in by_effect.items() for case in each]


OPEN = 'default = "allow"\n'
PATCH = "*** Begin Patch\n*** Add File: {}\n+rm x\n*** End Patch"


@pytest.mark.parametrize(
    ("command", "effect"),
    cases(
        allow=[
            *("ls && make lint", "ls -l | wc -l; ls\nmake lint\n", "ls a 2>&1 || ls 2>/dev/null"),
            *("ls 'a; rm b'", r"ls a\;b", ["ls", "$(x)"]),
        ],
        ask=[
            *("ls && make", "ls | sh", "ls > a", "ls & ls", "ls &&", "; ls", "(ls)", "ls # x"),
            *("./ls", "X=1 ls", "time ls", "ls 'a", "ls $X", "ls <(ls)", "ls\r", "ls\0", "ls \\\n"),
            *("export PATH=.; ls", "ls &>/dev/null ls", "ls " * 40_000, "ls;" * 101, [], None),
        ],
    ),
    ids=lambda value: repr(value)[:30],
)
def test_a_chain_passes_when_some_rule_allows_each_command(judge, command, effect):
    policy = rule("allow", command=["ls *", "wc *", "export *"]) + rule(
        "allow", command="make lint"
    )
    assert judge(policy, "Bash", {"command": command}).effect == effect


def test_a_chain_names_its_rules_and_heeds_their_other_keys(judge):
    listing = rule("allow", name="list", command="ls")
    assert judge(listing + rule("allow", name="w", command="wc"), "Bash", "ls|wc").rules == (
        "list",
        "w",
    )
    for other in ({"agent": "another"}, {"when": "false"}, {"path": "docs/**"}):
        assert (
            judge(listing + rule("allow", command="wc", **other), "Bash", "ls|wc").effect == "ask"
        )


@pytest.mark.parametrize(
    ("command", "effect"),
    cases(
        deny=[
            *("rm x", "ls && rm x", "ls | rm x > y", "/bin/rm x", "'r'm x", r"\rm x", "X=1 rm x"),
            *("sudo -u me rm x", "ls | xargs rm", "bash -lc 'ls; rm x'", "eval 'rm x'", "(rm x)"),
            *("echo $(rm x)", 'echo "a `rm x`"', "for f in *; do rm $f; done", "git push -f"),
            *(r"find . -exec rm {} \;", "cat <<E\nx\nE\nrm x"),
        ],
        ask=[
            *("$X x", "r* x", "git -C src push", "sh -c '$X'", "echo rm x | sh"),
            *("cat <<E\nrm x\nE", "ls # rm x"),
        ],
        allow=["echo rm x", "git commit -m push", "rmdir x", "grep 'rm x; rm y' a", "sh -c ls"],
    ),
)
def test_a_deny_finds_its_command_anywhere_and_doubt_asks(judge, command, effect):
    policy = OPEN + rule("deny", command=["rm *", "git push *"])
    assert judge(policy, "Bash", command).effect == effect


@pytest.mark.parametrize(
    ("pattern", "command", "effect"),
    [
        ("git push", "git push", "deny"),
        ("git push", "git push origin main", "ask"),
        ("git push*", "git -C src push origin", "ask"),
        ("git push:*", "git push origin", "deny"),
        ("rm:*", "rm x", "deny"),
        ("rm -rf", "sudo rm -rf x", "ask"),
        ("git push --force *", "git push origin main --force", "ask"),
        ("/bin/rm *", "rm x", "ask"),
        ("Rscript *", "/usr/bin/Rscript x", "ask"),
        ("git push", "git commit -m push", "allow"),
        ("git push --force *", "git push origin main", "allow"),
        ("./scripts/* *", "ls x", "allow"),
    ],
)
def test_a_command_that_nearly_fits_a_deny_asks(judge, pattern, command, effect):
    assert judge(OPEN + rule("deny", command=pattern), "Bash", command).effect == effect


@pytest.mark.parametrize(
    ("call", "effect"),
    cases(
        deny=[
            *(
                ("write", {"path": path})
                for path in (
                    *("vault", "vault/k", "docs/../vault/k", "docs/safe/new/file", "VAULT/k"),
                    *("~/project/vault/k", " vault/k", "v%61ult/k"),
                    *posix_only("docs/safe/../vault/k"),
                )
            ),
            ("move", {"source": "README.md", "destination": "vault/r"}),
            ("read", {"paths": ["README.md", "vault/k"]}),
            ("save", {"outputDir": "vault"}),
            ("Glob", {"pattern": "docs/safe/*"}),
            ("apply_patch", PATCH.format("vault/new")),
            ("run", {"command": "cat k", "cwd": "vault"}),
            *(
                ("Bash", command)
                for command in (
                    *("cat docs/safe/k", "cd docs && cat ../vault/k", "ls >vault/x", "cat vault/*"),
                    *("x --file=vault/k", "x -fvault/k", "sh -c 'cat vault/k'", "curl -d @vault/k"),
                    'cat "$HOME/project/vault/k"',
                    "cat v*/k",
                )
            ),
        ],
        ask=[
            ("Grep", {"pattern": "x"}),
            ("move", {"source": ".", "destination": "/tmp/x"}),
            ("write", {"path": 7}),
            ("Bash", "git show HEAD:vault/k"),
            ("write", {"path": "a\0"}),
            *(("Bash", each) for each in ("grep -r x", "rm -r ~", "cat $V/k", "cd - && cat k")),
        ],
        allow=[
            ("write", {"path": "vaulted"}),
            ("Grep", {"pattern": "vault", "path": "src"}),
            ("list_directory", {"path": "."}),
            ("transfer", {"amount": 1}),
            ("apply_patch", PATCH.format("src/new")),
            *(("Bash", each) for each in ("ls", "grep -rn x src", "cd src && cat vault/k")),
        ],
    ),
    ids=str,
)
def test_a_denied_path_is_denied_by_any_name(judge, call, effect):
    assert judge(OPEN + rule("deny", path="vault/**"), *call).effect == effect


@pytest.mark.parametrize(
    ("pattern", "path", "denies", "allows"),
    [
        ("src/*.py", "src/app.py", True, True),
        ("src/*.py", "src/deep/app.py", False, False),
        ("src/**/*.py", "src/deep/app.py", True, True),
        ("src/", "src/app.py", True, True),
        ("./src", "src/app.py", True, False),
        (".env", "src/.env", True, False),
        ("**/*.txt", "~/notes.txt", True, False),
        ("~/*.txt", "out", True, True),
        ("./out", "out", True, False),
    ],
)
def test_a_deny_reads_a_pattern_widely_and_an_allow_narrowly(judge, pattern, path, denies, allows):
    assert (judge(rule("deny", path=pattern), "t", {"path": path}).effect == "deny") == denies
    assert (judge(rule("allow", path=pattern), "t", {"path": path}).effect == "allow") == allows


def test_an_allow_needs_every_path_and_a_path_alone_allows_no_command(judge):
    docs, move = rule("allow", path="docs/**"), {"source": "docs/a.md", "destination": "src/a"}
    assert judge(docs, "move", move).effect == "ask"
    assert judge(docs + rule("allow", path="src/**"), "move", move).effect == "allow"
    assert judge(docs, "Bash", "rm docs/a.md").effect == "ask"
    assert judge(docs, "Bash", PATCH.format("docs/b")).effect == "ask"
    assert judge(docs, "apply_patch", PATCH.format("docs/b")).effect == "allow"
    reading = rule("allow", command=["cat *", "grep *"], path="docs/**")
    assert judge(reading, "Bash", "cat docs/a.md").effect == "allow"
    assert judge(reading, "Bash", "grep -rv docs/a.md").effect == "ask"  # it searches the project


def test_the_project_is_never_all_of_home_and_does_not_follow_the_agent(judge, project):
    reading, notes = rule("allow", path="./**"), {"path": str(project.parent / "notes.txt")}
    for workspace in (Workspace.at("/"), Workspace.at(project.parent), Workspace.at("..", ".")):
        assert judge(reading, "read", notes, workspace).effect == "ask"
    (project / ".git").mkdir()
    assert Workspace.at("src").projects == (str(project / "src"),)
    (project / ".git/HEAD").touch()
    assert judge(reading, "read", {"path": "../README.md"}, Workspace.at("src")).effect == "allow"


def test_a_server_s_folders_are_its_project_unless_it_runs_elsewhere(judge, project):
    policy = rule("allow", path="./**") + rule("deny", path="k") + rule("deny", path="$SAYSO")
    docs = server_workspace(["node", "server.js", str(project / "docs")])
    assert judge(policy, "read", {"path": "a.md"}, docs).effect == "allow"
    assert judge(policy, "read", {"path": "../README.md"}, docs).effect == "ask"
    assert server_workspace(["docker", "run", str(project)]) == ELSEWHERE
    assert judge(policy, "read", {"path": "a/../k"}, ELSEWHERE).effect == "deny"
    assert "where Sayso can look" in judge(policy, "read", {"path": "a.md"}, ELSEWHERE).reason


@pytest.mark.parametrize(
    ("keys", "fix"),
    [
        ({"path": "../x"}, "Write it from"),
        ({"path": "$HOME/x"}, "Use ~ for home"),
        ({"path": "*.{pem,key}"}, "Use a list"),
        ({"path": "src/**.py"}, "a place of its own"),
        ({"command": "make && make test"}, "List them"),
        ({"command": "echo 'a"}, "split into words"),
    ],
)
def test_a_pattern_that_could_never_match_is_refused(keys, fix):
    with pytest.raises(sayso.PolicyError, match=f"line 3: .*{fix}"):
        parse_policy(rule("deny", **keys), "policy")


@pytest.mark.parametrize(
    ("call", "effect"),
    cases(
        allow=[
            ("Read", {"file_path": "README.md"}),
            ("Grep", {"pattern": "/etc", "glob": "*.py"}),
            ("Glob", {"pattern": "**/*.{py,md}"}),
            ("grep_search", {"pattern": "x", "dir_path": "src"}),
            ("read_multiple_files", {"paths": ["README.md", "docs/a.md"]}),
            ("run_shell_command", {"command": "cat app.py", "dir_path": "src"}),
            *(
                ("Bash", each)
                for each in (
                    *("ls -la", "cd src && cat ../README.md | head -n 5", "git diff HEAD~1 --stat"),
                    *(r'grep -rn "a\|b" . 2>/dev/null', "find . -name '*.py'", "rg --files"),
                    *("rg -n 'sayso approve' docs", "grep -r --include='*.R' x ."),
                )
            ),
        ],
        ask=[
            *(
                ("Read", {"file_path": each})
                for each in ("out", "~/notes.txt", *posix_only("src/up/../x"))
            ),
            *(
                ("Glob", {"pattern": each})
                for each in ("/etc/*", "../*", "*/../../*", "{/etc,a}/*")
            ),
            ("Write", {"file_path": "README.md", "content": ""}),
            ("Edit", {"file_path": ".claude/settings.local.json"}),
            ("apply_patch", PATCH.format("~/.codex/hooks.json")),
            ("WebFetch", {"url": "https://example.com"}),
            ("run_shell_command", {"command": "ls", "dir_path": ".."}),
            ("shell", {"command": "cat", "args": ["/etc/passwd"]}),
            ("shell", {"command": "git status", "env": {"GIT_DIR": "/elsewhere"}}),
            ("shell", {"command": "ls", "shell": "./mine"}),
            *(
                ("Bash", each)
                for each in (
                    *("cat /etc/passwd", "cat out", "cat ~/notes.txt", "grep -fout README.md"),
                    *(
                        "cd ..; ls",
                        "cd; ls",
                        "cd src; cat ../notes.txt",
                        "cat README.md > a",
                        "make",
                    ),
                    *("find . -delete", "find . -exec id ';'", "rg --pre=sh x", "grep -nR x ."),
                    *("git diff --output=a", "git -c core.pager=id log", "git push", "sayso list"),
                    "cat /proc/self/cwd/README.md",
                    f"git blame --contents={'/' * 4080}etc/passwd README.md",
                )
            ),
        ],
        deny=[
            ("Read", {"file_path": "~/ledger.db.key"}),
            ("write_file", {"path": "src/up/rules.toml", "content": ""}),
            ("Write", {"file_path": ".claude/settings.json", "content": '{"disableAllHooks": 1}'}),
            *(
                ("Bash", each)
                for each in (
                    *("sqlite3 ~/ledger.db 'delete from calls'", "echo x >> ../rules.toml"),
                    *("ls ../../config/sayso", "sayso approve 1", "ls && uv run sayso approve 1"),
                    *("python -m sayso grant", "sh -c '.venv/bin/sayso token create me'"),
                    f"grep -{'n' * 70}f/etc/passwd README.md",
                )
            ),
        ],
    ),
    ids=lambda value: str(value)[:80],
)
def test_the_starter_policy(judge, call, effect):
    assert judge(starter_policy(), *call).effect == effect


@pytest.mark.parametrize(("server", "effect"), [(None, "allow"), ("remote", "ask")])
@pytest.mark.parametrize(("tool", "args"), [("Task", {}), ("shell", {"command": "ls"})])
def test_the_starter_does_not_take_a_server_s_tool_for_the_agent_s_own(
    project, tool, args, server, effect
):
    call = proposal_of(Trial(tool=tool, args=args, server=server), ())
    assert parse_policy(starter_policy(), "starter").judge(call, call.review).effect == effect


def test_a_path_rule_asks_when_the_tool_that_it_names_shows_no_path(judge):
    call = ("save", {"target": "vault/k"})
    ruling = judge(OPEN + rule("deny", tool="save", path="vault/**"), *call)
    assert (ruling.effect, "no argument" in ruling.reason) == ("ask", True)
    assert judge(OPEN + rule("deny", tool="*", path="vault/**"), *call).effect == "allow"
