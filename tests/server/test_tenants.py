"""Who reaches which tenant behind a server, and where a tenant's notices go."""

import html
import re
from contextlib import closing

import httpx2
import pytest

from sayso._notifications import addresses, stored
from sayso._notifications.config import parse_channels
from sayso._notifications.delivery import routing
from sayso._notifications.delivery.sender import Sender
from sayso._notifications.service import try_channel
from tests.notifications.support import INBOX, QUICK, SECRET
from tests.support import eventually
from tests.support.endpoints import Endpoint
from tests.support.internals import Profile
from tests.support.slack import ScriptedSlack
from tests.support.tenants import Tenants, hold

BOTH = pytest.mark.parametrize("tenants", ["server", "server-postgres"], indirect=True)


@pytest.fixture
def tenants(request, open_ledger):
    with closing(Tenants(open_ledger(getattr(request, "param", "server")))) as tenants:
        yield tenants


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("SAYSO_TENANT_NETWORKS", "127.0.0.1/32")
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with Endpoint() as endpoint:
        yield endpoint


def listed(client, **query):
    return [each["tenant"] for each in client.get("/requests", params=query).json()]


def hook(endpoint, path=""):
    return {"type": "webhook", "url": f"{endpoint.url}/{path}", "secret": SECRET}


def test_the_operator_gets_one_tenant_s_chat_and_never_a_mix(tenants):
    agent, operator = tenants.agent(None), tenants.client(None, "root")

    def chat(**query):
        found = operator.get("/chats/t1", params=query).json()
        return found["tenant"], [each["tenant"] for each in found["pendingToolCalls"]]

    request = hold(agent, tenant="acme", chatId="t1")["request"]
    assert chat() == ("acme", ["acme"])
    hold(agent, tenant="globex", chatId="t1")
    unclear = operator.get("/chats/t1")
    assert (unclear.status_code, "?tenant=" in unclear.text) == (400, True)
    assert chat(tenant="acme") == ("acme", ["acme"])
    assert operator.post(f"/chats/t1/reject/{request['id']}").status_code == 204
    hold(agent, chatId="t1")
    assert chat() == (None, [None])


def test_who_sees_what(tenants):
    anywhere = tenants.agent(None)
    for tenant in ("acme", "globex", None):
        hold(anywhere, tenant=tenant)
    assert hold(tenants.agent("acme"))["tenant"] == "acme"
    named = tenants.agent("acme").post("/calls", json={"name": "refund", "tenant": "globex"})
    assert named.status_code == 403
    operator, approver = tenants.client(None, "root"), tenants.client(None, "cy", "approver")
    assert listed(operator) == ["acme", "globex", None, "acme"]
    assert listed(operator, tenant="globex") == ["globex"]
    assert listed(operator, tenant="Globex") == []
    assert listed(approver) == [None]
    assert approver.get("/requests", params={"tenant": "acme"}).status_code == 403
    assert approver.post("/pauses").is_success
    assert hold(anywhere, tenant="acme", ask=False, runId="r")["state"] == "running"


def test_the_operator_is_not_taken_for_a_tenant_s_person(tenants):
    tenants.served.set_policy('[[rule]]\ntool = "wire"\neffect = "ask"\napprovers = "ana"')
    agent, operator, admin = tenants.agent("acme"), tenants.client(None), tenants.client("acme")

    def approve(call):
        path = f"/requests/{call['request']['id']}/decision"
        return operator.post(path, json={"verdict": "approve"})

    assert approve(hold(agent, "wire")).status_code == 403
    tenants.served.set_policy('[[rule]]\ntool = "*"\neffect = "ask"\napprovers = "operator:ana"')
    assert approve(call := hold(agent)).json()["decisions"][0]["by"] == "operator:ana"
    assert agent.post(f"/calls/{call['id']}/claim", json={}).json()["state"] == "running"
    assert admin.put("/people/operator:ana", json={}).status_code == 400
    made = operator.post("/tokens", json={"name": "bo", "role": "admin", "tenant": "acme"}).json()
    assert made["tenant"] == "acme"
    assert admin.get("/changes").json()[0]["by"] == "operator:ana"


def test_the_pending_limit_is_each_tenant_s_own(tenants):
    tenants.served.app.state.shared.ledger.database.pending_limit = 2
    agent = tenants.agent(None)
    body = {"name": "refund", "ask": True}
    statuses = [
        agent.post("/calls", json=body | {"tenant": tenant}).status_code
        for tenant in ("acme", "acme", "acme", "globex", None)
    ]
    assert statuses == [200, 200, 429, 200, 200]


