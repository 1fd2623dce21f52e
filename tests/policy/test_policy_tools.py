import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sayso
import sayso.policy
from sayso._core.model.commands import Proposal, ToolChecks
from sayso._policy.analysis.argument_bounds import Kind, Region
from sayso._policy.file.parsing import parse_policy
from tests.support import sayso_command

POLICY = """
[[rule]]
name = "small"
tool = "transfer"
when = "args.amount <= 50"
effect = "allow"

[[rule]]
name = "not eve"
tool = "transfer"
when = "args.to == 'eve'"
effect = "deny"

[[rule]]
name = "thrice"
tool = "transfer"
effect = "ask"
budget = { over = 3, window = "1h" }

[[rule]]
tool = "other"
effect = "allow"

[[example]]
tool = "transfer"
args = { amount = 5, to = "eve" }
expect = "deny"
rule = "not eve"

[[example]]
name = "the fourth"
tool = "transfer"
args = { amount = 5, to = "bob" }
times = 4
expect = "ask"
"""


@pytest.fixture
def draft(tmp_path):
    def draft(text):
        (tmp_path / "draft.toml").write_text(text)
        return tmp_path / "draft.toml"

    return draft


@pytest.fixture
def decide(ledger, gate, define):
    """Make a transfer, and have a person approve, edit or deny it."""
    ledger.set_policy("denial_limit = 50")
    define(gate, summary="Send {amount} to {to}")

    def decide(verdict, amount, to="bob"):
        held = gate.run("transfer", {"amount": amount, "to": to})
        if verdict == "deny":
            ledger.deny(held)
        else:
            ledger.approve(held, args={"amount": 1} if verdict == "edit" else None)
        return gate.resume(held.call_id)

    return decide


@pytest.fixture(params=["sqlite", "postgres", "server"])
def anywhere(request, open_ledger, monkeypatch):
    ledger = open_ledger(request.param)
    monkeypatch.setenv("SAYSO_TOKEN", ledger.person_options("auditor").get("token", ""))
    monkeypatch.setenv("SAYSO_POLICY", str(ledger.policy_file) if request.param != "server" else "")
    return ledger


def test_explain_names_each_rule_and_what_came_of_it(draft):
    found = sayso.policy.explain("transfer", {"amount": 5, "to": "eve"}, file=draft(POLICY))
    assert (found.effect, found.other_rules) == ("deny", 1)
    assert [(each.rule, each.line, each.outcome) for each in found.findings] == [
        ("not eve", 8, "decides"),
        ("small", 2, "matches"),
        ("thrice", 14, "passed over"),
    ]
    printed = sayso_command(
        "policy", "explain", "transfer", '{"amount": 5}', "--policy", draft(POLICY)
    )
    assert printed.stdout.startswith("ask: rule 'not eve' can't be evaluated")


def test_examples_pass_and_a_wrong_one_fails_with_its_line(draft):
    assert [each.passed for each in sayso.policy.run_examples(draft(POLICY))] == [True, True]
    done = sayso_command(
        "policy", "test", draft(POLICY.replace("times = 4", "times = 3")), status=1
    )
    assert (
        "line 30, the fourth: expected ask\n  but got allow: rule 'small' allows it" in done.stdout
    )


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (
            "times = 4",
            "time = 4",
            "line 30: unknown key 'time' in this example. Did you mean 'times'",
        ),
        ('expect = "deny"', 'expect = "no"', "line 24: this example is not valid"),
        ("over = 3", "ovr = 3", "line 18: unknown key 'ovr' in budget. Did you mean 'over'"),
        ("over = 3", "over = -3", "line 18: over must be a number from 0"),
        (', window = "1h"', "", "line 18: a budget needs window"),
        ('"1h"', '"1h", per = "agnet"', "Did you mean 'agent'"),
        ('effect = "ask"', 'effect = "allow"', "line 18: a rule with a budget says what happens"),
        ('name = "thrice"\n', "", "needs a name"),
        ("\n[[rule]]", "denial_limit = 0\n[[rule]]", "line 1: denial_limit must be"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, complaint):
    with pytest.raises(sayso.PolicyError, match=complaint):
        parse_policy(POLICY.replace(old, new, 1), "policy")


class TestOnEveryLedger:
    @pytest.fixture
    def ledger(self, anywhere):
        return anywhere

    def test_replay_leads_with_what_people_refused_and_would_now_pass(self, decide, draft):
        decide("approve", 5)
        denied, edited = decide("deny", 6), decide("edit", 7)
        decide("approve", 8)
        decide("approve", 9, "eve")
        found = sayso.policy.replay(draft(POLICY))
        assert [(each.call_id, each.fate, each.summary) for each in found.slipped] == [
            (denied.call_id, "denied", "Send 6 to bob"),
            (edited.call_id, "edited", "Send 7 to bob"),
        ]
        # The fourth is over the budget, and so is still asked about.
        assert [(each.would, each.calls) for each in found.shifts] == [("allow", 3), ("deny", 1)]
        assert (found.calls, found.prompts_saved) == (5, 4)
        assert sayso.policy.replay(draft(POLICY), since=0.001).calls == 0

    def test_suggest_stops_short_of_every_refusal_and_applies_nothing(
        self, ledger, gate, decide, draft
    ):
        for amount in (*range(10, 22), 400):
            decide("approve", amount)
        decide("edit", 300)
        decide("deny", 15, "eve")
        [found] = sayso.policy.suggest()
        assert (found.caption, found.prompts_saved) == ("transfer: to bob, amount 10 to 21", 12)
        replayed = sayso.policy.replay(draft(found.rule))
        assert (replayed.prompts_saved, replayed.slipped) == (12, [])
        assert gate.run("transfer", {"amount": 15}).state == "pending"
        decide("deny", 15)
        assert sayso.policy.suggest() == []

    def test_insights_count_prompts_and_answers(self, gate, decide):
        for verdict in ("approve", "approve", "edit", "deny"):
            decide(verdict, 5)
        gate.run("transfer", {"amount": 6})
        found = sayso.policy.insights(days=2)
        [tool], [rule] = found.tools, found.rules
        assert (tool.name, tool.prompts, tool.unanswered, tool.approval_rate) == (
            "transfer",
            5,
            1,
            0.5,
        )
        assert (rule.name, sum(day.prompts for day in found.days)) == ("(no rule)", 5)
        assert sum(wait.calls for wait in found.waits) == 4


