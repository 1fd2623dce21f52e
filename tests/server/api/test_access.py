import json
import os
import re
import time

import httpx2
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

import sayso
from sayso.server import create_app
from tests.support import eventually, in_background, sayso_command
from tests.support.events import read_events
from tests.support.servers import ServedLedger, ServerProcess, serving

only_sqlite = pytest.mark.parametrize("ledger", ["server"], indirect=True)


@pytest.fixture
def browser():
    with httpx2.Client(
        headers={"Accept": "text/html"}, follow_redirects=True, verify=False
    ) as client:
        yield client


@only_sqlite
def test_every_route_but_the_probes_needs_a_token(ledger, browser):
    routes = browser.get(f"{ledger.url}/api/v1/openapi.json").json()["paths"]
    pages = [
        "/",
        "/history",
        "/attention",
        "/banners",
        "/queue/ids",
        "/requests/a",
        "/calls/a",
        "/calls/a/receipt.json",
    ]
    calls = [
        (method, re.sub("{.*?}", "a", path))
        for path, methods in routes.items()
        for method in methods
    ]
    calls += [("get", page) for page in pages] + [
        ("post", "/review"),
        ("post", "/review/tables"),
        ("post", "/requests/a/answer"),
    ]
    open_to_all = [
        path
        for method, path in calls
        if browser.request(method, ledger.url + path).status_code != 401
    ]
    assert (open_to_all, len(calls) > 30) == (["/api/v1/health", "/api/v1/ready"], True)


@only_sqlite
def test_an_agent_decides_nothing_by_any_way_in(ledger, agent, ana, hold, browser):
    call, token = hold(chatId="t"), ledger.token_of("bot", "agent")
    request_id, approve = call["request"]["id"], {"verdict": "approve"}
    for path, body in [
        (f"/requests/{request_id}/decision", approve),
        ("/decisions", {"decisions": [{"requestId": request_id, **approve}]}),
        (f"/chats/t/approve/{request_id}", None),
        (f"/calls/{call['id']}/settle", {"ran": True}),
        ("/tokens", {"name": "bot", "role": "admin"}),
        (f"{ledger.url}/requests/{request_id}/answer", approve),
        (f"{ledger.url}/review", approve | {"ids": [request_id]}),
    ]:
        assert agent.post(path, json=body).status_code == 403
    with pytest.raises(sayso.Forbidden):
        ledger.gate("bot").approve(request_id, by="ana")
    sayso_command("approve", request_id, status=1, env=os.environ | {"SAYSO_TOKEN": token})
    assert browser.post(f"{ledger.url}/signin", data={"token": token}).status_code == 401
    assert browser.get(f"{ledger.url}/signin", params={"code": token}).status_code == 401
    assert ana.post("/calls", json={"name": "x"}).status_code == 403
    assert [request.id for request in ledger.pending()] == [request_id]


def test_an_agent_sees_only_its_own_calls(ledger, ana, hold):
    with ledger.client("other", "agent") as other, other.stream("GET", "/events") as stream:
        call = hold(chatId="t", key="k")
        path = f"/calls/{call['id']}"
        for method, target in [
            ("GET", path),
            ("GET", f"{path}/receipt"),
            ("GET", f"{path}/inputs"),
            ("POST", f"{path}/claim"),
            ("POST", f"{path}/cancel"),
            ("GET", f"/requests/{call['request']['id']}"),
            ("GET", "/chats/t"),
        ]:
            assert other.request(method, target).status_code == 404
        assert [other.get(each).json() for each in ("/calls", "/requests?agent=bot", "/chats")] == [
            []
        ] * 3
        own = other.post("/calls", json={"name": "refund", "chatId": "t", "key": "k"}).json()
        assert next(read_events(stream))[1]["id"] == own["request"]["id"]
        assert [each.get("/chats").json()[0]["pendingApprovalCount"] for each in (other, ana)] == [
            1,
            2,
        ]
        assert other.get("/export").status_code == 403


def test_tokens_are_hashed_expire_and_can_be_revoked(ledger, tmp_path, browser):
    def command(*arguments, **options):
        return sayso_command("token", *arguments, "--url", ledger.database, **options).stdout

    def status(token):
        return browser.get(
            f"{ledger.url}/api/v1/session", headers={"Authorization": f"Bearer {token}"}
        ).status_code

    [admin] = command("create", "root", "--role", "admin").split()
    as_admin = os.environ | {"SAYSO_TOKEN": admin}
    token = sayso_command(
        "token", "create", "ben", "--role", "approver", env=as_admin
    ).stdout.strip()
    brief = ledger.token("cy", "approver", expires=0.01)
    time.sleep(0.02)
    assert (status(token), status(brief)) == (200, 401)
    assert not [file for file in tmp_path.glob("ledger.db*") if token.encode() in file.read_bytes()]
    assert [each["name"] for each in json.loads(command("list", "--json"))] == ["root", "ben"]

    assert browser.post(f"{ledger.url}/signin", data={"token": token}).status_code == 200
    sayso_command("token", "revoke", "ben", env=as_admin)
    assert (status(token), browser.get(ledger.url).status_code) == (401, 401)


