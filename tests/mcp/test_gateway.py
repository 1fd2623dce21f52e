import pytest

from sayso.mcp.settings import server_name
from tests.mcp.support import states
from tests.support import eventually, sayso_command


def test_everything_else_passes_byte_for_byte_in_both_directions(connect):
    client = connect()
    odd = (
        '{"jsonrpc":"2.0", "id":0,"method":"x/y","extra":[1180591620717411303425,1e400,"\\ud800"]}'
    )
    answer = '{"id": 0, "result": {"n": 0.12345678901234567890123}}'
    client.write(answer)
    client.write(odd)
    client.send("test/say", line=odd)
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
    ]:
        client.write(
            f'{{"id":1,"method":"tools/call","params":{{"name":"write","arguments":{arguments}}}}}'
        )
        assert problem in client.text()
    assert (client.ran(), ledger.pending()) == ([], [])


def test_an_unlisted_tool_is_asked_about_and_a_stateless_reply_is_marked(connect):
    client = connect("--wait", "0")
    client.send(
        "tools/call",
        1,
        name="hidden",
        _meta={"io.modelcontextprotocol/protocolVersion": "2026-07-28"},
    )
    result = client.read()["result"]
    assert (result["resultType"], client.ran()) == ("complete", [])
    assert "pending" in result["content"][0]["text"]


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


def test_a_tool_that_changes_during_the_hold_is_asked_about_again(ledger, connect, tmp_path):
    client = connect()
    client.call(1, "write")
    [request] = eventually(ledger.pending)
    (tmp_path / "server.v2").touch()
    ledger.approve(request)
    [again] = eventually(ledger.pending)
    assert ("version changed" in again.changes[0], again.description, client.ran()) == (
        True,
        "v2",
        [],
    )


def test_a_cancel_in_mid_run_is_forwarded_and_a_late_result_settles_it(ledger, connect):
    client = connect()
    client.call(1, "slow")
    eventually(client.ran)
    client.send("notifications/cancelled", requestId=1)
    eventually(lambda: states(ledger) == ["unknown"] and "cancelled" in client.received()[-1])
    client.send("test/say", line='{"id": 1, "result": {"content": []}}')
    eventually(lambda: states(ledger) == ["succeeded"])
    client.sync()  # and the client, which gave up, got no reply


def test_a_server_that_dies_in_mid_call_gives_unknown(ledger, connect):
    client = connect()
    client.call(1, "die")
    assert "outcome is unknown" in client.text()
    assert (client.process.wait(60), states(ledger)) == (1, ["unknown"])
    assert "exited with status 3" in client.close()


def test_the_policy_binds_and_a_rule_for_no_tool_is_reported(ledger, connect):
    ledger.set_policy('[[rule]]\nserver = "db"\ntool = ["read", "Write"]\neffect = "deny"')
    client = connect("--policy", ledger.policy_file, "--name", "db")
    client.call(1, "read")
    assert "the policy forbids it" in client.text()
    assert "Did you mean 'write'?" in client.close()


def test_a_server_that_cannot_start_is_explained(ledger):
    assert "can't be started" in sayso_command("mcp", "--", "no-such-server", status=2).stderr


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("npx -y @modelcontextprotocol/server-filesystem@1.2 /data", "server-filesystem"),
        ("uvx mcp-server-git", "mcp-server-git"),
        ("/usr/bin/python3.12 tools/bank.py", "bank"),
        ("node shop/dist/index.js", "shop"),
    ],
)
def test_a_server_is_named_after_its_command(command, name):
    assert server_name(command.split()) == name
