"""Deciding many requests in one step, in a real browser."""

from playwright.sync_api import expect

from tests.server.inbox.test_inbox import button
from tests.server.inbox.test_what_a_yes_means import review_all
from tests.support.browser import accessibility_faults


def test_each_row_says_what_really_happened(ledger, gate, define, visit, effects):
    ledger.set_policy(
        '[[rule]]\ntool = "transfer"\nwhen = "args.amount == 3"\neffect = "ask"\nquorum = 2'
    )
    define(gate, summary="Send {amount}")
    held = [gate.run("transfer", {"amount": amount}) for amount in (1, 2, 3, 4)]
    page = visit(ledger.link())
    review_all(page)
    expect(page.locator("#review th:visible")).to_have_text(["", "amount", "Needs"])
    expect(page.locator("#review .shared")).to_contain_text("bob")
    page.get_by_label("Include: Send 2").uncheck()
    ledger.deny(held[3], by="ben")
    late = gate.run("transfer", {"amount": 5})
    expect(button(page, "Approve 3")).to_be_enabled()
    posts = []
    page.on("request", lambda sent: sent.url.endswith("/review") and posts.append(sent))
    button(page, "Approve 3").dblclick()
    results = page.locator("#review td.result")
    expect(results).to_contain_text(["Approved", "", "Waits for others", "already denied by ben"])
    assert (len(posts), accessibility_faults(page)) == (1, [])

    page.get_by_label("Include: Send 2").check()
    button(page, "Send back 1").click()
    expect(page.locator("#review-status")).to_contain_text("what the agents should change")
    page.get_by_label("Message for the agents").fill("less")
    button(page, "Send back 1").click()
    expect(results.nth(1)).to_have_text("Sent back")
    states = [gate.resume(each.call_id).state for each in (*held, late)]
    assert states == ["succeeded", "denied", "pending", "denied", "pending"]
    assert effects == [(1, "bob")]


def test_select_all_reaches_past_the_first_page(ledger, gate, define, visit):
    define(gate, summary="Send {amount}")
    held = [gate.run("transfer", {"amount": amount}) for amount in range(110)]
    page = visit(ledger.link())
    review_all(page)
    page.get_by_label("Include: Send 105").uncheck()
    page.route("**/review", lambda route: route.abort(), times=1)
    button(page, "Deny 109").click()
    expect(page.locator("#review-status")).to_contain_text("nothing is confirmed")
    button(page, "Deny 109").click()
    expect(page.locator("#review-status")).to_have_text("Denied: 109.")
    assert ledger.pending() == [held[105].request]
