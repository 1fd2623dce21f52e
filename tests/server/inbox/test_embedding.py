"""`<sayso-inbox>` in a page at another origin, and the token that lets it in."""

import subprocess
from types import SimpleNamespace

import httpx2
import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse, Response
from playwright.sync_api import expect

import sayso
from tests.server.inbox.test_inbox import BIG, PHONE, button, field
from tests.support import ROOT, eventually
from tests.support.browser import accessibility_faults, press_when_still
from tests.support.node import node_modules
from tests.support.servers import serving

NODE = ROOT / "tests/protocols/node"
POLICY = '[[rule]]\ntool = "transfer"\neffect = "ask"\napprovers = ["group:finance"]'
PAGE = """<!doctype html><html lang="en"><title>Shop</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<script type="module" src="{server}/embed/inbox.js"></script>
<main style="font-family: serif; --sayso-accent: light-dark(rgb(0, 100, 60), palegreen)">
{body}</main>
"""


@pytest.fixture
def site(ledger, transfer):
    """An application at its own origin. `site.person` is whom it has signed in."""
    ledger.set_policy(POLICY)
    app = FastAPI()
    site = SimpleNamespace(body='<sayso-inbox token-url="/inbox-token"></sayso-inbox>', script="")
    site.person = {"groups": ["finance"], "tenant": "acme"}
    with sayso.Gate(ledger.url, token=ledger.token("backend", "admin")) as backend:
        site.token = lambda name="ana", **changes: backend.embed_token(
            name, **{"origin": site.url} | site.person | changes
        )
        app.get("/")(lambda: HTMLResponse(PAGE.format(server=ledger.url, body=site.body)))
        app.get("/app.js")(lambda: Response(site.script, media_type="text/javascript"))
        app.get("/inbox-token")(lambda: Response(site.token()))
        with serving(app) as site.url:
            yield site


def hold(gate, *people, tenant="acme"):
    return [gate.run("transfer", {"amount": BIG, "to": to}, tenant=tenant) for to in people]


def title(page):
    return page.locator("sayso-inbox h2")


def count(page):
    return page.evaluate("document.querySelector('sayso-inbox').count")


@pytest.mark.parametrize("options", [{}, PHONE | {"color_scheme": "dark"}], ids=["wide", "phone"])
def test_an_approver_works_in_the_application_s_page(site, ledger, gate, visit, effects, options):
    first, second = hold(gate, "bob", "<b>eve</b>")
    hold(gate, "mallory", tenant="globex")
    page = visit(site.url, **options)
    expect(title(page)).to_contain_text("to bob")
    assert count(page) == 2

    button(page, "Edit").click()
    field(page, "to").fill("ben")
    page.get_by_role("button", name="<b>eve</b>").click()
    expect(title(page)).to_be_focused()
    page.get_by_role("button", name="to bob").click()
    expect(title(page)).to_contain_text("to ben")
    assert accessibility_faults(page) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    approve = button(page, "Approve with 1 edit")
    expect(approve).to_have_css("font-family", "serif")
    accent = "rgb(152, 251, 152)" if options else "rgb(0, 100, 60)"
    expect(approve).to_have_css("background-color", accent)

    press_when_still(approve)
    expect(title(page)).to_contain_text("<b>eve</b>")
    expect(title(page)).to_be_focused()
    gate.resume(first.call_id)
    assert (effects, gate.resume(second.call_id).state) == ([(BIG, "ben")], "pending")

    button(page, "Deny…").click()
    press_when_still(button(page, "Deny this call"))
    expect(page.get_by_text("Nothing is waiting for you.")).to_be_visible()
    expect(page.locator("[part=empty]")).to_be_focused()
    assert (count(page), gate.resume(second.call_id).state) == (0, "denied")
    hold(gate, "carl")
    expect(title(page)).to_contain_text("to carl")
    assert ledger.verify().ok


