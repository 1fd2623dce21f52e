import contextlib
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sayso import InvalidInput
from sayso._core.durations import seconds
from sayso._core.values import canonical, normalize, normalize_arguments, parse
from sayso._core.wording.summary import summarize
from sayso._system.terminal import visible

scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.text()
    | st.floats(allow_nan=False, allow_infinity=False)
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12
)


@given(values)
def test_canonical_text_reads_back_as_the_same_value_and_text(value):
    text = canonical(normalize(value, "value"))
    options = {"ensure_ascii": False, "sort_keys": True, "separators": (",", ":")}
    assert text == json.dumps(normalize(value, "value"), **options)
    assert parse(text, "value") == value
    assert canonical(normalize(parse(text, "value"), "value")) == text


@given(st.dictionaries(st.text(), scalars))
def test_the_short_cut_for_flat_arguments_agrees_with_the_walk(arguments):
    assert canonical(normalize_arguments(arguments)) == canonical(normalize(arguments, "value"))


@pytest.mark.parametrize("text", ["\ufeff{}", b"\xef\xbb\xbf{}"])
def test_a_byte_order_mark_is_named(text):
    with pytest.raises(InvalidInput, match="starts with a byte order mark"):
        parse(text, "value")


@given(values, st.integers(1, 300))
@example(0, 1)
@example([1e-7], 6)
@example([1e-5], 7)
def test_the_size_limit_is_exact(value, limit):
    size = len(canonical(normalize(value, "value")).encode())
    with pytest.raises(InvalidInput) if size > limit else contextlib.nullcontext():
        normalize(value, "value", limit)


def test_canonical_text_is_fixed():
    value = {"b": [8.0, -0.0, 1e21, 1e-7, True], "a": 2**64 + 1, "é": "\0\u2028"}
    expected = '{"a":18446744073709551617,"b":[8,0,1e+21,1e-07,true],"é":"\\u0000\u2028"}'
    assert canonical(normalize(value, "value")) == expected


@given(st.text(st.characters()))
def test_visible_text_is_printable_and_json_stays_json(text):
    assert visible(text).isprintable()
    with contextlib.suppress(UnicodeEncodeError):  # halves of a pair would join up when read
        text.encode()
        assert json.loads(visible(json.dumps(text, ensure_ascii=False))) == text


def test_what_a_terminal_would_hide_or_obey_is_escaped():
    assert visible("a\u200b\u202e\x1b[2J\x9b\n\u3164\U000e0041é🙂") == (
        r"a\u200b\u202e\u001b[2J\u009b\n\u3164\udb40\udc41é🙂"
    )


def test_a_summary_can_only_read_the_arguments():
    arguments = {"n": 5000, "to": {"name": "bob"}}
    assert summarize("{n:,} to {to.name} {to[name]}", "t", arguments) == "5,000 to bob bob"
    assert summarize("{n.__class__} {n:>999999999}", "t", arguments) == "{n.__class__} 5000"


@pytest.mark.parametrize("bad", [0, -1, True, float("nan"), float("inf"), "", "soon", "1y", None])
def test_a_duration_is_a_positive_length_of_time(bad):
    assert [seconds(each, "it") for each in (90, "90", "1m30s", "1.5m")] == [90] * 4
    with pytest.raises(InvalidInput):
        seconds(bad, "it")
