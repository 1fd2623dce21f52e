import enum
import json
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr

import sayso

LARGE = {"amount": 5000}

# Most of these checks come before any storage, so only the tests of stored values run everywhere.
on_every_ledger = pytest.mark.parametrize("ledger", ["sqlite", "postgres", "server"], indirect=True)


@pytest.fixture
def ledger(request, open_ledger):
    return open_ledger(getattr(request, "param", "sqlite"))


@pytest.fixture
def echo(gate):
    return gate.tool(lambda value, other=0: value, name="echo")


def approved_value(ledger, gate, held, **answer):
    ledger.approve(held, **answer)
    return gate.resume(held.call_id).value


@on_every_ledger
def test_an_edit_keeps_the_rest_and_tells_the_model(ledger, gate, transfer, effects):
    held = gate.run("transfer", {"amount": 9000, "to": "eve"})
    ledger.approve(held, args={"amount": 9})
    outcome = gate.resume(held.call_id)
    assert "A person changed the arguments" in outcome.message
    assert "ran with amount=9 (instead of 9000)" in outcome.message
    receipt = gate.receipt(held.call_id)
    assert (receipt["arguments"]["amount"], receipt["originalArguments"]["amount"]) == (9, 9000)
    assert effects == [(9, "eve")]


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ({"args": {"amount": "many"}}, "amount.*integer"),
        ({"args": {"amount": True}}, "amount.*integer"),
        ({"args": {"amount": float("nan")}}, "nan"),
        ({"args": {"amout": 1}}, "Did you mean 'amount'"),
        ({"args": [1]}, "JSON object"),
        ({"args": {"to": "\ud800"}}, "surrogate"),
        ({"payload": {"amount": 1}}, "no payload"),
        ({"reason": 5}, "reason"),
    ],
)
def test_a_bad_answer_leaves_the_request_as_it_was(ledger, gate, transfer, answer, problem):
    held = gate.run("transfer", LARGE)
    with pytest.raises(sayso.InvalidInput, match=problem):
        ledger.approve(held, **answer)
    assert ledger.pending() == [held.request]


@pytest.mark.parametrize("verdict", [None, {}, "false", 1, True, "Approve", "approve ", "yes"])
def test_a_verdict_is_exactly_approve_or_deny(ledger, gate, transfer, verdict):
    from sayso._core.model.commands import read_vote

    held = gate.run("transfer", LARGE)
    with ledger.connect("ana") as connection, pytest.raises(sayso.InvalidInput, match="verdict"):
        connection.requests.decide(held.request.id, read_vote(verdict))
    assert ledger.pending() == [held.request]


def even(number):
    if number % 2:
        raise ValueError("must be even")
    return number


@pytest.mark.parametrize(("edit", "problem"), [(3, "must be even"), (100, "too many")])
def test_an_edit_that_the_tool_refuses_asks_again(ledger, gate, edit, problem):
    @gate.tool(guards=[lambda call: "too many" if call.args["qty"] > 50 else None])
    def order(qty: Annotated[int, AfterValidator(even)]):
        return qty

    held = gate.run("order", {"qty": 10})
    ledger.approve(held, args={"qty": edit})
    again = gate.resume(held.call_id)
    assert (again.state, again.request.arguments) == ("pending", {"qty": 10})
    assert problem in again.request.changes[0]
    assert approved_value(ledger, gate, again, args={"qty": 4}) == 4


def test_card_run_and_receipt_agree_on_a_converted_argument(ledger, gate):
    @gate.tool
    def deploy(
        env: Annotated[str, AfterValidator(lambda env: {"live": "prod-eu"}[env])],
        cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)],
        day: date,
        tags: set[str],
        ticket: uuid.UUID = Field(default_factory=uuid.uuid4),  # noqa: B008
    ):
        return env, cents, day, str(ticket)

    sent = {"env": "live", "cents": 5, "day": "2031-02-03", "tags": list("qwerty")}
    held = gate.run("deploy", sent)
    shown = held.request.arguments
    assert (shown["env"], shown["cents"], shown["tags"]) == ("prod-eu", 500, sorted("qwerty"))
    assert approved_value(ledger, gate, held) == ("prod-eu", 500, date(2031, 2, 3), shown["ticket"])
    assert gate.receipt(held.call_id)["arguments"] == shown


def test_an_edit_that_validation_would_change_is_shown_first(ledger, gate):
    @gate.tool
    def pay(cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]):
        return cents

    held = gate.run("pay", {"cents": 5})
    ledger.approve(held, args={"cents": 400})
    again = gate.resume(held.call_id)
    assert again.request.arguments == {"cents": 40000}
    assert approved_value(ledger, gate, again) == 40000


