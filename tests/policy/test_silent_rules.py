"""A rule works as a person would read it, or says at once that it won't."""

import subprocess

import pytest

from sayso._policy.examples import Trial, proposal_of
from sayso._policy.file.parsing import parse_policy
from sayso._policy.file.starter import starter_policy
from sayso.cli import main
from tests.policy.test_matching import OPEN, PATCH, cases, rule

EN_DASH, EM_DASH, NO_BREAK, ZERO_WIDTH = "\u2013", "\u2014", "\u00a0", "\u200b"


def toml(effect, **keys):
    """Like `rule`, for text that Python's `repr` would spell in a way that TOML does not know."""
    return rule(effect) + "".join(f"{key} = '''{value}'''\n" for key, value in keys.items())


def ruling(policy, tool="pay", **given):
    call = proposal_of(Trial(tool=tool, **given), ())
    return parse_policy(policy, "policy").judge(call, call.review)


def git(*words):
    subprocess.run(["git", *words], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("app/[id]/**", "app/[id]/page.tsx"),
        ("app/[[...slug]]/*.tsx", "app/[[...slug]]/page.tsx"),
        ("pages/[id].*", "pages/[id].tsx"),
        ("vault/[^a]", "vault/k"),
        ("/vault/**", "vault/k"),
        ("/vault/", "vault/k"),
        ("//etc/**", "/etc/hosts"),
        ("Read(./vault/k)", "vault/k"),
        ("@vault/k", "vault/k"),
        ('"vault/*"', "vault/k"),
        ("\u201cvault/*\u201d", "vault/k"),
        (f"{ZERO_WIDTH}vault/**", "vault/k"),
        (f"my{NO_BREAK}notes/**", "my notes/a"),
        (f"top{EN_DASH}secret/**", "top-secret/a"),
        ("docs/safe/**", "vault/k"),  # the pattern names a link
    ],
)
def test_a_path_is_denied_as_it_was_meant(judge, pattern, path):
    policy = OPEN + toml("deny", path=pattern)
    assert judge(policy, "Read", {"file_path": path}).effect == "deny"
    assert judge(policy, "Read", {"file_path": "README.md"}).effect == "allow"


@pytest.mark.parametrize(
    ("pattern", "path"),
    [(".aws/credentials", "~/.aws/credentials"), ("*/vault/**", "vault/k"), ("/*.md", "README.md")],
)
def test_a_path_that_a_deny_may_mean_asks(judge, pattern, path):
    assert judge(OPEN + rule("deny", path=pattern), "Read", {"file_path": path}).effect == "ask"


def test_a_system_folder_s_namesake_in_the_project_only_asks(judge):
    policy = OPEN + rule("deny", path="/etc/**")
    assert judge(policy, "Read", {"file_path": "etc/app.conf"}).effect == "ask"
    assert judge(policy, "Grep", {"pattern": "x"}).effect == "allow"
    assert judge(OPEN + rule("deny", path="//vault/**"), "Bash", "cat vault/k").effect == "allow"


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        (f"git push {EN_DASH}force *", "git push --force origin"),
        (f"git push {EM_DASH}force *", "git push --force origin"),
        (f"rm {EN_DASH}rf *", "rm -rf x"),
        (f"git{NO_BREAK}push{ZERO_WIDTH} *", "git push origin"),
        ("git commit -m \u201ca b\u201d", "git commit -m 'a b'"),
        ("git add:*", "git add a b"),
        ("git add:*", "git add"),
        ("Bash(git add:*)", "git add a"),
        ("`make lint`", "make lint"),
        ("$ make lint", "make lint"),
        ("ls $HOME/x", "ls ~/x"),
    ],
)
@pytest.mark.parametrize("effect", ["allow", "deny"])
def test_a_command_matches_as_it_was_meant(judge, pattern, command, effect):
    policy = toml(effect, command=pattern)
    assert judge(policy, "Bash", command).effect == effect
    assert judge(policy, "Bash", "git addendum").effect == "ask"
    assert not parse_policy(policy, "policy").flaws()


