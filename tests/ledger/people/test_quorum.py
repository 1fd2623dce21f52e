"""Who may decide, and whose approvals count."""

import itertools
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sayso
from sayso._core.errors import PolicyError
from sayso._core.model.decision import Requirement, Seats
from sayso._core.rules import escalation, quorum
from sayso._ledger.tables import eligibility
from tests.support import eventually, in_background
from tests.support.internals import Profile, parse_policy
from tests.support.teams import rule

TWO_GROUPS = "quorum = { finance = 1, security = 1 }"


@pytest.fixture
def ledger(request, open_ledger):
    return open_ledger(getattr(request, "param", "sqlite"))


@given(
    counts=st.tuples(*[st.integers(1, 2)] * 3),
    people=st.lists(st.sets(st.sampled_from("abc")), max_size=5),
)
def test_seats_are_filled_as_well_as_any_arrangement_could(counts, people):
    shares = dict(zip("abc", counts, strict=True))
    requirement = Requirement(
        approvers=tuple(f"group:{group}" for group in shares),
        quorum=sum(counts),
        per_group=tuple(Seats(group=group, count=count) for group, count in shares.items()),
    )
    best = max(
        sum(min(count, choice.count(group)) for group, count in shares.items())
        for choice in itertools.product(*([None, *groups] for groups in people))
    )
    voters = [quorum.Voter(str(number), tuple(groups)) for number, groups in enumerate(people)]
    assert quorum.missing([requirement], voters * 2) == sum(counts) - best


def test_one_person_in_two_groups_fills_one_seat(ledger, team, gate, hold, effects):
    ledger.set_policy(rule(TWO_GROUPS))
    team.add(ana="finance security", ben="finance", cy="sales")
    held = hold()
    assert ledger.approve(held, "ana").state == "pending"
    with pytest.raises(sayso.Conflict, match="already approved"):
        ledger.approve(held, "ana")
    for outsider in ("cy", "finance", "group:finance"):
        with pytest.raises(sayso.Forbidden, match="1 from finance and 1 from security"):
            ledger.deny(held, outsider)
    decided = ledger.approve(held, "ben")
    assert [each.groups for each in decided.decisions] == [("finance", "security"), ("finance",)]
    assert (gate.resume(held.call_id).state, effects) == ("succeeded", [(5000, "bob")])
    assert team.refusals()[0] == ("decision", "cy")


def test_all_matching_rules_must_be_met_and_one_no_ends_it(ledger, team, hold):
    ledger.set_policy(rule('approvers = "group:finance"') + rule('approvers = "group:security"'))
    team.add(ana="finance", ben="finance", cy="security")
    held = hold()
    assert [ledger.approve(held, by).state for by in ("ana", "ben")] == ["pending"] * 2
    assert ledger.deny(held, "cy").state == "denied"


def test_a_rule_that_names_nobody_does_not_open_another_to_all(ledger, team, hold):
    ledger.set_policy(rule('approvers = "ana"') + rule("require_reason = true"))
    with pytest.raises(sayso.Forbidden):
        ledger.deny(hold(), "ben")
    ledger.set_policy(rule('approvers = "ana"') + rule("quorum = 2"))
    held = hold()
    assert [ledger.approve(held, by).state for by in ("ben", "ana")] == ["pending", "approved"]


@pytest.mark.parametrize("user", ["ana", "Ana@Example.com", "U0ANA"])
def test_the_user_is_barred_under_any_of_their_names(ledger, team, hold, user):
    ledger.set_policy(rule('approvers = "group:finance"', "self_approve = false"))
    team.people.add("ana", Profile(groups=("finance",), email="ana@example.com", slack_id="U0ANA"))
    with pytest.raises(sayso.Forbidden, match="the agent acts for them"):
        ledger.approve(hold(user=user), "ana")
    assert ledger.approve(hold(user="ben"), "ana").state == "approved"


def test_a_reason_is_required_to_approve_even_where_only_the_edit_brings_that_rule(ledger, hold):
    ledger.set_policy(rule('when = "args.amount > 9000"', "require_reason = true"))
    held = hold()
    for reason in (None, " "):
        with pytest.raises(sayso.InvalidInput, match="takes a reason"):
            ledger.approve(held, args={"amount": 9999}, reason=reason)
    assert ledger.pending() == [held.request]
    assert ledger.approve(held, args={"amount": 9999}, reason="invoice 7").state == "approved"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda team: team.people.remove("ana"), "they were removed"),
        (
            lambda team: (team.people.remove("ana"), team.add(ana="finance")),
            "their access was revoked",
        ),
        (lambda team: team.add(ana=""), "they are no longer in finance"),
        (lambda team: team.opened.tokens.revoke("ana"), "their access was revoked"),
    ],
)
def test_eligibility_is_checked_again_at_the_claim(ledger, team, gate, hold, effects, change, why):
    ledger.set_policy(rule('approvers = "group:finance"'))
    team.add(ana="finance", ben="finance")
    team.opened.tokens.create("ana", "approver", None, "token")
    held = hold()
    ledger.approve(held, "ana")
    change(team)
    again = gate.resume(held.call_id)
    assert (again.request.changes, effects) == ((f"ana's approval no longer counts: {why}",), [])
    ledger.approve(again, "ben")
    assert gate.resume(held.call_id).state == "succeeded"


