"""Whatever is done to an export, verifying neither crashes nor passes it."""

import copy
import random

import pytest

from sayso._receipts.jws import TrustedKeys
from sayso._receipts.verify.export import verify_export
from sayso._receipts.verify.lines import as_line, from_line

STRANGE = [True, 1.5, 10**40, "x", "\ud800", "a.b.c", [[]], ["{}"], {"a": None}]


@pytest.fixture
def export(ledger, gate, transfer, cli):
    ledger.deny(gate.run("transfer", {"amount": 5000}))
    cli("erase", "--before", "0s")
    held = gate.run("transfer", {"amount": 6000})
    ledger.approve(held, args={"amount": 7})
    gate.resume(held.call_id)
    return ledger.export()


@pytest.fixture
def passes(ledger):
    keys = TrustedKeys(ledger.keys())
    return lambda lines: verify_export(map(from_line, lines), keys, lambda _: None).ok


def places(value):
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, member in list(members):
        yield value, key
        if isinstance(member, dict | list):
            yield from places(member)


def test_any_value_replaced(export, passes):
    assert passes(map(as_line, export))
    chance = random.Random(1)
    for entry in export:
        for holder, key in places(entry):
            original = holder[key]
            for strange in chance.sample(STRANGE, 3):
                holder[key] = copy.deepcopy(strange)
                assert strange == original or not passes(map(as_line, export)), (key, strange)
            holder[key] = original


def test_any_member_added_removed_or_emptied(export, passes):
    for index, entry in enumerate(export):
        variants = [entry | {"note": "approved by the board"}]
        variants += [{name: entry[name] for name in entry if name != gone} for gone in entry]
        variants += [entry | {name: empty} for name in entry for empty in (None, {})]
        for variant in variants:
            altered = [*export[:index], variant, *export[index + 1 :]]
            assert variant == entry or not passes(map(as_line, altered)), variant


def test_any_byte_changed(export, passes):
    chance, text = random.Random(2), b"".join(map(as_line, export))
    for _ in range(200):
        at = chance.randrange(len(text))
        changed = text[:at] + bytes([text[at] ^ 1 << chance.randrange(8)]) + text[at + 1 :]
        assert not passes(changed.splitlines()), changed[max(0, at - 40) : at + 40]