@pytest.mark.parametrize(
    ("key", "pattern", "call", "fix"),
    [
        ("command", r"^rm\s+-rf", {"args": {"command": "rm -rf x"}}, "regular expression"),
        ("command", "git (push|commit) *", {"args": {"command": "git push"}}, "Use a list"),
        ("command", "git {push,commit} *", {"args": {"command": "git push"}}, "Use a list"),
        ("command", "rm * # never", {"args": {"command": "rm x"}}, "comment"),
        ("command", "--force", {"args": {"command": "git push --force"}}, "** --force **"),
        ("command", "rm.*-rf", {"args": {"command": "rm -rf x"}}, "regular expression"),
        ("command", "/rm -rf/", {"args": {"command": "rm -rf x"}}, "regular expression"),
        ("command", "ShellTool(rm)", {"args": {"command": "rm x"}}, "the command alone"),
        ("path", "glob:vault/*", {"args": {"path": "vault/k"}}, "the path alone"),
        ("command", "rm, rmdir", {"args": {"command": "rm x"}}, "Use a list"),
        ("command", "git push <remote>", {"args": {"command": "git push a"}}, "placeholder"),
        ("path", "vault/{args.team}/**", {"args": {"path": "vault/ops/k"}}, "placeholder"),
        ("path", "%USERPROFILE%/.ssh", {"args": {"path": "~/.ssh/id"}}, "placeholder"),
        ("path", "/home/$USER/notes", {"args": {"path": "~/notes"}}, "placeholder"),
        ("path", "*.(pem|key)", {"args": {"path": "a.pem"}}, "Use a list"),
        ("path", ".env, *.pem", {"args": {"path": "a.pem"}}, "Use a list"),
        ("path", ".env\n*.pem", {"args": {"path": "a.pem"}}, "Use a list"),
        ("path", "^vault/.+", {"args": {"path": "vault/k"}}, "regular expression"),
        ("tool", r"pay_\w+", {"tool": "pay_now"}, "regular expression"),
        ("server", "bank|shop", {"server": "shop"}, "Use a list"),
        ("server", "mcp__bank", {"server": "bank"}, "Remove mcp__"),
        ("agent", "{shop,cart}", {"agent": "cart"}, "Use a list"),
        ("user", "${USER}", {"user": "ana"}, "placeholder"),
    ],
)
def test_another_tool_s_syntax_is_reported_and_holds_what_it_may_mean(
    project, capsys, key, pattern, call, fix
):
    policy = OPEN + toml("deny", name="mine", **{key: pattern})
    assert ruling(policy, **call).effect == "ask"
    (project / "policy.toml").write_text(policy)
    assert main(["policy", "check", "policy.toml"]) == 1
    printed = capsys.readouterr().out
    assert ("rule 'mine' (line 2)" in printed, fix in printed, "OK" in printed) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("keys", "fix"),
    [
        ({"effect": "allow", "command": "CI=1 npm test"}, "sets a variable"),
        ({"effect": "allow", "command": "make > log"}, "redirects"),
        ({"effect": "allow", "path": "/src/**"}, "./src/**"),
        ({"effect": "ask", "approvers": "*@example.com"}, "Name a group"),
        ({"effect": "ask", "approvers": "ana, ben"}, "Use a list"),
        ({"effect": "ask", "approvers": "Group:finance"}, "group:NAME"),
        ({"effect": "ask", "approvers": "args.owner"}, "{args.team}"),
    ],
)
def test_a_rule_that_can_do_nothing_is_reported(project, capsys, keys, fix):
    (project / "policy.toml").write_text(rule(**keys))
    main(["policy", "check", "policy.toml"])
    assert fix in capsys.readouterr().out


def test_unusual_names_that_are_meant_as_they_stand_are_no_flaw():
    commands = ["grep 'a|b' *", r"find . -exec rm {} \;", "git log @{u}", "go test ./...", "rm .*"]
    paths = ["app/(auth)/**", "routes/$id.tsx", "My Documents/**", "**/.*", "c++/**", "$SAYSO"]
    policy = starter_policy() + rule("deny", path=paths) + rule("deny", user="ana+x@example.com")
    policy += "".join(toml("deny", command=each) for each in commands)
    assert parse_policy(policy, "policy").flaws() == []


