import json
import re
import sqlite3
import sys
from contextlib import closing

import psutil
import pytest

from sayso.cli import main
from sayso.mcp._gateway.settings import server_name
from sayso.mcp._upstream import stdio
from tests.mcp.support import SCRIPTED, states
from tests.support import eventually, sayso_command
from tests.support.internals import starter_policy


def test_everything_else_passes_byte_for_byte_in_both_directions(connect):
    client = connect()
    odd = (
        '{"jsonrpc":"2.0", "id":0,"method":"x/y","extra":[1180591620717411303425,1e400,"\\ud800"]}'
    )
    answer = '{"id": 0, "result": {"n": 0.12345678901234567890123}}'
    client.write(answer)
    client.write(odd)
    client.send("test/say", line=odd)
    assert client.read() == {"jsonrpc": "2.0", "id": 0, "result": {}}
    assert client.process.stdout.readline().decode() == odd + "\n"
    assert client.received()[:2] == [answer, odd]
    assert "not MCP: Welcome" in client.close()


def test_an_allowed_call_and_its_failure_pass_unchanged(ledger, connect):
    client = connect()
    client.call(1, "read", n=2**70)
    assert client.read()["result"]["got"] == {"n": 2**70}
    client.call("1", "fail")
    assert client.read()["error"] == {"code": -1, "message": "no such row", "data": 2**70}
    assert states(ledger) == ["succeeded", "failed"]


CALL = '"method":"tools/call","params":{"name":"write"}'


def test_no_way_of_writing_a_call_goes_round_the_gate(ledger, connect):
    client = connect()
    for line in [
        f'[{{"id":1,{CALL}}}]',
        f"{{{CALL}}}",
        f'{{"id":null,{CALL}}}',
        f'{{"id":1,{CALL}}} trailing',
        f'{{"id":1,{CALL},"method":"ping"}}',
        '{"id":1,"method":"tools/call","params":{"name":"write","name":"read"}}',
        '{"id":1,"method":"tools/call","params":{"name":"read","Name":"write"}}',
        '{"id":1,"method":"ping","Method":"tools/call","params":{"name":"write"}}',
        '{"id":1,"method":"Tools/Call","params":{"name":"write"}}',
        '{"id":1,"method":["tools/call"],"params":{"name":"write"}}',
        '{"id":1,"method":"tools/call","params":["write"]}',
        "[" * 100_000,
    ]:
        client.write(line)
        assert "Sayso refused" in client.read()["error"]["message"], line
    client.write(f'{{"method":"x","params":\r{{"id":1,{CALL}}}\r}}')
    client.sync()
    assert (client.ran(), ledger.pending()) == ([], [])


def test_bad_arguments_are_a_result_and_nobody_is_asked(ledger, connect):
    client = connect()
    for arguments, problem in [
        ('{"n":"many"}', "integer"),
        ('"{}"', "object"),
        ('{"x":1e400}', "rounded"),
        ('{"n":1,"N":9000}', "write the key 'N' as 'n'"),
    ]:
        client.write(
            f'{{"id":1,"method":"tools/call","params":{{"name":"write","arguments":{arguments}}}}}'
        )
        assert problem in client.text()
    assert (client.ran(), ledger.pending()) == ([], [])


def test_an_unlisted_tool_is_refused_at_once_and_a_stateless_reply_is_marked(ledger, connect):
    client = connect("--wait", "0")
    client.send(
        "tools/call",
        1,
        name="wirte",
        _meta={"io.modelcontextprotocol/protocolVersion": "2026-07-28"},
    )
    result = client.read()["result"]
    assert (result["resultType"], client.ran()) == ("complete", [])
    assert "no such tool. Did you mean 'write'?" in result["content"][0]["text"]
    assert states(ledger) == ["blocked"]


def test_the_pending_reply_names_its_request(ledger, connect):
    client = connect("--wait", "0")
    client.call(1, "write")
    text = client.text()
    assert f"request {ledger.pending()[0].id}" in text


