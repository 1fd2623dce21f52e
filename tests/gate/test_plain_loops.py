"""A loop of the user's own: the tools' definitions, and direct calls that pause and come back."""

from typing import Annotated

import pytest

import sayso


def test_schemas_describe_only_what_the_model_may_send(gate):
    @gate.tool
    def refund(ctx: sayso.Context, amount: int, db: Annotated[object, sayso.Inject(print)]):
        """Give money back."""

    [mcp] = gate.schemas("mcp")
    schema, named = mcp["inputSchema"], {"name": "refund", "description": "Give money back."}
    assert (list(schema["properties"]), mcp) == (["amount"], named | {"inputSchema": schema})
    assert gate.schemas("anthropic") == [named | {"input_schema": schema}]
    function = named | {"parameters": schema}
    assert gate.schemas("openai") == [{"type": "function", "function": function}]
    assert gate.schemas("openai-responses") == [{"type": "function", **function, "strict": False}]
    schema.clear()
    assert gate.schemas("mcp")[0]["inputSchema"]
    with pytest.raises(sayso.InvalidInput, match="anthropic"):
        gate.schemas("claude")


def test_a_direct_call_with_a_key_pauses_and_comes_back(ledger, gate, define, transfer, effects):
    for tool in (transfer, gate.for_model(transfer)):
        with pytest.raises(sayso.Pending):
            gate.with_key(tool, "call-1")(5000)
    [request] = ledger.pending()
    ledger.approve(request, args={"amount": 2000})
    restarted = ledger.gate()
    again = define(restarted, ask="args.amount > 1000")
    assert restarted.with_key(again, "call-1")(5000) == "sent 2000"
    assert "changed the arguments" in gate.with_key(gate.for_model(transfer), "call-1")(5000)
    assert effects == [(2000, "bob")]
    with pytest.raises(sayso.InvalidInput, match="this gate's"):
        gate.with_key(again, "call-1")
