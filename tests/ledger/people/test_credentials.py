"""What a token gives, and what ends with it."""

import pytest

import sayso
from tests.support.internals import Profile
from tests.support.teams import rule


@pytest.fixture
def ledger(request, open_ledger):
    return open_ledger(getattr(request, "param", "server"))


@pytest.fixture
def admin(ledger):
    with ledger.client("boss", "admin") as client:
        yield client


def roles(admin):
    return {person["name"]: person["role"] for person in admin.get("/people").json()}


def test_an_admin_token_does_not_make_its_holder_an_admin(team, admin):
    team.add(ana="finance")
    token = admin.post("/tokens", json={"name": "ana", "role": "admin"}).json()
    admin.delete(f"/tokens/{token['id']}")
    assert roles(admin)["ana"] == "approver"


def test_revoking_one_credential_ends_only_what_it_did(ledger, gate, hold, admin):
    spare = admin.post("/tokens", json={"name": "ana", "role": "approver"}).json()
    usual, other = ledger.person("ana"), ledger._open(token=spare["token"])
    kept, lost = hold("bob"), hold("eve")
    grants = [usual.grant(kept.request.id), other.grant(lost.request.id)]
    admin.delete(f"/tokens/{spare['id']}")
    assert [grant.id for grant in usual.grants()] == [grants[0].id]
    assert [grant.state for grant in usual.grants(ended=True)] == ["revoked", "live"]
    assert [gate.resume(each.call_id).state for each in (kept, lost)] == ["succeeded", "pending"]
    assert (hold("bob").state, hold("eve").state) == ("succeeded", "pending")
    admin.delete("/people/ana")
    assert admin.get("/grants").json() == []


@pytest.mark.parametrize("ledger", ["sqlite"], indirect=True)
@pytest.mark.parametrize("other_name", ["old@example.com", "ana\u200b", "\uff41na"])
def test_a_person_fills_one_seat_under_any_name(ledger, team, hold, other_name):
    team.people.add("ana", Profile(email="old@example.com"))
    team.people.change("ana", Profile(email="new@example.com"))
    ledger.set_policy(rule("quorum = 2"))
    held = hold()
    ledger.approve(held, by="ana")
    with pytest.raises(sayso.Conflict, match="already approved"):
        ledger.approve(held, by=other_name)
