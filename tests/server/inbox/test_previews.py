from playwright.sync_api import expect

import sayso

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_changed_diff_leads_the_card_and_can_be_approved(ledger, gate, visit):
    plan = ["keep\nold\n"]
    gate.tool(
        lambda command: "done",
        name="deploy",
        preview=lambda _: sayso.Diff(plan[0], f"keep\n{MARKUP}\u202e\n", MARKUP),
    )
    ledger.approve(held := gate.run("deploy", {"command": "make deploy"}))
    plan[0] += "theirs\n"
    gate.resume(held.call_id)

    page = visit(ledger.link("ana"))
    expect(page.locator(".since tr.added pre")).to_have_text(["theirs"])
    diff = page.locator(".preview > .file:not(.since)")
    expect(diff.locator("tr.removed pre")).to_have_text(["old", "theirs"])
    expect(diff.locator("tr.added pre")).to_have_text([MARKUP + r"\u202e"])
    expect(page.locator(".as-asked .command")).to_have_text("make deploy")
    assert diff.bounding_box()["y"] < page.locator(".as-asked").bounding_box()["y"]
    assert page.locator("img[src=x]").count() == 0
    page.locator("[data-do=approve]").click()
    assert gate.resume(held.call_id, wait=20).value == "done"


def test_a_long_table_is_cut_with_a_mark(ledger, gate, visit):
    rows = [{MARKUP: MARKUP, "id": 2**64 + number} for number in range(250)]
    gate.tool(lambda: None, name="purge", preview=lambda _: sayso.Table(rows))
    gate.run("purge")
    page = visit(ledger.link("ana"))
    for keys, place in (("", page.locator("#detail")), ("xr", page.locator("#review"))):
        page.keyboard.type(keys)
        expect(place.locator(".rows tbody tr").first.locator("td")).to_have_text(
            [MARKUP, str(2**64)]
        )
        expect(place.locator(".cut")).to_contain_text("Not shown: 50 more rows")
