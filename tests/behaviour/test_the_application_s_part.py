"""What an application gives a call: its context, its own approvers, and injected parameters."""

import asyncio
import contextlib
import json
from typing import Annotated

import pytest

import sayso
from sayso._contract.records import Profile
from tests.support.internals import connect

KEY = "sk-" + "A1b2" * 8


def add_person(ledger, name, **profile):
    ledger.person(name)
    with contextlib.closing(connect(getattr(ledger, "database", ledger.url))) as direct:
        direct.people.add(name, Profile(**profile))


def over_the_limit(call):
    if call.args["amount"] > call.context["limit"]:
        return sayso.Ask(approvers=["group:managers"], reason="Over this plan's limit")
    return None


def test_context_reaches_checks_the_card_and_the_tool_and_never_changes(ledger, gate):
    seen = []

    @gate.tool(ask=True, guards=[lambda call: seen.append(call.context)])
    def refund(ctx: sayso.Context, amount: int) -> dict:
        return ctx.context

    with gate.scope(context={"limit": 100}):
        held = gate.run("refund", {"amount": 5}, key="k", context={"ticket": "T1"})
    first = {"limit": 100, "ticket": "T1"}
    assert ledger.pending()[0].background.context == first
    again = gate.run("refund", {"amount": 5}, key="k", context={"limit": 1})
    assert again.request.id == held.request.id
    ledger.approve(held)
    assert gate.run("refund", {"amount": 5}, key="k", context={"limit": 2}).value == first
    assert seen == [first, first]


def test_rules_read_context(ledger, gate, define):
    ledger.set_policy(
        '[[rule]]\ntool = "transfer"\nwhen = "args.amount > context.limit"\neffect = "ask"\n'
        'approvers = "{context.owner}"'
    )
    define(gate, ask=False)
    context = {"limit": 10, "owner": "ben"}
    assert gate.run("transfer", {"amount": 5}, context=context).state == "succeeded"
    held = gate.run("transfer", {"amount": 50}, context=context)
    assert held.request.requirements[0].approvers == ("ben",)
    assert (
        "can't be evaluated"
        in gate.run("transfer", {"amount": 5}, context={"owner": "ben"}).request.reason
    )


@pytest.mark.parametrize("context", [[1], {"a": object()}, {"a": "x" * 70_000}])
def test_a_bad_context_is_refused(gate, transfer, context):
    with pytest.raises(sayso.InvalidInput, match="context"):
        gate.run("transfer", {"amount": 1}, context=context)


def test_context_is_masked_like_arguments(ledger, gate, define):
    define(gate, ask=True, secret="to")
    context = {"note": "for hunter22", "key": KEY}
    held = gate.run("transfer", {"amount": 1, "to": "hunter22"}, context=context)
    assert held.request.background.context == {"note": "for [secret]", "key": KEY}
    ledger.deny(held)
    with ledger.connect() as connection:
        call = connection.calls.get(held.call_id)
        assert KEY not in repr((call, connection.requests.get(held.request.id)))


def test_an_ask_names_approvers_and_adds_to_the_policy(ledger, gate, define, effects):
    ledger.set_policy(
        '[[rule]]\ntool = "transfer"\neffect = "allow"\n'
        '[[rule]]\ntool = "transfer"\nwhen = "args.amount > 500"\neffect = "ask"\n'
        'approvers = "cy"\n'
        '[[rule]]\ntool = "transfer"\nwhen = "args.amount > 9000"\neffect = "deny"'
    )
    add_person(ledger, "ben", groups=("managers",))
    define(gate, ask=over_the_limit)
    with gate.scope(context={"limit": 100}):
        small, held, large, huge = (
            gate.run("transfer", {"amount": n}) for n in (5, 200, 600, 9999)
        )
    assert (small.state, huge.state) == ("succeeded", "blocked")
    assert held.request.reason == "the tool asks: Over this plan's limit"
    with pytest.raises((sayso.Forbidden, sayso.NotFound)):
        ledger.approve(held, by="ana")
    ledger.approve(held, by="ben")
    assert gate.resume(held.call_id).value == "sent 200"
    assert ledger.approve(large, by="ben").state == "pending"
    assert ledger.approve(large, by="cy").state == "approved"