@pytest.mark.parametrize("leaving", ["cancel", "close"])
def test_a_client_that_leaves_decides_nothing_and_its_retry_runs_once(ledger, connect, leaving):
    client = connect()
    client.call(1, "write")
    [request] = eventually(ledger.pending)
    if leaving == "cancel":
        client.send("notifications/cancelled", requestId=1)
        client.sync()
    else:
        client.close()
        client = connect()
    ledger.approve(request)
    client.sync()
    assert (client.ran(), states(ledger)) == ([], ["approved"])
    client.call(2, "write")
    assert (client.read()["id"], client.ran(), states(ledger)) == (2, ["write"], ["succeeded"])


def test_an_approval_is_not_spent_on_another_server_of_the_same_name(ledger, connect):
    first, second = connect("--wait", "0"), connect("--wait", "0", log="other.log")
    first.call(1, "write")
    first.text()
    ledger.approve(ledger.pending()[0])
    second.call(1, "write")
    assert ("pending" in second.text(), second.ran()) == (True, [])


READ_ONLY = {"annotations": {"readOnlyHint": True}}


def test_a_tool_that_changes_during_the_hold_is_asked_about_again(ledger, connect, tmp_path):
    client = connect()
    client.call(1, "write")
    for change in [{"inputSchema": {"type": "object"}}, READ_ONLY]:
        [request] = eventually(ledger.pending)
        (tmp_path / "server.json").write_text(json.dumps(change))
        ledger.approve(request)
        [again] = eventually(ledger.pending)
        assert (again.supersedes, client.ran()) == (request.id, [])


def test_a_change_of_the_list_is_passed_on_and_heeded(ledger, connect, tmp_path):
    (tmp_path / "server.json").write_text(json.dumps(READ_ONLY))
    client, notice = connect("--wait", "0"), {"method": "notifications/tools/list_changed"}
    client.ask("tools/call", name="write")
    ledger.approve(ledger.pending()[0])
    assert not client.ask("tools/call", name="write").get("isError")
    (tmp_path / "server.json").unlink()
    client.send("test/say", line=json.dumps(notice))
    assert client.read() == notice
    client.call(1, "write")
    assert ("pending" in client.text(), client.ran()) == (True, ["write"])


@pytest.mark.parametrize("policy", ["# no rules", starter_policy()], ids=["none", "starter"])
def test_one_yes_accepts_the_read_only_tools_until_their_list_changes(
    ledger, connect, tmp_path, policy
):
    def runs(client, name, n):
        return "got" in client.ask("tools/call", name=name, arguments={"n": n})

    ledger.set_policy(policy)
    flags = ("--wait", "0", "--policy", ledger.policy_file)
    first = connect(*flags)
    assert not runs(first, "read", 1)
    ledger.deny(ledger.pending()[0])
    assert not runs(first, "read", 2)
    [request] = ledger.pending()
    assert "- die\n- fail\n- read\n- slow\n" in request.details["text"]
    ledger.approve(request)
    restarted = connect(*flags)
    assert [runs(restarted, "read", 3), runs(first, "read", 2), runs(first, "read", 4)] == [
        True
    ] * 3
    assert not runs(connect(*flags, log="other.log"), "read", 5)
    ledger.deny(ledger.pending()[0])

    (tmp_path / "server.json").write_text(json.dumps(READ_ONLY))
    first.ask("tools/list")
    assert [runs(first, "write", 6), runs(first, "read", 7)] == [False, False]
    assert "- write" in ledger.pending()[-1].details["text"]


def test_a_form_in_the_client_shows_the_list_that_its_yes_accepts(ledger, connect):
    client = connect("--answer-in-client", "--policy", ledger.policy_file)
    client.shake_hands(elicitation={})
    client.call(1, "read")
    assert "- read\n- slow\n" in client.read()["params"]["message"]


@pytest.mark.parametrize("policy", ['default = "ask"', '[[rule]]\ntool = "read"\neffect = "ask"'])
def test_a_yes_that_the_policy_asked_for_accepts_no_list(ledger, connect, policy):
    ledger.set_policy(policy)
    client = connect("--wait", "0", "--policy", ledger.policy_file)
    client.ask("tools/call", name="read")
    [request] = ledger.pending()
    ledger.approve(request)
    assert (request.details, client.ask("tools/call", name="read")["got"]) == (None, None)
    assert "pending" in client.ask("tools/call", name="fail")["content"][0]["text"]


