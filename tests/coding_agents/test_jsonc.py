"""Whatever the layout, an edit changes what it should, and loses no comment."""

import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso import InvalidInput
from sayso._coding_agents.jsonc import Document

TEXTS = st.sampled_from(["a", "b", "// x", "/* y */", 'q"\\', "é", ",]"])
VALUES = st.recursive(
    TEXTS | st.integers(2, 9) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)
GAPS = ["", "", " ", "\n", "\n  ", "\r\n\t", " // #\n", "/* #, ] */", "\n/* #\n*/ "]


def written(value, random):
    numbers = itertools.count()

    def gap():
        return random.choice(GAPS).replace("#", f"note{next(numbers)}")

    def text(item):
        if not isinstance(item, dict | list):
            return json.dumps(item)
        is_list = isinstance(item, list)
        labels = [""] * len(item) if is_list else [f"{json.dumps(k)}{gap()}:" for k in item]
        members = zip(labels, item if is_list else item.values(), strict=True)
        body = ",".join(f"{gap()}{label}{gap()}{text(each)}{gap()}" for label, each in members)
        body += random.choice(["", ","]) * bool(item) + gap()
        return f"[{body}]" if is_list else f"{{{body}}}"

    return gap() + text(value) + gap()


def containers(value, where=()):
    if isinstance(value, dict | list):
        yield where, value
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from containers(value[key], (*where, key))


@settings(max_examples=200)
@given(st.dictionaries(TEXTS, VALUES, max_size=3), VALUES, st.randoms(use_true_random=False))
def test_any_edit_of_any_layout(value, new, random):
    value, text = json.loads(json.dumps(value)), written(value, random)
    document = Document(text, "file")
    assert document.get(()) == value
    where, container = random.choice(list(containers(value)))
    keys = list(container if isinstance(container, dict) else range(len(container)))
    action = random.choice(["add", "prepend", *(["remove", "replace"] if keys else [])])
    if action == "remove":
        document.remove((*where, key := random.choice(keys)))
        del container[key]
    elif action == "replace" or isinstance(container, dict):
        document.set((*where, key := random.choice(keys) if action == "replace" else "new"), new)
        container[key] = new
    elif action == "add":
        document.append(where, new)
        container.append(new)
    else:
        document.prepend(where, ["x", "y"])
        container[:0] = ["x", "y"]
    assert Document(document.text, "file").get(()) == value
    assert sorted(re.findall(r"note\d+", document.text)) == sorted(re.findall(r"note\d+", text))


@pytest.mark.parametrize(
    "text",
    ["{}", '{"a": 1}', '{\n  "a": 1 // one\n}\n', '{\r\n\t"a": 1,\r\n}', "{\n  // none yet\n}"],
)
def test_removing_takes_back_adding(text):
    document = Document(text, "file")
    document.set(("b", "c"), [{"d": 2}])
    document.remove(("b",))
    assert document.text == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"a": 1\n"b": 2}', "line 3: expected a comma"),
        ("{'a': 1}", "line 1: expected a key in double quotes"),
        ('{"a": "C:\\path"}', "line 1: expected a JSON value"),
        ('{"a": [1,, 2]}', "line 1: expected a JSON value"),
        ('{"a": 1 /* open', "expected a comma"),
        ('{"a": 1}\r\n}', "line 2: expected the end"),
        ('{"a": 1,\n"a": 2}', "line 2: 'a' appears twice"),
        ("[]", "must hold a JSON object"),
        ('{"a": ' + "[" * 5000, "nested too deeply"),
    ],
)
def test_a_broken_file_is_named_with_its_line(text, cause):
    with pytest.raises(InvalidInput, match=re.escape(cause)):
        Document(text, "file").get(("a",))
