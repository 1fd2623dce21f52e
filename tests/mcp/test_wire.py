import json

from hypothesis import given
from hypothesis import strategies as st

from sayso.mcp import splicing, sse, wire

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
    packet = wire.read_from_server(text.replace('"EXACT"', EXACT).encode())
    changed = splicing.put(packet, tuple(path), value)
    assert changed.at(*path) == value
    for each in (changed, splicing.drop(packet, tuple(path))):
        assert json.loads(each.line) == each.message
        assert (EXACT.encode() in each.line, each.line.count(b"\n")) == (True, 1)


@given(st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 9))
def test_events_are_read_however_the_stream_is_cut(newline, size):
    text = ": hi\n\nid: 7\ndata:\n\nevent: other\ndata: x\n\n"
    text += "data: {\ndata:\u2028}\nretry: 50\n\ndata: cut"
    stream, events = text.replace("\n", newline).encode(), sse.Events()
    found = [
        data for at in range(0, len(stream), size) for data in events.feed(stream[at : at + size])
    ]
    assert (found, events.last_id, events.retry) == (["{\n\u2028}\n".encode()], "7", 0.05)