@pytest.mark.parametrize(
    "value",
    [
        7000000000000000003,
        -(10**60),
        "a\0b",
        "🙂\u200b\u202e",
        0.1,
        1e300,
        {"": [None, False]},
        "\r\n",
    ],
)
@on_every_ledger
def test_values_come_back_exactly(ledger, gate, echo, value):
    held = gate.run("echo", {"value": value})
    assert repr(ledger.pending()[0].arguments["value"]) == repr(value)
    assert repr(approved_value(ledger, gate, held, args={"other": 1})) == repr(value)
    assert repr(gate.resume(held.call_id).value) == repr(value)


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def tangled():
    value = ["x"]
    for _ in range(40):
        value = [value, value]
    return value


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (lambda: {"value": float("nan")}, "nan"),
        (lambda: {"value": "\ud83d"}, "surrogate"),
        (lambda: {"\ud83d": 1}, "surrogate"),
        (lambda: {"value": 10**5000}, "digits"),
        (lambda: {"value": "é" * 2_200_000}, "4 MB"),
        (lambda: {"value": tangled()}, "4 MB"),
        (lambda: {"value": nested(64)}, "deeper than 64"),
        (lambda: {"value": {1: 2}}, "same from JSON"),
        (lambda: {"value": datetime.now(UTC)}, "same from JSON"),
        (lambda: {"value": b"\xff"}, "not JSON"),
        (lambda: {"value": object()}, "not JSON"),
        (dict, "value: Field required"),
        (lambda: {"value": 1, "othr": 1}, "Did you mean 'other'"),
        (list, "JSON object"),
        (lambda: '{"value": 1, "value": 2}', "appears twice"),
        (lambda: '{"value": NaN}', "NaN"),
        (lambda: '{"value": 1e400}', "rounded"),
        (lambda: '{"value": 0.12345678901234567890123}', "rounded"),
        (lambda: '{"value": [1, 2', "not valid JSON"),
        (lambda: '{"value": ' + "[" * 100_000, "deeper than 64"),
    ],
)
def test_bad_arguments_go_back_to_the_model_and_nobody_is_asked(
    ledger, gate, echo, arguments, problem
):
    outcome = gate.run("echo", arguments())
    assert (outcome.state, ledger.pending()) == ("blocked", [])
    assert problem in outcome.message


@on_every_ledger
def test_the_limits_themselves_pass(ledger, gate, echo):
    for value in (nested(63), "x" * 4_000_000):
        assert approved_value(ledger, gate, gate.run("echo", {"value": value})) == value


class Colour(enum.Enum):
    RED = "red"


class Order(BaseModel):
    price: Decimal
    weight: float = 0
    at: datetime


def test_typed_objects_stay_typed(gate):
    @gate.tool(ask=False)
    def keep(order: Order, colour: Colour, data: bytes, pair: tuple[int, int], rate: float):
        return order, colour, data, pair, rate

    given = (Order(price=Decimal("0.10"), at=datetime.now(UTC)), Colour.RED, b"hi", (1, 2), 8.0)
    assert keep(*given) == given
    assert type(keep(*given)[-1]) is float


def test_validation_cannot_make_a_nan(gate):
    @gate.tool(ask=False)
    def pay(total: float = 0, order: Order | None = None): ...

    assert gate.run("pay", {"total": "NaN"}).state == "blocked"
    order = {"price": 1, "weight": "inf", "at": "2031-02-03T00:00:00Z"}
    assert gate.run("pay", {"order": order}).state == "blocked"


@pytest.mark.parametrize(
    ("result", "stored"),
    [
        (object, "not JSON"),
        (lambda: float("nan"), "not JSON"),
        (lambda: nested(100_000), "not JSON"),
        (lambda: iter([1]), "not JSON"),
        (lambda: "x" * 5_000_000, "over the limit"),
        (lambda: "\ud800", "\ud800"),
        (lambda: date(2031, 2, 3), "2031-02-03"),
        (lambda: b"\xff", "/w=="),
    ],
)
@on_every_ledger
def test_no_result_loses_the_record_that_the_tool_ran(gate, effects, result, stored):
    gate.tool(lambda: effects.append(result()) or effects[-1], name="make", ask=False)
    assert gate.run("make", key="k").value is effects[0]
    replayed = gate.run("make", key="k")
    assert stored in replayed.value
    assert replayed.message.encode()
    assert (gate.receipt(replayed.call_id)["state"], len(effects)) == ("succeeded", 1)


@on_every_ledger
def test_a_secret_reaches_the_tool_and_nothing_else(ledger, effects, caplog, tmp_path):
    def open_gate():
        gate = ledger.gate()

        @gate.tool(
            secret=["token"], summary="Log in with {token}", preview=lambda call: call.args["token"]
        )
        def log_in(ctx: sayso.Context, token: str, pin: SecretStr, host: str = "a"):
            effects.append((token, pin.get_secret_value()))
            raise ValueError(f"{token} and {pin.get_secret_value()} were refused")

        return gate

    held = open_gate().run("log_in", {"token": "FAKE-1", "pin": "FAKE-2"}, wait=0.01)
    assert held.request.arguments["token"].startswith("[secret ")
    ledger.approve(held, args=held.request.arguments | {"host": "b"})
    gate = open_gate()
    failed = gate.resume(held.call_id)
    misspelt = gate.run("log_in", {"tokn": "FAKE-3", "pin": "FAKE-2"})
    assert (effects, failed.state, misspelt.state) == ([("FAKE-1", "FAKE-2")], "failed", "blocked")

    shown = [
        repr(held.request),
        failed.message,
        misspelt.message,
        caplog.text,
        json.dumps(ledger.export()),
    ]
    assert "FAKE-" not in "".join(shown)
    assert not [file for file in tmp_path.rglob("*.db*") if b"FAKE-" in file.read_bytes()]


def test_a_different_secret_is_a_different_call(ledger, gate):
    gate.tool(lambda token: token, name="use", secret="token")
    first, second = (gate.run("use", {"token": token}, key="k") for token in ("FAKE-1", "FAKE-2"))
    assert first.request.input_hash != second.request.input_hash
    assert approved_value(ledger, gate, second, args={"token": "FAKE-3"}) == "FAKE-3"
    assert "FAKE" not in json.dumps(gate.receipt(second.call_id))


def test_a_refused_edit_does_not_convert_the_original_twice(ledger, gate):
    @gate.tool(guards=[lambda call: call.args["cents"] > 0])
    def pay(cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]):
        return cents

    held = gate.run("pay", {"cents": 5})
    ledger.approve(held, args={"cents": -1})
    assert approved_value(ledger, gate, gate.resume(held.call_id)) == 500
