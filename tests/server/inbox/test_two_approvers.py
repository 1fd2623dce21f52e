"""From a held transfer to the auditor's check, through every real part."""

import json
import os
import time
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect

from tests.support import in_background, sayso_command
from tests.support.browser import add_authenticator
from tests.support.identity import identity_provider
from tests.support.servers import ServedLedger, ServerProcess
from tests.support.slack import ScriptedSlack

POLICY = """
[[rule]]
name = "two people"
tool = "transfer"
effect = "ask"
approvers = "group:finance"
quorum = 2
self_approve = false
escalate = { after = "2s", to = "group:oncall" }

[[rule]]
name = "one of them with a passkey"
tool = "transfer"
effect = "ask"
approvers = "group:finance"
require_passkey = true
"""


@pytest.fixture
def company(tmp_path, monkeypatch):
    with ExitStack() as stack:
        provider, slack = map(stack.enter_context, (identity_provider(), ScriptedSlack()))
        ledger = stack.enter_context(closing(ServedLedger(f"sqlite:///{tmp_path}/l.db", tmp_path)))
        ledger.set_policy(POLICY)
        (tmp_path / "channels.toml").write_text(slack.settings())
        flags = ["--oidc-issuer", provider.issuer, "--oidc-client-id", "sayso"]
        flags += ["--oidc-approver-group", "finance", "--channels", tmp_path / "channels.toml"]
        server = ServerProcess(ledger, *flags)
        for name, value in {
            **slack.environment,
            "SAYSO_OIDC_CLIENT_SECRET": "hush",
            "SAYSO_PUBLIC_URL": ledger.url.replace("127.0.0.1", "localhost"),
        }.items():
            monkeypatch.setenv(name, value)
        stack.enter_context(server)
        assert "'two people' (line 2) can't be met" in server.printed()
        yield ledger, provider, slack


def test_a_transfer_needs_two_approvers_and_not_its_requester(
    company, visit, define, effects, tmp_path
):
    ledger, provider, slack = company
    with ledger.client("boss", "admin") as boss:
        boss.put("/people/ben", json={"groups": ["oncall"], "slackId": "U0BEN"})

    def sign_in(name):
        provider.account(name, "finance")
        page = visit(ledger.url)
        page.get_by_role("link", name="Sign in with single sign-on").click()
        page.get_by_label("Account").fill(name)
        page.get_by_role("button", name="Continue").click()
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        return page

    uma, ana = sign_in("uma"), sign_in("ana")
    add_authenticator(ana)
    ana.get_by_role("link", name="ana@example.com").click()
    ana.get_by_role("button", name="Add a passkey").click()
    expect(ana.get_by_role("cell", name="Passkey")).to_be_visible()
    ana.get_by_role("link", name="Inbox").click()

    gate = ledger.gate("payments")
    transfer = define(gate, summary="Send {amount} to {to}")

    def agent():
        with gate.scope(user="uma@example.com"):
            return transfer(5000)

    asked_at, waiting = time.monotonic(), in_background(agent)
    expect(uma.get_by_text("The agent acts for you")).to_be_visible()
    [request] = ledger.person("auditor").pending()
    by_api = uma.request.post(
        f"{uma.url.rstrip('/')}/api/v1/requests/{request.id}/decision",
        data={"verdict": "approve"},
        headers={"X-Sayso-CSRF": uma.locator("body").get_attribute("data-csrf")},
    )
    assert (by_api.status, "the agent acts for them" in by_api.text()) == (403, True)

    ana.get_by_role("button", name="Approve with passkey").click()
    expect(uma.get_by_text("Approved so far by ana@example.com")).to_be_visible()
    message = slack.message_to("U0BEN")
    first_post = next(each for each in slack.api.posts if "postMessage" in each.path)
    assert (first_post.at - asked_at >= 2, effects) == (True, [])
    slack.click(message, "approve", "U0BEN")
    assert waiting.result(60) == "sent 5000"
    expect(uma.get_by_text("Approved by ana@example.com and ben")).to_be_visible()
    assert (gate.resume(request.call_id).value, effects) == ("sent 5000", [(5000, "bob")])

    laptop = tmp_path / "auditor"
    laptop.mkdir()
    for command, file in (("export", "export.jsonl"), ("key", "keys.json")):
        (laptop / file).write_text(sayso_command(command, "--url", ledger.database).stdout)
    bare = {name: value for name, value in os.environ.items() if "SAYSO" not in name}
    bare |= dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(laptop))
    shown = sayso_command(
        "verify", "export.jsonl", "--key", "keys.json", cwd=laptop, env=bare
    ).stdout
    for fact in (
        '{"amount":5000,"to":"bob"}',
        "made the call for uma@example.com",
        "ana@example.com (finance) approved, signed in by OpenID Connect",
        "ben (oncall) approved, from Slack",
        "1 passkey signature",
    ):
        assert fact in shown
    events = [json.loads(event)["type"] for event in gate.receipt(request.call_id)["events"]]
    assert events.index("escalated") < events.index("approved")
    assert sorted(path.name for path in laptop.iterdir()) == ["export.jsonl", "keys.json"]
