from playwright.sync_api import expect

from tests.support import ROOT
from tests.support.node import node_modules

BIG = 7000000000000000003


def admin_link(ledger):
    return f"{ledger.url}/signin?code={ledger.token('root', 'admin', 'link')}"


def serious_findings(page):
    page.evaluate((node_modules(ROOT / "tests/node") / "axe-core/axe.min.js").read_text())
    found = page.evaluate("async () => (await axe.run()).violations")
    return [each["nodes"][0]["html"] for each in found if each["impact"] in ("serious", "critical")]


def test_a_grant_is_narrowed_read_made_used_and_revoked(ledger, gate, transfer, visit):
    held, other, _ = (
        gate.run("transfer", {"amount": BIG, "to": to}) for to in ("<b>", "<b>", "eve")
    )
    page = visit(ledger.link())
    page.get_by_role("link", name="Approve, and don't ask again").click()
    reach = page.locator(".reach")
    expect(reach).to_contain_text(f'where to is "<b>" and amount is at most {BIG:,}')
    page.get_by_label("Uses").fill("many")
    expect(page.get_by_role("alert")).to_contain_text("whole number")
    expect(page.get_by_role("button", name="Approve and grant")).to_be_disabled()
    page.get_by_label("Uses").fill("3")
    expect(reach).to_contain_text("up to 3 calls")
    page.get_by_label(f"Send {BIG} to <b>").check()
    assert serious_findings(page) == []
    page.get_by_role("button", name="Approve and grant").click()
    expect(page.locator("#list li")).to_have_count(1)
    assert [gate.resume(each.call_id).state for each in (held, other)] == ["succeeded"] * 2
    assert gate.run("transfer", {"amount": BIG + 1, "to": "<b>"}).state == "pending"

    page.get_by_role("link", name="Grants").click()
    expect(page.locator("tbody tr")).to_contain_text("1 of 3")
    page.get_by_role("button", name="Revoke").click()
    expect(page.locator("tbody tr")).to_have_count(0)
    assert gate.run("transfer", {"amount": 2000, "to": "<b>"}).state == "pending"


def test_the_stop_switch_and_second_thoughts(ledger, gate, transfer, visit):
    page = visit(ledger.link())
    page.get_by_role("link", name="Stop switch").click()
    page.get_by_role("button", name="Pause now").click()
    expect(page.get_by_text("ana paused all calls")).to_be_visible()
    held = gate.run("transfer", {"amount": 1})
    assert held.state == "approved"
    with ledger.client("ben", "approver") as ben, ledger.client("bot", "agent") as bot:
        assert [each.post("/pauses/lift", json={}).status_code for each in (ben, bot)] == [403, 403]
    page.get_by_role("button", name="Lift").click()
    expect(page.get_by_text("ana paused all calls")).to_have_count(0)
    assert gate.resume(held.call_id).state == "succeeded"

    ledger.set_policy("denial_limit = 1")
    ledger.deny(gate.run("transfer", {"amount": 5000}))
    page.goto(f"{ledger.url}/calls/{gate.run('transfer', {'amount': 4000}).call_id}")
    page.get_by_role("link", name="Let it ask again").click()
    page.get_by_role("button", name="Forget the denials").click()
    page.wait_for_url(f"{ledger.url}/")
    assert gate.run("transfer", {"amount": 4000}).state == "pending"


def test_a_suggestion_from_the_insights_is_tried_as_a_draft(ledger, gate, define, visit):
    define(gate)
    for amount in range(10):
        ledger.approve(gate.run("transfer", {"amount": amount}))
    ledger.deny(gate.run("transfer", {"amount": 500}))
    page = visit(admin_link(ledger))
    page.get_by_role("link", name="Insights").click()
    expect(page.get_by_role("row", name="transfer")).to_contain_text("91%")
    page.get_by_text("transfer: to bob, amount 0 to 9", exact=True).click()
    rule = page.locator(".suggestion pre").inner_text()
    assert serious_findings(page) == []

    page.get_by_role("link", name="try them in a draft").click()
    for text, result in (
        (rule, "Prompts saved: 10"),
        (rule.replace("<= 9", "<= 900"), "would now pass: 1"),
        ("efect = 1", "line 1: unknown key 'efect'"),
    ):
        page.locator("#draft").fill(text)
        page.get_by_role("button", name="Test and replay").click()
        expect(page.get_by_text(result)).to_be_visible()
    page.locator("#draft").fill(rule)
    page.get_by_label("Tool").fill("transfer")
    page.get_by_label("Arguments").fill('{"amount": 10, "to": "bob"}')
    page.get_by_role("button", name="Explain").click()
    expect(page.get_by_text("its condition is false")).to_be_visible()
    assert serious_findings(page) == []
    with ledger.client("ben", "approver") as ben:
        assert {ben.get(path).status_code for path in ("/insights", "/policy", "/history")} == {403}
