import json
import os
import sys
from collections import Counter
from contextlib import closing

import httpx2
import pytest

import sayso
from tests.support import eventually, in_background, sayso_command
from tests.support.servers import ServedLedger, ServerProcess, free_port


@pytest.fixture(params=["server", "server on postgres"])
def ledger(request, open_ledger):
    return open_ledger(request.param)


def test_a_lost_reply_to_any_command_is_safe_to_retry(ledger, effects, monkeypatch):
    deliver, sent = httpx2.HTTPTransport.handle_request, Counter()

    def lose_each_first_reply(transport, request):
        response = deliver(transport, request)
        if request.method == "POST" and not request.url.path.endswith("/decision"):
            sent[command := request.url.path.rpartition("/")[2]] += 1
            if sent[command] % 2:
                response.close()
                raise httpx2.ReadError("the reply was lost")
        return response

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", lose_each_first_reply)
    gate = ledger.gate(lease=600)

    @gate.tool(ask="args.amount > 1", resumable=True)
    def pay(ctx: sayso.Context, amount: int):
        ctx.once("pay", lambda: effects.append(amount))
        return amount == 1 or ctx.request_approval("Send a receipt?").by

    assert pay(1) is True
    outcome = gate.run("pay", {"amount": 2})
    for _ in range(2):
        [request] = ledger.pending()
        ledger.approve(request)
        outcome = gate.resume(outcome.call_id)
    assert (outcome.value, effects, ledger.verify().receipts) == ("ana", [1, 2], 2)
    assert sent == {"calls": 4, "claim": 4, "steps": 8, "ask": 2, "finish": 4}


def test_with_no_server_or_no_token_nothing_runs(define, effects, monkeypatch):
    monkeypatch.setattr("sayso._client.calls._RETRY_PROPOSAL", 0.1)
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(sayso.InvalidInput, match="SAYSO_TOKEN"):
        sayso.Gate(url)
    with (
        sayso.Gate(url, token="t") as gate,
        pytest.raises(sayso.LedgerError, match="can't be reached"),
    ):
        define(gate, ask=False)(1)
    assert effects == []


def test_the_command_line_works_through_a_server_that_restarts(tmp_path, monkeypatch):
    with (
        closing(ServedLedger(f"sqlite:///{tmp_path}/ledger.db", tmp_path)) as ledger,
        ServerProcess(ledger) as server,
    ):
        assert "█" not in server.printed()  # no phone can reach loopback
        monkeypatch.setenv("SAYSO_URL", ledger.url)
        as_agent = os.environ | {"SAYSO_TOKEN": ledger.token_of("ci", "agent")}
        command = (sys.executable, "-c", "print('ran')")
        running = in_background(sayso_command, "run", "--", *command, env=as_agent)
        eventually(ledger.pending)
        server.kill()
        server.start()

        monkeypatch.setenv("SAYSO_TOKEN", ledger.token_of("ben", "approver"))
        [request] = json.loads(sayso_command("list", "--json").stdout)
        assert "agent ci" in sayso_command("show", request["id"][:8]).stdout
        sayso_command("approve", request["id"][:8], "--by", "boss", status=2)
        sayso_command("approve", request["id"][:8])
        assert running.result(60).stdout == "ran\n"
        assert "succeeded  ben" in sayso_command("log").stdout
        monkeypatch.setenv("SAYSO_TOKEN", ledger.token_of("root", "admin"))
        assert "Verified 1 receipt" in sayso_command("verify").stdout