def test_an_idempotency_key_is_each_tenant_s_own(tenants):
    ids = {
        tenants.agent(tenant)
        .post("/calls", json={"name": "refund"}, headers={"Idempotency-Key": "1"})
        .json()["id"]
        for tenant in ("acme", "globex")
    }
    assert len(ids) == 2


@BOTH
def test_a_tenant_s_worker_takes_only_its_own_calls(tenants):
    anywhere, acme = tenants.agent(None), tenants.agent("acme")
    ours, theirs = (hold(anywhere, tenant=t, ask=False, submitted=True) for t in ("acme", "globex"))
    for agent, call in ((acme, ours), (anywhere, theirs)):
        agent.put("/workers/w", json={"tools": {"refund": "1"}})
        assert agent.post("/workers/w/take", json={"limit": 9}).json() == [call["id"]]


def test_a_broken_policy_is_not_quoted_to_a_tenant(tenants):
    tenants.served.set_policy('[[rule]]\neffect = "globex"')
    call = hold(tenants.agent("acme"))
    assert call["state"] == "blocked"
    assert "globex" not in str(call)


@BOTH
def test_each_tenant_s_channel_hears_only_of_its_own_calls(tenants, endpoint):
    for tenant in ("acme", "globex"):
        assert tenants.client(tenant).put("/channels/hook", json=hook(endpoint, tenant)).is_success
    for tenant in (None, "initech", "acme", "globex"):
        hold(tenants.agent(tenant))
    eventually(lambda: len(endpoint.posts) >= 2)
    heard = {(post.path, post.json["data"]["request"]["tenant"]) for post in endpoint.posts}
    assert heard == {("/acme", "acme"), ("/globex", "globex")}
    with tenants.local() as ledger, ledger.database.read() as reading:
        assert len(reading.select("SELECT 1 FROM notices")) == 2
        rows = str(reading.select("SELECT * FROM channels"))
    assert SECRET not in rows
    assert endpoint.url not in rows
    admin = tenants.client("acme")
    assert [each["name"] for each in admin.get("/channels").json()] == ["hook"]
    assert admin.delete("/channels/hook").is_success
    assert admin.get("/channels").json() == []
    assert len(tenants.client("globex").get("/channels").json()) == 1


@pytest.mark.parametrize(
    "settings",
    [{"secretEnv": "HOME"}, {"secret_env": "HOME"}, {"type": "apprise"}, {"secret": "x"}],
)
def test_a_tenant_s_channel_can_name_nothing_of_the_server(tenants, endpoint, settings):
    reply = tenants.client("acme").put("/channels/hook", json=hook(endpoint) | settings)
    assert reply.status_code == 400


def test_a_private_address_is_refused_when_saved_and_when_sent(tenants, endpoint, monkeypatch):
    admin = tenants.client("acme")
    assert admin.put("/channels/hook", json=hook(endpoint)).is_success
    monkeypatch.delenv("SAYSO_TENANT_NETWORKS")
    assert "no public address" in admin.put("/channels/other", json=hook(endpoint)).text
    with tenants.local() as ledger, closing(stored.find(ledger, "acme/hook", None)) as channel:
        assert "no public address" in try_channel(channel, "ana").detail
    assert endpoint.posts == []


def test_a_click_in_a_tenant_s_slack_decides_only_that_tenant_s_requests(tenants):
    secret = "acme-signs-with-this"
    # It matches no tool, and a dialog is answered in the reply, so Slack itself is never called.
    settings = {"type": "slack", "botToken": "x", "signingSecret": secret, "tools": ["none"]}
    assert tenants.client("acme").put("/channels/desk", json=settings).is_success
    states = []
    for tenant in ("acme", "globex"):
        with tenants.local(tenant) as ledger:
            ledger.people.add("bo", Profile(slack_id="U0BO"))
            request_id = hold(tenants.agent(tenant))["request"]["id"]
            view = {"callback_id": "deny", "private_metadata": request_id}
            click = {"type": "view_submission", "user": {"id": "U0BO"}, "view": view}
            with ScriptedSlack() as slack:
                signed = slack.signed(click, secret=secret)
                assert slack.post(tenants.served.url, signed, "acme/desk").is_success
            states.append(ledger.requests.get(request_id).state)
    assert states == ["denied", "pending"]


def test_a_tenant_s_metrics_count_only_its_own_calls(tenants):
    for tenant in ("acme", "globex", "globex"):
        hold(tenants.agent(tenant))
    text = tenants.client("acme").get(f"{tenants.served.url}/metrics").text
    assert 'sayso_open_calls{state="pending"} 1.0' in text
    assert "sayso_call_events" not in text


