import pytest

import sayso
from sayso._gate.flow import run_sync
from sayso._gate.runtime import Scope
from tests.support import eventually


@pytest.fixture
def pay(gate, define):
    define(gate, summary="Send {amount} to {to}")
    return lambda amount=100, to="bob", **scope: gate.run(
        "transfer", {"amount": amount, "to": to}, **scope
    )


@pytest.fixture
def grant(ledger):
    return lambda held, by="ana", **terms: ledger.person(by).grant(held.request.id, by=by, **terms)


def test_a_grant_approves_its_request_and_answers_the_next_until_it_is_spent(
    ledger, gate, pay, grant, effects
):
    first = pay()
    made = grant(first, uses=2)
    assert made.reach == (
        "For 1h, up to 2 calls of transfer by the agent default in any chat will run without "
        'asking, where amount is 100 and to is "bob".'
    )
    assert gate.resume(first.call_id).value == "sent 100"
    second, third, fourth = pay(), pay(), pay()
    assert [each.state for each in (second, third, fourth)] == ["succeeded", "succeeded", "pending"]
    assert len(effects) == 3
    [decision] = gate.receipt(second.call_id)["decisions"]
    assert (decision["grant"], decision["by"]) == (made.id, "ana")
    assert ledger.person("ana").grants() == []
    assert [(each.state, each.uses) for each in ledger.person("ana").grants(ended=True)] == [
        ("spent", 2)
    ]


def test_a_grant_stays_within_its_arguments_chat_agent_and_user(ledger, pay, grant, define):
    here = {"chat": "c1", "user": "u1"}
    grant(pay(**here), at_most={"amount": 100})
    assert pay(40, **here).state == "succeeded"
    other_agent = ledger.gate("other")
    define(other_agent, summary="Send {amount} to {to}")
    outside = [
        pay(101, **here),
        pay(-5, **here),
        pay(40, "eve", **here),
        pay(40, chat="c2", user="u1"),
        pay(40, chat="c1", user="u2"),
        pay(40, chat="c1"),
        other_agent.run("transfer", {"amount": 40}, **here),
    ]
    assert {each.state for each in outside} == {"pending"}
    grant(outside[3], scope="any")
    assert other_agent.run("transfer", {"amount": 40}, user="u1").state == "succeeded"
    assert other_agent.run("transfer", {"amount": 40}, user="u3").state == "pending"


def test_an_argument_that_the_first_call_lacked_is_not_covered(gate, grant):
    @gate.tool
    def kubectl(command: str, **more: bool): ...

    grant(gate.run("kubectl", {"command": "kubectl get pods"}))
    assert gate.run("kubectl", {"command": "kubectl get pods"}).state == "succeeded"
    assert gate.run("kubectl", {"command": "kubectl delete ns x"}).state == "pending"
    assert gate.run("kubectl", {"command": "kubectl get pods", "force": True}).state == "pending"


def test_a_total_is_exact_and_a_negative_amount_frees_none_of_it(gate, grant):
    @gate.tool
    def tip(amount: float): ...

    grant(gate.run("tip", {"amount": 5.0}), total={"amount": 0.3}, uses=None)
    states = [gate.run("tip", {"amount": each}).state for each in (0.1, -9, 0.25, 0.2, 0.01)]
    assert states == ["succeeded", "pending", "pending", "succeeded", "pending"]


def test_a_condition_frees_what_it_names_and_one_that_errs_asks_and_says_why(pay, grant):
    grant(pay(), when="args.to.endsWith('b') && 100 / args.amount > 0")
    assert pay(7, "rob").state == "succeeded"
    assert pay(7, "eve").state == "pending"
    assert "can't be evaluated: divide by zero" in pay(0).request.reason


def test_a_grant_expires(ledger, pay, grant):
    grant(pay(), expires=0.2)
    eventually(lambda: ledger.person("ana").grants() == [])
    assert pay().state == "pending"


def test_revoking_also_voids_what_it_approved_that_has_not_started(
    ledger, gate, pay, grant, effects
):
    first, second, other = pay(), pay(), pay(7)
    made = grant(first, pending=True)
    assert (made.uses, [each.id for each in ledger.pending()]) == (1, [other.request.id])
    assert ledger.person("ben").revoke(made.id[:8], by="ben").ended_by == "ben"
    again = gate.resume(second.call_id)
    assert again.request.changes == (f"grant {made.id[:8]} was revoked",)
    assert (pay().state, effects) == ("pending", [])


def test_a_grant_dies_for_good_when_its_tool_changes(ledger, gate, define, grant):
    def run(version):
        define(gate, version=version)
        return gate.run("transfer", {"amount": 1})

    grant(run("1"))
    assert [run(version).state for version in "121"] == ["succeeded", "pending", "pending"]
    assert ledger.person("ana").grants(ended=True)[0].state == "outdated"


