"""Webhooks, ntfy, mail and Apprise, each against the real other side."""

import email
import email.policy
import json
import re
import ssl
import subprocess
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx2
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import Webhook, WebhookVerificationError

import sayso
from sayso._notifications.channels.http import retry_after
from sayso._notifications.wording import exact, inert, unlinked
from tests.notifications.support import (
    HOSTILE,
    INBOX,
    SECRET,
    certificate,
    drained,
    rule,
    status,
    topic,
    webhook,
)
from tests.support import eventually
from tests.support.programs import conda
from tests.support.servers import free_port

ACTIVE = re.compile(r"<[!@#h]|(?<!\w)@\w|@everyone|\]\(|://evil|www\.|evil\.example/")


class Mailbox:
    def __init__(self):
        self.envelopes, self.refusals = [], {}

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "250 OK"

    @property
    def messages(self):
        read = email.message_from_bytes
        return [read(each.content, policy=email.policy.default) for each in self.envelopes]


@pytest.fixture
def smtp(stack):
    def smtp(more, **options):
        mailbox, port = Mailbox(), free_port()
        server = Controller(
            mailbox, "127.0.0.1", port, ready_timeout=60, server_hostname="localhost", **options
        )
        server.start()
        stack.callback(server.stop)
        mailbox.settings = (
            f'[[channel]]\ntype = "mail"\nhost = "127.0.0.1"\nport = {port}\n'
            f'from = "sayso@example.com"\n{more}\n'
        )
        return mailbox

    return smtp


def test_webhooks_verify_with_the_official_library(
    send, hold, endpoint, ledger, local, monkeypatch
):
    newer = "whsec_" + "A" * 32
    monkeypatch.setenv("HOOK_SECRET", f"{newer} {SECRET}")
    ledger.set_policy(rule("quorum = 2"))
    send(webhook(endpoint.url))
    first = hold(7000000000000000003)
    ledger.approve(first)
    second = ledger.approve(first, by="ben", args={"amount": 2000})
    ledger.approve(second)
    drained(local)
    for secret in (SECRET, newer):
        events = [Webhook(secret).verify(each.body, each.headers) for each in endpoint.posts]
    kinds = ["created", "voted", "superseded", "created", "approved"]
    assert [each["type"] for each in events] == [f"request.{kind}" for kind in kinds]
    assert events[0]["data"]["request"]["arguments"]["amount"] == 7000000000000000003
    assert events[0]["data"]["url"] == f"{INBOX}/requests/{first.id}"
    assert len({each.headers["webhook-id"] for each in endpoint.posts}) == 5
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(endpoint.posts[1].body, endpoint.posts[0].headers)


def test_a_redirect_is_not_followed(send, hold, endpoint, local):
    endpoint.answer = lambda _: (307, {"Location": f"{endpoint.url}/elsewhere"}, "")
    send(webhook(endpoint.url))
    hold()
    assert "redirects" in eventually(lambda: status(local, "webhook").complaint)
    assert {each.path for each in endpoint.posts} == {"/"}


def test_retry_after_takes_seconds_or_a_date():
    later = format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True)
    assert 500 < retry_after(later) <= 600
    given = ("7", "0", "9" * 400, "soon", "-1", None)
    assert [retry_after(each) for each in given] == [7, 1, 3600, None, None, None]


