import contextlib

import pytest
from pydantic import BaseModel, field_validator

import sayso
from tests.support import eventually, in_background


@pytest.fixture(params=["in place", "resumable"])
def start(request, ledger):
    """Run a tool that asks, in either manner. A resumable one is entered by a fresh gate."""
    resumable = request.param == "resumable"

    def start(function, arguments=None, **options):
        gate = ledger.gate()
        gate.tool(function, name="tool", ask=False, resumable=resumable, **options)
        return in_background(gate.run, "tool", arguments, wait=None if resumable else 0)

    return start


def question(ledger, message):
    return eventually(lambda: [r for r in ledger.pending() if r.message == message])[0]


def test_the_answer_has_the_payload_s_shape_not_the_arguments(ledger, start):
    def time_off(days: int, ctx: sayso.Context):
        decision = ctx.request_approval(
            "How many?", metadata={"left": 9}, payload={"approved_days": 0}
        )
        return days, decision.payload, decision.by

    running = start(time_off, {"days": 5})
    asked = question(ledger, "How many?")
    assert (asked.arguments, asked.payload) == ({"days": 5}, {"approved_days": 0})
    assert (asked.metadata, asked.editable) == ({"left": 9}, False)
    for wrong in ({"days": 5}, {}, None, {"approved_days": "3"}, 3):
        with pytest.raises(sayso.InvalidInput, match="shape"):
            ledger.approve(asked, payload=wrong)
    with pytest.raises(sayso.InvalidInput, match="can't be edited"):
        ledger.approve(asked, args={"days": 1})
    ledger.approve(asked, by="ben", payload={"approved_days": 3})
    assert running.result(30).value == (5, {"approved_days": 3}, "ben")


def test_falsy_payloads_are_payloads(ledger, start):
    pairs = [(0, 7), (False, True), ("", "x"), ({}, {}), ([], [1])]

    def ask_all(ctx: sayso.Context):
        return [
            ctx.request_approval(f"{number} {kind}", payload=default).payload
            for number, (falsy, truthy) in enumerate(pairs)
            for kind, default in (("default", falsy), ("given", truthy))
        ]

    running = start(ask_all)
    for number, (falsy, _) in enumerate(pairs):
        ledger.approve(question(ledger, f"{number} default"))
        ledger.approve(question(ledger, f"{number} given"), payload=falsy)
    assert repr(running.result(30).value) == repr([falsy for falsy, _ in pairs for _ in "12"])


class Rate(BaseModel):
    max_rate: int
    currency: str = "EUR"

    @field_validator("max_rate")
    @classmethod
    def round_sum(cls, value):
        if value % 10:
            raise ValueError("must be a round sum")
        return value


def test_a_model_checks_the_payload_and_a_bad_one_never_reaches_the_tool(ledger, start):
    def book(nights: int, ctx: sayso.Context):
        return ctx.request_approval("Rate?", payload=Rate).payload

    running = start(book, {"nights": 6})
    first = question(ledger, "Rate?")
    assert first.payload == {"currency": "EUR"}
    with pytest.raises(sayso.InvalidInput, match="max_rate"):
        ledger.approve(first)
    ledger.approve(first, payload={"max_rate": 123})
    second = question(ledger, "Rate?")
    assert "must be a round sum" in second.changes[0]
    ledger.approve(second, payload={"max_rate": 120})
    assert running.result(30).value == Rate(max_rate=120)


def test_each_asking_needs_its_own_yes_and_steps_run_once(ledger, start, effects):
    def book(ctx: sayso.Context):
        seat = ctx.once("reserve", lambda: effects.append("reserve") or ("seat", 4))
        for number in range(2):
            ctx.request_approval("Pay?")
            ctx.once(f"pay {number}", lambda: effects.append("pay"))
        return seat

    running = start(book)
    for paid in range(2):
        asked = question(ledger, "Pay?")
        assert effects == ["reserve"] + ["pay"] * paid
        ledger.approve(asked)
    assert (running.result(30).value, effects) == (["seat", 4], ["reserve", "pay", "pay"])


