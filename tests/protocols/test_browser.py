"""The browser module in real Chromium, and the routes behind it."""

import subprocess
import time
from decimal import Decimal

import httpx2
import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

import sayso
from sayso.protocols import BrowserApp, propose, resume
from tests.protocols.support import ANA, NODE, call, final_states, outputs, serving, user
from tests.support import eventually
from tests.support.browser import in_an_instant
from tests.support.node import node_modules

expect.set_options(timeout=30_000)

PAGE = """<!doctype html><html lang="en"><title>Test</title>
<main><h1>Chat</h1><h2>Approvals</h2><sayso-approvals></sayso-approvals></main>
<script type="module">
import { connect, defineTool } from "BASE/sayso/sayso.js";
const act = (what) => fetch(`/effect/${what}`, { method: "POST" }).then(() => what);
const asking = async (input, ctx) => {
  await ctx.once("reserve", () => act("reserved"));
  const first = await ctx.requestApproval({ message: "Sure?", metadata: { fee: 3 } });
  const again = { message: "Sure?", payload: { seats: 1 } };
  const second = input.twice && (await ctx.requestApproval(again));
  await act("booked");
  return [first.by, second?.payload];
};
window.sayso = connect({
  token: async () => (await fetch("/token")).text(),
  tools: [
    defineTool({ name: "wipe", annotations: { destructiveHint: true }, version: location.hash,
                 inputSchema: { type: "object", properties: { what: { type: "string" } } },
                 execute: ({ what }) => act(what) }),
    defineTool({ name: "free", execute: ({ what }) => act(what) }),
    defineTool({ name: "fail", execute() { throw new Error("no canvas"); } }),
    defineTool({ name: "pay", execute: () => fetch("/pay", { method: "POST" }) }),
    defineTool({ name: "pay_once", execute: (_, ctx) => ctx.once("pay", () => fetch("/pay")) }),
    defineTool({ name: "book", execute: asking }),
    defineTool({ name: "book_later", resumable: true, execute: asking }),
    defineTool({ name: "stuck", resumable: true,
                 execute: () => act("began").then(() => new Promise(() => {})) }),
  ],
});
document.querySelector("sayso-approvals").client = sayso;
</script>"""


class Site:
    def __init__(self, gate, effects):
        self.gate, self._effects = gate, effects
        self.html, self.script = PAGE, ""
        self.lifetime, self.tokens_made = 900, 0

    def app(self, url, *other_origins):
        self.url = url
        self.browser_app = BrowserApp(self.gate, origins=[url, *other_origins])
        return self.pages(Mount("/sayso", self.browser_app))

    def pages(self, *routes):
        def token(_):
            self.tokens_made += 1
            return PlainTextResponse(self.browser_app.token(**ANA, expires=self.lifetime))

        def effect(request):
            self._effects.append(request.path_params["what"])
            return Response()

        return Starlette(
            routes=[
                Route("/", lambda _: HTMLResponse(self.html.replace("BASE", self.url))),
                Route("/app.js", lambda _: Response(self.script, media_type="text/javascript")),
                Route("/token", token),
                Route("/effect/{what}", effect, methods=["POST"]),
                *routes,
            ]
        )

    def propose(self, page, name, **arguments):
        tools = page.evaluate("sayso.tools()")
        reply = [call(name, **arguments)]
        return propose(self.gate, [user()], reply, **ANA, browser_tools=tools, wait=0).messages

    def result(self, messages):
        return eventually(lambda: outputs(resume(self.gate, messages, **ANA, wait=1).messages))[0]

    def post(self, path, body, headers=(), **who):
        token = self.browser_app.token(**ANA | who)
        headers = {"authorization": f"Bearer {token}", **dict(headers)}
        return httpx2.post(f"{self.url}/sayso/{path}", json=body, headers=headers, timeout=30)


@pytest.fixture
def site(gate, effects, stack):
    site = Site(gate, effects)
    stack.enter_context(serving(site.app))
    return site


