import functools
import socket
import subprocess
import sys
from collections.abc import Iterable
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, PlainSerializer

import sayso


class Hidden(BaseModel):
    admin: bool = Field(exclude=True)


def plain(amount: int): ...
def many(*amounts): ...
def lazy(amounts: Iterable[int]): ...
def hidden(request: Hidden): ...
def opaque(connection: socket.socket): ...
def method(self, amount): ...
def wrong_context(ctx: sayso.AsyncContext): ...
def unresolved(amount: "Money"): ...  # noqa: F821
def generator():
    yield


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (plain, {"aks": True}, "Did you mean 'ask'"),
        (plain, {"ask": 1}, "ask must be"),
        (plain, {"ask": "arg.amount > 1"}, "Did you mean 'args'"),
        (plain, {"secret": ["amont"]}, "Did you mean 'amount'"),
        (plain, {"summary": "{amont}"}, "Did you mean 'amount'"),
        (plain, {"summary": "{amount"}, "plain brace"),
        (plain, {"guards": plain}, "must be a list"),
        (plain, {"guards": ["no"]}, "must be a function"),
        (plain, {"expires": -1}, "length of time"),
        (plain, {"idempotent": "no"}, "True or False"),
        ("plain", {}, "name='plain'"),
        (many, {}, "Use a list"),
        (lazy, {}, "Use list"),
        (hidden, {}, "would not see"),
        (opaque, {}, "can't be JSON"),
        (method, {}, "once it has its object"),
        (wrong_context, {}, "sayso.Context"),
        (unresolved, {}, "top level"),
        (generator, {}, "generator"),
        (functools.wraps(generator)(lambda: generator()), {}, "generator"),
    ],
)
def test_a_mistake_is_caught_at_definition(gate, function, options, message):
    with pytest.raises(sayso.InvalidInput, match=message):
        gate.tool(function, **options)


def test_two_tools_cannot_share_a_name_by_accident(gate):
    class Files:
        def delete(self): ...

    first, second = Files(), Files()
    gate.tool(first.delete)
    with pytest.raises(sayso.InvalidInput, match="another tool called 'delete'"):
        gate.tool(second.delete)


def test_any_parameter_name_will_do(gate):
    @gate.tool(ask=False)
    def odd(_private: int, model_config: str, schema: "list[int]", n: int = Field(3, gt=0)):
        return _private, model_config, schema, n

    assert odd(1, "a", [2]) == (1, "a", [2], 3)
    with pytest.raises(sayso.Blocked, match="n: Input should be greater than 0"):
        odd(1, "a", [2], n=0)


def test_a_guard_without_source_has_the_same_version_in_every_process():
    code = "import sayso; print(sayso.Guard(lambda c: [x in {'a', 'b', 'c'} for x in c]).version)"
    run = lambda code: subprocess.check_output([sys.executable, "-c", code])  # noqa: E731
    assert run(code) == run(code) != run(code.replace("'c'", "'d'"))


def test_the_public_names_resolve_and_import_loads_nothing_heavy():
    assert all(getattr(sayso, name) for name in sayso.__all__)
    errors = [each for name in sayso.__all__ if issubclass(each := getattr(sayso, name), Exception)]
    assert all(issubclass(error, sayso.Error) for error in errors)
    code = "import sys; from sayso import Gate; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {
        "pydantic",
        "asyncio",
        "cryptography",
        "nacl",
        "cel_expr_python",
        "fastapi",
        "httpx2",
        "psycopg",
    }
    assert not heavy & set(loaded)


def test_a_serializer_cannot_hide_what_would_run(gate):
    @gate.tool
    def pay(amount: Annotated[float, PlainSerializer(round)]): ...

    assert "would not see what runs" in gate.run("pay", {"amount": 1.49}).message
    assert gate.run("pay", {"amount": 2}).state == "pending"


def test_an_infinite_default_only_matters_when_it_is_used(gate):
    @gate.tool(ask=False)
    def wait(limit: float = float("inf")):
        return limit

    assert (wait(2), gate.run("wait").state) == (2, "blocked")


@pytest.mark.parametrize(
    "url", ["postgresql://me:FAKE-1@db/x", "postgresql://db/x?password=FAKE-1"]
)
def test_the_hint_on_how_to_answer_keeps_the_ledger_s_password_out(gate, transfer, url):
    from sayso._gate.running.waiting import how_to_answer

    hint = how_to_answer(gate.run("transfer", {"amount": 5000}).request, url)
    assert ("PASSWORD" in hint, "FAKE-1" in hint) == (True, False)