def test_a_denial_stops_the_tool_even_if_it_shrugs(ledger, start, effects):
    def stubborn(ctx: sayso.Context):
        with contextlib.suppress(Exception):
            ctx.request_approval("May I?")
        ctx.once("act", lambda: effects.append("acted"))
        return "done"

    running = start(stubborn)
    ledger.deny(question(ledger, "May I?"), reason="not today")
    outcome = running.result(30)
    assert (outcome.state, effects) == ("denied", [])
    assert (
        outcome.message == "tool started, then stopped: a person denied it. Their reason: not today"
    )


def test_the_call_is_checked_again_before_it_goes_on(ledger, start, effects):
    frozen = []

    def wire(ctx: sayso.Context):
        ctx.request_approval("Send?")
        effects.append("sent")

    running = start(wire, guards=[lambda call: "frozen" if frozen else None])
    asked = question(ledger, "Send?")
    frozen.append(True)
    ledger.approve(asked)
    assert (running.result(30).message, effects) == ("tool started, then stopped: frozen", [])


def test_a_question_never_shows_a_secret(ledger, start):
    def log_in(token: str, ctx: sayso.Context):
        return ctx.request_approval(f"Use {token}?", metadata=[token]).by

    running = start(log_in, {"token": "FAKE-1"}, secret=["token"])
    asked = question(ledger, "Use [secret]?")
    assert asked.metadata == ["[secret]"]
    ledger.approve(asked)
    assert running.result(30).value == "ana"


def test_nobody_else_can_run_a_tool_that_waits_in_place(ledger, effects):
    def wire(ctx: sayso.Context):
        effects.append("entered")
        ctx.request_approval("Send?")

    first, second = ledger.gate(), ledger.gate()
    for gate in (first, second):
        gate.tool(wire, ask=False)
    running = in_background(first.run, "wire")
    asked = question(ledger, "Send?")
    ledger.approve(asked)
    assert second.resume(asked.call_id, wait=30).state == running.result(30).state == "succeeded"
    assert effects == ["entered"]


def test_a_resumable_tool_is_left_and_replays_make_one_request(ledger, effects):
    def book(ctx: sayso.Context):
        ctx.once("reserve", lambda: effects.append("reserve"))
        return ctx.request_approval("Pay?").by

    def replay():
        gate = ledger.gate()
        gate.tool(book, ask=False, resumable=True)
        return gate.run("book", key="k")

    assert "has started and is paused" in replay().message
    replay()
    [asked] = ledger.pending()
    ledger.approve(asked)
    assert (replay().value, effects) == ("ana", ["reserve"])


def test_an_answer_is_replayed_only_to_the_same_question(ledger, gate, effects):
    price = [100]

    @gate.tool(ask=False, resumable=True)
    def buy(ctx: sayso.Context):
        ctx.request_approval("Buy?", metadata=price[0])
        effects.append(price[0])

    held = gate.run("buy")
    ledger.approve(held)
    price[0] = 900
    again = gate.resume(held.call_id)
    assert (again.state, again.request.metadata, effects) == ("pending", 900, [])


def test_a_step_that_was_cut_off_gives_unknown_and_never_repeats(gate, effects):
    def charge():
        effects.append("charged")
        raise KeyboardInterrupt

    @gate.tool(ask=False, resumable=True, idempotent=True)
    def pay(ctx: sayso.Context):
        with contextlib.suppress(Exception):
            ctx.once("charge", charge)

    with pytest.raises(KeyboardInterrupt):
        gate.run("pay", key="k")
    outcome = gate.run("pay", key="k")
    assert (outcome.state, effects) == ("unknown", ["charged"])
    assert "'charge' was cut off" in outcome.message


def test_a_default_payload_cannot_hold_a_secret(ledger, start):
    def log_in(token: str, ctx: sayso.Context):
        ctx.request_approval("Use this?", payload={"token": token})

    outcome = start(log_in, {"token": "FAKE-1"}, secret=["token"]).result(30)
    assert ("can't hold a secret" in outcome.message, ledger.pending()) == (True, [])
