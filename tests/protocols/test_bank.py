"""The example app, started as its README says and used in a real browser."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect

import sayso
from sayso._receipts.jws import TrustedKeys
from sayso._receipts.period import Period
from sayso._receipts.verify.export import verify_export
from tests.support import ROOT
from tests.support.browser import press_when_still

expect.set_options(timeout=30_000)

PLACES = {"browser": "in the browser", "python": "", "mcp": "over MCP"}
each_tool = pytest.mark.parametrize("origin", PLACES)


@contextmanager
def running_bank(data, **settings):
    command = [sys.executable, ROOT / "examples/bank/app.py", "--port", "0", "--data", data]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SAYSO_")}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=inherited | settings
    ) as app:
        try:
            yield app.stdout.readline().split()[-1]
        finally:
            app.terminate()


@pytest.fixture(scope="module")
def inbox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bank")
    (folder / "policy.toml").touch()
    with sayso.Gate(f"sqlite:///{folder}/ledger.db", policy=folder / "policy.toml") as gate:
        gate.settings = {
            "SAYSO_URL": gate._runtime.url,
            "SAYSO_POLICY": str(folder / "policy.toml"),
        }
        yield gate
        connection = gate._runtime.ledger
        assert (
            verify_export(
                map(json.loads, connection.audit.export(Period())),
                TrustedKeys(connection.public_keys()),
            ).problems
            == ()
        )


@pytest.fixture(scope="module")
def bank(inbox, tmp_path_factory):
    with running_bank(tmp_path_factory.mktemp("account"), **inbox.settings) as url:
        yield url


@pytest.fixture
def page(browser, bank):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(bank)
        page.before = balance(bank)
        yield page
        assert errors == []


def balance(bank):
    return httpx2.get(f"{bank}/api/account", timeout=30).json()["balance"]


def say(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def ask(page, origin):
    say(page, f"Send $1,001 to Ben {PLACES[origin]}")
    expect(page.get_by_role("heading", name="Send $1,001.00 to Ben?")).to_be_visible()
    expect(page.locator(".tool")).to_contain_text("waiting for approval")


def press(page, name):
    press_when_still(page.get_by_role("button", name=name, exact=True))


def check(page, bank, reply, spent):
    expect(page.locator("#messages .assistant").last).to_contain_text(reply)
    expect(page.locator("#balance")).to_have_text(f"${page.before - spent:,.2f}")
    expect(page.locator("sayso-approvals article")).to_have_count(0)
    assert balance(bank) == page.before - spent


@each_tool
def test_approve(page, bank, inbox, origin):
    ask(page, origin)
    [request] = inbox.pending()
    assert (request.origin, balance(bank)) == (origin, page.before)
    press(page, "Approve")
    check(page, bank, "Done. Sent $1,001.00 to Ben.", 1001)
    receipt = inbox.receipt(request.call_id)
    assert (receipt["state"], receipt["decisions"][0]["by"]) == ("succeeded", "ana")


@each_tool
def test_deny(page, bank, origin):
    ask(page, origin)
    press(page, "Deny…")
    press(page, "Deny this call")
    check(page, bank, "denied", 0)


@each_tool
def test_a_small_transfer_asks_nobody(page, bank, inbox, origin):
    say(page, f"Send $1,000 to Ben {PLACES[origin]}")
    check(page, bank, "Done. Sent $1,000.00 to Ben.", 1000)
    [call] = inbox._runtime.ledger.calls.list(limit=1)
    assert (call.origin, call.state, call.request) == (origin, "succeeded", None)


@each_tool
def test_a_reload_in_mid_approval_loses_nothing(page, bank, origin):
    ask(page, origin)
    page.reload()
    expect(page.locator(".user")).to_contain_text("Send $1,001")
    press(page, "Approve")
    check(page, bank, "Done.", 1001)
    page.reload()
    check(page, bank, "Done.", 1001)


@each_tool
def test_the_inbox_approves_while_the_page_is_away(page, bank, inbox, origin):
    ask(page, origin)
    page.goto("about:blank")
    inbox.approve(inbox.pending()[0].id, by="ben")
    page.goto(bank)
    check(page, bank, "Done.", 1001)


@each_tool
def test_a_new_message_takes_the_card_away(page, bank, origin):
    ask(page, origin)
    say(page, "Never mind")
    check(page, bank, "I can send money", 0)


@pytest.mark.parametrize("origin", ["python", "mcp"])
def test_an_edit_on_the_card(page, bank, origin):
    ask(page, origin)
    press(page, "Edit")
    page.get_by_role("textbox", name="amount").fill("7")
    press(page, "Approve with 1 edit")
    try:
        expect(page.get_by_role("button", name="Approve with 1 edit")).to_be_hidden(timeout=5000)
    except AssertionError:  # the note about the title moved the button, which then takes no press
        press(page, "Approve with 1 edit")
    check(page, bank, "Done. Sent $7.00 to Ben.", 7)


def test_cents_are_read_rightly_or_not_at_all(page, bank):
    for count, unclear in enumerate(["$1.200,50", "$12.505", "$1 200", "-5", "$1,20", "5k"], 1):
        say(page, f"Send {unclear} to Ben")
        expect(page.get_by_text("I didn't understand the amount")).to_have_count(count)
    say(page, "Send $12.50 to Ben over MCP")
    check(page, bank, "Done. Sent $12.50 to Ben.", 12.5)
    page.evaluate("sessionStorage.clear()")
    page.reload()
    say(page, "Send $1,200.50 to Ben")
    expect(page.locator(".tool")).to_contain_text("waiting for approval")
    press(page, "Approve")
    check(page, bank, "Done. Sent $1,200.50 to Ben.", 1213)


def test_a_cancelled_and_an_expired_call_say_so(page, bank, inbox):
    ask(page, "python")
    inbox.cancel(inbox.pending()[-1].call_id)
    check(page, bank, "That was cancelled, so I sent nothing.", 0)
    expect(page.get_by_text("did not run: it was cancelled.")).to_be_visible()
    policy = Path(inbox.settings["SAYSO_POLICY"])
    policy.write_text('[[rule]]\ntool = "*"\neffect = "ask"\nexpires = 1')
    try:
        say(page, "Send $1,001 to Ben")
        check(page, bank, "expired, so I sent nothing.", 0)
    finally:
        policy.write_text("# no rules")
    expect(page.get_by_text("did not run: nobody answered in time.")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("server_transfer did not")


def test_a_paused_call_says_so_and_goes_on_afterwards(page, bank, inbox):
    inbox.pause(reason="a fraud alert")
    try:
        say(page, "Send $40 to Ben")
        expect(page.get_by_text("is on hold, because actions like it are paused")).to_be_visible()
        expect(page.get_by_text("fraud")).to_have_count(0)
    finally:
        inbox.unpause()
    check(page, bank, "Done.", 40)
    expect(page.get_by_text("on hold")).to_have_count(0)


def test_a_failed_post_is_retried_and_never_pays_twice(page, bank):
    page.route("**/api/chat", lambda route: route.abort(), times=1)
    ask(page, "python")
    page.route("**/api/chat", lambda route: route.fulfill(status=502), times=2)
    press(page, "Approve")
    check(page, bank, "Done.", 1001)

    page.route("**/api/chat", lambda route: (route.fetch(), route.abort()), times=1)
    say(page, "Send $40 to Ben")
    check(page, bank, "My answer was lost", 1041)


def test_a_model_by_setting_and_a_restart(inbox, provider, tmp_path):
    function = {"name": "mcp_transfer", "arguments": '{"amount": 5, "to": "Ben"}'}
    provider.replies = [[{"tool_calls": [{"index": 0, "id": "c", "function": function}]}]]
    settings = {"BANK_MODEL": "mine", "OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "test"}
    with running_bank(tmp_path, **inbox.settings, **settings) as url:
        said = {"role": "user", "parts": [{"type": "text", "text": "Pay Ben"}]}
        httpx2.post(f"{url}/api/chat", json={"id": "t", "messages": [said]}, timeout=60)
        assert balance(url) == 24_995
    with running_bank(tmp_path, **inbox.settings) as restarted:
        assert balance(restarted) == 24_995
    assert [request["model"] for request in provider.requests] == ["mine"] * 2
