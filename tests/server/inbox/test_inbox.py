import json
import subprocess
from contextlib import closing
from typing import Literal

import pytest
from playwright.sync_api import expect

import sayso
from tests.support import ROOT, SAYSO, eventually, in_background
from tests.support.node import node_modules
from tests.support.servers import ServedLedger, ServerProcess

PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
BIG = 7000000000000000003


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return page.locator(".fields").get_by_label(name, exact=True)


def title(page):
    return page.locator("#detail-title")


def hold(gate, *people, **options):
    return [gate.run("transfer", {"amount": 5000, "to": to}, **options) for to in people]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_call_held_before_a_crash_is_edited_approved_and_run_once(
    request, database, tmp_path, visit, effects
):
    url = f"sqlite:///{tmp_path}/ledger.db"
    if database == "postgres":
        url = request.getfixturevalue("postgres").new_ledger()
    with closing(ServedLedger(url, tmp_path)) as ledger, ServerProcess(ledger) as server:

        @ledger.gate("shop").tool(summary="Refund {amount}")
        def refund(order: int, amount: int):
            effects.append((order, amount))

        waiting = in_background(refund, BIG, 5000)
        eventually(ledger.pending)
        server.kill()
        server.start()

        first_paint = (
            visit(ledger.link(), java_script_enabled=False).locator("#detail").inner_text()
        )
        assert all(text in first_paint for text in ("Refund 5000", str(BIG), "shop", "Approve"))
        page = visit(server.link())
        button(page, "Edit").click()
        field(page, "amount").fill("900")
        expect(page.locator(".editor del:visible")).to_have_text("5000")
        button(page, "Approve with 1 edit").click()
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        waiting.result(60)
        assert (effects, ledger.verify().ok) == ([(BIG, 900)], True)

        server.kill()
        expect(page.get_by_text("Connection lost")).to_be_visible()
        server.start()
        in_background(refund, 1, 7)
        expect(title(page)).to_have_text("Refund 7")
        expect(page.get_by_text("Connection lost")).to_be_hidden()
        ledger.deny(ledger.pending()[0])


def test_a_form_keeps_each_type_and_a_bad_edit_keeps_the_draft(ledger, gate, visit):
    @gate.tool(secret=["token"])
    def send(
        code: str,
        rush: bool,
        size: Literal["s", "l"],
        ids: list[int],
        body: str,
        odd: str,
        count: int,
        token: str,
        cc: str | None = None,
    ):
        return code, rush, size, ids, body, odd, count, token, cc

    sent = {
        "code": "1",
        "rush": False,
        "size": "s",
        "ids": [BIG],
        "body": "\na\nb",
        "odd": "a\r\u202e",
        "count": 1,
    }
    held = gate.run("send", sent | {"token": "FAKE-1"})
    page = visit(ledger.link())
    assert "FAKE-1" not in page.content()
    page.keyboard.press("e")
    field(page, "code").fill("007")
    field(page, "rush").check()
    field(page, "size").select_option(label="l")
    button(page, "Add to ids").click()
    field(page, "ids 2").fill("2")
    for wrong, problem in (("1,5", "whole number"), ("many", "written like 1200")):
        field(page, "count").fill(wrong)
        button(page, "Approve with 5 edits").click()
        expect(page.locator(".problem")).to_contain_text(problem)
    button(page, "Reset count").click()
    button(page, "Approve with 4 edits").click()
    assert gate.resume(held.call_id, wait=30).value == (
        "007",
        True,
        "l",
        [BIG, 2],
        "\na\nb",
        "a\r\u202e",
        1,
        "FAKE-1",
        None,
    )


