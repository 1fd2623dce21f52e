import subprocess
import sys
import threading
import time
from itertools import pairwise

import pytest

from sayso._notifications import status as mending
from sayso._notifications.delivery import leases, queries
from tests.notifications.support import QUICK, drained, rule, select, status, topic, webhook
from tests.support import eventually
from tests.support.endpoints import Endpoint

on_both = pytest.mark.parametrize("ledger", ["sqlite", "postgres"], indirect=True)


@pytest.fixture
def ledger(request, open_ledger):
    return open_ledger(getattr(request, "param", "sqlite"))


def events(endpoint):
    return [(each.json["type"], each.json["data"]["request"]["id"]) for each in endpoint.posts]


def test_a_ledger_with_no_channel_keeps_no_notices(send, hold, ledger, local):
    send("")
    ledger.approve(hold())
    assert select(local, "SELECT * FROM outbox") == select(local, "SELECT * FROM channels") == []


@on_both
def test_a_notice_and_its_request_commit_together(send, hold, endpoint, local, monkeypatch):
    send(webhook(endpoint.url)).stop()
    request = hold()
    assert select(local, "SELECT request_id FROM outbox") == [(request.id,)]

    monkeypatch.setattr(
        "sayso._ledger.tables.outbox._ENQUEUE", "INSERT INTO nowhere VALUES (?, ?, ?)"
    )
    with pytest.raises(Exception, match="nowhere"):
        hold(6000)
    assert [each.id for each in local.requests.list()] == [request.id]


@on_both
def test_nothing_is_lost_while_nobody_sends(send, hold, endpoint, ledger, local):
    before_any = hold()
    sender = send(webhook(endpoint.url))
    drained(local)
    sender.stop()
    between = hold(6000)
    ledger.deny(between)
    send(webhook(endpoint.url))
    drained(local)
    assert events(endpoint) == [
        ("request.created", before_any.id),
        ("request.created", between.id),
        ("request.denied", between.id),
    ]


def test_a_new_channel_hears_what_waits_and_an_old_one_does_not_again(send, hold, endpoint, local):
    send(topic(endpoint.url))
    hold()
    drained(local)
    send(topic(endpoint.url) + topic(f"{endpoint.url}/new", 'name = "new"'))
    drained(local)
    assert [each.path for each in endpoint.posts] == ["/", "/new/"]


@on_both
def test_replicas_send_each_notice_once(send, hold, endpoint, stack, ledger, local):
    other = stack.enter_context(Endpoint())
    ledger.set_policy(rule('remind_after = "0.3s"'))
    send(webhook(endpoint.url))
    send(webhook(endpoint.url))
    send(webhook(endpoint.url) + webhook(other.url, 'name = "other"'))
    requests = [hold(5000 + n) for n in range(10)]
    expected = [(f"request.{kind}", r.id) for kind in ("created", "reminded") for r in requests]
    eventually(lambda: len(endpoint.posts) >= 20 and len(other.posts) >= 20)
    drained(local)
    assert sorted(events(endpoint)) == sorted(events(other)) == sorted(expected)


