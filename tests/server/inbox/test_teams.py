"""A team at work, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import ROOT
from tests.support.browser import accessibility_faults, add_authenticator
from tests.support.teams import rule, team_of

PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}


@pytest.fixture
def team(ledger):
    with team_of(ledger) as team:
        yield team


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def at_localhost(url):
    return url.replace("127.0.0.1", "localhost")


def test_no_form_puts_its_fields_in_the_address_if_it_is_sent_before_its_script_has_loaded():
    for template in (ROOT / "src/sayso/server/_inbox/templates").glob("*.html"):
        for form in re.findall("<form.*", template.read_text()):
            assert "method=" in form or 'role="search"' in form, template.name


def test_an_admin_invites_someone_who_then_approves_with_a_passkey(
    ledger, team, gate, transfer, visit
):
    needs = ('approvers = "group:finance"', "require_reason = true", "require_passkey = true")
    ledger.set_policy(rule(*needs))
    admin = visit(at_localhost(ledger.link("boss", "admin")))
    admin.get_by_role("link", name="People and tokens").click()
    expect(admin.get_by_text("can't be met")).to_be_visible()
    name, dialog = "<i>Ana</i> O'Neil/ops", admin.locator("dialog[open]")
    button(admin, "Add a person").click()
    dialog.get_by_label("Name").fill(name)
    dialog.get_by_label("Groups").fill("finance\npayments, EU")
    dialog.get_by_label("Slack").fill("@ana")
    button(dialog, "Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("not a Slack member ID")
    dialog.get_by_label("Slack").fill("U0ANA")
    with admin.expect_navigation():
        button(dialog, "Save").click()
    expect(admin.get_by_text("can't be met")).to_be_hidden()
    assert accessibility_faults(admin) == []
    row = admin.get_by_role("region", name="People").get_by_role("row").filter(has_text=name)
    button(row, "Invite").click()
    button(dialog, "Confirm").click()
    invitation = admin.get_by_role("textbox", name="Invitation for").input_value()

    held = gate.run("transfer", {"amount": 5000})
    ana = visit(invitation, **PHONE)
    add_authenticator(ana)
    button(ana, "Accept and sign in").click()
    expect(ana.get_by_text("EU, finance, payments")).to_be_visible()
    request_page = at_localhost(f"{ledger.url}/requests/{held.request.id}")
    ana.goto(request_page)
    expect(button(ana, "Approve")).to_be_hidden()
    ana.get_by_role("link", name="Add a passkey").click()
    button(ana, "Add a passkey").click()
    expect(ana.get_by_role("cell", name="Passkey")).to_be_visible()
    assert accessibility_faults(ana) == []

    admin.goto(request_page)
    expect(admin.get_by_text("You are not one of this request's approvers")).to_be_visible()
    ana.goto(request_page)
    button(ana, "Approve with passkey").click()
    expect(ana.get_by_role("alert").filter(has_text="takes a reason")).to_be_visible()
    assert accessibility_faults(ana) == []
    ana.get_by_label("Why you approve").fill("invoice 7")
    button(ana, "Edit").click()
    ana.locator(".fields").get_by_label("amount", exact=True).fill("4000")
    button(ana, "Approve with 1 edit").click()
    expect(admin.locator(".timeline")).to_contain_text("with a passkey")
    assert gate.resume(held.call_id).value == "sent 4000"
    [decision] = gate.receipt(held.call_id)["decisions"]
    assert (decision["by"], decision["reason"], ledger.verify().ok) == (name, "invoice 7", True)

    admin.get_by_role("link", name="People and tokens").click()
    button(row, "Remove").click()
    button(dialog, "Confirm").click()
    expect(row).to_contain_text("removed")
    assert ana.reload().status == 401


def test_an_admin_creates_and_revokes_a_token(ledger, visit):
    admin = visit(ledger.link("boss", "admin"))
    admin.goto(f"{ledger.url}/admin")
    dialog = admin.locator("dialog[open]")
    button(admin, "Create a token").click()
    dialog.get_by_label("Name").fill("shop")
    button(dialog, "Create").click()
    token = admin.get_by_role("textbox", name="Token for shop").input_value()
    button(dialog, "Done").click()

    def status():
        headers = {"Authorization": f"Bearer {token}"}
        return admin.request.get(f"{ledger.url}/api/v1/session", headers=headers).status

    assert status() == 200
    button(admin.get_by_role("row").filter(has_text="shop"), "Revoke").click()
    with admin.expect_navigation():
        button(dialog, "Confirm").click()
    assert status() == 401


def test_an_escalated_request_arrives_and_leaves_waiting_for_me(
    ledger, team, gate, transfer, visit
):
    ledger.set_policy(
        rule('approvers = "ana"', "quorum = 2", 'escalate = { after = 1, to = "group:oncall" }')
    )
    team.add(ben="oncall")
    ben = visit(ledger.link("ben"))
    ben.get_by_role("link", name="Waiting for me").click()
    expect(ben.get_by_text("Nothing is waiting for you")).to_be_visible()
    gate.run("transfer", {"amount": 5000})
    expect(ben.locator(".timeline")).to_contain_text("to group oncall")
    button(ben, "Approve").click()
    expect(ben.get_by_text("Nothing is waiting for you")).to_be_visible()
    ben.get_by_role("link", name="Queue 1").click()
    expect(ben.get_by_label("Approvals")).to_contain_text("1 of 2")
    expect(button(ben, "Approve")).to_be_hidden()