def test_the_form_is_the_payload_s_and_the_arguments_are_read_only(ledger, gate, visit):
    @gate.tool(ask=False, resumable=True)
    def leave(days: int, ctx: sayso.Context):
        answer = ctx.request_approval("How many?", payload={"approved_days": 0}).payload
        flag = ctx.request_approval("Paid?", payload=True).payload
        ctx.request_approval("Sure?")
        return answer, flag

    running = in_background(gate.run, "leave", {"days": 5}, wait=None)
    page = visit(ledger.link())
    expect(field(page, "approved_days")).to_have_value("0")
    expect(page.locator("[data-field]")).to_have_count(1)
    field(page, "approved_days").fill("3")
    button(page, "Approve").click()
    field(page, "answer").uncheck()
    button(page, "Approve").click()
    expect(page.get_by_text("its arguments can't be edited")).to_be_visible()
    expect(page.locator("[data-field]")).to_have_count(0)
    button(page, "Approve").click()
    assert running.result(30).value == ({"approved_days": 3}, False)
    page.goto(f"{ledger.url}/history")
    answers = page.locator("section", has=page.get_by_text("The answer that ana gave"))
    expect(answers.locator(".value")).to_have_text(["3", "No"])


def test_an_arrival_moves_nothing_and_a_draft_outlasts_everything(ledger, gate, transfer, visit):
    first, second = hold(gate, "ann", "ben", chat="t1")
    page = visit(ledger.link())
    page.keyboard.press("j")
    expect(title(page)).to_contain_text("ben")
    page.keyboard.press("d")
    page.keyboard.type("use sta")
    hold(gate, "cy", chat="t2")
    ledger.deny(first, by="ben")
    expect(page.locator("#list b")).to_have_text(["Send 5000 to ben", "Send 5000 to cy"])
    expect(page.locator(".chats a")).to_have_text(["t1 1", "t2 1"])
    page.keyboard.type("ging")
    page.keyboard.press("Escape")
    for key, name in (("j", "cy"), ("k", "ben")):
        page.keyboard.press(key)
        expect(title(page)).to_contain_text(name)
    expect(page.locator("#reason")).to_have_value("use staging")

    ledger.approve(second, by="ben")
    expect(page.locator(".status")).to_contain_text("Approved by ben")
    expect(page.locator("#reason")).to_have_value("use staging")
    expect(button(page, "Deny this call")).to_be_disabled()


def test_the_keyboard_alone_decides_one_and_several(ledger, gate, transfer, visit):
    calls = hold(gate, "ann", "ben", "cy", "di", "ed")
    page = visit(ledger.link())
    expect(button(page, "Approve")).to_be_enabled()
    page.keyboard.press("a")
    expect(title(page)).to_contain_text("ben")
    expect(button(page, "Approve")).to_be_enabled()
    page.keyboard.type("dnot ben")
    page.keyboard.press("Control+Enter")
    expect(title(page)).to_contain_text("cy")
    page.keyboard.type("xjxr")
    expect(page.locator("#review td .value")).to_have_text(["cy", "di"])
    ledger.deny(calls[3], by="ben")
    expect(button(page, "Approve 2")).to_be_enabled()
    button(page, "Approve 2").press("Enter")
    expect(page.locator("#review-status")).to_have_text("Approved: 1. Not decided: 1.")
    outcomes = [gate.resume(call.call_id) for call in calls]
    assert [each.state for each in outcomes] == [
        "succeeded",
        "denied",
        "succeeded",
        "denied",
        "pending",
    ]
    assert "not ben" in outcomes[1].message


def test_markup_stays_text_and_invisible_characters_show(ledger, visit):
    markup = '"></textarea><img src=x onerror=alert(1)>{{7*7}}\u202e'
    gate = ledger.gate(markup)
    gate.tool(lambda **given: markup, name=markup, summary="{a}", preview=lambda _: markup)
    arguments = {"a": markup, markup: [markup], "b": f"{markup[:-1]}\n"}
    ledger.deny(gate.run(markup, arguments, chat=markup, user=markup), reason=markup)
    gate.run(markup, arguments, chat=markup, user=markup)
    page = visit(ledger.link(markup[:-1]))  # a person's name can't hold the last
    expect(page.locator(".as-asked mark").first).to_have_text(r"\u202e")
    for path in ("/history", f"/history?q={markup}", "/"):
        page.goto(ledger.url + path)
        if path == "/":
            page.keyboard.type("xr")
            expect(page.locator("#review")).to_contain_text(markup[:-1])
        assert page.locator("img[src=x]").count() == 0
        assert markup[:-1] in page.locator("body").inner_text()
        assert "\u202e" not in page.content()


