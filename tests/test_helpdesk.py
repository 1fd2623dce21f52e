"""The help desk example, started as its README says and used in a real browser."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import pytest
from playwright.sync_api import expect

from tests.support import ROOT, eventually, sayso_command
from tests.support.browser import accessibility_faults, press_when_still


@pytest.fixture
def desk(tmp_path):
    @contextmanager
    def desk(**settings):
        command = [
            sys.executable,
            ROOT / "examples/helpdesk/app.py",
            "--port=0",
            "--data",
            tmp_path,
        ]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | settings, **pipes) as app:
            try:
                yield app.stdout.readline().split()[-1]
            finally:
                app.send_signal(signal.SIGINT)
                assert app.communicate(timeout=60)[1] == ""

    return desk


def test_a_refund_waits_across_a_restart_for_its_own_manager(desk, visit):
    with desk() as url:
        page = visit(url)
        page.get_by_role("button", name="Send").click()
        expect(page.locator("#messages")).to_contain_text("I have asked a manager")
        page.get_by_label("You are").select_option("gil")
        page.get_by_label("Message", exact=True).fill("Refund $250.50 for order 8")
        page.get_by_role("button", name="Send").click()
        expect(page.locator("#refunds")).to_have_text("$250.50 for order 8")

    with desk() as url:
        page = visit(url)
        page.get_by_label("You are").select_option("gus")
        expect(page.locator("#limit")).to_contain_text("Globex")
        expect(page.get_by_text("order 7")).to_have_count(0)
        page.get_by_label("You are").select_option("ana")
        expect(page.get_by_text("Refund $250 for order 7").first).to_be_visible()
        assert accessibility_faults(page) == []
        expect(page.locator("#badge")).to_have_text("1")
        expect(page.get_by_text("no such person")).to_have_count(0)
        page.get_by_role("button", name="Edit").click()
        page.get_by_label("amount", exact=True).fill("199.50")
        expect(page.get_by_text("With your edits.")).to_be_visible()
        press_when_still(page.get_by_role("button", name="Approve with 1 edit"))
        expect(page.locator("#refunds")).to_have_text("$199.50 for order 7")
        expect(page.locator("#badge")).to_be_empty()
        page.get_by_label("You are").select_option("ann")
        expect(page.locator("#messages")).to_contain_text("Done. I wrote to the customer")


def test_two_replicas_on_postgresql_go_on_once(desk, postgres):
    settings = {
        "SAYSO_URL": postgres.url().replace("postgresql:", "postgresql+psycopg:") + "?schema=desk",
        "SAYSO_KEY": sayso_command("key", "generate").stdout.strip(),
    }
    with desk(**settings) as first, desk(**settings) as second:

        def send(url, who, path, body=None):
            method = "GET" if body is None else "POST"
            return httpx2.request(
                method, f"{url}/api/{path}", json=body, headers={"X-Staff": who}, timeout=60
            )

        def in_the_inbox(who, path, body):
            token = send(second, who, "inbox-token").json()
            headers = {"Authorization": f"Bearer {token}", "Origin": second}
            return httpx2.post(
                f"{second}/sayso/embed/{path}", json=body, headers=headers, timeout=60
            )

        def said():
            return [each["text"] for each in send(first, "ann", "desk").json()["messages"]]

        send(first, "ann", "messages", {"text": "Refund $1,200.50 for order 7"})
        [request] = in_the_inbox("ana", "queue", {}).json()["rows"]
        approve = f"requests/{request['id']}/answer", {"verdict": "approve"}
        answers = [in_the_inbox(who, *approve).status_code for who in ("gus", "ann", "ana")]
        assert answers == [404, 403, 200]
        eventually(lambda: len(said()) > 2)
        done = "Done. I wrote to the customer: Refunded $1,200.50 for order 7."
        assert said()[2:] == [done]
        assert len(send(second, "ann", "desk").json()["refunds"]) == 1