def test_an_ask_is_checked_again_at_the_claim(ledger, gate, define, effects):
    approvers = ["ana"]
    define(gate, ask=lambda call: sayso.Ask(approvers=approvers))
    held = gate.run("transfer", {"amount": 1})
    ledger.approve(held)
    approvers[:] = ["ben"]
    again = gate.resume(held.call_id)
    assert (again.state, effects) == ("pending", [])
    assert again.request.changes == ("it now needs 1 approval from ben",)


@pytest.mark.parametrize(
    ("ask", "why"),
    [
        (over_the_limit, "KeyError"),
        (lambda call: sayso.Ask(approvers=[]), "names nobody"),
        (lambda call: sayso.Ask(approvers=None), "approvers"),
        (lambda call: sayso.Ask(approvers="{context.owner}"), "does not say who"),
    ],
)
def test_an_ask_that_fails_leaves_the_call_to_an_admin(ledger, gate, define, ask, why):
    add_person(ledger, "root", role="admin")
    define(gate, ask=ask)
    held = gate.run("transfer", {"amount": 1})
    assert why in held.request.reason
    with pytest.raises((sayso.Forbidden, sayso.NotFound)):
        ledger.approve(held, by="ana")
    ledger.approve(held, by="root")
    assert gate.resume(held.call_id).value == "sent 1"


def test_an_ask_that_names_nobody_who_exists_says_so(ledger, gate, define):
    define(gate, ask=sayso.Ask(approvers="group:managres"))
    held = gate.run("transfer", {"amount": 1})
    assert "it needs group managres, and Sayso knows no such person" in held.request.reason
    with pytest.raises((sayso.Forbidden, sayso.NotFound)):
        ledger.approve(held)


def injectors(log):
    def generator(call):
        try:
            yield f"db of {call.user}"
        finally:
            log.append("closed")

    async def async_generator(call):
        loop = asyncio.get_running_loop()
        yield f"db of {call.user}"
        log.append("closed" if asyncio.get_running_loop() is loop else "closed on another loop")

    async def coroutine(call):
        return contextlib.contextmanager(generator)(call)

    managers = contextlib.contextmanager(generator), contextlib.asynccontextmanager(async_generator)
    return generator, async_generator, coroutine, *managers


@pytest.mark.parametrize("is_async", [False, True])
def test_an_injected_parameter_is_hidden_filled_where_it_runs_and_closed(ledger, gate, is_async):
    log = []
    for number, injector in enumerate(injectors(log)):

        def refund(amount: int, db: Annotated[object, sayso.Inject(injector)]) -> None:
            log.append(db)

        async def arefund(amount: int, db: Annotated[object, sayso.Inject(injector)]) -> None:
            log.append(db)

        name, other = f"refund{number}", ledger.gate()
        for each in (gate, other):
            each.tool(arefund if is_async else refund, name=name)
        assert gate.run(name, {"amount": 1, "db": "mine"}).state == "blocked"
        held = gate.run(name, {"amount": 1}, user="ann")
        assert "db" not in json.dumps([held.arguments, held.request.input_schema])
        ledger.approve(held)
        assert log == []
        assert other.resume(held.call_id).state == "succeeded"
        assert log == ["db of ann", "closed"]
        log.clear()


def test_an_injector_that_raises_fails_the_call_and_earlier_ones_are_closed(gate, effects):
    def swallowing(call):
        with contextlib.suppress(Exception):
            yield 1
        effects.append("closed")

    @gate.tool(ask=False)
    def refund(
        a: Annotated[int, sayso.Inject(swallowing)],
        db: Annotated[int, sayso.Inject(lambda _: 1 / 0)],
    ):
        effects.append("ran")

    failed = gate.run("refund")
    assert (failed.state, effects) == ("failed", ["closed"])
    assert "did not start, since its db could not be made: ZeroDivisionError" in failed.message


def test_with_no_function_only_a_direct_caller_passes_it(ledger, gate):
    @gate.tool(ask="args.amount > 10")
    def refund(db: Annotated[list, sayso.Inject()], amount: int) -> None:
        db.append(amount)

    db = []
    refund(db, 1)
    refund(amount=2, db=db)
    assert db == [1, 2]
    with pytest.raises(TypeError, match="db"):
        refund(amount=3)
    held = gate.run("refund", {"amount": 50})
    ledger.approve(held)
    with pytest.raises(sayso.InvalidInput, match="only a direct caller"):
        gate.resume(held.call_id)
    assert gate.cancel(held.call_id).state == "cancelled"
