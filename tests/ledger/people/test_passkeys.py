"""What a passkey signs, and all that must not pass for it."""

import copy

import cbor2
import pytest
from webauthn.helpers import base64url_to_bytes, bytes_to_base64url

import sayso
from sayso._ledger.people import passkeys
from sayso._receipts.passkeys import assertion_problem
from tests.support.identity import SoftPasskey
from tests.support.teams import rule

YES = {"verdict": "approve"}


@pytest.fixture
def ledger(request, open_ledger):
    ledger = open_ledger(getattr(request, "param", "server"))
    ledger.set_policy(rule("require_passkey = true"))
    return ledger


class Approver:
    def __init__(self, client):
        self.client = client
        self.passkey = self.new_passkey()
        assert self.enrol(self.passkey).status_code == 200

    def new_passkey(self):
        return SoftPasskey(str(self.client.base_url))

    def enrol(self, passkey, voucher=None):
        asked = self.client.post("/account/passkeys/challenge").json()
        body = {"at": asked["at"], "label": "key", "credential": passkey.create(asked["options"])}
        vouch = voucher and voucher.sign(asked["vouch"])
        return self.client.post("/account/passkeys", json=body | {"vouch": vouch})

    def challenge(self, held, **answer):
        return self.client.post(f"/requests/{held.request.id}/challenge", json=YES | answer).json()

    def send(self, held, signed, **answer):
        body = YES | answer | {"passkey": signed}
        return self.client.post(f"/requests/{held.request.id}/answer", json=body)

    def approve(self, held, **answer):
        return self.send(held, self.passkey.sign(self.challenge(held, **answer)), **answer)


@pytest.fixture
def ana(site):
    return Approver(site("ana"))


@pytest.mark.parametrize("ledger", ["server", "server on postgres"], indirect=True)
def test_it_signs_the_edit_and_the_receipt_proves_that(ledger, gate, hold, ana):
    held = hold()
    assert ana.approve(held, fields=[[0, "900"]]).json()["state"] == "approved"
    assert gate.resume(held.call_id).value == "sent 900"
    receipt = gate.receipt(held.call_id)
    [decision] = receipt["decisions"]
    assert receipt["inputHash"] in decision["passkey"]["statement"]
    assert assertion_problem(decision, receipt) is None
    assert ledger.verify().ok

    for field, value in [("by", "ben"), ("inputHash", held.request.input_hash), ("payload", 1)]:
        assert "signed another" in assertion_problem(decision | {field: value}, receipt)
    assert "signed another callId" in assertion_problem(decision, receipt | {"callId": "0"})
    for field, value in decision["passkey"].items():
        if field != "credentialId":
            damaged = copy.deepcopy(decision)
            damaged["passkey"][field] = value[:-3] + "AAAA"
            assert assertion_problem(damaged, receipt), field


def test_nothing_else_passes_for_it(ledger, team, site, hold, ana, monkeypatch):
    held, other, ben = hold(), hold(), Approver(site("ben"))
    challenge = ana.challenge(held)
    good, forger = ana.passkey.sign(challenge), ana.new_passkey()
    forger.id = ana.passkey.id
    unverified, phished = copy.copy(ana.passkey), copy.copy(ana.passkey)
    unverified.is_user_verified, phished.origin = False, "https://example.com"
    refused = [
        ana.send(held, None),
        ana.send(other, good),
        ana.send(held, good, fields=[[0, "900"]]),
        ana.send(held, good | {"at": good["at"] - 1}),
        ana.send(held, good | {"at": 10**30}),
        ana.send(held, good | {"signature": "!", "clientData": "é"}),
        ben.send(held, good),
        *(
            ana.send(held, key.sign(challenge))
            for key in (ben.passkey, forger, unverified, phished)
        ),
    ]
    with monkeypatch.context() as later:
        later.setattr(passkeys, "_LIFE", -1)
        refused.append(ana.send(held, good))
    assert [reply.status_code for reply in refused] == [403] * 12
    with pytest.raises(sayso.Forbidden, match="takes a passkey"):
        ledger.approve(held, "ana")
    assert len(team.refusals()) == 13
    assert [request.decisions for request in ledger.pending()] == [(), ()]
    assert ana.send(held, good).json()["state"] == "approved"
    assert ledger.deny(other, "cy").state == "denied"


def test_a_misshapen_answer_is_refused_cleanly(site, hold, ana):
    held, ben = hold(), site("ben")
    signed = ana.passkey.sign(ana.challenge(held))
    asked = ben.post("/account/passkeys/challenge").json()
    made = ana.new_passkey().create(asked["options"])
    odd_statement = cbor2.loads(base64url_to_bytes(made["response"]["attestationObject"]))
    odd_statement |= {"fmt": "packed", "attStmt": {"alg": -7, "sig": 1, "x5c": [1]}}
    for junk in (b"", b"[]", b"[" * 50_000, b"\x81" * 50_000, cbor2.dumps(odd_statement)):
        text = bytes_to_base64url(junk)
        for field in ("clientData", "authenticatorData", "signature"):
            assert ana.send(held, signed | {field: text}).status_code == 403
        for field in made["response"]:
            credential = made | {"response": made["response"] | {field: text}}
            body = {"at": asked["at"], "label": "key", "credential": credential}
            assert ben.post("/account/passkeys", json=body).status_code == 403


def test_a_passkey_can_follow_a_plain_yes_and_is_still_one_vote(ledger, hold, ana):
    ledger.set_policy(rule("require_passkey = true") + rule("quorum = 2"))
    held = hold()
    ledger.approve(held, "ana")
    signed = ana.passkey.sign(ana.challenge(held))
    assert ana.send(held, signed).json()["state"] == "pending"
    assert "already used" in ana.send(held, signed).text
    assert ledger.approve(held, "ben").state == "approved"


def test_a_stolen_session_cannot_swap_in_its_own_passkey(team, gate, hold, ana, site):
    second = ana.new_passkey()
    assert [ana.enrol(second, voucher).status_code for voucher in (None, second)] == [403, 403]
    [first] = team.people.list()[0].passkeys
    assert ana.client.delete(f"/account/passkeys/{first.id}").status_code == 403
    assert ana.enrol(second, ana.passkey).status_code == 200

    held = hold()
    ana.approve(held)
    assert site("boss", "admin").delete(f"/api/v1/passkeys/{first.id}/ana").status_code == 200
    assert "its passkey was removed" in gate.resume(held.call_id).request.changes[0]
    assert team.logged("passkey_added")[0].data["passkey"]["publicKey"] == first.public_key
