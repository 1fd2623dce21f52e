"""The inbox of a tenant's admin, and the operator's view of a tenant."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.notifications.support import SECRET
from tests.support import eventually
from tests.support.endpoints import Endpoint
from tests.support.tenants import Tenants, hold


@pytest.fixture
def tenants(ledger):
    with closing(Tenants(ledger)) as tenants:
        yield tenants


@pytest.fixture
def sign_in(ledger, tenants, visit):
    return lambda tenant: visit(f"{ledger.url}/signin?code={tenants.token(tenant, kind='link')}")


def test_a_tenant_s_admin_adds_tests_and_removes_a_channel(tenants, sign_in, monkeypatch):
    page = sign_in("acme")
    page.get_by_role("link", name="Notifications").click()
    with Endpoint() as endpoint:
        page.get_by_label("Name", exact=True).fill("desk")
        page.get_by_label("URL", exact=True).fill(endpoint.url)
        page.get_by_label("Secret that signs").fill(SECRET)
        page.get_by_role("button", name="Add").click()
        expect(page.get_by_role("status")).to_contain_text("no public address")
        monkeypatch.setenv("SAYSO_TENANT_NETWORKS", "127.0.0.1/32")
        page.get_by_role("button", name="Add").click()
        page.get_by_role("button", name="Test").click()
        eventually(lambda: endpoint.posts)
    expect(page.get_by_role("status")).to_contain_text("A test went out")
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("acme has no channel of its own")).to_be_visible()


def test_the_operator_sees_whose_call_it_is_and_adds_a_person_there(tenants, sign_in):
    hold(tenants.agent("acme"))
    page = sign_in(None)
    expect(page.locator("#list")).to_contain_text("acme")
    page.locator("#detail").get_by_role("link", name="acme").click()
    page.get_by_role("button", name="Add a person").click()
    page.locator("#person").get_by_label("Name").fill("bo")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("tr[data-name=bo]").first).to_be_attached()
    assert [each["name"] for each in tenants.client("acme").get("/people").json()] == ["ana", "bo"]
