"""The settings file, `sayso notify`, the desktop notice, and the manual's examples."""

import json
import os
import re
import subprocess

import pytest

import sayso
from sayso._notifications.config import load_channels, parse_channels
from sayso.cli import main
from tests.notifications.support import HOSTILE, SECRET, drained, status, topic, webhook
from tests.support import ROOT, SAYSO, eventually
from tests.support.servers import free_port

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it

HOOK = webhook("https://hooks.example/x")
MAIL = '[[channel]]\ntype = "mail"\nhost = "smtp.example"\nfrom = "a@example.com"\n'
SLACK = '[[channel]]\ntype = "slack"\n'
MANUAL = (ROOT / "docs/notifications.md").read_text()


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        ('[channel]\ntype = "ntfy"', 1, "double brackets"),
        ('\n[slack]\nchannel = "C1"', 2, "starts with [[channel]]"),
        ('[[channel]]\ntype = "Slak"', 2, "Did you mean 'slack'"),
        ('[[channel]]\nurl = "x"', 1, "needs a type"),
        (f'{SLACK}bot_token = "xoxb-hunter2"', 3, 'bot_token_env = "ITS_NAME"'),
        (f'{SLACK}bot_token_env = "xoxb-hunter2"', 3, "not its value"),
        (f'{SLACK}bot_token_env = "UNSET_TOKEN"', 3, "UNSET_TOKEN is not set"),
        (f'{SLACK}bot_token_env = "HOOK_SECRET"', 1, "app_token_env"),
        (HOOK.replace("HOOK_SECRET", "SHORT"), 4, "openssl rand"),
        (HOOK.replace("https://", "hunter2"), 3, "a whole URL"),
        (HOOK + HOOK, 6, "own name"),
        (f"{HOOK}tols = []", 6, "Did you mean 'tools'"),
        (f'{HOOK}private = "yes"', 6, "true or false"),
        (f'{HOOK}public_url = "https://a.example"', 6, "Move it above"),
        ('[[channel]]\ntype = "ntfy"\nurl = "https://ntfy.example"', 3, "end in the topic"),
        (f'{MAIL}port = "25"', 5, "without quotes"),
        (f'{MAIL}to = "ana"', 5, "not an address"),
        (f'{MAIL}security = "none"\nusername = "a"\npassword_env = "SHORT"', 5, "in the clear"),
        ('[[channel]]\ntype = "apprise"\nurl_env = "SHORT"', 3, "that Apprise knows"),
        ("[[channel]]\ntype = \u201cntfy\u201d", 2, "curly quotes"),
    ],
)
def test_a_mistake_names_its_line_and_fix_but_no_secret(text, line, problem, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    monkeypatch.setenv("SHORT", "hunter2")
    with pytest.raises(sayso.InvalidInput, match=f"line {line}\\b") as refusal:
        parse_channels(text, "channels.toml")
    assert problem in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_as_windows_saves_it(settings_file, encoding):
    settings_file.write_text(topic("https://ntfy.example"), encoding, newline="\r\n")
    assert [each.name for each in load_channels()] == ["ntfy", "push"]


def test_only_a_file_that_was_named_must_exist(tmp_path):
    assert [each.name for each in load_channels()] == ["push"]
    with pytest.raises(sayso.InvalidInput, match="can't be read"):
        load_channels(tmp_path / "missing.toml")


def test_notify_test_tries_each_channel(slack, endpoint, people, settings_file, capsys):
    dead = topic(f"http://127.0.0.1:{free_port()}")
    settings_file.write_text(slack.settings() + webhook(endpoint.url) + dead)
    assert main(["notify", "test", "--to", "ana", "--json"]) == 1
    results = {each["channel"]: each["result"] for each in json.loads(capsys.readouterr().out)}
    assert results == {"slack": "sent", "webhook": "sent", "ntfy": "failed", "push": "not sent"}
    assert "This channel works" in slack.message_to("U0ANA").text
    assert main(["notify", "test", "webhook"]) == 0
    assert main(["notify", "test", "slack", "--to", "nobody"]) == 1
    assert main(["notify", "test", "slak"]) == 2
    printed = capsys.readouterr()
    assert "nobody has no Slack id" in printed.out
    assert "Did you mean 'slack'" in printed.err


def test_slack_with_no_server(slack, people, hold, local, settings_file, capsys):
    settings_file.write_text(slack.settings('channel = "C0ROOM"'))
    request = hold()
    with subprocess.Popen([*SAYSO, "notify", "run"], stdout=subprocess.PIPE) as sender:
        try:
            assert b"slack" in sender.stdout.readline()
            card = slack.message_to("C0ROOM")
            assert f"sayso show {request.id[:8]}" in card.text
            slack.click(card, "approve", "U0ANA")
            drained(local)
            assert "Approved by ana" in card.text
            assert main(["notify", "status"]) == 0
            assert re.search(r"slack +0 +0 .* ok", capsys.readouterr().out)
        finally:
            sender.terminate()
    assert sender.returncode == 0
    assert not status(local, "slack").has_sender


def test_watch_shows_a_desktop_notice_for_an_arrival(hold, tmp_path, monkeypatch):
    shown, program = tmp_path / "shown", tmp_path / "notify-send"
    program.write_text(f"#!/bin/sh\nprintf '%s\\0' \"$@\" > {shown}.new; mv {shown}.new {shown}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    hold()
    with subprocess.Popen([*SAYSO, "watch"], stdout=subprocess.PIPE) as watch:
        try:
            watch.stdout.readline()
            hold(6000, f"1<2 & {HOSTILE}")
            eventually(shown.exists)
        finally:
            watch.kill()
    *_, title, body, _ = shown.read_text().split("\0")
    assert title == "Approval needed: transfer"
    assert body.startswith("Call: Send 6000 to 1&lt;2 &amp; ")


def test_the_manual_s_settings_load(monkeypatch):
    examples = re.findall(r"^```toml\n(.*?)^```", MANUAL, re.M | re.S)
    for name in re.findall(r'_env = "(\w+)"', MANUAL):
        monkeypatch.setenv(name, "json://127.0.0.1" if "APPRISE" in name else SECRET)
    channels = [channel for each in examples for channel in parse_channels(each, "example")]
    assert len({each.kind for each in channels}) == 6
    assert [key for each in channels for key in each.KEYS if f"`{key}`" not in MANUAL] == []


def test_the_manual_s_receiver_accepts_a_webhook(send, hold, endpoint, monkeypatch):
    monkeypatch.setenv("WEBHOOK_SECRET", SECRET)
    send(webhook(endpoint.url))
    request, example = hold(), {}
    exec(re.search(r"^```python\n(.*?)^```", MANUAL, re.M | re.S)[1], example)
    [posted] = eventually(lambda: endpoint.posts)
    assert example["receive"](posted.body, posted.headers) == ("request.created", request.id)
