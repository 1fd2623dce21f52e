"""The gateway before a real server that wants OAuth, a helper's headers or the older transport."""

import asyncio
import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from mcp import Client, StdioServerParameters

from sayso.cli import main
from tests.mcp.support import TOKEN, listening, states
from tests.support import SAYSO, eventually


@pytest.fixture
def command(capsys):
    def command(*words, status=0):
        found, printed = main(["mcp", *map(str, words)]), "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return command


@pytest.fixture
def allowing(ledger):
    ledger.set_policy('default = "allow"')
    return "--policy", ledger.policy_file


def text_of(reply):
    return reply.get("result", reply)["content"][0]["text"]


def pay(client, amount):
    return text_of(client.ask("tools/call", name="pay", arguments={"amount": amount}))


def test_a_call_runs_once_across_an_expiry_and_a_restart(ledger, connect, bank, command, tmp_path):
    bank.set(lifetime=1)
    printed = command("login", bank.url)
    first = connect("--upstream", bank.url)
    first.shake_hands()
    first.call(1, "pay", amount=5)
    [request] = eventually(ledger.pending)
    printed += first.close()

    second = connect("--upstream", bank.url)
    second.shake_hands()
    second.call(1, "pay", amount=5)
    time.sleep(2.1)  # the person thinks for longer than the token lasts
    bank.set(seen=[])
    ledger.approve(request)
    assert text_of(second.read()) == "Paid 5"
    assert (bank.get("ran"), states(ledger), set(bank.get("seen"))) == (
        [5],
        ["succeeded"],
        {"refresh"},
    )

    second.call(2, "whoami")
    ledger.approve(eventually(ledger.pending)[0])
    told = text_of(second.read())
    assert told == "You sent (token)"
    everything = printed + second.close() + json.dumps(ledger.export())
    assert [token for token in bank.get("issued") if token in everything] == []
    kept = [tmp_path / "data/sayso/sign-ins", *(tmp_path / "data/sayso/sign-ins").rglob("*")]
    assert (len(kept), {path.stat().st_mode & 0o077 for path in kept}) == (4, {0})


@pytest.mark.parametrize(("path", "mode"), [("/mcp", "auto"), ("/sse", "auto"), ("/sse", "legacy")])
def test_the_official_client_signs_in_on_first_use(bank, allowing, path, mode):
    async def talk():
        words = [*SAYSO[1:], "mcp", "--upstream", bank.origin + path, *map(str, allowing)]
        gateway = StdioServerParameters(command=SAYSO[0], args=words, env=dict(os.environ))
        async with Client(gateway, mode=mode) as client:
            return (await client.call_tool("pay", {"amount": 7})).content[0].text

    assert asyncio.run(talk()) == "Paid 7"
    assert (bank.get("ran"), bank.get("seen")) == ([7], ["authorize"])


def test_a_lost_token_is_replaced_and_more_scopes_are_asked_for(ledger, connect, bank, allowing):
    client = connect("--upstream", bank.url, *allowing)
    client.shake_hands()
    bank.set(forget=["access"], seen=[])
    assert (pay(client, 1), bank.get("seen")) == ("Paid 1", ["refresh"])
    assert text_of(client.ask("tools/call", name="close_account")) == "Closed"
    bank.set(forget=["access", "refresh"])
    assert pay(client, 2) == "Paid 2"
    assert bank.get("seen") == ["refresh", "authorize", "authorize"]
    assert (bank.get("ran"), states(ledger)) == ([1, "close", 2], ["succeeded"] * 3)


def test_a_call_that_is_cancelled_during_a_sign_in_is_not_sent(
    ledger, connect, bank, allowing, command, monkeypatch, tmp_path
):
    command("login", bank.url)
    monkeypatch.setenv("BROWSER", f"sh -c 'echo $0 > {tmp_path}/link' %s")
    client = connect("--upstream", bank.url, *allowing)
    client.shake_hands()
    client.call(1, "close_account")
    link = eventually(lambda: (tmp_path / "link").exists() and (tmp_path / "link").read_text())
    client.send("notifications/cancelled", requestId=1)
    client.ask("ping")
    httpx2.get(link.strip(), follow_redirects=True, verify=False)
    eventually(lambda: states(ledger) == ["failed"])
    assert bank.get("ran") == []


def test_a_refused_or_abandoned_sign_in_is_explained(connect, bank, command):
    bank.set(answer="refuse")
    assert "refused in the browser" in command("login", bank.url, status=1)
    client = connect("--upstream", bank.url, "--wait", "3")
    assert "refused in the browser" in client.ask("initialize")["error"]["message"]
    bank.set(answer="wait")
    assert "nobody finished it in time" in command("login", bank.url, "--wait", "0.5", status=1)
    assert "sayso mcp login" in client.ask("initialize")["error"]["message"]
    assert "not signed in" in command("logout", bank.url, status=1)
    assert bank.get("issued") == []


def test_a_listener_opens_no_browser_and_follows_a_later_login(bank, command):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    with listening("--upstream", bank.url) as gateway:

        def initialize():
            bearer = {"authorization": f"Bearer {TOKEN}"}
            return httpx2.post(gateway.url, json=request, headers=bearer, verify=False).text

        assert ("sayso mcp login" in initialize(), bank.get("seen")) == (True, [])
        command("login", bank.url)
        assert "serverInfo" in initialize()


def test_logging_out_revokes_and_deletes_the_tokens(bank, command, tmp_path):
    command("login", bank.url)
    assert "has revoked" in command("logout", bank.url)
    assert ("revoke" in bank.get("seen"), list(tmp_path.glob("data/sayso/sign-ins/*"))) == (
        True,
        [],
    )