@pytest.mark.parametrize("ledger", ["postgres"], indirect=True)
def test_another_replica_takes_over_from_one_killed_in_mid_send(
    send, hold, endpoint, ledger, local
):
    killed = threading.Event()
    endpoint.answer = lambda _: (killed.wait(60), (204, {}, ""))[1]
    program = (
        "import sys; from sayso._connect import connect"
        "\nfrom sayso._notifications import config"
        "\nfrom sayso._notifications.delivery import sender"
        "\nchannels = config.parse_channels(sys.argv[1], '')"
        "\nsender.Sender(connect(), channels, sender.Timing(poll=0.02, lease=2)).start(); input()"
    )
    command = [sys.executable, "-c", program, webhook(endpoint.url)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as replica:
        hold()
        eventually(lambda: endpoint.posts, 90)
        send(webhook(endpoint.url), lease=2)
        replica.kill()
    killed.set()
    drained(local)
    first, again = (each.headers["webhook-id"] for each in endpoint.posts)
    assert first == again


@on_both
def test_failures_back_off_and_show_until_mended(send, hold, endpoint, local):
    endpoint.answer = lambda _: (503, {}, "")
    send(webhook(f"{endpoint.url}/s3cret"))
    for n in range(3):
        hold(5000 + n)
    eventually(lambda: len(endpoint.posts) >= 4)
    gaps = [later.at - earlier.at for earlier, later in pairwise(endpoint.posts[:4])]
    assert all(gap >= 0.8 * QUICK.first_retry * 2**n for n, gap in enumerate(gaps))
    assert status(local, "webhook").complaint == "It answered 503 Service Unavailable."

    endpoint.answer = lambda _: (204, {}, "")
    drained(local)
    assert status(local, "webhook").complaint is None


def test_a_rate_limit_holds_for_new_notices_and_a_new_sender(send, hold, endpoint, local):
    endpoint.replies.append((429, {"Retry-After": "1"}, ""))
    sender = send(webhook(endpoint.url))
    hold()
    eventually(lambda: status(local, "webhook").complaint)
    sender.stop()
    send(webhook(endpoint.url))
    hold(6000)
    drained(local)
    refused, *accepted = endpoint.posts
    assert [each.at - refused.at >= 1 for each in accepted] == [True, True]


@on_both
def test_a_refused_notice_is_given_up_and_can_be_retried(send, hold, endpoint, local):
    endpoint.replies.append((400, {}, ""))
    send(webhook(endpoint.url))
    refused, accepted = hold(), hold(6000)
    drained(local)
    assert status(local, "webhook").failed == 1
    with local.database.store.write() as writing:
        assert [each.request_id for each in mending.failures(writing)] == [refused.id]
        assert list(mending.complaints(writing, "ana")) == ["webhook"]
        mending.retry(writing, "webhook")
    drained(local)
    assert [request for _, request in events(endpoint)] == [refused.id, accepted.id, refused.id]
    assert status(local, "webhook").complaint is None


def test_a_channel_that_hangs_holds_up_no_call_and_no_other(send, hold, endpoint, stack):
    over = threading.Event()
    stuck = stack.enter_context(Endpoint(lambda _: (over.wait(60), (204, {}, ""))[1]))
    send(webhook(stuck.url, 'name = "stuck"') + webhook(endpoint.url))
    hold()
    eventually(lambda: stuck.posts)
    hold(6000)
    eventually(lambda: len(endpoint.posts) == 2)
    assert len(stuck.posts) == 1
    over.set()


def test_a_question_that_was_answered_meanwhile_is_not_sent(send, hold, endpoint, ledger, local):
    send(topic(endpoint.url)).stop()
    ledger.approve(hold())
    send(topic(endpoint.url))
    drained(local)
    assert endpoint.posts == []


@on_both
def test_a_burst_becomes_a_digest(send, hold, endpoint, local):
    send(topic(endpoint.url)).stop()
    for n in range(30):
        hold(5000 + n)
    send(topic(endpoint.url))
    drained(local)
    [digest] = (each.json for each in endpoint.posts)
    assert digest["title"] == "30 requests need a decision"
    assert "Send 5000 to bob" in digest["message"]
    assert digest["message"].endswith("and 20 more")


def test_a_trickle_beyond_the_allowance_waits_for_a_digest(send, hold, endpoint, local):
    send(topic(endpoint.url, "per_minute = 1"), digest_window=600)
    hold()
    drained(local)
    hold(6000), hold(7000)
    soon = time.time() + 500
    eventually(lambda: len(select(local, f"SELECT 1 FROM notices WHERE due_at > {soon}")) == 2)
    assert len(endpoint.posts) == 1


def test_a_channel_takes_only_what_is_its_business(send, hold, endpoint, ledger, local, people):
    ledger.set_policy(rule('approvers = ["ana"]\nescalate = { after = "1s", to = "cy" }'))
    filters = {
        "tool": 'tools = "trans*"',
        "other-tool": 'tools = ["deploy"]',
        "other-agent": 'agents = ["billing"]',
        "finance": 'approvers = ["group:finance"]',
        "ben": 'approvers = ["ben"]',
        "oncall": 'approvers = ["group:oncall"]',
    }
    send("".join(topic(f"{endpoint.url}/{n}", f'name = "{n}"\n{f}') for n, f in filters.items()))
    hold()
    eventually(lambda: any(each.path == "/oncall/" for each in endpoint.posts))
    drained(local)
    assert {each.path for each in endpoint.posts} == {"/tool/", "/finance/", "/oncall/"}
    titles = [each.json["title"] for each in endpoint.posts if each.path == "/oncall/"]
    assert titles == ["Escalated: transfer"]


def test_reminders_missed_while_down_come_as_one(send, hold, endpoint, ledger, local):
    ledger.set_policy(rule('remind_after = ["0.1s", "0.2s", "0.3s", "1h"]'))
    send(webhook(endpoint.url)).stop()
    request = hold()
    eventually(lambda: time.time() > request.created_at.timestamp() + 0.3)
    send(webhook(endpoint.url))
    eventually(lambda: len(endpoint.posts) > 1)
    drained(local)
    assert [kind for kind, _ in events(endpoint)] == ["request.created", "request.reminded"]


@on_both
def test_old_rows_and_abandoned_channels_are_cleared(send, hold, endpoint, ledger, local):
    def tidy(**timing):
        with local.database.store.write() as writing:
            leases.tidy(writing, QUICK._replace(**timing))
        return select(local, "SELECT DISTINCT request_id FROM notices")

    sender = send(webhook(endpoint.url))
    pending = hold()
    ledger.deny(hold(6000))
    drained(local)
    assert len(tidy()) == 2
    assert tidy(keep=0, forget=0) == [(pending.id,)]
    sender.stop()
    assert tidy(forget=0) == select(local, "SELECT * FROM channels") == []


def test_a_sender_outlives_a_ledger_that_fails(send, hold, endpoint, local, monkeypatch):
    faults, read = [OSError("gone")] * 2, queries.find_request

    def fail_at_first(transaction, request_id):
        if faults and threading.current_thread().name.startswith("sayso-notices"):
            raise faults.pop()
        return read(transaction, request_id)

    monkeypatch.setattr(queries, "find_request", fail_at_first)
    send(webhook(endpoint.url))
    hold()
    eventually(lambda: endpoint.posts)
    assert faults == []
