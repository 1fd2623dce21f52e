"""A card's form and typed numbers are read or refused, and change only what was typed."""

import json
from decimal import Decimal
from typing import Literal

import pydantic

import sayso
from sayso._card.answers import read_form
from sayso._system.typed_values import read_number
from tests.fuzz.mutation import lines_of


class Line(pydantic.BaseModel):
    price: Decimal
    count: int = pydantic.Field(ge=1)


class Forms:
    outcomes = frozenset({"refused", "read"})
    seeds = tuple(
        map(
            lines_of,
            (
                [[0, "1,200"], [1, "fast"]],
                [[2, {"rows": [[0, {"members": [[0, "$3.50"], [1, "02"]]}], [1, None]]}]],
                [[3, {"rows": [[None, "cy"], [0, None]]}], [4, {"clear": True}]],
                json.dumps({"amount": 1, "way": "slow", "lines": [], "to": [], "notes": None}),
            ),
        )
    )

    def __init__(self, ledger, folder, stack):
        gate = ledger.gate()

        @gate.tool()
        def order(
            amount: int,
            way: Literal["slow", "fast"],
            lines: list[Line],
            to: list[str],
            notes: dict[str, str] | None,
        ): ...

        lines = [{"price": "1.50", "count": 1}, {"price": "2", "count": 10**20}]
        given = {"amount": 5, "way": "slow", "lines": lines, "to": ["ana"], "notes": {"a": "b"}}
        self._request = gate.run("order", given).request

    def check(self, data):
        try:
            typed = json.loads(data)
        except (ValueError, RecursionError):
            return "refused"
        if not isinstance(typed, list | str):  # the route takes only these
            return "refused"
        try:
            edits, _ = read_form(self._request, typed)
        except sayso.InvalidInput:
            return "refused"
        assert isinstance(typed, str) or len(edits) <= len(typed)
        return "read"


class Numbers:
    outcomes = frozenset({"refused", "read"})
    seeds = (b"1,200.50", b"$ 1 200", b"-.5", b"1.234.567,8", b"12,34,567", b"05 ", b"1.000")

    def __init__(self, *_):
        pass

    def check(self, data):
        text = data.decode(errors="replace")
        try:
            number = read_number("amount", text)
        except sayso.InvalidInput:
            return "refused"
        if text.isascii() and "e" not in text.lower():  # no digit is lost, added or moved
            typed = "".join(filter(str.isdigit, text))
            assert "".join(map(str, number.as_tuple().digits)).strip("0") == typed.strip("0")
            assert (number < 0) <= ("-" in text or "(" in text)
        return "read"
