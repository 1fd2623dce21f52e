"""Signing in through a real OpenID Connect provider, which insists on PKCE."""

import httpx2
import pytest

import sayso
from sayso._ledger.tables import eligibility
from sayso.server import OIDC
from sayso.server.oidc import Provider
from tests.support.identity import identity_provider
from tests.support.internals import Profile
from tests.support.servers import ServedLedger, free_port
from tests.support.teams import rule


@pytest.fixture(scope="module")
def provider():
    with identity_provider() as provider:
        yield provider


@pytest.fixture
def ledger(request, provider, tmp_path):
    options = {"approver_groups": ["finance"], "admin_groups": ["it"]}
    settings = provider.settings(**options | getattr(request, "param", {}))
    with ServedLedger(f"sqlite:///{tmp_path}/ledger.db", tmp_path).in_process(oidc=settings) as it:
        yield it


def callback_url(client, account):
    page = client.get("/signin/oidc?back=/history", follow_redirects=True)
    reply = client.post(page.url, data={"account": account})
    return client.get(reply.headers["location"]).headers["location"]


@pytest.fixture
def sign_in(provider, site):
    def sign_in(account, *groups, **claims):
        provider.account(account, *groups, **claims)
        client = site()
        client.answer = client.get(callback_url(client, account))
        client.session = client.get("/api/v1/session").json()
        return client

    return sign_in


def test_groups_and_the_admin_role_follow_the_claims(team, sign_in):
    first = sign_in("ana", "finance", "it")
    assert first.answer.headers["location"] == "/history"
    assert (first.session["name"], first.session["role"]) == ("ana@example.com", "admin")
    assert sign_in("ana", "finance", email="new@example.com").session["name"] == "ana@example.com"
    assert first.get("/admin").status_code == 403
    assert [person.all_groups for person in team.people.list()] == [("finance",)]
    assert "not an approver here" in sign_in("ana", "sales").answer.text
    assert first.get("/").status_code == 401


def test_it_takes_a_named_group_or_an_admin_to_get_in(team, sign_in):
    assert "not an approver here" in sign_in("ben", "sales").answer.text
    assert team.people.list() == []
    team.people.add("Ben", Profile(email="Ben@example.com"))
    assert (
        "no verified mail" in sign_in("eve", email="ben@example.com", email_verified=0).answer.text
    )
    assert sign_in("ben", "sales").session["name"] == "Ben"
    assert "another account" in sign_in("eve", "finance", email="ben@example.com").answer.text
    team.people.remove("Ben")
    assert "was removed" in sign_in("ben", "finance").answer.text
    assert team.refusals() == [("sign-in", None)] * 4


@pytest.mark.parametrize("ledger", [{"name_claim": "preferred_username"}], indirect=True)
def test_another_claim_can_name_people(sign_in):
    assert sign_in("cy", "finance", preferred_username="cyrus").session["name"] == "cyrus"


def test_the_user_is_barred_by_any_name_that_the_provider_has_for_them(ledger, sign_in, hold):
    ledger.set_policy(rule("self_approve = false"))
    sign_in("id-7", "finance", email="old@example.com")
    ana = sign_in("id-7", "finance", email="new@example.com", preferred_username="ana")
    for user in ("id-7", "old@example.com", "new@example.com", "ana"):
        assert "The agent acts for you" in ana.get(f"/requests/{hold(user=user).request.id}").text


def test_someone_whom_the_provider_shut_out_is_not_asked_until_it_lets_them_back(
    team, sign_in, hold
):
    request = hold().request

    def asked():
        with team.store.read() as reading:
            return [each.name for each in eligibility.awaited(reading, request, reading.now())]

    for group, expected in [("finance", 1), ("sales", 0), ("finance", 1), ("sales", 0)]:
        sign_in("ana", group)
        assert asked().count("ana@example.com") == expected
    team.people.remove("ana@example.com")
    assert "was removed" in sign_in("ana", "finance").answer.text