@pytest.fixture
def open_page(browser, site):
    errors = []

    def open_page(url=None):
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url or site.url)
        page.wait_for_function("window.sayso?.connected")
        return page

    with browser.new_context() as context:
        yield open_page
    assert errors == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_destructive_hint_asks_before_it_starts_and_an_edit_runs(site, open_page, effects):
    page = open_page()
    messages = site.propose(page, "wipe", what="all")
    press(page, "Edit")
    assert effects == []
    page.get_by_role("textbox", name="what").fill("some")
    press(page, "Approve with 1 edit")
    assert 'what="some" (instead of "all")' in site.result(messages)["value"]
    assert effects == ["some"]


def test_a_failed_post_of_a_decision_is_sent_again(site, open_page, transfer):
    page = open_page()
    messages = site.propose(page, "transfer", amount=5000)
    page.route("**/decision", lambda route: route.abort(), times=1)
    press(page, "Approve")
    expect(page.get_by_role("status")).to_have_text("Approved by ana.")
    assert site.result(messages)["value"] == "sent 5000"


def test_two_tabs_never_both_run_a_call(site, open_page, effects):
    tabs = [open_page() for _ in range(3)]
    for number in range(8):
        assert site.result(site.propose(tabs[0], "free", what=number))["value"] == number
    messages = site.propose(tabs[0], "book_later")
    press(tabs[1], "Approve")
    assert site.result(messages)["value"] == ["ana", None]
    assert effects == [*"01234567", "reserved", "booked"]
    for tab in tabs:
        expect(tab.get_by_role("button")).to_have_count(0)


@pytest.mark.parametrize("name", ["book", "book_later"])
def test_each_question_gets_its_own_answer(site, open_page, ledger, effects, name):
    page = open_page()
    messages = site.propose(page, name, twice=True)
    [request] = eventually(ledger.pending)
    assert (request.origin, request.metadata, effects) == ("browser", {"fee": 3}, ["reserved"])
    ledger.approve(request, by="ben")
    page.get_by_role("textbox", name="seats").fill("two")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("whole number")
    page.get_by_role("textbox", name="seats").fill("2")
    press(page, "Approve")
    assert site.result(messages)["value"] == ["ben", {"seats": 2}]
    assert effects == ["reserved", "booked"]


@pytest.mark.parametrize("name", ["book", "book_later"])
def test_a_denial_stops_the_function(site, open_page, effects, name):
    page = open_page()
    messages = site.propose(page, name)
    press(page, "Deny…")
    page.get_by_label("Message for the agent").fill("Not today")
    press(page, "Deny this call")
    expect(page.get_by_role("status")).to_have_text("Denied by ana.")
    assert "Not today" in site.result(messages)["reason"]
    assert "no canvas" in site.result(site.propose(page, "fail"))["value"]
    assert effects == ["reserved"]


def test_a_card_sends_a_call_back_and_the_next_one_shows_the_note(site, open_page, effects):
    page = open_page()
    messages = site.propose(page, "wipe", what="all")
    press(page, "Send back…")
    page.keyboard.type("Only the drafts")
    press(page, "Send it back")
    expect(page.get_by_role("status")).to_have_text("Sent back by ana.")
    assert "Only the drafts" in site.result(messages)["reason"]
    site.propose(page, "wipe", what="drafts")
    expect(page.get_by_text("Changed since: what.")).to_be_visible()
    assert "Only the drafts" in page.evaluate("sayso.requests[0].notes[0]")  # for custom cards
    assert effects == []


def test_a_reload_ends_a_paused_function_unless_it_is_resumable(site, open_page, effects):
    page = open_page()
    plain, resumable = (site.propose(page, name) for name in ("book", "book_later"))
    expect(page.get_by_role("button", name="Approve")).to_have_count(2)
    page.reload()
    assert "started, then stopped" in site.result(plain)["value"]
    expect(page.get_by_role("button", name="Approve")).to_have_count(1)
    press(page, "Approve")
    assert site.result(resumable)["value"] == ["ana", None]
    assert effects == ["reserved", "reserved", "booked"]


def test_a_page_keeps_its_lease_and_one_that_dies_leaves_it_unknown(
    site, open_page, ledger, effects, monkeypatch
):
    monkeypatch.setattr(site.gate._runtime.leases, "lease", 3.0)
    page = open_page()
    messages = site.propose(page, "stuck")
    eventually(lambda: effects)
    with ledger.connect() as connection:
        first = connection.calls.list()[0].lease_until
        eventually(lambda: connection.calls.list()[0].lease_until > first)
    page.reload()
    assert "outcome is unknown" in site.result(messages)["value"]
    assert effects == ["began"]