@pytest.mark.parametrize("name", ["group:{args.team}", "group:${args.team}", "group:{{ team }}"])
def test_approvers_are_filled_in_from_the_call(name):
    policy = rule("ask", approvers=name)
    assert ruling(policy, args={"team": "ops"}).requirements[0].approvers == ("group:ops",)
    refused = ruling(policy, args={})
    assert (refused.effect, "nobody can approve" in refused.reason) == ("deny", True)


def test_a_call_cannot_name_a_group_where_the_rule_names_a_person():
    policy = rule("ask", approvers=["{args.owner}", "ana"])
    assert ruling(policy, args={"owner": "group:all"}).requirements[0].approvers == ("ana",)


@pytest.mark.parametrize(
    ("keys", "call", "effect"),
    [
        *(
            ({"server": named}, {"server": "github"}, "ask")
            for named in (
                "githb",
                "gihtub",
                "git-hub",
                "github-mcp",
                "server-github",
                "gith\u057db",
            )
        ),
        ({"server": "github"}, {"server": "plugin_tools_github"}, "ask"),
        ({"server": "postgres"}, {"server": "postgresql"}, "ask"),
        ({"server": f"github{ZERO_WIDTH}"}, {"server": "github"}, "deny"),
        ({"server": "github", "tool": "pay"}, {"tool": "github-pay"}, "ask"),
        *(
            ({"tool": named}, {"tool": "delete_repo", "server": "github"}, "ask")
            for named in (
                *("deleteRepo", "delete-repo", "delet_repo", "delte_*", "delete.*", "github.*"),
                *("github/delete_repo", "mcp_github_delete_repo", "fork delete_repo"),
            )
        ),
        ({"agent": "Shop"}, {"agent": "shop"}, "ask"),
        ({"agent": "claude_code"}, {"agent": "claude-code"}, "ask"),
        ({"user": "Ana@example.com"}, {"user": "ana@example.com"}, "ask"),
        ({"tool": "Bash", "command": "rm *"}, {"tool": "shell", "args": {"cmd": "rm x"}}, "ask"),
        ({"tool": "Edit", "path": "vault"}, {"tool": "Write", "args": {"path": "vault/k"}}, "ask"),
        ({"tool": "Read", "path": "k"}, {"tool": "Bash", "args": {"command": "cat k"}}, "ask"),
        ({"server": "gitlab"}, {"server": "github"}, "allow"),
        ({"server": "git"}, {"server": "github"}, "allow"),
        ({"server": "db1"}, {"server": "db2"}, "allow"),
        ({"server": "githb", "tool": "refund"}, {"server": "github"}, "allow"),
        ({"server": "githb", "when": "server == 'githb'"}, {"server": "github"}, "allow"),
        ({"tool": "set_user"}, {"tool": "get_user"}, "allow"),
        ({"tool": "lock_user"}, {"tool": "unlock_user"}, "allow"),
        ({"user": "ann"}, {"user": "anna"}, "allow"),
        ({"tool": "Edit", "path": "vault"}, {"tool": "Read", "args": {"path": "vault/k"}}, "allow"),
    ],
    ids=str,
)
def test_a_call_that_a_deny_nearly_names_asks(project, keys, call, effect):
    assert ruling(OPEN + toml("deny", **keys), **call).effect == effect


def test_two_names_that_a_policy_tells_apart_are_no_near_miss():
    allow = rule("allow", tool="add_item")
    assert ruling(allow + rule("deny", tool="add_items"), "add_item").effect == "allow"
    typo = rule("allow", server="github") + rule("deny", server="githb", tool="pay")
    assert "'githb', and this one is 'github'" in ruling(typo, server="github").reason
    assert ruling('default = "deny"\n' + rule("ask", tool="refnd"), "refund").effect == "deny"


