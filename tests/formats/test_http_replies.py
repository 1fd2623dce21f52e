"""The client keeps reading the calls that a server sent. Add lines to the file, and change none."""

import json
from pathlib import Path

import msgspec
import pytest

from sayso._client.transport import read_reply
from sayso._contract.views import CallView, call_of, call_view

REPLIES = Path(__file__).with_name("call_views.jsonl").read_text().splitlines()


def fields(value, path=()):
    """Each plain value in some JSON, by its path."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, each in items for at, leaf in fields(each, (*path, key)).items()}


@pytest.mark.parametrize("reply", REPLIES, ids=lambda reply: json.loads(reply)["state"])
def test_a_stored_reply_is_read_with_no_field_lost(reply):
    call = call_of(read_reply(reply.encode(), CallView))
    again = json.loads(msgspec.json.encode(call_view(call, with_steps=True)))
    sent = json.loads(reply)
    del sent["message"], sent["summary"]  # wording may change
    assert fields(sent).items() <= fields(again).items()
