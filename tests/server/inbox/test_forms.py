"""An approver's work on a card's form, with no JSON in sight."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from playwright.sync_api import expect
from pydantic import BaseModel, Field

from tests.server.inbox.test_inbox import BIG, PHONE, button, field, title
from tests.support.browser import accessibility_faults

RECIPIENTS = [f"person{number}@example.com" for number in range(200)]


class Address(BaseModel):
    street: str
    floor: int | None = None


class Line(BaseModel):
    item: Annotated[str, Field(min_length=2)]
    count: Annotated[int, Field(ge=1)]


@pytest.fixture
def order(gate, effects):
    @gate.tool(summary="Bill ${price} for order {number}", preview=lambda call: "One invoice")
    def bill(
        number: int,
        price: Decimal,
        due: date,
        speed: Literal["post", "courier"],
        gift: bool,
        note: str,
        address: Address,
        lines: list[Line],
        to: list[str],
        corner: tuple[int, str],
    ):
        effects.append(locals())

    given = {"number": BIG, "price": "12.50", "due": "2030-01-31", "speed": "post", "gift": False}
    given |= {"note": "Thanks", "address": {"street": "1 High St"}, "to": RECIPIENTS}
    return gate.run("bill", given | {"lines": [{"item": "pen", "count": 1}], "corner": [1, "a"]})


def press_approve(page):
    page.locator('[data-do="approve"]').click()


@pytest.mark.parametrize("options", [{}, PHONE | {"color_scheme": "dark"}], ids=["wide", "phone"])
def test_every_kind_of_field_is_edited(ledger, gate, order, visit, effects, options):
    page = visit(ledger.link(), **options)
    page.locator("#list a").click()
    button(page, "Edit").click()
    field(page, "price").fill("1,200.50")
    expect(title(page)).to_have_text(f"Bill $1200.50 for order {BIG}")
    expect(page.get_by_text("This preview is out of date")).to_be_visible()
    field(page, "due").fill("2030-02-03")
    field(page, "speed").select_option(label="courier")
    field(page, "gift").check()
    height = field(page, "note").bounding_box()["height"]
    field(page, "note").fill("A long note. " * 30)
    assert field(page, "note").bounding_box()["height"] > 2 * height
    field(page, "floor").fill("03")
    button(page, "Add to lines").click()
    page.keyboard.type("ink")
    field(page, "count").last.fill("0")
    page.get_by_label("Find in to").fill("person150@")
    button(page, "Remove to 151").click()
    expect(page.get_by_text("199 in the list, 1 removed")).to_be_visible()
    expect(page.get_by_text("Write this one as JSON")).to_have_count(1)
    field(page, "corner").fill('[2, "b"]')
    for name in ("Approve with 9 edits", "Deny…"):
        expect(button(page, name)).to_be_in_viewport()

    press_approve(page)
    expect(field(page, "count").last).to_be_focused()
    expect(page.locator('[aria-invalid="true"] + .field-problem')).to_contain_text("count")
    assert accessibility_faults(page) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    field(page, "count").last.fill("2")
    press_approve(page)

    # The preview is made again for the edited call, and it is the same, so nobody is asked twice.
    assert gate.resume(order.call_id, wait=30).state == "succeeded"
    [ran] = effects
    assert {name: value for name, value in ran.items() if name != "effects"} == {
        "number": BIG,
        "price": Decimal("1200.50"),
        "due": date(2030, 2, 3),
        "speed": "courier",
        "gift": True,
        "note": "A long note. " * 30,
        "address": Address(street="1 High St", floor=3),
        "lines": [Line(item="pen", count=1), Line(item="ink", count=2)],
        "to": RECIPIENTS[:150] + RECIPIENTS[151:],
        "corner": (2, "b"),
    }


def test_raw_json_starts_from_the_draft_and_keeps_every_digit(ledger, gate, transfer, visit):
    held = gate.run("transfer", {"amount": BIG, "to": "bob"})
    page = visit(ledger.link())
    button(page, "Edit").click()
    field(page, "to").fill("ben")
    button(page, "Edit as JSON").click()
    expect(field(page, "JSON")).to_have_value(f'{{\n  "amount": {BIG},\n  "to": "ben"\n}}')
    field(page, "JSON").fill(f'{{"amount": {BIG + 2}, "to": "ben"')
    expect(page.locator(".field-problem")).to_be_visible()
    field(page, "JSON").fill(f'{{"amount": {BIG + 2}, "to": "ben"}}')
    expect(title(page)).to_have_text(f"Send {BIG + 2} to ben")
    press_approve(page)
    assert gate.resume(held.call_id, wait=30).value == f"sent {BIG + 2}"


def test_focus_follows_each_action(ledger, gate, transfer, visit):
    for to in ("bob", "eve"):
        gate.run("transfer", {"amount": 5000, "to": to})
    page = visit(ledger.link())
    button(page, "Edit").press("Enter")
    expect(field(page, "amount")).to_be_focused()
    button(page, "Discard edits").press("Enter")
    expect(button(page, "Edit")).to_be_focused()
    button(page, "Deny…").press("Enter")
    expect(page.get_by_label("Message for the agent")).to_be_focused()
    button(page, "Back").press("Enter")
    expect(button(page, "Deny…")).to_be_focused()
    for following in (title(page).filter(has_text="eve"), page.locator("#list-title")):
        expect(button(page, "Approve")).to_be_enabled()
        button(page, "Approve").press("Enter")
        expect(following).to_be_focused()


def test_a_call_is_sent_back_and_the_next_card_says_what_changed(ledger, gate, transfer, visit):
    first = gate.run("transfer", {"amount": 5000, "to": "bob"}, chat="t1")
    page = visit(ledger.link())
    button(page, "Send back…").click()
    button(page, "Send it back").click()
    expect(page.locator(".problem")).to_contain_text("Say what should change")
    page.keyboard.type("Half is enough")
    button(page, "Send it back").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert "Half is enough" in gate.resume(first.call_id).message

    gate.run("transfer", {"amount": 2500, "to": "bob"}, chat="t1")
    expect(page.get_by_text("ana sent back an earlier attempt: Half is enough")).to_be_visible()
    expect(page.locator(".as-asked del")).to_have_text("5000")
    page.goto(f"{ledger.url}/requests/{first.request.id}")
    expect(page.locator(".status")).to_contain_text("Sent back by ana")