def test_in_react_with_a_badge(site, gate, visit, effects):
    tools = node_modules(NODE) / ".bin"
    bundle = [tools / "esbuild", "inbox.tsx", "--bundle", "--format=esm"]
    site.script = subprocess.check_output(bundle, cwd=NODE)
    site.body = '<script type="module" src="/app.js"></script>'
    first, second = hold(gate, "bob", "eve")
    page = visit(site.url)
    expect(page.locator("h1")).to_have_text("Approvals (2)")
    button(page, "Approve").dblclick()
    expect(page.locator("h1")).to_have_text("Approvals (1)")
    gate.resume(first.call_id)
    assert (effects, gate.resume(second.call_id).state) == ([(BIG, "bob")], "pending")


def test_a_token_of_another_origin_or_tenant_or_an_expired_one_shows_nothing(site, gate, visit):
    hold(gate, "bob")
    site.body = '<sayso-inbox tenant="acme"></sayso-inbox>'
    page, give = visit(site.url), "(inbox, token) => (inbox.token = token)"
    for changes, problem in (
        ({"origin": "https://shop.example.com"}, "another origin"),
        ({"tenant": "globex"}, "only for the tenant globex"),
        ({"expires": 0.001}, "has ended"),
    ):
        page.locator("sayso-inbox").evaluate(give, site.token())
        expect(title(page)).to_contain_text("to bob")
        page.locator("sayso-inbox").evaluate(give, site.token(**changes))
        expect(page.get_by_role("alert")).to_contain_text(problem)
        expect(page.get_by_text("bob")).to_have_count(0)
        assert count(page) == 0


def test_a_draft_outlasts_its_token_and_a_lost_connection(site, gate, visit, effects):
    [held] = hold(gate, "bob")
    site.person["expires"] = 3
    page = visit(site.url)
    button(page, "Edit").click()
    field(page, "amount").fill("1,200")
    with page.expect_response("**/inbox-token"):
        site.person["expires"] = 900
    page.route("**/answer", lambda route: route.abort(), times=1)
    press_when_still(button(page, "Approve with 1 edit"))
    expect(page.locator(".problem")).to_contain_text("can't be reached")
    press_when_still(button(page, "Approve with 1 edit"))
    gate.resume(held.call_id, wait=30)
    assert effects == [(1200, "bob")]


def test_a_token_opens_only_the_element_and_only_an_admin_makes_one(site, ledger, gate):
    [held] = hold(gate, "bob")

    def send(path, token, method="POST", origin=site.url, **body):
        headers = {"Authorization": f"Bearer {token}"} | ({"Origin": origin} if origin else {})
        return httpx2.request(method, ledger.url + path, json=body, headers=headers)

    token = site.token(origin=f"{site.url.upper()}/")
    assert send("/embed/queue", token).json()["rows"][0]["id"] == held.request.id
    assert send("/embed/queue", token, origin=None).status_code == 403
    assert send("/api/v1/requests", token, "GET").status_code == 401
    assert send("/embed/queue", ledger.token("ben", "approver")).status_code == 401
    with pytest.raises(sayso.Forbidden):
        gate.embed_token("ana", origin=site.url)
    for wrong in ({"origin": f"{site.url}/inbox"}, {"origin": "*"}, {"expires": "2d"}):
        with pytest.raises(sayso.InvalidInput):
            site.token(**wrong)

    # The latest token says what someone's groups are, for their earlier tokens too.
    site.token(groups=[])
    answer = f"/embed/requests/{held.request.id}/answer"
    assert send(answer, token, verdict="approve").status_code == 404
    site.token()
    assert send(answer, token, verdict="approve").json()["state"] == "approved"

    with ledger.client("auditor", "admin") as admin:
        admin.delete("/people/ana?tenant=acme").raise_for_status()
    assert send("/embed/queue", token).status_code == 401
    with pytest.raises(sayso.Forbidden, match="removed"):
        site.token()
    eventually(lambda: gate.resume(held.call_id).state == "pending")
