"""The admin's page never undoes what it did not show."""

from playwright.sync_api import expect

from tests.support.internals import Profile
from tests.support.teams import team_of


def test_a_form_does_not_overwrite_someone(ledger, visit):
    with team_of(ledger) as team:
        team.people.add("ana", Profile(role="admin", groups=("finance", "payroll")))
        page = visit(ledger.link("boss", "admin"))
        page.goto(f"{ledger.url}/admin")
        dialog = page.locator("dialog[open]")
        page.get_by_role("button", name="Add a person").click()
        dialog.get_by_label("Name").fill("ana")
        dialog.get_by_role("button", name="Save").click()
        expect(dialog.get_by_role("alert")).to_contain_text("ana is here already")
        dialog.get_by_role("button", name="Cancel").click()

        def edit():
            page.locator("tr[data-name=ana]").get_by_role("button", name="Edit").click()
            dialog.get_by_label("Email").fill("ana@example.com")

        edit()
        team.people.change("ana", Profile(leave=("payroll",)))
        dialog.get_by_role("button", name="Save").click()
        expect(dialog.get_by_role("alert")).to_contain_text("Someone changed ana meanwhile")
        page.reload()
        edit()
        with page.expect_navigation():
            dialog.get_by_role("button", name="Save").click()
        ana = team.people.list()[0]
        assert (ana.role, ana.groups, ana.email) == ("admin", ("finance",), "ana@example.com")