def test_a_tab_with_another_version_of_the_tool_asks_again(site, open_page, ledger, effects):
    old = open_page()
    site.propose(old, "wipe", what="all")
    old.close()
    page = open_page(f"{site.url}/#2")
    press(page, "Approve")
    expect(page.get_by_text("Asked again: the tool's version changed")).to_be_visible()
    assert effects == []


def test_a_card_shows_text_as_text_and_keeps_every_digit(site, open_page, transfer, effects):
    to = '<img src=x onerror="alert(1)">\u202e'
    page = open_page()
    messages = site.propose(page, "transfer", amount=7000000000000000003, to=to)
    shown = page.locator("dd")
    expect(shown).to_have_text(["7000000000000000003", '<img src=x onerror="alert(1)">\\u202e'])
    assert page.locator("img").count() == 0
    press(page, "Edit")
    page.get_by_label("amount", exact=True).fill("7000000000000000005")
    press(page, "Approve with 1 edit")
    site.result(messages)
    assert effects == [(7000000000000000005, to)]


@pytest.mark.parametrize("name", ["pay", "pay_once"])
def test_a_tool_whose_reply_is_lost_has_an_unknown_outcome(site, open_page, ledger, name):
    page = open_page()
    page.route("**/pay", lambda route: route.abort("connectionreset"))
    site.propose(page, name)
    while final_states(ledger)[0] in ("approved", "running"):
        page.wait_for_timeout(50)
    site.result(site.propose(page, "fail"))
    assert final_states(ledger) == ["unknown", "failed"]


def two_cards(site, open_page):
    page = open_page()
    for to in ("ann", "ben"):
        site.gate.run("transfer", {"amount": 5000, "to": to}, **ANA)
    approve = page.get_by_role("button", name="Approve")
    expect(approve).to_have_count(2)
    expect(approve.first).to_be_enabled()
    return page, approve


@pytest.mark.parametrize("name", ["Approve", "Deny this call"])
def test_a_card_that_slides_under_the_pointer_takes_no_click(
    site, open_page, ledger, transfer, name
):
    page, _ = two_cards(site, open_page)
    for card in page.locator("article").all() if name != "Approve" else ():
        press(card, "Deny…")
    expect(page.get_by_role("button", name=name).first).to_be_enabled()
    box = page.get_by_role("button", name=name).first.bounding_box()
    page.mouse.click(box["x"] + 10, box["y"] + 10)
    with in_an_instant(page):
        expect(page.locator("article")).to_have_count(1)
        page.mouse.click(box["x"] + 10, box["y"] + 10)
    page.wait_for_timeout(700)
    assert len(ledger.pending()) == 1


@pytest.mark.parametrize("shift", ["layout", "scroll"])
def test_a_card_that_the_page_moves_takes_no_click(site, open_page, ledger, transfer, shift):
    page, approve = two_cards(site, open_page)
    page.evaluate("document.body.style.height = '3000px'")
    box = approve.first.bounding_box()
    spot = (box["x"] + 10, box["y"] + 10 + (60 if shift == "layout" else -60))
    page.mouse.move(*spot)
    moves = {"layout": "document.body.style.paddingTop = '60px'", "scroll": "scrollTo(0, 60)"}
    with in_an_instant(page):
        page.evaluate(moves[shift])
        page.mouse.click(*spot)
    page.wait_for_timeout(700)
    assert len(ledger.pending()) == 2
    page.mouse.click(*spot)
    eventually(lambda: len(ledger.pending()) == 1)


def test_a_card_reads_a_number_or_says_why_not(site, open_page, gate):
    @gate.tool
    def buy(amount: Decimal, count: int):
        return f"{amount} x {count}"

    page = open_page()
    messages = site.propose(page, "buy", amount="12.50", count=1)
    press(page, "Edit")
    page.get_by_role("textbox", name="amount").fill("1,000")
    page.get_by_role("textbox", name="count").fill("05 ")
    press(page, "Approve with 2 edits")
    expect(page.locator(":focus + .field-problem")).to_contain_text("could mean 1000 or 1")
    page.get_by_role("textbox", name="amount").fill("1,000.50")
    press(page, "Approve with 2 edits")
    assert site.result(messages)["value"].endswith("1000.50 x 5")