def test_one_verified_address_does_not_vouch_for_another(team, sign_in):
    team.people.add("boss", Profile(email="boss@example.com"))
    eve = sign_in("eve", "finance", forge={"email": "boss@example.com"})
    assert "no verified mail" in eve.answer.text


def test_a_spoiled_id_token_is_refused_and_logged(team, sign_in):
    forgeries = [
        {"aud": "another-app"},
        {"iss": "http://localhost/other"},
        {"nonce": "replayed"},
        {"exp": 1},
        {"key": "a stranger's"},
    ]
    for forge in forgeries:
        client = sign_in("eve", "finance", forge=forge)
        assert (client.answer.status_code, "name" in client.session) == (401, False), forge
    assert len(team.refusals()) == len(forgeries)
    assert "aud" in team.logged("refused")[0].data["reason"]
    assert sign_in("eve", "finance", forge={"harmless": 1}).session["role"] == "approver"


def test_a_code_is_no_use_in_another_browser_or_a_second_time(provider, site):
    provider.account("ana", "finance")
    ana, thief = site(), site()
    url = callback_url(ana, "ana")
    assert "did not start in this browser" in thief.get(url).text
    own_state = callback_url(thief, "ana").partition("&state=")[2]
    assert "invalid_grant" in thief.get(f"{url.partition('&state=')[0]}&state={own_state}").text

    again = site()
    url = callback_url(again, "ana")
    thief.cookies = again.cookies
    assert [client.get(url).status_code for client in (again, thief)] == [303, 401]


def test_a_provider_that_is_away_or_misnamed_is_explained(ledger, site):
    away = OIDC(issuer=f"http://127.0.0.1:{free_port()}", client_id="sayso")
    ledger.app.state.shared.provider = Provider(away)
    reply = site().get("/signin/oidc")
    assert (reply.status_code, "ConnectError" in reply.text) == (502, True)
    with pytest.raises(sayso.InvalidInput, match="must be like https"):
        OIDC(issuer="http://login.example.com", client_id="sayso")


ENTRA = {"tid": "9188040d", "upn": "Ana@corp.example"}


def test_entra_id_names_a_member_by_their_sign_in_name(sign_in, provider, site):
    def entra(account, **claims):
        body = {"email": "boss@corp.example", "groups": ["finance"], "forge": ENTRA | claims}
        httpx2.put(f"{provider.issuer}/accounts/{account}", json=body, verify=False)
        client = site()
        return client.get(callback_url(client, account)), client.get("/api/v1/session").json()

    assert entra("member")[1]["name"] == "ana@corp.example"
    assert "--oidc-name-claim" in entra("guest", idp="live.com")[0].text


def test_groups_that_were_left_out_are_not_taken_for_none(team, sign_in):
    first = sign_in("ana", "finance")
    overage = {"_claim_names": {"groups": "src1"}}
    assert "too many" in sign_in("ana", groups=None, forge=overage).answer.text
    assert first.get("/").status_code == 200
    assert [person.all_groups for person in team.people.list()] == [("finance",)]


def test_an_invited_name_and_its_account_at_the_provider_fill_one_seat(ledger, team, sign_in, hold):
    team.add(ana="finance")
    sign_in("ana", "finance", preferred_username="ana")
    ledger.set_policy(rule("quorum = 2"))
    held = hold()
    ledger.approve(held, by="ana")
    with pytest.raises(sayso.Conflict, match="already approved"):
        ledger.approve(held, by="ana@example.com")


@pytest.mark.parametrize("ledger", [{"tenant_claim": "org"}], indirect=True)
def test_a_claim_can_name_the_tenant(team, sign_in):
    admin = sign_in("dee", "it", org="acme")
    assert (admin.session["tenant"], admin.session["role"]) == ("acme", "admin")
    assert admin.get("/policy").status_code == 403
    assert sign_in("dee", "finance", org="globex").session["role"] == "approver"
    assert [each["tenant"] for each in admin.get("/api/v1/people").json()] == ["acme"]
    assert "not an approver here" in sign_in("dee", "it").answer.text
    assert "is not one" in sign_in("dee", "it", org="acme ").answer.text
