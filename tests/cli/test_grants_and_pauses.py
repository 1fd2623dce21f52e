import json

from tests.support import sayso_command


def test_a_grant_is_stated_before_it_is_made_then_listed_and_revoked(ledger, gate, transfer):
    held, other = (gate.run("transfer", {"amount": amount}) for amount in (5000, 4000))
    unconfirmed = sayso_command("grant", held.request.id[:8], status=2)
    assert 'where to is "bob" and amount is at most 5,000' in unconfirmed.stdout
    assert f"{other.request.id[:8]}  Send 4000 to bob" in unconfirmed.stdout
    assert "Add --yes" in unconfirmed.stderr
    assert len(ledger.pending()) == 2

    flags = ("--total", "amount=6000", "--pending", "--yes", "--json")
    made = json.loads(sayso_command("grant", held.request.id, *flags).stdout)
    assert made["approved"] == [held.request.id, other.request.id]
    assert "1/10" in sayso_command("grant", "list").stdout
    assert (
        "amount: 4,000 of 6,000 spent" in sayso_command("grant", "show", made["grant"]["id"]).stdout
    )
    assert "is revoked, after 1 use" in sayso_command("grant", "revoke", made["grant"]["id"]).stdout


def test_a_pause_says_how_to_lift_it(gate, transfer):
    assert "sayso pause lift '--tool=trans*'" in sayso_command("pause", "--tool", "trans*").stdout
    held = gate.run("transfer", {"amount": 1})
    assert "paused calls of trans*" in sayso_command("list").stdout
    sayso_command("pause", "lift", "--tool=trans*")
    assert gate.resume(held.call_id).value == "sent 1"