def test_an_approved_call_runs_once_though_no_tab_posts_the_chat(
    site, open_page, ledger, transfer, effects
):
    asking = open_page()
    messages = site.propose(asking, "transfer", amount=5000)
    asking.close()
    tabs = [open_page(), open_page()]
    press(tabs[0], "Approve")
    eventually(lambda: effects)
    assert (site.result(messages)["value"], effects) == ("sent 5000", [(5000, "bob")])


def test_a_tab_says_that_an_approved_call_did_not_run(site, open_page, ledger, gate, transfer):
    turn = propose(gate, [user()], [call("transfer", amount=5000)], **ANA)
    ledger.approve(turn.pending[0])
    turn = resume(gate, [user("Something else")], **ANA)
    notice = "“Send 5000 to bob” was approved, but did not run: the conversation moved on."
    expect(open_page().get_by_text(notice)).to_be_visible()
    assert turn.notices == [notice]


def test_a_script_sends_back_and_hears_of_a_lifted_pause(site, open_page, gate, transfer):
    page = open_page()
    messages = site.propose(page, "transfer", amount=5000)
    page.evaluate("(id) => sayso.sendBack(id, { reason: 'less' })", gate.pending()[0].id)
    assert "try again. Their note: less" in site.result(messages)["reason"]
    gate.pause()
    resume(gate, site.propose(page, "transfer", amount=5), **ANA, wait=0)
    expect(page.get_by_text("“Send 5 to bob” is on hold")).to_be_visible()
    page.evaluate("sayso.addEventListener('resume', () => (document.title = 'Resumed'))")
    gate.unpause()
    expect(page).to_have_title("Resumed")


def test_cards_are_accessible_and_can_be_themed(site, open_page, transfer):
    page = open_page()
    site.propose(page, "transfer", amount=5000)
    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    page.add_script_tag(path=node_modules(NODE) / "axe-core/axe.min.js")
    for scheme in ("light", "dark"):
        page.add_style_tag(content=f":root {{ color-scheme: {scheme}; background: Canvas }}")
        assert [each["id"] for each in page.evaluate("axe.run()")["violations"]] == []
    theme = "main { --sayso-accent: rgb(1, 2, 3) } sayso-approvals::part(card) { padding: 1px }"
    page.add_style_tag(content=theme)
    approve = page.get_by_role("button", name="Approve")
    expect(approve).to_have_css("background-color", "rgb(1, 2, 3)")
    expect(page.locator("article")).to_have_css("padding", "1px")


def test_a_card_that_the_user_may_not_decide(site, open_page, ledger, transfer):
    ledger.set_policy('[[rule]]\neffect = "ask"\nself_approve = false')
    page = open_page()
    site.propose(page, "transfer", amount=5)
    expect(page.get_by_text("Waiting for someone else")).to_be_visible()
    expect(page.get_by_role("button")).to_have_count(0)
    [request] = ledger.pending()
    assert site.post(f"requests/{request.id}/decision", {"verdict": "approve"}).status_code == 403
    ledger.approve(request, by="ben")
    expect(page.get_by_role("status")).to_have_text("Approved by ben.")
    assert site.post(f"requests/{request.id}/decision", {"verdict": "deny"}).is_client_error


def test_an_expired_token_is_replaced(site, open_page, transfer, effects):
    site.lifetime = 2
    page = open_page()
    site.lifetime = 900
    messages = site.propose(page, "transfer", amount=5000)
    time.sleep(2)
    press(page, "Approve")
    assert (site.result(messages)["value"], site.tokens_made > 1) == ("sent 5000", True)


def test_only_listed_origins_are_served(gate, effects, stack, open_page):
    site = Site(gate, effects)
    front_end = stack.enter_context(serving(lambda _: site.pages()))
    stack.enter_context(serving(lambda url: site.app(url, front_end)))
    assert site.result(site.propose(open_page(front_end), "free", what="x"))["value"] == "x"
    refused = site.post("sync", {}, {"origin": "https://elsewhere.example"})
    assert (refused.status_code, "access-control-allow-origin" in refused.headers) == (403, False)
    for wrong in ([], ["*"], ["https://app.example/"], ["null"]):
        with pytest.raises(sayso.InvalidInput, match="origins"):
            BrowserApp(gate, origins=wrong)