@pytest.mark.parametrize(
    ("when", "args", "effect"),
    [
        ("has(args.amout) && args.amout > 10", {"amount": 50}, "ask"),
        ('"dry_run" in args && !args.dry_run', {"dryRun": False}, "ask"),
        ("args.force == true", {"force": "true"}, "ask"),
        ("args.account == 5", {"account": "5"}, "ask"),
        ('args.account in ["5"]', {"account": 5}, "ask"),
        (f'args.text.contains("{EN_DASH}force")', {"text": "push --force"}, "ask"),
        (r'args.sql.matches("\bDROP\b")', {"sql": "DROP TABLE a"}, "ask"),
        ("has(args.amout) && args.amout > 10", {"amount": 5}, "allow"),
        ("args.account == 5", {"account": "6"}, "allow"),
        (r'args.sql.matches("\bDROP\b")', {"sql": "SELECT 1"}, "allow"),
    ],
)
def test_a_condition_that_nearly_holds_asks(when, args, effect):
    assert ruling(OPEN + toml("deny", when=when), args=args).effect == effect


@pytest.mark.parametrize(
    ("pattern", "command", "effect"),
    [
        *(
            ("rm -rf *", f"rm {options} x", "ask")
            for options in ("-fr", "-r -f", "-Rf", "-vfr", "--recursive --force", "--rec -f")
        ),
        ("rm --recursive *", "rm x -R", "ask"),
        ("rm -rf build", "rm -rf ./build/", "ask"),
        ("git push --force *", "git push -uf origin", "ask"),
        ("git push --force *", "git push --force-with-lease=main", "ask"),
        ("git push -f *", "git push origin +main", "ask"),
        ("git branch -D *", "git branch --delete --force x", "ask"),
        ("git commit --no-verify *", "git commit -nm x", "ask"),
        ("curl -X DELETE *", "curl --request=DELETE x", "ask"),
        ("curl -X DELETE *", "curl -XDELETE x", "ask"),
        ("kubectl delete --namespace=prod *", "kubectl -n prod delete x", "ask"),
        ("terraform apply -auto-approve", "terraform apply --auto-approve=true", "ask"),
        ("rm -rf*", "rm -fr x", "ask"),
        ("git push --force*", "git push -f", "ask"),
        ("git push * main", "git push main", "ask"),
        ("push --force", "git push --force", "ask"),
        ("DROP TABLE", "psql -c 'drop table a'", "ask"),
        ("pip install *", "pip3 install x", "ask"),
        ("npm install *", "npm i x", "ask"),
        ("docker rm *", "docker container rm x", "ask"),
        ("dd of=/dev/* *", "dd if=a of=/dev/sda", "ask"),
        ("rm *", "bash -c -o pipefail 'rm x'", "deny"),
        ("*--force*", "git push --force", "ask"),
        ("git push .*", "git push origin main", "ask"),
        ("./deploy.sh *", "bash deploy.sh prod", "ask"),
        ("rm *", "env -S 'rm x'", "deny"),
        ("rm *", "pwsh -c 'rm x'", "ask"),
        ("rm -rf *", "rm -f x", "allow"),
        ("curl -X DELETE *", "curl -X GET x", "allow"),
        ("git push --force *", "git push -u origin", "allow"),
    ],
)
def test_other_spellings_of_a_denied_command_never_pass(judge, pattern, command, effect):
    assert judge(OPEN + rule("deny", command=pattern), "Bash", command).effect == effect


@pytest.mark.parametrize(
    "call",
    [
        *(
            ("Bash", each)
            for each in (
                *("cd src && git diff", "cd src && git log -p", "git -C src show HEAD"),
                *("cd src && git show HEAD:vault/k", "cd src && git status -vv"),
                *("git cat-file -p HEAD:vault/k", "git stash show -p", "git archive HEAD"),
                *("grep -R x docs", "rg -L x docs", "diff -r docs src", "cp -rL docs x"),
                *("find . -type f -exec cat '{}' +", "find . | xargs cat", "sort --files0-from=a"),
                *("sh -c 'cd src && cat ../vault/k'", "tar -C src -cf x ../vault/k"),
            )
        ),
        ("git_diff_unstaged", {"repo_path": "src"}),
        ("read", {"files": [{"path": "vault/k"}]}),
        ("read", {"options": {"filePath": "vault/k"}}),
        ("read", {"filenames": ["vault/k"]}),
        ("fetch", {"url": "file://{}/vault/k"}),
    ],
    ids=str,
)
def test_a_reader_that_sees_more_than_it_names_does_not_pass_a_deny(judge, project, call):
    git("init")
    tool, given = call
    if "url" in given:
        given = {"url": given["url"].format(project)}
    assert judge(OPEN + rule("deny", path="./vault/**"), tool, given).effect != "allow"


