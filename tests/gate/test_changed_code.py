"""An approval is for the function that it was given to."""

import functools
import runpy

import pytest

import sayso
from tests.support import eventually, in_background

BODY = """
def refund(amount: int) -> int:
    return amount * 2
"""


@pytest.fixture
def deploy(ledger, tmp_path):
    """A new process's gate, whose tool has this source."""

    def deploy(source, **options):
        (tmp_path / "shop.py").write_text(source)
        gate = ledger.gate()
        gate.tool(runpy.run_path(str(tmp_path / "shop.py"))["refund"], name="refund", **options)
        return gate

    return deploy


def approved(ledger, gate):
    held = gate.run("refund", {"amount": 5})
    ledger.approve(held)
    return held.call_id


def decorated(factor):
    return f"""
import functools
def scaled(function):
    @functools.wraps(function)
    def wrapper(amount):
        return function(amount * {factor})
    return wrapper
@scaled{BODY}"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (BODY, BODY.replace("2", "200")),
        ("refund = lambda amount: amount * 2", "refund = lambda amount: amount * 200"),
        (decorated(1), decorated(100)),
        (f"exec({BODY!r})", f"exec({BODY.replace('2', '200')!r})"),
    ],
    ids=["function", "lambda", "decorator", "no source"],
)
def test_a_changed_body_asks_again(ledger, deploy, old, new):
    call_id = approved(ledger, deploy(old))
    gate = deploy(new)
    again = gate.resume(call_id)
    assert (again.state, again.request.changes) == ("pending", ("the tool's code changed",))
    ledger.approve(again)
    assert gate.resume(call_id).value == 1000


def test_comments_and_formatting_are_no_change(ledger, deploy):
    call_id = approved(ledger, deploy(BODY))
    tidied = BODY.replace("return amount * 2", '"Refund."\n    return (  # twice\n amount*2)')
    assert deploy("# moved down\n" + tidied).resume(call_id).value == 10


def test_a_declared_version_stands_for_the_code(ledger, deploy):
    call_id = approved(ledger, deploy(BODY, version=1))
    assert deploy(BODY.replace("2", "200"), version=1).resume(call_id).value == 1000


def test_a_grant_ends_when_the_body_changes(deploy):
    gate = deploy(BODY)
    gate.grant(gate.run("refund", {"amount": 5}).request.id, by="ana")
    assert gate.run("refund", {"amount": 5}).value == 10
    assert deploy(BODY.replace("2", "200")).run("refund", {"amount": 5}).state == "pending"


def closure(customer):
    def refund(amount: int) -> str:
        return customer

    return refund


def partial(customer):
    return functools.partial(lambda whose, amount: whose, customer)


@pytest.mark.parametrize(
    ("make", "name"), [(closure, None), (closure, "refund"), (partial, "refund")]
)
def test_a_name_is_not_taken_over_by_another_customers_function(ledger, gate, make, name):
    gate.tool(make("acme"), name=name)
    call_id = approved(ledger, gate)
    with pytest.raises(sayso.InvalidInput, match="another tool called 'refund'"):
        gate.tool(make("globex"), name=name)
    assert gate.resume(call_id).value == "acme"


def test_a_direct_call_can_give_the_text_for_the_model(ledger, gate, transfer):
    tool = gate.for_model(transfer)
    text = in_background(tool, 9000)
    ledger.approve(eventually(ledger.pending)[0], args={"amount": 100})
    assert "amount=100 (instead of 9000)" in text.result(30)
    assert text.result().endswith("sent 100")

    text = in_background(tool, amount=9000)
    ledger.deny(eventually(ledger.pending)[0], reason="Too much.")
    assert text.result(30) == "transfer did not run: a person denied it. Their reason: Too much."