def test_a_token_opens_one_user_s_chat_and_nothing_else(site, gate, ledger, transfer):
    tool = {"name": "free", "metadata": {"sayso": {}}}
    reply = [call("transfer", amount=5000), call("free", "c1")]
    [request] = propose(gate, [user()], reply, **ANA, browser_tools=[tool], wait=0).pending
    [ready] = site.post("sync", {}).json()["ready"]
    decision, claim = f"requests/{request.id}/decision", {"runId": "r", "tool": tool}
    for other in ({"chat": "t2"}, {"user": "ben"}):
        view = site.post("sync", {"shown": [{"id": request.id}]}, **other).json()
        assert (view["requests"], view["ready"], view["closed"]) == ([], [], [])
        assert site.post(decision, {"verdict": "approve"}, **other).status_code == 404
        assert site.post(f"calls/{ready['id']}/claim", claim, **other).status_code == 404

    foreign = BrowserApp(gate, origins=[site.url]).token(**ANA)
    expired = site.browser_app.token(**ANA, expires=0.001)
    for token in ("", "a.b", foreign, expired):
        headers = {"authorization": f"Bearer {token}".strip()}
        assert site.post(decision, {"verdict": "approve"}, headers).status_code == 401
    for verdict in (None, {}, "false", 1, True):
        assert site.post(decision, {"verdict": verdict}).status_code == 400
    assert site.post(f"calls/{request.call_id}/claim", claim).status_code == 404
    site.post(f"calls/{ready['id']}/finish", {"runId": "r", "outcome": "succeeded"})
    assert final_states(ledger) == ["pending", "approved"]


def test_processes_that_share_a_secret_share_tokens(gate, stack):
    first, second = (BrowserApp(gate, origins=["https://a.example"], secret="s" * 32) for _ in "12")
    url = stack.enter_context(serving(lambda _: Starlette(routes=[Mount("/", second)])))
    headers = {"authorization": f"Bearer {first.token(**ANA)}"}
    assert httpx2.post(f"{url}/sync", json={}, headers=headers).json()["requests"] == []
    with pytest.raises(sayso.InvalidInput, match="at least 32"):
        BrowserApp(gate, origins=["https://a.example"], secret="short")


def test_plain_html_needs_only_a_token(site, browser, ledger, transfer):
    element = f'<sayso-approvals token="{site.browser_app.token(**ANA)}"></sayso-approvals>'
    site.html = f'<script type="module" src="/sayso/sayso.js"></script>{element}'
    site.gate.run("transfer", {"amount": 5000}, **ANA)
    with browser.new_page() as page:
        page.goto(site.url)
        press(page, "Approve")
        eventually(lambda: final_states(ledger) == ["approved"])


def test_a_new_token_keeps_an_edit(site, browser, ledger, transfer, effects):
    element = f'<sayso-approvals token="{site.browser_app.token(**ANA)}"></sayso-approvals>'
    site.html = f'<script type="module" src="/sayso/sayso.js"></script>{element}'
    held = site.gate.run("transfer", {"amount": 5000}, **ANA)
    with browser.new_page() as page:
        page.goto(site.url)
        press(page, "Edit")
        page.get_by_role("textbox", name="amount").fill("50")
        renew = "(element, token) => element.setAttribute('token', token)"
        page.locator("sayso-approvals").evaluate(renew, site.browser_app.token(**ANA))
        page.get_by_role("button", name="Approve").click()
        site.gate.resume(held.call_id, wait=30)
    assert effects == [(50, "bob")]


def test_react_with_the_type_declarations(site, open_page):
    tools = node_modules(NODE) / ".bin"
    subprocess.run([tools / "tsc"], cwd=NODE, check=True)
    bundle = [tools / "esbuild", "react.tsx", "--bundle", "--format=esm", "--external:/sayso/*"]
    site.script = subprocess.check_output(bundle, cwd=NODE)
    site.html = '<main></main><script type="module" src="/app.js"></script>'
    page = open_page()
    site.propose(page, "rename", title="Renamed")
    press(page, "Approve")
    expect(page).to_have_title("Renamed")