def test_a_secret_goes_only_to_an_issuer_that_a_person_named(
    connect, bank, command, allowing, monkeypatch
):
    monkeypatch.setenv("SECRET", "the-client-secret")
    known = ("login", bank.url, "--client-id", "known", "--client-secret-env", "SECRET")
    assert f"Is {bank.origin} where you registered" in command(*known, status=2)
    assert bank.get("seen") == []
    command(*known, "--issuer", bank.origin, "--scope", "tools, admin")
    bank.set(forget=["access"])
    client = connect("--upstream", bank.url, *allowing)
    client.shake_hands()
    assert text_of(client.ask("tools/call", name="close_account")) == "Closed"
    assert bank.get("seen") == ["authorize", "refresh"]


class Recorder(BaseHTTPRequestHandler):
    """Another server. It notes what it is sent, and answers with what the test has set."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        self.server.heard.append(f"{self.command} {self.path} {self.headers} {body}")
        status, kind, text = self.server.answer(self)
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_GET

    def log_message(self, *details):
        pass


@pytest.fixture
def other():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.heard, server.answer = [], lambda _: (404, "text/plain", "")
        server.origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def metadata(origin, **changes):
    endpoints = {
        f"{name}_endpoint": f"{origin}/{path}"
        for name, path in [("authorization", "authorize"), ("token", "token")]
    }
    return {"issuer": origin, "code_challenge_methods_supported": ["S256"]} | endpoints | changes


RESOURCE, SERVER = (
    "/.well-known/oauth-protected-resource/mcp",
    "/.well-known/oauth-authorization-server",
)


def test_discovery_documents_that_are_wrong_end_the_sign_in(bank, command, other):
    own, elsewhere = bank.origin, f"{other.origin}/mcp"
    without_pkce = {
        "code_challenge_methods_supported": [],
        "registration_endpoint": f"{own}/register",
    }
    for documents, cause in [
        (
            {RESOURCE: {"resource": elsewhere, "authorization_servers": [own]}},
            "resource",
        ),
        ({SERVER: metadata(own, issuer=other.origin)}, "issuer"),
        ({SERVER: metadata(own, authorization_endpoint="file:///notes")}, "URL"),
        ({SERVER: metadata(own, **without_pkce)}, "PKCE"),
        ({SERVER: metadata(own)}, "--client-id"),
    ]:
        bank.set(documents=documents)
        assert cause in command("login", bank.url, status=1)
    assert (bank.get("seen"), other.heard) == ([], [])


def test_tokens_stay_with_their_server(connect, bank, command, other):
    command("login", bank.url)
    other.answer = lambda _: (200, "application/json", json.dumps(metadata(other.origin)))
    moved = {RESOURCE: {"resource": bank.url, "authorization_servers": [other.origin]}}
    bank.set(documents=moved, forget=["access"])
    for url in (bank.url, f"{other.origin}/mcp"):
        connect("--upstream", url, "--wait", "2").ask("initialize")
    assert other.heard
    assert [token for token in bank.get("issued") if token in str(other.heard)] == []


def test_the_older_transport_holds_calls_and_outlasts_its_session(ledger, connect, bank):
    client = connect("--upstream", f"{bank.origin}/open/sse", "--sse")
    client.shake_hands("2024-11-05")
    client.call(1, "pay", amount=900)
    [request] = eventually(ledger.pending)
    bank.set(hang_up=True)
    ledger.approve(request, args={"amount": 9})
    assert (text_of(client.read()), bank.get("ran")) == ("Paid 9", [9])
    bank.set(hang_up="in a call")
    client.call(2, "pay", amount=3)
    ledger.approve(eventually(ledger.pending)[0])
    assert "outcome is unknown" in client.text()
    assert states(ledger) == ["succeeded", "unknown"]


def test_the_older_transport_posts_only_to_its_own_origin(connect, bank, other):
    event = f"event: endpoint\ndata: {bank.origin}/open/messages/\n\n"
    other.answer = lambda _: (200, "text/event-stream", event)
    client = connect("--upstream", other.origin, "--sse", "--header", "Authorization: sesame")
    assert "not on the same origin" in client.ask("initialize")["error"]["message"]


def test_a_helper_is_run_again_when_its_headers_are_refused(
    connect, bank, command, allowing, tmp_path
):
    def fresh_headers():
        command("login", bank.url)
        file.write_text(json.dumps({"Authorization": f"Bearer {bank.get('issued')[-2]}"}))

    file = tmp_path / "bank.json"
    fresh_headers()
    helper = f"cat {tmp_path}/$CLAUDE_CODE_MCP_SERVER_NAME.json"
    client = connect(
        "--upstream", bank.url, "--name", "bank", "--headers-helper", helper, *allowing
    )
    client.shake_hands()
    bank.set(forget=["access"])
    assert "401" in pay(client, 1)
    fresh_headers()
    assert (pay(client, 2), bank.get("ran")) == ("Paid 2", [2])


@pytest.mark.parametrize(
    ("helper", "cause"),
    [
        ("echo sesame; exit 3", "ended with status 3"),
        ("echo Authorization: sesame", "must print JSON"),
        ("""printf '%s' '{"A": "sesame\\nB: c"}'""", "must print JSON"),
    ],
)
def test_a_helper_that_fails_is_named_but_not_quoted(connect, other, helper, cause):
    client = connect("--upstream", other.origin, "--headers-helper", helper)
    problem = client.ask("initialize")["error"]["message"]
    assert (cause in problem, "sesame" in problem, other.heard) == (True, False, [])


def test_without_the_extra_the_message_names_it(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "sayso.mcp._upstream.oauth", None)
    assert "'.[oauth]'" in command("login", "http://127.0.0.1:9/mcp", status=2)