@pytest.mark.parametrize("last", [None, "", "2"], ids=["ends", "repeats", "goes round"])
def test_a_listing_goes_on_past_an_empty_cursor_and_stops_at_a_repeated_one(
    ledger, connect, tmp_path, last
):
    (tmp_path / "server.cursors").write_text(json.dumps(["", last]))
    client = connect()
    client.call(1, "read", n="many")
    assert "integer" in client.text()
    assert sum("tools/list" in line for line in client.received()) == 2 + (last == "2")


def test_a_cancel_in_mid_run_is_forwarded_and_a_late_result_settles_it(ledger, connect):
    client = connect()
    client.call(1, "slow")
    eventually(client.ran)
    client.send("notifications/cancelled", requestId=1)
    eventually(lambda: states(ledger) == ["unknown"] and "cancelled" in client.received()[-1])
    client.send("test/say", line='{"id": 1, "result": {"content": []}}')
    eventually(lambda: states(ledger) == ["succeeded"])
    client.sync()  # and the client, which gave up, got no reply


def test_a_cancelled_call_that_is_never_answered_frees_its_id(ledger, connect, monkeypatch):
    impatient = "import sayso.cli, sayso.mcp._gateway.calls as c"
    impatient += "; c.LATE_RESULT_TIME = 0.1; sayso.cli.main()"
    monkeypatch.setattr("tests.mcp.support.SAYSO", [sys.executable, "-c", impatient])
    client = connect()
    client.call(1, "slow")
    eventually(client.ran)
    client.send("notifications/cancelled", requestId=1)

    def is_free():
        client.call(1, "read")
        return "result" in client.read()

    eventually(is_free)
    assert states(ledger) == ["unknown", "succeeded"]


def test_a_server_that_dies_in_mid_call_gives_unknown(ledger, connect):
    client = connect()
    client.call(1, "die")
    assert "outcome is unknown" in client.text()
    assert (client.process.wait(60), states(ledger)) == (1, ["unknown"])
    assert "exited with status 3" in client.close()


def test_a_secret_that_no_tool_has_is_reported_at_the_start(connect):
    client = connect("--secret", "n", "--secret", "nn")
    client.shake_hands()
    client.call(1, "read")
    client.read()
    [warning] = [line for line in client.close().splitlines() if "--secret" in line]
    assert "--secret nn hides nothing" in warning
    assert "Did you mean 'n'?" in warning


def test_the_policy_binds_and_a_rule_for_no_tool_is_reported_at_the_start(ledger, connect):
    ledger.set_policy('[[rule]]\nserver = "db"\ntool = ["read", "write_"]\neffect = "deny"')
    client = connect("--policy", ledger.policy_file, "--name", "db")
    client.shake_hands()
    assert any(b"Did you mean 'write'?" in line for line in client.process.stderr)
    client.call(1, "read")
    assert "the policy forbids it" in client.text()


def test_an_oversized_line_is_refused_from_the_client_and_stops_the_server(ledger, connect):
    client = connect()
    client.write("x" * (65 << 20))
    assert "over the limit of 64 MB" in client.read()["error"]["message"]
    client.call(1, "slow")
    eventually(client.ran)
    client.send("test/say", line="x", times=65 << 20)
    assert "outcome is unknown: the MCP server sent a message of over 64 MB" in client.text()
    assert client.process.wait(60) == 1


def test_a_client_that_is_slow_to_read_loses_nothing(connect):
    client, notice = connect(), json.dumps({"method": "x", "params": "y" * 1000})
    client.send("test/say", line=notice + "\n", times=5000)
    client.send("ping", 1)
    lines = [client.process.stdout.readline().decode().strip() for _ in range(5000)]
    assert (set(lines), client.read()["id"]) == ({notice}, 1)


STUBBORN = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork():
    print('{"method": "up"}', flush=True)