@pytest.mark.parametrize(
    ("rule", "state"),
    [
        ('effect = "deny"', "blocked"),
        ('effect = "ask"\ngrants = false', "pending"),
        ('effect = "ask"\nquorum = 2', "pending"),
        ('effect = "ask"\napprovers = ["ben"]', "pending"),
        ('effect = "ask"\nrequire_passkey = true', "pending"),
        ('effect = "allow"\nwhen = "args.missing > 1"', "pending"),
        ('effect = "ask"\nname = "few"\nbudget = { over = 0, window = "1h" }', "pending"),
    ],
)
def test_a_grant_gives_no_more_than_its_maker_could(ledger, pay, grant, effects, rule, state):
    grant(pay())
    ledger.set_policy(f"[[rule]]\n{rule}")
    held = pay()
    assert (held.state, effects) == (state, [])
    if held.request:
        with pytest.raises((sayso.Forbidden, sayso.NotFound)):
            grant(held)


@pytest.mark.parametrize(
    ("terms", "complaint"),
    [
        ({"vary": "*", "uses": None, "scope": "agent"}, "no bound"),
        ({"expires": None}, "length of time"),
        ({"expires": "31d"}, "at most 30d"),
        ({"uses": 0}, "from 1"),
        ({"vary": ["amuont"]}, "'amount'"),
        ({"total": {"to": 5}}, "no number called 'to'"),
        ({"at_most": {"amount": float("nan")}}, "number"),
        ({"when": "args.amount >"}, "not valid CEL"),
        ({"scope": "world"}, "scope"),
    ],
)
def test_unsound_terms_make_no_grant_and_approve_nothing(ledger, pay, grant, terms, complaint):
    held = pay()
    with pytest.raises(sayso.InvalidInput, match=complaint):
        grant(held, **terms)
    assert (len(ledger.pending()), ledger.person("ana").grants()) == (1, [])


def test_a_request_that_was_denied_first_makes_no_grant(ledger, pay, grant):
    held = pay()
    ledger.deny(held, by="ben")
    with pytest.raises(sayso.Conflict):
        grant(held)
    assert ledger.person("ana").grants(ended=True) == []


def test_a_tool_s_own_question_is_never_granted(ledger, gate, grant):
    @gate.tool(resumable=True)
    def deploy(ctx: sayso.Context):
        ctx.request_approval("Really?")

    grant(gate.run("deploy"))
    asking = gate.run("deploy")
    assert asking.request.message == "Really?"
    with pytest.raises(sayso.Forbidden, match="the tool itself asks"):
        grant(asking)


def test_a_secret_is_matched_without_being_kept_in_the_grant(gate, grant):
    @gate.tool(secret=["token"])
    def login(token: str): ...

    made = grant(gate.run("login", {"token": "FAKE-1"}))
    assert "FAKE-1" not in repr(made)
    assert gate.run("login", {"token": "FAKE-1"}).state == "succeeded"
    assert gate.run("login", {"token": "FAKE-2"}).state == "pending"


@pytest.mark.parametrize("when", ["args.token.startsWith('F')", "args['token'] != ''"])
def test_a_condition_cannot_be_used_to_guess_a_secret(gate, grant, when):
    gate.tool(lambda token: None, name="login", secret=["token"])
    with pytest.raises(sayso.InvalidInput, match="token is secret"):
        grant(gate.run("login", {"token": "FAKE-1"}), when=when)


def test_a_condition_that_hides_a_secret_s_name_sees_only_its_mask(gate, grant):
    gate.tool(lambda token: None, name="login", secret=["token"])
    grant(gate.run("login", {"token": "FAKE-1"}), when="args['to' + 'ken'].startsWith('F')")
    assert gate.run("login", {"token": "FAKE-1"}).state == "pending"


@pytest.mark.parametrize("free", ["mode", "source"])
def test_a_fixed_path_must_lead_to_the_same_file_whatever_else_varies(gate, grant, tmp_path, free):
    gate.tool(lambda source, destination, mode: None, name="copy")
    args = {"source": f"{tmp_path}/a", "destination": f"{tmp_path}/b", "mode": "600"}
    grant(gate.run("copy", args), vary=[free])
    assert gate.run("copy", args | {free: "other"}).state == "succeeded"
    (tmp_path / "b").symlink_to(tmp_path / "keys")
    assert gate.run("copy", args).state == "pending"


def test_a_grant_stays_with_the_server_or_sandbox_that_it_was_made_for(gate, grant, pay):
    def run(place):
        runner = gate._runtime.runner()
        return run_sync(runner.run("transfer", {"amount": 1}, None, Scope(), place))

    grant(run("staging"), vary="*")
    assert [run(place).state for place in ("staging", "production")] == ["succeeded", "pending"]


def test_the_reach_never_understates_how_long_a_grant_lasts(pay, grant):
    assert grant(pay(), expires="2d11h").reach.startswith("For 2d 11h, ")
