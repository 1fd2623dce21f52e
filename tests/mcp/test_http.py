"""Streamable HTTP on either side, with clients and servers that are written by hand."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import psutil
import pytest

from tests.mcp.support import SCRIPTED, TOKEN, listening, stateless, states
from tests.support import eventually, in_background, sayso_command

APP = "https://app.example"
ERRORS = {
    "bad_gateway": (502, -1),
    "request_timeout": (408, -1),
    "proxy_timeout": (200, -32001),
    "internal": (200, -32603),
    "invalid": (200, -32602),
}


class Listener:
    def __init__(self, process, log):
        self.process, self.url, self._log = process, process.url, log
        self.http = httpx2.Client(
            headers={"authorization": f"Bearer {TOKEN}"}, timeout=60, verify=False
        )

    def ran(self):
        return self._log.read_text().count('"tools/call"')

    def post(self, method, headers=None, id=1, **params):
        body = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
        request = self.http.build_request("POST", self.url, json=body, headers=headers)
        return self.http.send(request, stream=True)

    def session(self):
        response = self.post("initialize", protocolVersion="2025-11-25", capabilities={})
        response.read()
        return {"mcp-session-id": response.headers["mcp-session-id"]}

    def call(self, name, session=None, id=1, **arguments):
        meta, headers = {"progressToken": "p"}, session
        if session is None:
            meta |= stateless()
            headers = {
                "mcp-protocol-version": "2026-07-28",
                "mcp-method": "tools/call",
                "mcp-name": name,
            }
        return self.post("tools/call", headers, id, name=name, arguments=arguments, _meta=meta)


def messages(response):
    lines = response.read().decode().splitlines()
    return [json.loads(line.removeprefix("data:")) for line in lines if "{" in line]


@pytest.fixture
def listener(ledger, tmp_path, reads_pass):
    log = tmp_path / "server.log"
    with listening("--allow-origin", APP, "--", *SCRIPTED, log) as process:
        listener = Listener(process, log)
        with listener.http:
            yield listener


def test_the_listener_refuses_strangers_and_junk(ledger, listener):
    session = listener.session()
    call = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read"}}'
    for status, headers, body in [
        (401, {"authorization": ""}, call),
        (401, {"authorization": f"Bearer {TOKEN}x"}, call),
        (403, {"origin": "https://other.example"}, call),
        (403, {"origin": "http://localhost:1"}, call),
        (403, {"origin": "null"}, call),
        (415, {"content-type": "text/plain"}, call),
        (404, {"mcp-session-id": "made-up"}, call),
        (400, {"mcp-session-id": ""}, call),
        (400, {}, f"[{call}]"),
        (400, {}, call.replace('"id":1,', "")),
        (400, {}, "{"),
        (413, {}, " " * (65 << 20)),
    ]:
        sent = {"content-type": "application/json"} | session | headers
        response = listener.http.post(listener.url, content=body, headers=sent)
        assert (response.status_code, "error" in response.json()) == (status, True), headers
    assert (listener.ran(), states(ledger)) == (0, [])

    hidden = f'{{"method":"x","params":\n{call}\n}}'
    listener.http.post(listener.url, content=hidden, headers=sent)
    response = listener.call("read", session | {"origin": APP})
    assert response.headers["access-control-allow-origin"] == APP
    assert (messages(response)[-1]["result"]["got"], states(ledger)) == ({}, ["succeeded"])

    assert listener.http.delete(listener.url, headers=session).status_code == 200
    eventually(lambda: not psutil.Process(listener.process.pid).children())


def test_a_disconnect_ends_the_hold_and_the_retry_runs_once(ledger, listener):
    for count, session in enumerate([None, listener.session()]):
        response = listener.call("write", session)
        next(response.iter_lines())
        response.close()
        messages(listener.call("read", session, id=2))
        ledger.approve(ledger.pending()[0])
        messages(listener.call("read", session, id=3))
        assert states(ledger)[3 * count] == "approved"
        assert messages(listener.call("write", session, id=4))[-1]["result"]["got"] == {}
    assert (states(ledger), listener.ran()) == (["succeeded"] * 6, 6)


def test_stateless_clients_with_the_same_ids_get_their_own_messages(ledger, listener):
    waiting = [in_background(lambda n=n: messages(listener.call("write", n=n))) for n in range(3)]
    for request in eventually(lambda: ledger.pending()[2:] and ledger.pending()):
        ledger.approve(request)
    for n, each in enumerate(waiting):
        *progress, reply = each.result(60)
        assert (reply["id"], reply["result"]["got"]) == (1, {"n": n})
        assert {notice["params"]["progressToken"] for notice in progress} == {"p"}
    assert (
        "outcome is unknown" in messages(listener.call("die"))[-1]["result"]["content"][0]["text"]
    )
    assert messages(listener.call("read"))[-1]["result"]["got"] == {}  # from a new server


def test_a_listener_that_stops_answers_what_it_holds_and_leaves_no_server(ledger, listener):
    held = listener.call("write", listener.session())
    eventually(ledger.pending)
    servers = psutil.Process(listener.process.pid).children()
    listener.process.terminate()
    assert "pending" in messages(held)[-1]["result"]["content"][0]["text"]
    listener.process.wait(60)
    assert ({server.is_running() for server in servers}, states(ledger)) == ({False}, ["pending"])


def test_a_listener_whose_server_exits_does_not_start(ledger, monkeypatch):
    monkeypatch.setenv("SAYSO_MCP_TOKEN", TOKEN)
    assert "exited" in sayso_command("mcp", "--listen", "0", "--", "false", status=2).stderr


class Remote(BaseHTTPRequestHandler):
    """A server with sessions, whose tools each fail in their own way."""

    def do_POST(self):
        state = self.server
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        name = message.get("params", {}).get("name")
        if self.path == "/moved":
            return self.answer(307, location="/mcp")
        if self.headers["authorization"] != "Bearer sesame":
            return self.answer(401)
        if message["method"] == "initialize":
            agreed = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            return self.reply(message, agreed, **{"mcp-session-id": state.session})
        if self.headers["mcp-session-id"] != state.session:
            return self.answer(404)
        assert self.headers["mcp-protocol-version"] == "2025-06-18"
        state.ran += [name] if name else []
        if name in ("cut", "resumed"):
            state.owed = {"id": message["id"], "result": {"content": [], "late": True}}
            return self.events("id: 1\nretry: 10\ndata:\n\n" if name == "resumed" else ": \n\n")
        if name == "gateway_timeout":
            return self.answer(504)
        if name in ERRORS:
            status, code = ERRORS[name]
            error = {"id": message["id"], "error": {"code": code, "message": name}}
            return self.answer(status, json.dumps(error))
        if "id" not in message:
            return self.answer(202)
        tools = [{"name": each} for each in ("write", "cut", "resumed", "gateway_timeout", *ERRORS)]
        return self.reply(message, {"tools": tools, "content": []})

    def do_GET(self):
        if self.headers["last-event-id"] != "1":
            return self.answer(405)
        return self.events(f"data: {json.dumps(self.server.owed)}\r\n\r\n")

    def do_DELETE(self):
        self.server.session = None
        self.answer(200)

    def events(self, text):
        self.answer(200, text, **{"content-type": "text/event-stream"})

    def reply(self, request, result, **headers):
        self.answer(200, json.dumps({"id": request["id"], "result": result}, indent=2), **headers)

    def answer(self, status, body="", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *details):
        pass


@pytest.fixture
def remote(monkeypatch):
    monkeypatch.setenv("KEY", "Bearer sesame")
    with ThreadingHTTPServer(("127.0.0.1", 0), Remote) as server:
        server.session, server.ran = "first", []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_approval_outlasts_the_session_of_a_remote_server(ledger, connect, remote, monkeypatch):
    monkeypatch.setenv("WHERE", f"{remote.url}/moved")
    client = connect("--upstream-env", "WHERE", "--header-env", "Authorization=KEY")
    client.shake_hands()
    client.call(1, "write")
    [request] = eventually(ledger.pending)
    remote.session = "second"
    ledger.approve(request)
    assert (client.read()["result"]["content"], remote.ran) == ([], ["write"])
    assert "sesame" not in client.close() + json.dumps(ledger.export())
    assert remote.session is None


def test_a_lost_reply_is_fetched_again_or_else_unknown_and_never_sent_twice(
    ledger, connect, remote
):
    ledger.set_policy('default = "allow"')
    flags = ["--header", "Authorization: Bearer sesame", "--policy", ledger.policy_file]
    client = connect("--upstream", f"{remote.url}/mcp", *flags)
    client.shake_hands()
    assert client.ask("tools/call", name="resumed")["late"]
    for name in ("cut", "gateway_timeout"):
        client.call(1, name)
        assert "outcome is unknown" in client.text()
    assert remote.ran == ["resumed", "cut", "gateway_timeout"]
    assert states(ledger) == ["succeeded", "unknown", "unknown"]


def test_an_error_that_a_proxy_may_have_made_up_is_unknown(ledger, connect, remote):
    ledger.set_policy('default = "allow"')
    flags = ["--header", "Authorization: Bearer sesame", "--policy", ledger.policy_file]
    client = connect("--upstream", f"{remote.url}/mcp", *flags)
    client.shake_hands()
    told = ["outcome is unknown" in str(client.ask("tools/call", name=name)) for name in ERRORS]
    assert (told, states(ledger)) == ([True] * 4 + [False], ["unknown"] * 4 + ["failed"])


def test_a_remote_server_that_refuses_or_is_down_is_explained(ledger, connect, remote):
    client = connect("--upstream", f"{remote.url}/mcp?key=hidden")
    problem = client.ask("initialize")["error"]["message"]
    assert ("--header-env" in problem, "hidden" in problem) == (True, False), problem
    remote.shutdown()
    remote.server_close()
    client.call(1, "write")
    assert ("can't be reached" in client.text(), states(ledger)) == (True, [])


def test_a_cancel_in_mid_run_reaches_a_stateless_server(ledger, connect, sdk_server):
    ledger.set_policy('default = "allow"')
    with listening("--policy", ledger.policy_file, "--upstream", sdk_server.url) as inner:
        flags = ["--header", f"Authorization: Bearer {TOKEN}", "--policy", ledger.policy_file]
        client = connect("--upstream", inner.url, *flags)
        client.send("tools/call", 1, name="hang", _meta=stateless() | {"progressToken": 0})
        assert client.read()["params"]["progressToken"] == 0
        client.send("notifications/cancelled", requestId=1)
        eventually(lambda: "hang was cancelled" in sdk_server.output())
        eventually(lambda: states(ledger) == ["unknown", "unknown"])


def test_an_edit_reaches_the_headers_that_repeat_an_argument(ledger, connect, sdk_server):
    client = connect("--wait", "0", "--upstream", sdk_server.url)
    call = {"name": "test_custom_header", "arguments": {"region": "east"}, "_meta": stateless()}
    client.ask("tools/call", **call)
    ledger.approve(ledger.pending()[0], args={"region": "Zürich"})
    assert client.ask("tools/call", **call)["content"][0]["text"] == "In Zürich"
