"""A yes is sent only for what the person saw, and only when they meant to give it."""

from decimal import Decimal

import pytest
from playwright.sync_api import expect

import sayso
from tests.server.inbox.test_inbox import PHONE, button, field, hold, title
from tests.support.browser import in_an_instant

pytestmark = pytest.mark.usefixtures("transfer")


def edit(page, name, text):
    button(page, "Edit").click()
    field(page, name).fill(text)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def review_all(page):
    button(page, "Select all").click()
    button(page, "Review and decide").click()
    expect(page.locator("#review")).to_be_visible()


def still_pending(page, ledger):
    page.wait_for_timeout(700)  # for a decision that should not have been sent
    return len(ledger.pending())


@pytest.mark.parametrize("moves_on", [False, True])
def test_a_bulk_approval_leaves_an_edited_request_out(ledger, gate, visit, effects, moves_on):
    calls = hold(gate, "ann", "ben")
    page = visit(ledger.link())
    edit(page, "amount", "80")
    if moves_on:
        page.locator("#list a").last.click()
    review_all(page)
    expect(page.locator("#review")).to_contain_text("Left out: you have edited it")
    button(page, "Approve 1").click()
    expect(page.locator("#list li")).to_have_count(1)
    button(page, "Close").click()
    page.locator("#list a").click()
    button(page, "Approve with 1 edit").click()
    for call in calls:
        gate.resume(call.call_id, wait=30)
    assert effects == [(80, "ann"), (5000, "ben")]


def test_a_bulk_approval_leaves_a_form_out(ledger, gate, visit):
    @gate.tool(ask=False, resumable=True)
    def leave(ctx: sayso.Context):
        return ctx.request_approval("How many?", payload={"days": 0}).payload

    asked = gate.run("leave").request
    hold(gate, "ann")
    page = visit(ledger.link())
    review_all(page)
    expect(page.locator("#review")).to_contain_text("It asks for an answer of your own")
    button(page, "Approve 1").click()
    expect(page.locator("#list li")).to_have_count(1)
    send = "async (body) => (await import('/static/server.js')).post('/review', body)"
    results = page.evaluate(send, {"verdict": "approve", "ids": [asked.id]})
    assert results[asked.id]["outcome"] == "refused"


@pytest.mark.parametrize("moves_on", [False, True])
def test_a_grant_waits_until_no_edit_is_open(ledger, gate, visit, moves_on):
    hold(gate, "ann", "ann")
    page = visit(ledger.link())
    edit(page, "amount", "90")
    if moves_on:
        page.locator("#list a").last.click()
        expect(button(page, "Edit")).to_be_visible()
    page.get_by_role("link", name="Approve, and don't ask again").click()
    expect(page.locator(".problem")).to_contain_text("A grant would drop your edits")


def test_a_decided_card_shows_what_the_ledger_holds(ledger, gate, visit):
    [held] = hold(gate, "ann")
    page = visit(ledger.link())
    edit(page, "amount", "80")
    ledger.approve(held, by="ben", args={"amount": 700})
    expect(title(page)).to_have_text("Send 700 to ann")
    expect(page.locator(".as-asked .value").first).to_have_text("700")
    expect(page.locator("[data-field]")).to_have_count(0)
    expect(page.locator("#toast")).to_contain_text("not your draft")


def test_a_second_tap_on_a_row_approves_nothing(ledger, gate, visit):
    hold(gate, *"abcdefghijklmn")
    page = visit(ledger.link(), **PHONE)
    for _ in range(2):
        with in_an_instant(page):
            page.touchscreen.tap(80, 640)
            page.touchscreen.tap(*middle(page.locator("[data-do=approve]")))
        assert still_pending(page, ledger) == 14
        page.get_by_role("link", name="Back").tap()


def test_a_dialog_takes_no_click_as_it_opens_nor_passes_one_on_as_it_closes(ledger, gate, visit):
    hold(gate, "ann", "ben")
    page = visit(ledger.link())
    beneath = middle(button(page, "Approve"))
    with in_an_instant(page):
        review_all(page)
        page.mouse.click(*middle(button(page, "Approve 2")))
    assert still_pending(page, ledger) == 2
    with in_an_instant(page):
        page.keyboard.press("Escape")
        page.mouse.click(*beneath)
    assert still_pending(page, ledger) == 2


def test_a_request_that_was_just_moved_to_takes_no_key(ledger, gate, visit):
    hold(gate, "ann", "ben")
    page = visit(ledger.link())
    expect(button(page, "Approve")).to_be_enabled()
    with in_an_instant(page):
        page.keyboard.press("j")
        expect(title(page)).to_contain_text("ben")
        page.keyboard.press("a")
    assert still_pending(page, ledger) == 2


def test_a_held_enter_makes_no_grant(ledger, gate, visit):
    hold(gate, "ann")
    page = visit(ledger.link())
    page.get_by_role("link", name="Approve, and don't ask again").focus()
    page.keyboard.down("Enter")
    page.wait_for_url("**/grant")
    expect(button(page, "Approve and grant")).to_be_enabled()
    page.get_by_label("Uses").focus()
    page.keyboard.down("Enter")
    assert still_pending(page, ledger) == 1


def test_a_row_that_can_t_be_loaded_shows_an_error_and_no_other_card(ledger, gate, visit):
    _, second = hold(gate, "ann", "ben")
    page = visit(ledger.link(), **PHONE)
    page.route("**/requests/*", lambda route: route.abort())
    page.locator("#list a").last.tap()
    expect(page.locator(".problem")).to_contain_text("can't be reached")
    expect(page.locator("#detail")).not_to_contain_text("ann")
    page.unroute("**/requests/*")
    page.get_by_role("link", name="Back").tap()
    page.locator("#list a").last.tap()
    button(page, "Approve").tap()
    assert gate.resume(second.call_id, wait=30).state == "succeeded"


def test_an_ambiguous_number_gets_a_message_beside_its_field(ledger, gate, visit):
    @gate.tool
    def pay(count: int, price: Decimal):
        return count, price

    held = gate.run("pay", {"count": 2, "price": "12.50"})
    page = visit(ledger.link())
    edit(page, "count", "1.000")
    field(page, "price").fill("1,000")
    for name, mended in (("count", "1,000"), ("price", "1,000.00 ")):
        button(page, "Approve with 2 edits").click()
        expect(page.locator(":focus + .field-problem")).to_contain_text(f"{name} is ambiguous")
        field(page, name).fill(mended)
    button(page, "Approve with 2 edits").click()
    assert gate.resume(held.call_id, wait=30).value == (1000, Decimal(1000))


def test_a_grant_s_limits_are_read_as_people_type_them(ledger, gate, visit):
    hold(gate, "ann")
    page = visit(ledger.link())
    page.get_by_role("link", name="Approve, and don't ask again").click()
    limit = page.get_by_label("The limit of amount")
    limit.fill("1.000")
    expect(page.locator(":focus + .field-problem")).to_contain_text("could mean 1000 or 1")
    limit.fill("1,200.50")
    page.get_by_label("Uses").fill("1,000")
    expect(page.locator(".reach")).to_contain_text("at most 1,200.5")
    button(page, "Approve and grant").click()
    page.get_by_role("link", name="Grants").click()
    expect(page.locator("tbody tr")).to_contain_text("at most 1,200.5")
