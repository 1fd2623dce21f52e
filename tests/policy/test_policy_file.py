import itertools

import pytest

import sayso
from sayso._core.model.commands import Proposal, ToolChecks
from sayso._policy.file.parsing import parse_policy
from sayso._policy.file.source import PolicySource

POLICY = """\
default = "allow"

[[rule]]
name = "café"
tool = ["transfer", "pay_*"]
when = '''
  args.amount > 1000
'''
effect = "ask"
"""


def judge(text, name="transfer", arguments=None, **subject):
    review = ToolChecks(arguments=arguments or {})
    proposal = Proposal(name=name, sent={}, review=review, **{"agent": "a"} | subject)
    return parse_policy(text, "policy").judge(proposal, review)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_policy_is_the_same_however_it_was_saved(tmp_path, encoding, newline):
    file = tmp_path / "policy.toml"
    file.write_bytes(POLICY.replace("\n", newline).encode(encoding))
    assert PolicySource(file).current().version == parse_policy(POLICY, "policy").version


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("effect =", "efect =", "line 9: unknown key 'efect'. Did you mean 'effect'"),
        ('"ask"', '"aks"', "line 9: unknown effect 'aks'. Did you mean 'ask'"),
        ('"allow"', '"Allow"', "line 1: unknown effect 'Allow'. Did you mean 'allow'"),
        ("[[rule]]", "[[rules]]", "line 3: unknown key 'rules'. Did you mean 'rule'"),
        ("[[rule]]", "[rule]", "line 3: start each rule with"),
        ('effect = "ask"', "", "line 3: this rule needs an effect"),
        ("args.amount", "arg.amount", "line 6: .*Did you mean 'args'"),
        ("args.amount", "amount", "line 6: .*write args.amount"),
        ("> 1000", "== True", "line 6: .*Did you mean 'true'"),
        ("> 1000", "== None", "line 6: .*Did you mean 'null'"),
        (" > 1000", ".startswith('1')", "line 6: .*Did you mean 'startsWith'"),
        ("> 1000", "> 1 and args.x", "line 6: .*Write &&"),
        ("> 1000", "= 1", "line 6: .*Write &&"),
        ('"ask"', "ask", "line 9.*in quotes"),
        ('"ask"', '"ask"\neffect = "deny"', "line 10.*its own ..rule"),
        ('"pay_*"', '"pay_\\d"', "line 5.*single quotes"),
        ("> 1000", ">", "line 6: .*not valid CEL"),
        ("args.amount > 1000", "1 + 1", "line 6: .*true or false"),
        ('"ask"', '"ask"\ndefault = "deny"', "line 10: .*Move it above"),
        ('"ask"', '"ask"\nexpires = "soon"', "line 10: expires must be"),
        ('"ask"', '"ask"\napprovers = ["a", "a"]\nquorum = 2', "line 11: a quorum of 2"),
        ('"ask"', '"allow"\nquorum = 2', "line 10: quorum applies only"),
        ('["transfer", "pay_*"]', "[]", "line 5: tool is an empty list"),
        ('"pay_*"', '"mcp__bank__pay"', 'line 5: .*server = "bank" and tool = "pay"'),
        ('"pay_*"', '"mcp__bank"', 'line 5: .*server = "bank" and tool = "[*]"'),
        ('"pay_*"', '"Bash(rm *)"', "line 5: .*in command or path"),
        *[
            ('"pay_*"', f'"{each}"', "line 5: .*Use a list")
            for each in ("Edit|Write", "Edit, Write", "pay_{a,b}")
        ],
        ('"pay_*"', '"^pay_"', "line 5: .*regular expression"),
        ('"pay_*"', '"pay_.*"', "line 5: .*regular expression"),
        ('"pay_*"', '"!pay_*"', "line 5: .*does not exclude"),
        ("tool = [", 'path = ["!src/keys", ', "line 5: .*does not exclude"),
        ('"ask"', "\u201cask\u201d", "line 9.*curly quotes"),
    ],
)
def test_a_mistake_names_its_line_and_its_fix(old, new, message):
    with pytest.raises(sayso.PolicyError, match=message):
        parse_policy(POLICY.replace(old, new), "policy")


def test_the_order_of_rules_never_matters():
    rules = [
        '[[rule]]\nname = "all"\neffect = "allow"\n',
        '[[rule]]\nname = "big"\neffect = "ask"\nwhen = "args.n > 1"\nexpires = "1h"\n',
        '[[rule]]\nname = "two"\neffect = "ask"\nwhen = "args.n > 1"\nquorum = 2\n',
        '[[rule]]\nname = "huge"\neffect = "deny"\nwhen = "args.n > 2"\n',
    ]
    for number, effect in enumerate(["allow", "ask", "deny"], 1):
        rulings = [
            judge("".join(order), arguments={"n": number})
            for order in itertools.permutations(rules)
        ]
        assert len({(r.effect, r.reason, r.requirements, r.expires) for r in rulings}) == 1
        assert rulings[0].effect == effect