@pytest.mark.parametrize(
    "command",
    [
        "ls a; " * 100 + "rm vault/k",
        "ls a; " * 2000 + "rm vault/k",
        "ls " + "a " * 11_000 + "; rm vault/k",
        "echo " + "a" * 100_000 + "; rm vault/k",
        "env " + "A=1 " * 50 + "rm vault/k",
        "rm " + "a " * 2500 + "vault/k",
        "cd a; cd b; cd c; cd d; cd e; rm vault/k",
        "eval " * 6 + "rm vault/k",
        "sh -c '" + "ls; " * 1500 + "rm vault/k'",
        'echo "' + "$(ls)" * 150 + '$(rm vault/k)"',
        ["rm", *["a"] * 11_000, "vault/k"],
    ],
    ids=lambda command: f"{command[:8]}{len(command)}",
)
@pytest.mark.parametrize("keys", [{"command": "rm *"}, {"path": "vault/**"}], ids=str)
def test_no_length_turns_a_deny_into_an_ask(judge, command, keys):
    assert judge(OPEN + rule("deny", **keys), "Bash", {"command": command}).effect == "deny"


@pytest.mark.parametrize("args", [{"amount": 2**70}, {"amount": 5000, "note": "a\0"}])
def test_no_odd_value_turns_a_deny_into_an_ask(args):
    assert ruling(rule("deny", when="args.amount > 1000"), args=args).effect == "deny"


def test_what_is_too_long_to_check_is_refused_with_the_limit(judge):
    policy = OPEN + rule("deny", path="vault/**")
    assert "1,000 commands" in judge(policy, "Bash", "ls; " * 1001).reason
    assert judge(policy, "read", {"paths": [*["a"] * 2000, "vault/k"]}).effect == "deny"
    assert judge(policy, "read", {"path": "a/../" * 1000 + "vault/k"}).effect == "deny"
    assert judge(policy, "Bash", f"git commit -m '{'word ' * 2000}'").effect == "ask"
    assert judge(OPEN + rule("ask", command="rm *"), "Bash", "ls; " * 1001).effect == "ask"


