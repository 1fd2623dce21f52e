import asyncio
import json

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso import InvalidInput
from sayso.mcp._wire import edit as splicing
from sayso.mcp._wire import jsonrpc, sse
from sayso.mcp._wire.key_case import SpellingBinder

NAMES = st.sampled_from(["id", "params", "a", '"}', "é"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | NAMES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=4,
)
EXACT = '[1e400,0.12345678901234567890123,"\\ud800"]'


@given(
    st.dictionaries(NAMES, VALUES, max_size=3),
    st.lists(NAMES, min_size=1, max_size=3),
    VALUES,
    st.booleans(),
)
def test_splicing_changes_one_member_and_keeps_the_bytes_of_the_rest(members, path, value, is_airy):
    text = json.dumps(
        members | {"result": "EXACT"}, indent=2 if is_airy else None, ensure_ascii=False
    )
    packet = jsonrpc.read_from_server(text.replace('"EXACT"', EXACT).encode())
    changed = splicing.put(packet, tuple(path), value)
    assert changed.at(*path) == value
    for each in (changed, splicing.drop(packet, tuple(path))):
        assert json.loads(each.line) == each.message
        assert (EXACT.encode() in each.line, each.line.count(b"\n")) == (True, 1)


def test_numbers_and_ids_are_read_exactly():
    for value in (2**70 + 1, -(2**63) - 1, "1"):
        line = json.dumps({"id": value, "result": {"n": value}}).encode()
        for packet in (jsonrpc.read_from_server(line), jsonrpc.read_from_client(line + b"\r")):
            assert repr(packet.at("result", "n")) == repr(packet.id) == repr(value)


def test_another_spelling_of_an_argument_is_refused_at_any_depth():
    edit = {"properties": {"task": {}, "-a": {}, "-A": {}, "next": {"$ref": "#/$defs/edit"}}}
    edits = {"anyOf": [{"items": {"$ref": "#/$defs/edit"}}, {"type": "null"}]}
    binder = SpellingBinder({"properties": {"edits": edits, "env": {}}, "$defs": {"edit": edit}})
    binder.bind({"edits": [{"task": 1, "-a": 1, "-A": 2}], "env": {"PATH": 1, "path": 2}, "x": 1})
    for inner in ({"Task": 1}, {"ta\u017f\u212a": 1}, {"task\0": 1}, {"next": {"TASK": 1}}):
        with pytest.raises(InvalidInput, match="as 'task'"):
            binder.bind({"edits": [inner]})


@given(st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 9))
def test_events_are_read_however_the_stream_is_cut(newline, size):
    text = "\ufeffid: 7\n: hi\ndata:\n\nevent: other\ndata: x\n\n"
    text += "data: {\ndata:\u2028}\nretry: 50\n\ndata: cut"
    stream, events = text.replace("\n", newline).encode(), sse.Events()

    async def chunks():
        for at in range(0, len(stream), size):
            yield stream[at : at + size]

    async def read():
        headers = {"content-type": f"{sse.MEDIA_TYPE}; charset=latin-1"}
        request = httpx2.Request("GET", "http://127.0.0.1")
        response = httpx2.Response(200, headers=headers, content=chunks(), request=request)
        return [data async for data in events.read(response)]

    found = asyncio.run(read())
    assert (found, events.last_id, events.retry) == (["{\n\u2028}\n".encode()], "7", 0.05)