def test_a_nul_cannot_hide_the_end_of_a_string():
    allow = "[[rule]]\neffect = 'allow'\nwhen = 'args.to.endsWith(\"@e.com\")'"
    assert judge(allow, arguments={"to": "a@e.com"}).effect == "allow"
    assert judge(allow, arguments={"to": "a@e.com\0@b.org"}).effect == "ask"


def test_a_nested_agent_s_name_adds_care_and_never_removes_it():
    for effect, expected in [("deny", "deny"), ("allow", "ask")]:
        rule = f'[[rule]]\nagent = "child"\neffect = "{effect}"'
        assert judge(rule, agent_path=("child",)).effect == expected
    shut = 'default = "deny"\n[[rule]]\nagent = "child"\neffect = "ask"'
    assert judge(shut, agent_path=("child",)).effect == "deny"


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        *[(each, "allow") for each in ("ls", "ls -l 'my files'", "kubectl  get pods")],
        *[(f"ls a{glue}rm b", "ask") for glue in (" && ", "; ", " | ", "\n", " & ", " > ")],
        *[(each, "ask") for each in ("ls $(rm b)", 'ls "`rm b`"', "X=1 ls", "lsof", "ls *", "", 7)],
        *[(each, "ask") for each in ("kubectl delete ns x", "kubectl get pods -A")],
    ],
)
def test_a_command_rule_allows_only_one_plain_command(command, effect):
    rule = '[[rule]]\ncommand = ["ls *", "kubectl get pods"]\neffect = "allow"'
    assert judge(rule, "Bash", {"command": command}).effect == effect


def test_the_policy_never_comes_from_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", ".")
    monkeypatch.setenv("APPDATA", ".")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    for place in ("policy.toml", "sayso/policy.toml", "home/.config/sayso/policy.toml"):
        assert PolicySource().current().version is None
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / place).write_text(POLICY, "utf-8")
    assert PolicySource().current().default == "allow"


def test_a_gate_does_not_start_on_a_broken_or_missing_policy(ledger):
    ledger.set_policy("efect = 1")
    with pytest.raises(sayso.PolicyError, match="efect"):
        ledger.gate()
    ledger.policy_file.unlink()
    with pytest.raises(sayso.PolicyError, match="can't be read"):
        ledger.gate()


def test_a_rule_that_nearly_names_a_tool_is_reported(ledger, caplog):
    ledger.set_policy('[[rule]]\ntool = "db.drop"\neffect = "deny"')
    ledger.gate().tool(lambda: None, name="db_drop")
    assert "names the tool 'db.drop'" in caplog.text


@pytest.mark.parametrize("glob", ["bash", "BASH", "ba*"])
@pytest.mark.parametrize("effect", ["deny", "ask", "allow"])
def test_only_an_allow_must_have_a_names_letter_case(effect, glob):
    for names in (f'tool = "{glob}"', f'server = "{glob}"'):
        policy = f'[[rule]]\nname = "it"\n{names}\neffect = "{effect}"'
        assert judge(policy, "Bash", server="Bash").rules == (() if effect == "allow" else ("it",))
    policy = parse_policy(f'[[rule]]\ntool = "{glob}"\neffect = "{effect}"', "p")
    assert any(policy.misnamed(None, ["Bash"], complete=True)) == (effect == "allow")


@pytest.mark.parametrize(("effect", "expected"), [("deny", "deny"), ("allow", "ask")])
def test_a_deny_in_doubt_does_not_open_what_the_default_shuts(effect, expected):
    policy = f'default = "deny"\n[[rule]]\nwhen = "args.n > 1"\neffect = "{effect}"'
    assert judge(policy).effect == expected


@pytest.mark.parametrize(
    ("server", "tool", "is_reported"),
    [
        *[(each, "read", True) for each in ("filesystem", "server-filesytem", "Server_Filesystem")],
        ("filesystem", "drop", False),
        *[(each, "read", False) for each in ("github", "server-github", "")],
    ],
)
def test_a_rule_that_nearly_names_a_server_is_reported(server, tool, is_reported):
    policy = parse_policy(f'[[rule]]\nserver = "{server}"\ntool = "{tool}"\neffect = "deny"', "p")
    warnings = list(policy.misnamed("server-filesystem", ["read"], complete=True))
    assert any("this one is 'server-filesystem'" in each for each in warnings) == is_reported


def test_a_link_to_a_policy_that_is_gone_is_not_taken_for_no_policy(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "sayso").mkdir()
    (tmp_path / "sayso/policy.toml").symlink_to(tmp_path / "moved.toml")
    with pytest.raises(sayso.PolicyError, match="can't be read"):
        PolicySource().current()