def test_a_removed_approver_is_refused_and_their_earlier_vote_is_void(ledger, team, hold):
    ledger.set_policy(rule("quorum = 2"))
    team.add(ana="")
    held = hold()
    ledger.approve(held, "ana")
    team.people.remove("ana")
    with pytest.raises(sayso.Forbidden, match="was removed"):
        ledger.deny(held, "ana")
    assert [ledger.approve(held, by).state for by in ("ben", "cy")] == ["pending", "approved"]
    assert team.refusals() == [("decision", "ana")]


@pytest.mark.parametrize(
    ("before", "after", "state"),
    [
        (TWO_GROUPS, 'approvers = ["group:finance", "group:security"]\nquorum = 2', "succeeded"),
        ('approvers = ["group:finance", "group:security"]\nquorum = 2', TWO_GROUPS, "pending"),
        (TWO_GROUPS, f'{TWO_GROUPS}\nremind_after = "1h"', "succeeded"),
        (TWO_GROUPS, f"{TWO_GROUPS}\nrequire_reason = true", "pending"),
        (TWO_GROUPS, f"{TWO_GROUPS}\nrequire_passkey = true", "pending"),
        (f'{TWO_GROUPS}\nescalate = {{ after = "1h", to = "cy" }}', TWO_GROUPS, "pending"),
    ],
)
def test_only_a_stricter_rule_asks_again(ledger, team, gate, hold, before, after, state):
    team.add(ana="finance", ben="security")
    ledger.set_policy(rule(before))
    held = hold()
    ledger.approve(held, "ana")
    ledger.approve(held, "ben")
    ledger.set_policy(rule(after))
    assert gate.resume(held.call_id).state == state


def test_reminders_and_escalations_fall_due_for_those_who_can_still_help(ledger, team, hold):
    steps = '[{ after = "1h", to = "group:oncall" }, { after = "2d", to = "eve" }]'
    ledger.set_policy(rule(TWO_GROUPS, 'remind_after = ["10m", "2h"]', f"escalate = {steps}"))
    team.add(ana="finance", ben="finance", cy="security", dan="oncall", eve="")
    held = hold()
    request = ledger.approve(held, "ana")
    with pytest.raises(sayso.Forbidden, match="after 1h, also from group oncall"):
        ledger.approve(held, "dan")
    with team.store.read() as reading:
        due = [
            (
                (prompt.at - request.created_at) // timedelta(minutes=1),
                prompt.kind,
                [person.name for person in eligibility.awaited(reading, request, prompt.at)],
            )
            for prompt in escalation.prompts(request)
        ]
    assert due == [
        (10, "reminder", ["cy"]),
        (60, "escalation", ["cy", "dan"]),
        (120, "reminder", ["cy", "dan"]),
    ]


@pytest.mark.parametrize("ledger", ["sqlite", "postgres"], indirect=True)
def test_one_person_racing_themselves_counts_once(ledger, hold):
    ledger.set_policy(rule("quorum = 2"))
    held = hold()
    ledger.person("ana")
    votes = [in_background(ledger.approve, held, "ana") for _ in range(6)]
    assert sum(vote.exception(60) is None for vote in votes) == 1
    assert [len(request.decisions) for request in ledger.pending()] == [1]


@pytest.mark.parametrize("ledger", ["sqlite", "postgres"], indirect=True)
def test_escalation_needs_no_daemon_survives_an_edit_and_is_never_a_yes(ledger, team, gate, hold):
    ledger.set_policy(rule(TWO_GROUPS, 'escalate = { after = 0.2, to = "group:oncall" }'))
    team.add(ana="finance", dan="oncall")
    held = hold()

    def is_escalated():
        with team.store.read() as reading:
            return len(eligibility.awaited(reading, held.request, reading.now())) == 2

    eventually(is_escalated)
    assert gate.resume(held.call_id).state == "pending"
    edited = ledger.approve(held, "dan", args={"amount": 9})
    assert ledger.approve(edited, "ana").state == "approved"
    assert gate.resume(held.call_id).value == "sent 9"
    assert sum('"escalated"' in event for event in gate.receipt(held.call_id)["events"]) == 1


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        ('approvers = "finance"\nquorum = 2', 'line 5: .* can\'t be met .* "group:finance"'),
        ("quorum = { finance = 0 }", "line 4: quorum must be"),
        ("quorum = {}", "line 4: quorum must be"),
        ('quorum = { a = 1, "group:a" = 1 }', "names a group twice"),
        (f'approvers = "ana"\n{TWO_GROUPS}', "line 4: a quorum for each group"),
        ('approvers = "group:"', "must be written like"),
        ('escalate = "managers"', "escalate must be like"),
        ('escalate = { after = "soon", to = "cy" }', "escalate's after must be a length of time"),
        ('expires = "1h"\nescalate = { after = "1h", to = "cy" }', "line 5: .* expires after 1h"),
        ("remind_after = []", "remind_after must be a length of time"),
        ('require_passkey = "yes"', "true or false"),
    ],
)
def test_a_bad_rule_is_reported_when_the_policy_loads(lines, problem):
    with pytest.raises(PolicyError, match=problem):
        parse_policy(rule(lines), "policy.toml")


def test_a_quorum_that_the_directory_cannot_meet_is_reported(team):
    policy = parse_policy(rule(TWO_GROUPS) + rule('approvers = "finance"'), "policy.toml")

    def shortfalls():
        with team.store.read() as reading:
            return eligibility.shortfalls(reading, policy)

    team.add(ana="finance security")
    short, misnamed = shortfalls()
    assert "(line 1) can't be met" in short
    assert 'write "group:finance"' in misnamed
    team.add(ben="security")
    assert shortfalls() == [misnamed]
