"""A chat client gets no argument that is marked secret."""

import json

import pytest

from sayso.protocols import propose, resume
from tests.protocols.support import ANA, call, outputs, response, user

KEY = "FAKE-key-1"


@pytest.fixture(autouse=True)
def transfer(gate, define):
    return define(gate, ask="args.amount > 1000", secret="to")


@pytest.mark.parametrize("client", [6, 7, "ag-ui"])
def test_the_function_gets_the_secret_and_the_client_does_not(js, serve, model, effects, client):
    model.replies = [[call("transfer", amount=5000, to=KEY)]]
    if client == "ag-ui":
        js("openAgent", url=f"{serve(model)}/ag-ui")
        asked = js("run", add=[user()])
        yes = {"status": "resolved", "payload": {"approved": True}}
        done = js("run", resume=[yes | {"interruptId": asked["interrupts"][0]["id"]}])
    else:
        js("openChat", major=client, url=f"{serve(model)}/vercel")
        asked = js("send", text="go")
        done = js("answer", id=asked["tools"][0]["approval"]["id"], approved=True)
    assert KEY not in json.dumps([asked, done])
    assert effects == [(5000, KEY)]


@pytest.mark.parametrize(
    "part",
    [
        call("transfer", amount=5, to=KEY),
        call("transfer", amount="many", to=KEY),
        call("transfer", amount=5, too=KEY),
        call("transfre", amount=5, to=KEY),
        call("transfer") | {"input": f'{{"to": "{KEY}", "amo'},
        call("transfer", amount=5, to=KEY) | {"providerOptions": {"a": {"thought": f"Use {KEY}"}}},
    ],
    ids=["allowed", "invalid", "misspelt argument", "misspelt tool", "cut short", "reasoning"],
)
def test_no_kind_of_call_leaves_it_in_the_history(gate, part):
    turn = propose(gate, [user()], [part], **ANA)
    assert (KEY in json.dumps(turn.messages), turn.needs_model) == (False, True)


def test_an_ended_call_is_found_though_its_record_masks_a_credential(gate, ledger):
    @gate.tool
    def connect(password: str, port: int = 22):
        return "connected"

    turn = propose(gate, [user()], [call("connect", password=KEY)], **ANA)
    ledger.approve(turn.pending[0])
    gate.resume(turn.pending[0].call_id)
    assert outputs(resume(gate, turn.messages, **ANA).messages)[0]["value"] == "connected"


def test_an_edit_that_repeats_the_mask_keeps_the_secret(gate, effects):
    turn = propose(gate, [user()], [call("transfer", amount=5000, to=KEY)], **ANA)
    edited = turn.messages[1]["content"][0]["input"] | {"amount": 7}
    resume(gate, [*turn.messages, response(turn.pending[0], editedInput=edited)], **ANA)
    assert effects == [(7, KEY)]


def test_a_mask_that_the_model_copies_is_not_taken_for_the_value(gate, effects):
    first = propose(gate, [user()], [call("transfer", amount=5, to=KEY)], **ANA)
    again = call("transfer", **first.messages[1]["content"][0]["input"])
    turn = propose(gate, first.messages, [again], **ANA)
    assert effects == [(5, KEY)]
    assert "only a mask" in outputs(turn.messages)[-1]["value"]
