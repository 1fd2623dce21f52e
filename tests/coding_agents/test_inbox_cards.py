"""A coding agent's request in the inbox: the parts that ask, and "always"."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import accessibility_faults
from tests.support.internals import starter_policy


@pytest.fixture
def ledger(open_ledger):
    ledger = open_ledger("server")
    ledger.set_policy(starter_policy())
    return ledger


@pytest.fixture
def passes(hook):
    def passes(line):
        answer = hook("PreToolUse", "Bash", {"command": line})
        return answer["hookSpecificOutput"]["permissionDecision"] == "allow"

    return passes


def test_the_card_marks_the_part_that_cannot_be_undone(ledger, passes, visit):
    assert not passes("git status && echo '<b>' | head -1 && git push --force")
    page = visit(ledger.link())
    expect(page.locator(".parts .passes")).to_have_count(3)
    expect(page.locator(".parts .passes").nth(1)).to_contain_text("echo '<b>'")
    expect(page.locator(".parts .irreversible")).to_contain_text("git push --force can't be undone")
    expect(page.get_by_role("button", name="Always")).to_have_count(0)
    assert accessibility_faults(page) == []


def test_always_states_its_reach_and_takes_one_tap(ledger, passes, visit):
    assert not passes("pytest -q tests/test_a.py | tail -5")
    page = visit(ledger.link(), viewport={"width": 390, "height": 700})
    page.locator("#list li a").click()
    always = page.get_by_role("button", name="Always")
    expect(page.locator("#always-reach")).to_contain_text("From now on, pytest will pass")

    page.get_by_role("button", name="Edit").click()
    page.get_by_label("command", exact=True).fill("pytest -x")
    expect(always).to_be_hidden()
    page.get_by_role("button", name="Discard edits").click()
    always.click()
    expect(page.locator("#list li")).to_have_count(0)
    assert passes("pytest tests/test_b.py") and not passes("make")

    page.goto(f"{ledger.url}/grants")
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("tbody tr")).to_have_count(0)
    assert not passes("pytest tests/test_c.py")