time.sleep(120)
"""


@pytest.mark.parametrize("ending", ["close", "terminate", "kill"])
def test_a_server_that_will_not_stop_is_ended_with_its_children(connect, ending):
    client = connect("--", sys.executable, "-S", "-c", STUBBORN)
    client.read()
    family = psutil.Process(client.process.pid).children(recursive=True)
    if ending != "close":
        getattr(client.process, ending)()
        client.process.wait(60)
    client.close()

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(family) == 3  # with the shell that watches over them
    eventually(lambda: all(map(is_gone, family)))


def test_a_server_that_exits_at_once_is_reported_to_the_client(connect):
    client = connect("--", sys.executable, "-S", "-c", "input(); exit('no config')")
    assert "the MCP server exited" in client.ask("initialize")["error"]["message"]
    assert client.process.wait(60) == 1
    assert "no config" in client.close()


def test_the_server_gets_none_of_saysos_credentials(monkeypatch):
    own = {"SAYSO_URL": "postgresql://ana:sesame@db/sayso", "SAYSO_OIDC_CLIENT_SECRET": "sesame"}
    for name, value in (own | {"SAYSO_TOKEN": "sesame", "ITS_KEY": "its own"}).items():
        monkeypatch.setenv(name, value)
    given = stdio._environment()
    assert ("sesame" in str(given), given["ITS_KEY"]) == (False, "its own")


def test_a_locked_ledger_does_not_keep_the_server_from_being_stopped(ledger, connect, tmp_path):
    client = connect()
    client.call(1, "slow")
    eventually(client.ran)
    [server] = (p for p in psutil.Process(client.process.pid).children() if p.name() != "sh")
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        client.process.terminate()
        eventually(lambda: not server.is_running(), timeout=8)  # the ledger waits for longer
    client.close()
    assert states(ledger) == ["unknown"]


def test_a_call_that_waits_for_a_locked_ledger_delays_nothing_else(ledger, connect, tmp_path):
    client = connect()
    client.call(1, "read")
    client.read()
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        client.call(2, "read")
        for _ in range(20):
            client.sync()  # a gateway that waited would fail the call, and answer that first
        assert client.ran() == ["read"]
    assert (client.read()["id"], states(ledger)) == (2, ["succeeded"] * 2)


def test_input_from_a_file_is_answered_in_full(ledger, tmp_path, reads_pass):
    script = tmp_path / "input"
    script.write_text('{"id":1,"method":"tools/call","params":{"name":"read"}}')
    with script.open() as lines:
        said = sayso_command("mcp", "--", *SCRIPTED, tmp_path / "log", stdin=lines).stdout
    assert json.loads(said)["result"] == {"content": [], "got": None}


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("-- no-such-server", "can't be started"),
        ("", "Name one MCP server"),
        ("--upstream localhost", "must be a URL"),
        ("--upstream http://localhost --header-env Key=UNSET_KEY", "UNSET_KEY .* is not set"),
        ("--upstream http://localhost --header Bearer", "'Name: value'"),
        ("--upstream-env http://localhost/sesame", "give a variable's name"),
        ("--listen 0 -- server", "SAYSO_MCP_TOKEN"),
        ("--answer-in-client --url http://localhost -- server", "needs a local ledger"),
    ],
)
def test_a_mistake_in_the_command_is_explained(ledger, capsys, flags, advice):
    assert main(["mcp", *flags.split()]) == 2
    assert re.search(advice, capsys.readouterr().err)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("npx -y @modelcontextprotocol/server-filesystem@1.2 /data", "server-filesystem"),
        ("uvx mcp-server-git", "mcp-server-git"),
        ("/usr/bin/python3.12 tools/bank.py", "bank"),
        ("node shop/dist/index.js", "shop"),
        ("docker run -i --rm -e GITHUB_TOKEN -v /a:/b ghcr.io/github/github-mcp", "github-mcp"),
        ("uvx --index https://ana:sesame@index.example bank", "bank"),
    ],
)
def test_a_server_is_named_after_its_command(command, name):
    assert server_name(command.split()) == name