@only_sqlite
def test_a_revoked_token_s_stream_ends(ledger, ana, monkeypatch):
    monkeypatch.setattr("sayso.server._api.events.HEARTBEAT", 0.05)
    with ana.stream("GET", "/events") as stream:
        ledger.app.state.shared.ledger.tokens.revoke("ana")
        assert list(read_events(stream)) == []


def test_a_link_works_once_even_in_a_race(ledger):
    link = ledger.link()
    replies = [
        each.result(60)
        for each in [in_background(httpx2.get, link, verify=False) for _ in range(4)]
    ]
    assert sorted(reply.status_code for reply in replies) == [303, 401, 401, 401]
    [cookie] = [reply.headers["set-cookie"] for reply in replies if reply.is_redirect]
    assert {"HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))


@only_sqlite
def test_a_cookie_alone_decides_nothing(ledger, hold, browser):
    decision = f"{ledger.url}/api/v1/requests/{hold()['request']['id']}/decision"
    page = browser.get(ledger.link())
    assert "default-src 'none'; script-src 'self'" in page.headers["content-security-policy"]
    for headers in ({}, {"X-Sayso-CSRF": "guess"}):
        assert (
            browser.post(decision, json={"verdict": "approve"}, headers=headers).status_code == 403
        )
    csrf = {"X-Sayso-CSRF": re.search('data-csrf="(.*?)"', page.text)[1]}
    assert browser.post(decision, json={"verdict": "approve"}, headers=csrf).status_code == 200

    cookies = dict(browser.cookies)
    browser.post(f"{ledger.url}/signout", headers=csrf)
    browser.cookies.update(cookies)
    assert browser.get(ledger.url).status_code == 401


@only_sqlite
def test_other_hosts_origins_and_redirects_are_refused(ledger, browser):
    assert (
        browser.get(f"{ledger.url}/api/v1/health", headers={"Host": "evil.example"}).status_code
        == 400
    )
    form = {"token": ledger.token_of("ana", "approver"), "back": "//evil.example"}
    for headers in ({"Origin": "https://evil.example"}, {"Sec-Fetch-Site": "same-site"}):
        assert browser.post(f"{ledger.url}/signin", data=form, headers=headers).status_code == 403
    assert (
        browser.post(f"{ledger.url}/signin", data=form, follow_redirects=False).headers["location"]
        == "/"
    )


def test_it_mounts_in_another_app(tmp_path, browser, define):
    ledger = ServedLedger(f"sqlite:///{tmp_path}/ledger.db", tmp_path)
    with serving(Starlette(routes=[Mount("/ops/sayso", create_app(ledger.database))])) as url:
        ledger.url = f"{url}/ops/sayso"
        waiting = in_background(define(ledger.gate()), 5)
        [request] = eventually(ledger.pending)
        links = re.findall('(?:href|src)="(.*?)"', browser.get(ledger.link()).text)
        assert f"/ops/sayso/requests/{request.id}" in links
        assert {browser.get(url + link).status_code for link in links} == {200}
        ledger.approve(request)
        assert waiting.result(30) == "sent 5"
        ledger.close()


def test_serve_behind_a_proxy_prints_a_link_and_a_qr_code(tmp_path):
    ledger = ServedLedger(f"sqlite:///{tmp_path}/ledger.db", tmp_path)
    with ServerProcess(ledger, "--public-url", "https://ops.example/sayso") as server:
        assert server.link().startswith("https://ops.example/sayso/signin?code=")
        assert "█" in server.printed()
        as_proxied = {"headers": {"Host": "ops.example"}, "verify": False}
        reply = httpx2.get(
            server.link().replace("https://ops.example/sayso", ledger.url), **as_proxied
        )
        assert reply.headers["location"] == "/sayso/"
        assert {"Secure", "Path=/sayso/"} <= set(reply.headers["set-cookie"].split("; "))
        for prefix in ("", "/sayso"):  # whether or not the proxy strips it
            for path in ("/api/v1/health", "/static/inbox.js"):
                assert httpx2.get(ledger.url + prefix + path, **as_proxied).is_success
        port = ledger.url.rpartition(":")[2]
        assert "--port" in sayso_command("serve", "--port", port, status=2).stderr


@only_sqlite
def test_a_token_revoked_in_mid_run_does_not_lose_the_tool_s_value(ledger):
    revoke = ledger.app.state.shared.ledger.tokens.revoke
    work = ledger.gate("bot").tool(lambda: revoke("bot") and "done", name="work", ask=False)
    assert work() == "done"
