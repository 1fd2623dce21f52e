"""With only an export and the public key, who agreed to what?"""

import csv
import json
import re

import httpx2
import pytest

import sayso
from sayso._receipts import jws
from sayso._receipts.keys import Keys
from sayso.cli._commands import verify
from tests.support import eventually
from tests.support.identity import SoftPasskey
from tests.support.teams import rule, team_of


@pytest.fixture
def served(open_ledger, monkeypatch):
    ledger = open_ledger("server")
    monkeypatch.setenv("SAYSO_TOKEN", ledger.token("root", "admin"))
    return ledger


def approve_with_passkey(ledger, name, held):
    url = ledger.url.replace("127.0.0.1", "localhost")
    headers = {"Authorization": f"Bearer {ledger.token_of(name, 'approver')}"}
    passkey, path, yes = SoftPasskey(url), f"/requests/{held.request.id}", {"verdict": "approve"}
    with httpx2.Client(base_url=url, headers=headers, timeout=60, verify=False) as site:
        asked = site.post("/account/passkeys/challenge").json()
        made = {"at": asked["at"], "label": "key", "credential": passkey.create(asked["options"])}
        site.post("/account/passkeys", json=made).raise_for_status()
        signed = passkey.sign(site.post(f"{path}/challenge", json=yes).json())
        site.post(f"{path}/answer", json=yes | {"passkey": signed}).raise_for_status()


def test_people_groups_passkeys_and_escalation(served, define, cli, offline, tmp_path):
    with team_of(served) as team:
        team.add(ana="finance", sam="security", olga="oncall")
    served.set_policy(
        rule('name = "money"', 'approvers = ["group:finance"]', "require_passkey = true")
        + rule('name = "risk"', 'approvers = ["group:security"]')
        + 'escalate = { after = "0.2s", to = "group:oncall" }'
    )
    define(gate := served.gate("billing"))
    held = gate.run("transfer", {"amount": 5000}, user="uma")
    approve_with_passkey(served, "ana", held)
    eventually(lambda: served.person("olga").pending())
    served.person("olga").approve(held.request.id, reason="checked\nby phone")
    assert gate.resume(held.call_id).state == "succeeded"

    export = cli("export")
    report = offline(export)
    for fact in (
        '{"amount":5000,"to":"bob"}',
        "agent billing made the call for uma",
        r"ana \(finance\) approved, with their token, and signed it with passkey \S+ \(checked\)",
        "escalated to group:oncall",
        r'olga \(oncall\) approved, with their token. Reason: "checked\\nby phone"',
        "Verified 1 receipt, 1 passkey signature",
    ):
        assert re.search(fact, report), report
    [agreement] = offline(export, "--json")["agreements"]
    assert [decision["by"] for decision in agreement["decisions"]] == ["ana", "olga"]

    # Even the holder of the ledger's key can't move a passkey's yes to other arguments.
    receipt = gate.receipt(held.call_id)
    claims = jws.unverified_payload(receipt["jws"])
    claims["decisions"][0]["inputHash"] = "0" * 64
    signature = Keys(tmp_path / "ledger.db.key").sign(jws.RECEIPT, claims)
    report = offline(json.dumps(receipt | claims | {"jws": signature}), status=1)
    assert "the decision of ana fails: its passkey signed another inputHash" in report
    assert "approved" not in report


def test_grants_edits_denials_and_settlements(ledger, gate, transfer, cli, monkeypatch):
    edited, denied, first, lost = (gate.run("transfer", {"amount": n}) for n in range(2000, 2004))
    ledger.approve(edited, args={"amount": 1500})
    cli("grant", first.request.id, "--yes", "--by", "gus")
    granted, allowed = (gate.run("transfer", {"amount": n}) for n in (2002, 1))
    ledger.deny(denied, by="ben")
    [grant] = cli("grant", "list", "--json")
    cli("restore", "--in-place")
    ledger.settle(lost, ran=False)

    report = cli("verify")
    assert 'Before edit  {"amount":2000,"to":"bob"}' in report
    assert "ana edited amount and approved, by a name that the program gave, unchecked" in report
    assert "ben denied" in report
    assert "ana settled that it did not run" in report
    assert allowed.call_id not in report
    assert f"grant {grant['id'][:8]}, which gus made" in cli(
        "verify", "--call", granted.call_id[:8]
    )
    assert allowed.call_id in cli("verify", "--call", allowed.call_id)
    assert "no call 'zz'" in cli("verify", "--call", "zz", status=1)

    monkeypatch.setattr(verify, "_SHOWN_BY_DEFAULT", 2)
    assert "3 more were decided" in cli("verify")
    assert len(cli("verify", "--all", "--json")["agreements"]) == 5


def test_an_approval_that_was_asked_again_is_void(ledger, gate, cli):
    balance = [1]

    @gate.tool(preview=lambda call: {"balance": balance[0]}, resumable=True)
    def close_account(ctx: sayso.Context):
        ctx.request_approval("Sure?")

    held = gate.run("close_account", {})
    ledger.approve(held, by="ana")
    balance[0] = 2
    for name in ("ben", "cy"):  # to the new preview, and to the tool's question
        ledger.approve(gate.resume(held.call_id), by=name)
    assert gate.resume(held.call_id).state == "succeeded"
    for _ in ("whole", "erased"):
        assert re.findall(r"VOID, .*?: (\w+)", cli("verify")) == ["ana"]
        [row] = csv.DictReader(cli("export", "--format", "csv").splitlines())
        assert row["approvedBy"] == "ben, cy"
        cli("erase", "--before", "0s")
