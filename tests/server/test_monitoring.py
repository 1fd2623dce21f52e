import json
import logging
import re
import subprocess
from contextlib import closing

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from sayso._store.sqlite import file as ledger_file
from sayso._system import logs
from tests.support import ROOT, SAYSO, eventually
from tests.support.servers import ServedLedger, free_port

SCRAPER = "a-token-for-prometheus"


@pytest.fixture
def ledger(request, open_ledger, monkeypatch):
    monkeypatch.setenv("SAYSO_METRICS_TOKEN", SCRAPER)
    return open_ledger(getattr(request, "param", "server"))


def get(ledger, path, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx2.get(ledger.url + path, headers=headers, verify=False, timeout=60)


def scrape(ledger):
    families = text_string_to_metric_families(get(ledger, "/metrics", SCRAPER).text)
    return {
        " ".join([sample.name, *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


@pytest.mark.parametrize("ledger", ["server", "server on postgres"], indirect=True)
def test_metrics_count_what_happened_and_hold_nothing_an_agent_chose(ledger, gate, transfer):
    transfer(1)
    denied, _ = (gate.run("transfer", {"amount": amount}) for amount in (5000, 6000))
    ledger.deny(denied)
    get(ledger, "/no-such-page")
    found = scrape(ledger)
    expected = {
        "sayso_ledger_up": 1,
        "sayso_open_calls pending": 1,
        "sayso_open_calls unknown": 0,
        "sayso_call_events_total proposed": 3,
        "sayso_call_events_total succeeded": 1,
        "sayso_call_events_total lost": 0,
        "sayso_request_wait_seconds_count denied": 1,
        "sayso_http_requests_total POST /api/v1/requests/{request_id}/decision 200": 1,
        "sayso_http_requests_total GET other 404": 1,
    }
    assert {name: found.get(name) for name in expected} == expected
    assert found["sayso_oldest_pending_seconds"] > 0
    assert not re.search(f"transfer|no-such|{denied.request.id}", str(found))


def test_only_a_scraper_or_an_admin_reads_metrics(ledger):
    tokens = [None, "wrong", *(ledger.token(role, role) for role in ("agent", "approver", "admin"))]
    statuses = [get(ledger, "/metrics", token).status_code for token in tokens]
    assert statuses == [401, 401, 403, 403, 200]
    assert get(ledger, "/api/v1/requests", SCRAPER).status_code == 401


def test_the_manual_and_the_alerts_name_the_metrics_that_exist(ledger):
    served = set(re.findall(r"# TYPE (sayso_\w+)", get(ledger, "/metrics", SCRAPER).text))
    served = {name for name in served if not name.endswith("_created")}
    named = re.compile(r"\bsayso_[a-z_]+")
    assert set(named.findall((ROOT / "docs/operations.md").read_text())) == served
    assert set(named.findall((ROOT / "deploy/alerts.yml").read_text())) <= served


@pytest.mark.parametrize("ledger", ["server on postgres"], indirect=True)
def test_readiness_follows_the_ledger_and_the_policy(ledger, postgres):
    def becomes(status):
        eventually(lambda: get(ledger, "/api/v1/ready").status_code == status)
        return get(ledger, "/api/v1/ready").text

    becomes(200)
    ledger.set_policy("broken")
    assert "policy" in becomes(503)
    ledger.set_policy("# mended")
    becomes(200)
    postgres.stop()
    try:
        assert "127.0.0.1" not in becomes(503)
        assert get(ledger, "/api/v1/health").status_code == 200
        assert scrape(ledger)["sayso_ledger_up"] == 0
    finally:
        postgres.start()
    becomes(200)


def test_a_server_logs_json_with_no_credential_or_argument(tmp_path, define, monkeypatch):
    monkeypatch.setenv("SAYSO_LOG_FORMAT", "json")
    ledger, port = ServedLedger(f"sqlite:///{tmp_path}/ledger.db", tmp_path), free_port()
    ledger.url = f"http://127.0.0.1:{port}"
    command = [*SAYSO, "serve", "--url", ledger.database, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        try:
            first = json.loads(server.stdout.readline())
            with closing(ledger):
                define(gate := ledger.gate())
                held = gate.run("transfer", {"amount": 1, "to": "hush"})
                ledger.deny(held)
                get(ledger, "/signin?code=hush")
        finally:
            server.terminate()
        text = server.stdout.read().decode()
    lines = [json.loads(line) for line in text.splitlines()]
    assert (first["message"], first["url"]) == ("Listening", ledger.url)
    events = [(each["event"], each.get("by")) for each in lines if each.get("callId")]
    assert events == [("proposed", None), ("requested", None), ("denied", "ana")]
    assert "/signin" in [each.get("route") for each in lines]
    assert not re.search("hush|sayso_[0-9a-f]", text)


def test_text_cannot_forge_a_line_of_the_log():
    record = logging.makeLogRecord({"msg": "a\n2026 ERROR b\x1b[2J", "fields": {"tool": "x\ny"}})
    first, second = logs._Text().format(record).split("\n")
    assert second == r'    2026 ERROR b\u001b[2J tool="x\ny"'
    assert first.endswith(" a")


def test_a_server_whose_ledger_was_moved_is_not_ready(ledger, tmp_path):
    eventually(lambda: get(ledger, "/api/v1/ready").status_code == 200)
    with ledger_file.opened(tmp_path / "ledger.db") as file:
        ledger_file.retire(file, "postgresql://db/sayso")
    eventually(lambda: get(ledger, "/api/v1/ready").status_code == 503)
