"""Web Push and the Notifications page. The push service is scripted; the browser is real."""

import json
import os
import re
import time

import http_ece
import httpx2
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from joserfc import jwt
from joserfc.jwk import ECKey
from playwright.sync_api import expect

from sayso._notifications.channels.push import encrypt
from sayso._notifications.status import complaints
from sayso._receipts import jws
from tests.notifications.support import QUICK, drained, rule, select, status, webhook
from tests.support import eventually
from tests.support.endpoints import Endpoint


class Phone:
    """A subscription's keys, and its side of RFC 8291 and RFC 8292."""

    def __init__(self, pushes, name):
        self._pushes, self._path = pushes, f"/send/{name}"
        self._key, self._auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        point = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self.keys = {"p256dh": jws.encode(point), "auth": jws.encode(self._auth)}
        self.endpoint = pushes.url + self._path
        self.subscription = {"endpoint": self.endpoint, **self.keys}

    def received(self):
        return [self._open(each) for each in self._pushes.posts if each.path == self._path]

    def _open(self, posted):
        token, self.server_key = re.fullmatch(
            r"vapid t=(.+), k=(.+)", posted.headers["authorization"]
        ).groups()
        point = jws.decode(self.server_key)
        place = {
            "kty": "EC",
            "crv": "P-256",
            "x": jws.encode(point[1:33]),
            "y": jws.encode(point[33:]),
        }
        claims = jwt.decode(token, ECKey.import_key(place), ["ES256"]).claims
        assert claims["aud"] == self._pushes.url
        assert 0 < claims["exp"] - time.time() <= 86400
        # Apple refuses a subject that is an address or a name with no domain.
        assert re.fullmatch(r"(https://|mailto:\w+@)[\w.-]+\.[a-z]+", claims["sub"])
        assert posted.headers["content-encoding"] == "aes128gcm"
        assert int(posted.headers["ttl"]) > 0
        assert len(posted.body) <= 4096
        return json.loads(
            http_ece.decrypt(posted.body, private_key=self._key, auth_secret=self._auth)
        )


@pytest.fixture
def pushes(stack):
    return stack.enter_context(Endpoint(lambda _: (201, {}, "")))


@pytest.fixture
def ledger(open_ledger, settings_file, pushes, endpoint, monkeypatch):
    monkeypatch.setattr("sayso._notifications.delivery.sender.Timing", lambda: QUICK)
    push = f'[[channel]]\ntype = "push"\nservices = ["{pushes.url}"]\n'
    settings_file.write_text(push + webhook(endpoint.url))
    return open_ledger("server")


@pytest.fixture
def post(ledger):
    def post(name, path, body=None):
        headers = {"Authorization": f"Bearer {ledger.token_of(name, 'approver')}"}
        url = f"{ledger.url}/notifications{path}"
        return httpx2.post(url, json=body, headers=headers, timeout=60, verify=False)

    return post


def subscribe(post, local, name, phone):
    device = post(name, "/devices", phone.subscription).json()["id"]
    eventually(lambda: select(local, "SELECT 1 FROM channels WHERE kind = 'push'"))
    return device


def test_encryption_matches_the_example_in_rfc_8291(monkeypatch):
    sender = int.from_bytes(jws.decode("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw"))
    monkeypatch.setattr(ec, "generate_private_key", lambda on: ec.derive_private_key(sender, on))
    monkeypatch.setattr(os, "urandom", lambda _: jws.decode("DGv6ra1nlYgDCS1FRnbzlw"))
    browser = jws.decode(
        "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4"
    )
    message = b"When I grow up, I want to be a watermelon"
    assert jws.encode(encrypt(message, browser, jws.decode("BTBZMqHH6r4Tts7J_aSIgg"))) == (
        "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmY"
        "WAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexS"
        "gSxsj_Qulcy4a-fN"
    )


def test_each_phone_hears_of_what_waits_for_its_owner(post, pushes, hold, ledger, local):
    ledger.set_policy(rule('approvers = ["ana"]'))
    ana, ben, lost = (Phone(pushes, name) for name in ("ana", "ben", "lost"))
    pushes.answer = lambda posted: (410 if "lost" in posted.path else 201, {}, "")
    subscribe(post, local, "ana", ana), subscribe(post, local, "ana", lost)
    bens = subscribe(post, local, "ben", ben)
    request = hold(to='"😀' * 2000)
    drained(local)
    [notice] = ana.received()
    assert notice["title"] == "Approval needed: transfer"
    assert notice["path"] == f"/requests/{request.id}"
    assert ben.received() == []
    assert len(select(local, "SELECT 1 FROM devices")) == 2
    assert "no longer takes notifications" in status(local, "push").complaint

    with local.database.store.read() as reading:
        assert [list(complaints(reading, name)) for name in ("ana", "ben")] == [["push"], []]

    assert post("ana", f"/devices/{bens}/remove").status_code == 404
    assert post("ben", f"/devices/{bens}/remove").status_code == 204
    for action in ("test", "retry", "forget"):
        assert post("ben", f"/channels/webhook/{action}").status_code == 403