def test_ntfy(send, hold, stack, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    (settings := tmp_path / "ntfy.yml").write_text(f'listen-http: "{address}"')
    command = [conda("ntfy") / "ntfy", "serve", "--config", settings]
    server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
    stack.callback(server.kill)
    sender = send(topic(f"http://{address}"))  # it may well be tried before the server is up
    request = hold(to=f"Zoë {HOSTILE}")
    eventually(lambda: status(sender.channels["ntfy"].ledger, "ntfy").sent_at)
    notice = httpx2.get(f"http://{address}/approvals/json?poll=1", verify=False).json()
    assert notice["title"] == "Approval needed: transfer"
    assert notice["click"] == f"{INBOX}/requests/{request.id}"
    assert notice["message"].startswith("Call: Send 5000 to Zoë")
    assert not ACTIVE.search(notice["message"])


def test_mail_goes_to_those_who_are_asked(smtp, send, hold, ledger, local, people):
    mailbox = smtp('security = "none"')
    mailbox.refusals["ana@example.com"] = "550 no such user"
    ledger.set_policy(rule('approvers = ["group:finance"]'))
    send(mailbox.settings)
    request = hold()
    drained(local)
    [message] = mailbox.messages
    assert (message["To"], message["Subject"]) == ("ben@example.com", "Approval needed: transfer")
    assert message.get_content().startswith(f"Review: {INBOX}/requests/{request.id}")
    assert "> amount = 5000" in message.get_content()
    assert "550 no such user" in status(local, "mail").complaint


def test_an_address_that_is_refused_among_others_is_reported(smtp, send, hold, local):
    mailbox = smtp('security = "none"\nto = ["ops@example.com", "gone@example.com"]')
    mailbox.refusals["gone@example.com"] = "550 no such user"
    send(mailbox.settings)
    hold(to="sign in at evil.example")
    drained(local)
    assert "gone@example.com" in status(local, "mail").complaint
    [message] = mailbox.messages
    assert message.get_content().count("evil[.]example") == 2


def test_a_bare_host_is_no_link_but_files_and_addresses_stay_readable():
    for host in ("evil.com", "evil.com?x", "a.json.org#y", "evil.js-app", "10.0.0.1", "é.рф"):
        assert "[.]" in unlinked(f"see {host}"), host
    plain = "Send 1.5 to bob@mail.example.com. See notes.txt, v1.2.3"
    assert unlinked(plain) == plain


def test_someone_removed_before_a_retry_gets_nothing(smtp, send, hold, ledger, local, people):
    mailbox = smtp('security = "none"')
    mailbox.refusals["ana@example.com"] = "451 try later"
    ledger.set_policy(rule('approvers = ["group:finance"]'))
    send(mailbox.settings)
    hold()
    eventually(lambda: mailbox.envelopes)
    people.remove("ana")
    drained(local)
    assert [each.rcpt_tos for each in mailbox.envelopes] == [["ben@example.com"]]
    assert status(local, "mail").complaint is None


@pytest.mark.parametrize("name", ["=?utf-8?q?x=0D=0ABcc:_eve?=", "x\u2028Bcc: eve", "ünï" * 40])
def test_an_agent_s_words_add_no_header_and_forge_no_link(smtp, send, gate, local, name):
    mailbox = smtp('security = "none"\nto = "ops@example.com"')
    gate.tool(lambda to: None, name=name, ask=True, summary="{to}")
    send(mailbox.settings)
    gate.run(name, {"to": HOSTILE})
    drained(local)
    [message], [envelope] = mailbox.messages, mailbox.envelopes
    assert envelope.rcpt_tos == ["ops@example.com"]
    assert "Bcc" not in message
    assert message["Subject"].isprintable()
    body = message.get_content()
    assert len(re.findall("^Review:", body, re.M)) == body.count("://") == 1
    assert not ACTIVE.search(body)


@pytest.mark.filterwarnings("ignore:Session.login_data")  # aiosmtpd warns of its own use
def test_a_password_goes_only_to_a_trusted_server(smtp, send, hold, local, tmp_path, monkeypatch):
    logins = []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem := certificate(tmp_path))
    mailbox = smtp(
        'to = "ops@example.com"\nusername = "sayso"\npassword_env = "SMTP_PASSWORD"',
        tls_context=context,
        authenticator=lambda *given: logins.append(given[-1].password) or AuthResult(success=True),
    )
    monkeypatch.setenv("SMTP_PASSWORD", "pass word")
    send(mailbox.settings)
    hold()
    assert "certificate" in eventually(lambda: status(local, "mail").complaint)
    assert logins == []
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    drained(local)
    assert (logins, len(mailbox.envelopes)) == ([b"pass word"], 1)


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it
def test_apprise(send, hold, endpoint, local, monkeypatch):
    endpoint.replies.append((500, {}, ""))
    monkeypatch.setenv("APPRISE_URL", endpoint.url.replace("http", "json"))
    send('[[channel]]\ntype = "apprise"\nurl_env = "APPRISE_URL"')
    request = hold(to=HOSTILE)
    drained(local)
    _, accepted = (each.json for each in endpoint.posts)
    assert accepted["message"].endswith(f"Review: {INBOX}/requests/{request.id}")
    assert not ACTIVE.search(accepted["message"])


@pytest.mark.parametrize("private", ["false", "true"])
def test_no_secret_leaves(smtp, slack, endpoint, send, gate, ledger, local, private):
    @gate.tool(
        ask=True,
        secret=["token"],
        resumable=True,
        summary="Deploy {site} with {token}",
        preview=lambda call: f"curl -H {call.args['token']}",
    )
    def deploy(site: str, token: str, ctx: sayso.Context) -> None:
        ctx.request_approval(f"Really use {token}?", metadata={"token": token})

    more = f"private = {private}\n"
    mailbox = smtp(f'{more}security = "none"\nto = "ops@example.com"')
    room = slack.settings(f'{more}channel = "C0ROOM"')
    send(mailbox.settings + room + topic(endpoint.url, more) + webhook(endpoint.url, more))
    held = gate.run("deploy", {"site": "the-shop", "token": "FAKE-1-hunter2"})
    drained(local)
    ledger.approve(held)
    assert gate.resume(held.call_id).request.message
    drained(local)
    sent = [
        each.body.decode() for each in endpoint.posts + slack.api.posts if b"deploy" in each.body
    ]
    sent += [each.get_content() for each in mailbox.messages]
    assert len(sent) == 10
    assert not any("hunter2" in each for each in sent)
    assert {"the-shop" in each for each in sent} == {private == "false"}


@given(
    st.lists(st.sampled_from([*HOSTILE.split(" "), *"<@!]([:/.\n\u202e "]) | st.text(max_size=3))
)
def test_any_words_become_one_inert_line_and_read_back_exactly(parts):
    text = "".join(parts)
    assert inert(text).isprintable()
    assert not re.search(r"<[!@#h]|(?<!\w)@\w|@everyone|\]\(|://", inert(text))
    assert json.loads(exact(text)) == text
