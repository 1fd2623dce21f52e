"""Damage to lines of JSON: to their structure, so that it gets past the parser, and to bytes."""

import json

_JUNK = [
    *("null", "true", "false", "0", "-1", "1.5", "1e999", "NaN", "9" * 5000, "1.00000000000000001"),
    *('""', '" "', '"\\u0000"', '"\\ud800"', '"a\\nb"', '"\\u202e{x}%s"', f'"{"x" * 600}"'),
    *("[]", "{}", "[[]]", "[null]", "[{}]", '{"type":{}}', '{"":null}', '{"\\ud800":1}'),
    *("[" * 70 + "]" * 70, "[" * 600 + "]" * 600, "[" * 3000 + "]" * 3000),
]
_BYTES = [*(bytes([each]) for each in b'"\\{}[],:0 \r\n\0\xff'), b"\xef\xbb\xbf", b"\xe2\x80\xa8"]


class _Text(str):
    """Written as it is."""


class _Members(list):
    """An object's [key, value] pairs, among which a key may come twice."""


def mutate(data, dice):
    for _ in range(dice.choice((1, 1, 1, 2, 3))):
        lines = data.split(b"\n")
        at, other, how = dice.randrange(len(lines)), dice.randrange(len(lines)), dice.random()
        if how < 0.75:
            lines[at] = _restructure(lines[at], dice)
        elif how < 0.9 or len(lines) == 1:
            lines[at] = _garble(lines[at], dice)
        elif how < 0.95:
            lines.insert(other, lines[at])
        else:
            moved = lines.pop(at)
            lines[other:other] = dice.choice(([], [moved]))
        data = b"\n".join(lines)
    return data


def _garble(line, dice):
    at = dice.randrange(len(line) + 1)
    rest = line[at + dice.choice((0, 1, 1, 8, len(line))) :]
    return line[:at] + dice.choice((b"", dice.randbytes(1), *_BYTES)) + rest


def _restructure(line, dice):
    try:
        root = [json.loads(line, object_pairs_hook=lambda pairs: _Members(map(list, pairs)))]
        places = list(_places(root))
        container, index = dice.choice(places)
        _change(container, index, _Text(_written(_at(*dice.choice(places)))), dice)
        return "".join(map(_written, root)).encode()
    except (ValueError, RecursionError):
        return _garble(line, dice)


def _at(container, index):
    return container[index][1] if isinstance(container, _Members) else container[index]


def _places(container):
    for index in range(len(container)):
        yield container, index
        if isinstance(inner := _at(container, index), list):
            yield from _places(inner)


def _change(container, index, borrowed, dice):
    old, how = _at(container, index), dice.random()
    new = dice.choice(
        (_Text(dice.choice(_JUNK)), _Text(dice.choice(_JUNK)), borrowed, _near(old, dice))
    )
    if how < 0.15:
        del container[index]
    elif not isinstance(container, _Members):
        container[index : index + (how > 0.35)] = [dice.choice((old, new)) if how <= 0.35 else new]
    elif how < 0.3:
        key = container[index][0]
        container.insert(dice.choice((0, index + 1)), [dice.choice((key, _near(key, dice))), new])
    elif how < 0.35:
        container[index][0] = _near(container[index][0], dice)
    else:
        container[index][1] = new


def _near(value, dice):
    if isinstance(value, bool):
        return dice.choice((not value, int(value), str(value).lower()))
    if isinstance(value, int):
        return dice.choice((value + 1, value * 1.0 if abs(value) < 1e9 else 0, str(value), True))
    if isinstance(value, str):
        return dice.choice((value.upper(), value.title(), value[:-1], f"{value} ", f"{value}\0"))
    return [value]


def _written(value):
    if isinstance(value, _Members):
        return "{" + ",".join(f"{json.dumps(key)}:{_written(each)}" for key, each in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_written, value)) + "]"
    return value if isinstance(value, _Text) else json.dumps(value)


def lines_of(*values):
    return b"\n".join(json.dumps(value, separators=(",", ":")).encode() for value in values)


def objects_in(value):
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            yield value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
