"""Notices leave without further set-up, and carry no credential."""

from fastapi import FastAPI
from msgspec.structs import replace

from sayso._notifications.wording import asker
from sayso.server import create_app
from tests.notifications.support import drained, webhook
from tests.support import eventually
from tests.support.servers import serving


def test_a_server_that_is_mounted_in_another_app_sends(ledger, settings_file, endpoint, hold):
    settings_file.write_text(webhook(endpoint.url))
    host, inner = FastAPI(), create_app(ledger.url, channels=settings_file)
    host.mount("/sayso", inner)
    with serving(host):
        request = hold()
        assert eventually(lambda: endpoint.posts, 10)[0].json["data"]["request"]["id"] == request.id
    inner.state.shared.sender.stop()
    inner.state.shared.ledger.close()


def test_a_notice_masks_a_credential_that_nobody_marked(send, local, endpoint, hold):
    send(webhook(endpoint.url, 'tools = ["Transfer"]'))
    hold(to="https://bank.example/pay?access_token=Fake1234567890abc&to=bob")
    drained(local)
    sent = endpoint.posts[0].json["data"]["request"]
    assert sent["arguments"]["to"] == "https://bank.example/pay?access_token=[secret]&to=bob"
    assert b"Fake123" not in endpoint.posts[0].body


def test_a_notice_names_the_server_since_two_may_have_the_same_tool(hold):
    request = replace(hold(), agent="ops", user="uma", server="prod-db")
    assert asker(request, is_private=False) == "ops, for uma, to the server prod-db"