def test_shadow_records_a_draft_and_changes_nothing_even_when_it_is_broken(
    ledger, gate, decide, draft, effects
):
    ledger.set_policy('shadow = "draft.toml"')
    draft(POLICY)
    denied = decide("deny", 5)
    decide("approve", 5, "eve")
    draft("efect = 1")
    decide("approve", 6)
    assert effects == [(5, "eve"), (6, "bob")]
    found = json.loads(sayso_command("policy", "shadow", "--json", status=1).stdout)
    assert [each["callId"] for each in found["slipped"]] == [denied.call_id]
    assert (found["calls"], found["skipped"]) == (2, 1)


def test_no_suggestion_passes_a_denied_chain_with_the_help_of_another_rule(ledger, gate):
    @gate.tool
    def shell(command: str): ...

    ledger.set_policy('[[rule]]\ncommand = "git stash"\neffect = "allow"')
    for _ in range(3):
        ledger.approve(gate.run("shell", {"command": "make clean"}))
    [found] = sayso.policy.suggest(file=ledger.policy_file, least=3)
    assert 'command = "make clean"' in found.rule
    ledger.deny(gate.run("shell", {"command": "git stash && make clean"}))
    assert sayso.policy.suggest(file=ledger.policy_file, least=3) == []


def test_the_printed_suggestions_are_a_policy_that_replays(decide, draft):
    for amount in range(3):
        decide("approve", amount, "it's \"b\\ob\" ''' [[rule]]")
    printed = sayso_command("policy", "suggest", "--least", 3).stdout
    assert "3 prompts saved" in sayso_command("policy", "replay", draft(printed)).stdout
    assert "100% approved as asked" in sayso_command("insights").stdout


WORDS = st.text(st.characters(codec="utf-8"), min_size=1, max_size=8).filter(
    lambda text: text.isprintable() and text == text.strip()
)


@settings(max_examples=60)
@given(WORDS, WORDS, WORDS)
def test_whatever_a_model_names_stays_text_in_a_suggested_rule(tool, name, value):
    region = Region.around(Kind(tool, None, "a", None, (name,)), [{name: value}])
    try:
        policy = parse_policy(region.as_rule("r"), "suggestion")
    except sayso.PolicyError as error:
        assert ": tool " in str(error)  # `suggest` skips a tool that no rule can name
        return

    def effect(tool, arguments):
        review = ToolChecks(arguments=arguments)
        return policy.judge(Proposal(name=tool, sent={}, review=review, agent="a"), review)

    assert effect(tool, {name: value}).effect == "allow"
    others = [(tool + "x", {name: value}), (tool, {name: value + "x"}), (tool, {name + "x": value})]
    assert {effect(*other).reason for other in others} == {"no rule allows it"}


@pytest.mark.parametrize("name", ["sqlQuery", "shell_command", "commandLine", "function", "URL"])
def test_no_suggestion_leaves_code_open_however_it_is_named(name):
    kind = Kind("run", None, "default", None, (name,))
    assert Region.around(kind, [{name: f"text {n}"} for n in range(10)]) is None


def test_the_proposed_grant_takes_no_id_for_an_amount(ledger, gate):
    gate.tool(lambda price_id, cost_center, unit_price, amount_usd: None, name="buy")
    given = {"price_id": 7, "cost_center": 40, "unit_price": 5, "amount_usd": 1e200}
    offered = sayso_command("grant", gate.run("buy", given).request.id, "--yes", "--json")
    assert json.loads(offered.stdout)["grant"]["atMost"] == {"unit_price": "5"}


@pytest.mark.parametrize(
    "call",
    [
        lambda gate, held: sayso.policy.explain(5),
        lambda gate, held: sayso.policy.explain("pay", agent=None),
        lambda gate, held: sayso.policy.replay("draft.toml", limit="all"),
        lambda gate, held: gate.grant(held, vary=5),
        lambda gate, held: parse_policy(f"denial_limit = {'9' * 5000}", "draft"),
        lambda gate, held: gate.grant(held, when="args.to == '\udcff'"),
        lambda gate, held: gate.grant(held, pending="no"),
        lambda gate, held: parse_policy(
            '[[example]]\ntool = "a"\nexpect = "ask"\nfolder = "\\u0000"', "draft"
        ),
    ],
)
def test_bad_input_is_named(gate, transfer, call):
    held = gate.run("transfer", {"amount": 5000}).request.id
    with pytest.raises((sayso.InvalidInput, sayso.PolicyError), match=r"must be|not valid"):
        call(gate, held)


def test_explain_takes_a_context(draft, cli):
    rule = draft('[[rule]]\ntool = "pay"\nwhen = "args.amount > context.limit"\neffect = "deny"')
    command = ("policy", "explain", "pay", '{"amount": 5}', "--policy", rule, "--context")
    assert cli(*command, '{"limit": 1}').startswith("deny")
    assert cli(*command, '{"limit": 9}').startswith("ask")
