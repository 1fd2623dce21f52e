"""Numbers as people type them. Every front end reads them with the same code as `--set`."""

from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import Field

import sayso
from sayso.cli._commands.requests import read_edits


@pytest.fixture
def held(gate):
    @gate.tool
    def order(
        count: int = 1,
        rate: float = 0.5,
        price: Annotated[Decimal, Field(gt=0)] = Decimal("9.99"),
        limit: Annotated[int, Field(le=50)] | None = None,
        code: str = "1",
        rush: bool = False,
        sizes: list[float] | None = None,
        fees: dict[str, list[Decimal]] | None = None,
    ):
        return {"count": count, "rate": rate, "price": price, "limit": limit, "code": code}

    return gate.run("order", {})


@pytest.mark.parametrize(
    ("name", "texts", "value"),
    [
        ("count", ["1,200", "1 200", "1\u202f200", "1'200", "1200 ", "+1200", "1200."], 1200),
        ("count", ["1,200.00", "1.2e3", "\uff11\uff12\uff10\uff10", "\u200e1200"], 1200),
        ("count", ["05", "5.0"], 5),
        ("count", ["1.200.000", "1,200,000", "12,00,000"], 1_200_000),
        ("count", ["7,000,000,000,000,000,003"], 7000000000000000003),
        ("rate", [".5", "0,5", ",5", "0.500", "0,500"], 0.5),
        ("rate", ["\u22121,200.5", "-1.200,5"], -1200.5),
        ("rate", ["3.142"], 3.142),
        ("price", ["1,200.50", "1.200,50", "01200.50 "], Decimal("1200.50")),
        ("price", ["900.", "9e2"], Decimal(900)),
        ("limit", [" ", "null"], None),
        ("code", ["1,200"], "1,200"),
    ],
)
def test_a_number_with_one_reading_runs_as_that(ledger, gate, held, name, texts, value):
    first, *others = (read_edits(held.request, [f"{name}={text}"]) for text in texts)
    assert others == [first] * len(others)
    ledger.approve(held, args=first)
    assert gate.resume(held.call_id).value[name] == value


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("count=1.000", "could mean 1000 or 1"),
        ("count=1.234", "could mean 1234 or 1.234"),
        ("rate=1.200", "could mean 1200 or 1.2"),
        ("price=1,000", "could mean 1000 or 1"),
        ("sizes=[1.000]", "could mean 1000 or 1"),
        ('fees={"post": ["1,000"]}', "could mean 1000 or 1"),
        ("count=1,5", "whole number"),
        ("count=", "whole number"),
        ("count=10²", "whole number"),
        ("count=$1200", r"Leave out the \$"),
        ("rate=1,20,0", "written like"),
        ("price=NaN", "written like"),
        ("price=-5", "more than 0"),
        ("limit=51", "at most 50"),
        ("rate=0.12345678901234567890", "more digits"),
        ("rate=7000000000000000003", "more digits"),
        ("rate=1e999", "more digits"),
        (f"count={'9' * 5000}", "too many digits"),
        (f"sizes=[{'9' * 5000}]", "too many digits"),
        ("sizes=[.5]", r"can't be read near \[.5\]"),
        ("rush=maybe", "true or false"),
    ],
    ids=lambda text: text[:30],
)
def test_anything_else_gets_plain_words(held, assignment, message):
    with pytest.raises(sayso.InvalidInput, match=message):
        read_edits(held.request, [assignment])