def test_a_browser_cannot_aim_the_server_elsewhere(post, pushes, stack, local):
    inside = stack.enter_context(Endpoint())
    phone, address = Phone(pushes, "ana"), inside.url.removeprefix("http://")
    for endpoint in (
        inside.url,
        f"https://{address}/x",
        f"{pushes.url}@{address}/x",
        f"https://fcm.googleapis.com@{address}/x",
        f"https://{address}/.push.apple.com",
        f"https://{address}#.push.apple.com",
        f"{inside.url}?{pushes.url}",
    ):
        refused = post("ana", "/devices", {**phone.subscription, "endpoint": endpoint})
        assert "not one that Sayso sends to" in refused.json()["error"]["message"]
    for keys in ({"p256dh": jws.encode(b"\4" + bytes(64))}, {"auth": "AA"}, {"auth": "é"}):
        assert post("ana", "/devices", {**phone.subscription, **keys}).status_code == 400
    assert select(local, "SELECT * FROM devices") == []

    pushes.answer = lambda _: (307, {"Location": inside.url}, "")
    subscribe(post, local, "ana", phone)
    assert "307" in post("ana", "/channels/push/test").json()["message"]
    assert inside.posts == []


def test_opening_a_notice_s_link_decides_nothing(hold, ledger, endpoint, local):
    request = hold()
    link = f"{ledger.url}/requests/{request.id}?verdict=approve"
    signed_in = {"Authorization": f"Bearer {ledger.token_of('ana', 'approver')}"}
    codes = [httpx2.get(link, headers=each, verify=False).status_code for each in ({}, signed_in)]
    assert codes == [401, 200]
    assert local.requests.get(request.id).state == "pending"


def test_from_the_page_to_a_notification(visit, pushes, hold, ledger, local):
    phone = Phone(pushes, "ana")
    page = visit(ledger.link("ana"), permissions=["notifications"])
    # A real subscription is made with the browser maker's service, which a test must not reach.
    page.add_init_script(
        f"""const made = {{endpoint: {json.dumps(phone.endpoint)}, unsubscribe() {{}},
            toJSON() {{ return {{endpoint: this.endpoint, keys: {json.dumps(phone.keys)}}} }} }};
        PushManager.prototype.getSubscription = async () => window.asked ? made : null;
        PushManager.prototype.subscribe = async (options) => (window.asked = options, made);"""
    )
    page.goto(f"{ledger.url}/notifications")
    devtools, registrations = page.context.new_cdp_session(page), []
    devtools.on(
        "ServiceWorker.workerRegistrationUpdated",
        lambda e: registrations.extend(e["registrations"]),
    )
    devtools.send("ServiceWorker.enable")
    assert devtools.send("Page.getAppManifest")["errors"] == []
    obstacles = devtools.send("Page.getInstallabilityErrors")["installabilityErrors"]
    assert {each["errorId"] for each in obstacles} <= {"in-incognito"}

    page.get_by_role("button", name="Turn on for this device").click()
    expect(page.get_by_text("This device", exact=True)).to_be_visible()
    request = hold()
    [notice] = eventually(phone.received)
    assert page.evaluate("asked.applicationServerKey") == phone.server_key
    message = {"origin": ledger.url, "registrationId": registrations[-1]["registrationId"]}
    shown = """async () => (await (await navigator.serviceWorker.ready).getNotifications())
        .map((each) => [each.title, each.data])"""

    def deliver():
        # On a busy machine a single delivery may show nothing.
        devtools.send("ServiceWorker.deliverPushMessage", {**message, "data": json.dumps(notice)})
        page.wait_for_timeout(500)
        return set(map(tuple, page.evaluate(shown)))

    assert eventually(deliver) == {(notice["title"], f"/requests/{request.id}")}

    page.get_by_role("button", name="Turn off").click()
    expect(page.get_by_role("button", name="Turn on for this device")).to_be_visible()
    assert select(local, "SELECT * FROM devices") == []


def test_a_failure_shows_in_the_inbox(visit, endpoint, hold, ledger, local):
    endpoint.replies.append((400, {}, ""))
    request = hold()
    drained(local)
    page = visit(f"{ledger.url}/signin?code={ledger.token('root', 'admin', 'link')}")
    page.get_by_role("link", name="Notifications 1").click()
    row = page.locator("[data-channel=webhook]")
    expect(row).to_contain_text("It answered 400 Bad Request.")
    expect(page.get_by_role("link", name=f"Request {request.id[:8]}")).to_be_visible()
    row.get_by_role("button", name="Retry now").click()
    expect(page.get_by_role("status")).to_have_text("Trying again.")
    drained(local)
    row.get_by_role("button", name="Test").click()
    expect(row).to_contain_text("Working")
    assert [each.json["type"] for each in endpoint.posts] == [*["request.created"] * 2, "test"]


def test_a_push_services_reason_is_passed_on(post, pushes, hold, local):
    pushes.answer = lambda _: (403, {}, '{"reason":"BadJwtToken"}')
    subscribe(post, local, "ana", Phone(pushes, "ana"))
    hold()
    eventually(lambda: "(BadJwtToken)" in (status(local, "push").complaint or ""))


def test_revoking_a_spare_token_keeps_the_phone(ledger, post, pushes, local):
    subscribe(post, local, "ana", Phone(pushes, "ana"))
    local.tokens.revoke(local.tokens.create("ana", "approver", None, "token").id)
    assert select(local, "SELECT person FROM devices") == [("ana",)]
    local.tokens.revoke(local.sessions.find(ledger.token_of("ana", "approver"), "token")[0].id)
    assert select(local, "SELECT person FROM devices") == []
