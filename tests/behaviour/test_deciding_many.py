import sayso
from sayso._core.model.commands import Approve, Deny, SendBack

TWO_FOR_MUCH = '[[rule]]\ntool = "transfer"\nwhen = "args.amount > 100"\neffect = "ask"\nquorum = 2'


def test_each_listed_request_gets_its_own_result(ledger, gate, define, effects):
    define(gate)
    ledger.set_policy(TWO_FOR_MUCH)
    held = [gate.run("transfer", {"amount": n, "to": f"p{n}"}) for n in (1, 2, 3, 4, 5, 500, 7)]
    ids = [each.request.id for each in held]
    ledger.deny(ids[3], by="ben")
    votes = [
        Approve(by="ana", arguments={"amount": 9}),
        Deny(by="ana"),
        SendBack(by="ana", reason="less"),
        Approve(by="ana"),
        Approve(by="ana", arguments={"amount": "many"}),
        Approve(by="ana"),
    ]
    listed = list(zip(ids, votes, strict=False))
    with ledger.connect("ana") as connection:
        edited, denied, sent_back, late, invalid, counted = connection.requests.decide_many(listed)
        again = connection.requests.decide_many(listed)
    outcomes = [each.outcome for each in (edited, denied, sent_back, counted)]
    assert outcomes == ["approved", "denied", "sent back", "pending"]
    assert (type(late), late.by, type(invalid)) == (sayso.Conflict, "ben", sayso.InvalidInput)
    assert all(isinstance(each, sayso.Error) for each in again)
    assert [each.id for each in ledger.pending()] == ids[4:]
    for each in held:
        gate.resume(each.call_id)
    assert effects == [(9, "p1")]
