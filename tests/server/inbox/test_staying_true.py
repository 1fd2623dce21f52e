"""The pages say what is so now, and find what they show."""

import re

import httpx2
import pytest
from playwright.sync_api import expect

from tests.server.inbox.test_inbox import button
from tests.support.internals import Profile
from tests.support.teams import team_of


def test_a_pause_a_broken_policy_and_a_removal_show_with_no_reload(ledger, gate, transfer, visit):
    gate.run("transfer", {"amount": 5000})
    page, admin = visit(ledger.link()), visit(ledger.link("boss", "admin"))
    banners, token = page.locator("#banners"), ledger.token_of("ana", "approver")
    ledger.person("auditor").pause(reason="an incident")
    ledger.set_policy("colour = 1")
    expect(banners).to_contain_text("paused all calls: an incident")
    expect(banners).to_contain_text("The policy file is broken")
    expect(banners).not_to_contain_text("colour")
    expect(admin.locator("#banners")).to_contain_text("colour")
    ledger.person("auditor").unpause()
    ledger.set_policy("# mended")
    expect(banners).to_be_empty()

    with team_of(ledger) as team:
        team.people.remove("ana")
    expect(page.get_by_role("alert")).to_contain_text("Your access was removed")
    expect(page.get_by_text("Send 5000")).to_have_count(0)
    assert "was removed" in httpx2.post(f"{ledger.url}/signin", data={"token": token}).text
    assert "was removed" not in httpx2.post(f"{ledger.url}/signin", data={"token": "guess"}).text


@pytest.mark.parametrize("ledger", ["server", "server on postgres"], indirect=True)
def test_search_finds_what_the_card_shows(ledger, gate, define):
    define(gate, summary="Send ${amount:,.2f} to {to}")
    calls = [(12500, "Örjan"), (7, "ДИМА, 3,400"), (8, "Zoe\u0308"), (125, "x")]
    ids = [gate.run("transfer", {"amount": amount, "to": to}).call_id for amount, to in calls]
    expected = {"12,500": 0, "$12,500.00": 0, "12500": 0, "örjan": 0, "ÖRJAN send": 0}
    expected |= {"o\u0308rjan": 0, "дима": 1, "3,400": 1, "zoë": 2, ids[3][:8]: 3}
    with ledger.client("ana", "approver") as ana:
        for query, index in expected.items():
            listed = ana.get(f"{ledger.url}/history", params={"q": query, "part": "lists"}).text
            assert re.findall(r'<li data-id="(\w+)"', listed) == [ids[index]], query


def test_explain_takes_an_agent_and_a_user(ledger, visit):
    ledger.set_policy('[[rule]]\ntool = "pay"\nagent = "shop"\nuser = "eve"\neffect = "deny"')
    page = visit(ledger.link("boss", "admin"))
    page.goto(f"{ledger.url}/policy")
    page.get_by_label("Tool", exact=True).fill("pay")
    for user, effect in [("eve ", "Deny:"), ("robert", "Ask:")]:
        page.get_by_label("Agent", exact=True).fill("shop")
        page.get_by_label("User", exact=True).fill(user)
        button(page, "Explain").click()
        expect(page.locator("[data-result] .notice")).to_contain_text(effect)


def test_a_suggested_rule_is_in_force_after_the_step_that_it_names(ledger, gate, define, visit):
    define(gate)
    for _ in range(10):
        ledger.approve(gate.run("transfer", {"amount": 5}))
    page = visit(ledger.link("boss", "admin"))
    page.goto(f"{ledger.url}/insights")
    page.locator(".suggestion summary").click()
    expect(page.locator(".suggestion p code")).to_have_text(str(ledger.policy_file))
    with ledger.policy_file.open("a") as file:
        file.write(f"\n{page.locator('.suggestion pre').inner_text()}\n")
    assert gate.run("transfer", {"amount": 5}).state == "succeeded"


def test_groups_typed_with_commas_are_several(ledger):
    with team_of(ledger) as team:
        typed = ("finance, group:security,", "cn=ops,dc=example")
        ana = team.people.add("ana", Profile(groups=typed))
        assert ana.groups == ("cn=ops,dc=example", "finance", "security")
        ana = team.people.change("ana", Profile(join=("a,b",), leave=("finance, security",)))
        assert ana.groups == ("a", "b", "cn=ops,dc=example")