@pytest.mark.parametrize(
    ("call", "effect"),
    cases(
        ask=[
            *(
                ("Write", {"file_path": path})
                for path in (
                    *(".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".cursor/hooks.json"),
                    *(".git/config", ".git/hooks/pre-commit", ".gitattributes", ".husky/pre-push"),
                    *(".claude/skills/a/SKILL.md", ".claude/settings.json", ".gemini/.env"),
                    *(".envrc", ".venv/bin/ls", "sub/HEAD", ".github/hooks/a.json", ".MCP.json"),
                )
            ),
            ("move_file", {"source": ".claude", "destination": "old"}),
            ("apply_patch", PATCH.format(".mcp.json")),
            *(
                ("Bash", each)
                for each in (
                    *("cp README.md .mcp.json", "sed -i s/a/b/ .mcp.json"),
                    *("git config core.fsmonitor ./x", "claude mcp remove files"),
                )
            ),
        ],
        allow=[
            *(("Write", {"file_path": p}) for p in ("src/app.py", ".gitignore", "CLAUDE.md")),
            ("Write", {"file_path": ".claude/worktrees/a/src/app.py"}),
            ("Write", {"file_path": ".vscode/tasks.json"}),  # a rule names it
            ("Read", {"file_path": ".mcp.json"}),
            ("read_text_file", {"path": ".git/config"}),
            *(("Bash", c) for c in ("sed -n 1p .mcp.json", "git add .mcp.json", "git config -l")),
        ],
    ),
    ids=str,
)
def test_a_wide_allow_does_not_cover_what_steers_a_gate(judge, call, effect):
    policy = rule("allow", path=["./**", ".vscode/tasks.json"])
    policy += rule("allow", command=["cp *", "sed *", "git *", "claude *"])
    found = judge(policy, *call)
    assert (found.effect, found.forbids_grants) == (effect, effect == "ask")


@pytest.mark.parametrize(
    ("call", "effect"),
    cases(
        ask=[
            *(("Read", {"file_path": p}) for p in (".env", "src/.env.local", "tls.key", "id_rsa")),
            ("Read", {"file_path": "settings"}),  # a link to .env
            ("read_multiple_files", {"paths": ["README.md", ".env"]}),
            ("Grep", {"pattern": "KEY", "path": ".env"}),
            ("Grep", {"pattern": "KEY", "glob": ".env*"}),
            ("Grep", {"pattern": "KEY", "path": "keys"}),
            *(
                ("Bash", each)
                for each in (
                    *("cat .env", "head -n5 src/../.env", "cd src && tail ../.env", "cat settings"),
                    *("grep KEY .env", "grep -r KEY .", "grep -rn KEY", "rg -uu KEY src ."),
                    *("rg -g '.e*' KEY", "git show HEAD:.env", "git log -p -- old.pem"),
                    "grep -r --label --include=x KEY .",
                )
            ),
        ],
        allow=[
            *(("Read", {"file_path": p}) for p in (".env.example", "id_rsa.pub", "src/env.py")),
            ("Grep", {"pattern": "KEY", "glob": "*.{py,md}"}),
            ("Glob", {"pattern": "**/*"}),
            *(
                ("Bash", each)
                for each in (
                    *("ls -a", "grep -rn process.env src", "grep -r --include='*.py' KEY ."),
                    *("git status", "git log --oneline -5", "find . -name '*.py'"),
                    "rg -tpy KEY src/app.py -g '*.py'",
                )
            ),
        ],
    ),
    ids=str,
)
def test_the_starter_asks_before_credentials_are_read(judge, project, call, effect):
    git("init")
    (project / "keys").mkdir()
    for name, text in {".gitignore": ".env", ".env": "KEY=1", "keys/tls.pem": "1"}.items():
        (project / name).write_text(text)
    (project / "settings").symlink_to(".env")
    assert judge(starter_policy(), *call).effect == effect


@pytest.mark.parametrize(
    "call", [("Grep", {"pattern": "x"}), ("Bash", "rg x"), ("Bash", "git diff")]
)
def test_a_search_passes_if_it_skips_the_credentials_that_git_ignores(judge, project, call):
    git("init")
    (project / ".env").write_text("KEY=1")
    assert judge(starter_policy(), *call).effect == "ask"
    (project / ".gitignore").write_text(".env")
    assert judge(starter_policy(), *call).effect == "allow"


@pytest.mark.parametrize("commands_are_posix", [False])
def test_a_shell_that_sayso_cannot_read_always_asks(judge, monkeypatch):
    policy = rule("allow", command=["cat *", "ls *"])
    assert judge(policy, "PowerShell", "ls env:").effect == "ask"
    windows = type("Windows", (), {"platform": "win32"})
    monkeypatch.setattr("sayso._policy.matching.workspace.sys", windows)
    assert "PowerShell" in judge(policy, "Bash", r"cat C:\outside\notes.txt").reason
    assert judge(policy, "run", {"command": ["ls", "src"]}).effect == "allow"


@pytest.mark.parametrize("tools", [["git_status"], ["read_files", "search"], ["fetch", "query"]])
def test_the_starter_has_no_warning_for_any_server(tools):
    starter = parse_policy(starter_policy(), "starter")
    assert list(starter.misnamed("some", tools, complete=True)) == []


def test_a_gate_logs_a_flaw_as_it_starts(ledger, caplog):
    ledger.set_policy(rule("deny", name="mine", agent="shop|cart"))
    ledger.gate()
    assert "rule 'mine' (line 1): agent 'shop|cart' is read as one pattern" in caplog.text