@pytest.mark.parametrize("ledger", ["server", "server on postgres"], indirect=True)
def test_history_receipts_and_what_needs_attention(ledger, gate, transfer, visit):
    @gate.tool(ask=False)
    def wire():
        raise sayso.OutcomeUnknown("the bank timed out")

    lost, (unrun, denied) = gate.run("wire"), hold(gate, "ann", "100%_Ben")
    ledger.approve(unrun)
    ledger.deny(denied, reason="wrong account")
    page = visit(ledger.link())
    page.get_by_role("link", name="Needs attention").click()
    expect(page.locator("#list .badge")).to_have_text(["unknown", "approved, not run"])
    page.wait_for_load_state()  # a press before the scripts have loaded does nothing
    button(page, "It took effect").click()
    expect(page.locator(".status")).to_contain_text("Nobody has run it yet")
    page.goto(f"{ledger.url}/calls/{lost.call_id}")
    expect(page.locator(".status")).to_contain_text("Settled by ana")

    for query, found in [("createdAt", 0), ("", 3), ("0%_b", 1), ("transfer WRONG", 1)]:
        page.goto(f"{ledger.url}/history")
        page.get_by_label("Search the history").fill(query)
        with page.expect_navigation():
            button(page, "Search").click()
        expect(page.locator("#list li")).to_have_count(found)
    expect(page.locator(".timeline")).to_contain_text("wrong account")
    expect(page.get_by_text("signature verified")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert json.loads(download.value.path().read_text()) == gate.receipt(denied.call_id)


def test_on_a_phone_nothing_scrolls_sideways(ledger, gate, transfer, visit):
    [held] = hold(gate, "x" * 300, chat="c" * 200)
    page = visit(ledger.link(), **PHONE)
    too_wide = (
        "[...document.querySelectorAll('html, #list, .scroller')].some(e => e.scrollWidth > 360)"
    )
    assert not page.evaluate(f"() => {too_wide}")
    expect(title(page)).to_be_hidden()
    page.locator("#list a").tap()
    expect(button(page, "Approve")).to_be_in_viewport()
    assert not page.evaluate(f"() => {too_wide}")
    button(page, "Approve").tap()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert gate.resume(held.call_id).state == "succeeded"


@pytest.mark.parametrize(
    "options", [{}, {"color_scheme": "dark"}, PHONE], ids=["light", "dark", "phone"]
)
def test_the_web_demo_has_no_serious_accessibility_finding(visit, options):
    axe = (node_modules(ROOT / "tests/node") / "axe-core/axe.min.js").read_text()

    def check():
        page.evaluate(axe)
        found = page.evaluate("async () => (await axe.run()).violations")
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []

    with subprocess.Popen([*SAYSO, "demo", "--web"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(line for line in demo.stdout if "signin" in line).strip()
            base = link.partition("/signin")[0]
            page = visit(base, **options)
            check()
            page.goto(link)
            expect(page.locator("#list li")).to_have_count(4)
            expect(page.get_by_role("link", name="Needs attention 1")).to_be_visible()
            button(page, "Select all").click()
            button(page, "Review and decide").click()
            expect(page.locator("#review")).to_be_visible()
            check()
            button(page, "Close").click()
            page.locator("#list a").first.click()
            button(page, "Edit").click()
            field(page, "amount").fill("900")
            button(page, "Deny…").click()
            check()
            for path in ("/attention", "/history", "/nothing"):
                page.goto(base + path)
                check()
        finally:
            demo.terminate()