def test_a_tenant_can_t_try_a_rule_about_the_server_s_files(tenants):
    draft = {"text": '[[rule]]\neffect = "deny"\npath = "/etc/*"'}
    assert tenants.client("acme").post("/policy/replay", json=draft).status_code == 403
    assert tenants.client(None).post("/policy/replay", json=draft).is_success


def test_which_addresses_are_public():
    private = ["127.0.0.1", "10.0.0.1", "100.64.0.1", "169.254.0.1", "0.0.0.0", "224.0.0.1", "::1"]
    wrapped = ["::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "fd00::1", "fec0::1"]
    assert not any(map(addresses.is_allowed, private + wrapped))
    assert addresses.is_allowed("93.184.216.34")


@BOTH
def test_a_flood_of_notices_does_not_go_before_another_tenant_s(tenants, endpoint, monkeypatch):
    monkeypatch.setattr(routing, "_BATCH", 15)
    settings = f'[[channel]]\ntype = "webhook"\nurl = "{endpoint.url}"\nsecret_env = "HOOK_SECRET"'
    agent = tenants.agent(None)
    for tenant in ["flood"] * 40 + ["acme"]:
        hold(agent, tenant=tenant)
    with tenants.local() as ledger:
        sender = Sender(ledger, parse_channels(settings, "channels.toml", INBOX), QUICK)
        sender._renew()
        routing.dispatch(ledger.database.store)
        with ledger.database.within("acme").read() as reading:
            assert reading.select("SELECT 1 FROM notices")
        sender.start()
        try:
            eventually(lambda: len(endpoint.posts) == 41)
        finally:
            sender.stop()
    assert [post.json["data"]["request"]["tenant"] for post in endpoint.posts].index("acme") <= 10


def test_only_the_operator_makes_an_agent_s_token(tenants):
    """With one, a customer could submit calls with a context of their choosing."""
    body = {"name": "bot", "role": "agent", "tenant": "acme"}
    assert tenants.client("acme").post("/tokens", json=body).status_code == 403
    assert tenants.client(None, "sam").post("/tokens", json=body).json()["tenant"] == "acme"


def embedded(tenants, name):
    with tenants.local("acme") as ledger:
        token = ledger.tokens.embed(name, (), "https://app.example.com", 900).token
    headers = {"Authorization": f"Bearer {token}", "Origin": "https://app.example.com"}
    return httpx2.Client(base_url=f"{tenants.served.url}/embed", headers=headers, verify=False)


def test_an_embed_token_s_stream_says_only_that_something_changed(tenants):
    with embedded(tenants, "bo") as bo, bo.stream("POST", "/events", timeout=60) as stream:
        lines = filter(None, stream.iter_lines())
        assert ": connected" in lines
        hold(tenants.agent("acme"), "look_up_salary", ask=False)
        assert next(lines) == ": changed"


def test_the_element_s_decided_card_shows_the_edit_that_was_approved(tenants):
    request_id = hold(tenants.agent("acme"), arguments={"amount": 5000})["request"]["id"]
    edit = {"verdict": "approve", "arguments": {"amount": 700}}
    tenants.client("acme").post(f"/requests/{request_id}/decision", json=edit)
    with embedded(tenants, "bo") as bo:
        card = bo.post("/queue", json={"cards": [request_id]}).json()["cards"][request_id]
    assert "refund(amount=700)" in card


def test_a_form_cannot_repeat_a_row(tenants):
    """Otherwise a small body could grow into a list that fills the server's memory."""
    request_id = hold(tenants.agent("acme"), arguments={"to": ["a"]})["request"]["id"]
    fields = [[0, {"rows": [[0, None], [0, None]]}]]
    with embedded(tenants, "bo") as bo:
        assert bo.post(f"/requests/{request_id}/draft", json={"fields": fields}).status_code == 400


def test_the_operator_s_link_to_a_chat_lists_only_that_tenant_s(tenants):
    ids = [hold(tenants.agent(tenant))["request"]["id"] for tenant in ("acme", "globex")]
    operator, url = tenants.client(None), tenants.served.url
    link = re.search(r'href="(.*?)"><span>acme · t1', operator.get(url).text)[1]
    page = operator.get(url + html.unescape(link)).text
    assert re.findall(r'<li data-id="(\w+)"', page) == ids[:1]
    assert f"/requests/{ids[0]}?chat=t1&amp;tenant=acme" in page


def test_the_operator_s_sheet_of_changes_names_each_tenant(tenants):
    tenants.token("acme")
    sheet = tenants.client(None).get("/export?format=csv&sheet=changes").text
    assert '"acme"\r\n' in sheet
