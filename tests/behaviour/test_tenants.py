"""Calls, keys, people, grants, budgets, denials, pauses and exports belong to one tenant."""

import asyncio
import json

import pytest

import sayso
from sayso._receipts.jws import CHECKPOINT
from tests.support.internals import Period, Profile, TrustedKeys, verify_export

TENANTS = ("acme", "globex")


@pytest.fixture
def run(gate, transfer):
    def run(tenant, amount=5000, **options):
        return gate.run("transfer", {"amount": amount}, tenant=tenant, **options)

    return run


@pytest.fixture
def operator(ledger):
    with ledger.connect() as connection:
        yield connection


@pytest.fixture
def member(ledger, operator):
    """A gate as one of a tenant's people, and the scope in which to use it."""

    def member(tenant, name="ana", *groups):
        people = operator.within(tenant)
        people.people.add(name, Profile(groups=groups))
        token = people.tokens.create(name, "approver", None, "token").token
        return ledger._open(token=token)

    return member


def approve(person, outcome, by="ana"):
    with person.scope(tenant=outcome.request.tenant):
        return person.approve(outcome.request.id, by=by)


def test_the_same_key_and_chat_are_two_calls_in_two_tenants(gate, run, member, effects):
    acme, globex, other_case, none = (
        run(tenant, key="k", chat="t1") for tenant in (*TENANTS, "Acme", None)
    )
    assert len({each.call_id for each in (acme, globex, other_case, none)}) == 4
    assert run("acme", key="k", chat="t1").call_id == acme.call_id
    approve(member("acme"), acme)
    assert gate.ready("t1", tenant="acme")
    assert not gate.ready("t1", tenant="globex")
    with gate.scope(tenant="globex"):
        assert [each.id for each in gate.pending()] == [globex.request.id]
        assert [each.id for each in asyncio.run(gate.apending())] == [globex.request.id]
        for act in (gate.resume, gate.cancel, gate.receipt):
            with pytest.raises(sayso.NotFound):
                act(acme.call_id)
    assert effects == []
    assert gate.resume(acme.call_id).value == "sent 5000"
    assert gate.receipt(acme.call_id)["tenant"] == "acme"


def test_a_scope_sees_only_its_own_user_s_chat(gate, run):
    ann, _ = run("acme", user="ann", chat="t1"), run("acme", user="bo", chat="t1")
    with gate.scope(tenant="acme", user="ann", chat="t1"):
        assert [each.id for each in gate.pending()] == [ann.request.id]
    with gate.scope(user="ann"):
        assert gate.ready("t1")


@pytest.mark.parametrize("name", ["", " acme", "acme\u200b", "a/b", "*", 7, "a" * 101])
def test_a_bad_name_is_refused(run, name):
    with pytest.raises(sayso.InvalidInput, match="tenant"):
        run(name)


def test_guards_and_the_tool_are_told_the_tenant(gate):
    seen = []

    @gate.tool(ask=lambda call: seen.append(call.tenant) or False)
    def look(ctx: sayso.Context) -> str:
        return ctx.tenant

    with gate.scope(tenant="acme"):
        assert look() == "acme"
    assert set(seen) == {"acme"}


def test_a_group_is_one_tenant_s(ledger, gate, run, member, operator):
    ledger.set_policy('[[rule]]\ntool = "*"\neffect = "ask"\napprovers = "group:managers"')
    manager, namesake = member("acme", "ana", "managers"), member("globex")
    acme, globex = map(run, TENANTS)
    with pytest.raises(sayso.Forbidden):
        approve(namesake, globex)
    approve(manager, acme)
    operator.within("globex").people.remove("ana")
    assert gate.resume(acme.call_id).state == "succeeded"
    approve(manager, later := run("acme"))
    operator.within("acme").people.remove("ana")
    assert gate.resume(later.call_id).state == "pending"


def test_a_rule_for_one_tenant_says_nothing_to_another(ledger, run):
    ledger.set_policy('[[rule]]\nname = "acme pays late"\ntenant = "acme"\neffect = "deny"')
    assert run("acme", 5).state == "blocked"
    assert [run(tenant, 5).state for tenant in ("Acme", "acmee", None)] == ["succeeded"] * 3


@pytest.mark.parametrize("per", ["", ', per = "tenant"'])
def test_each_tenant_has_its_own_budget(ledger, run, per):
    ledger.set_policy(
        f'[[rule]]\nname = "cap"\neffect = "ask"\nbudget = {{ over = 1, window = "1h"{per} }}'
    )
    states = [run(tenant, 5).state for tenant in ("acme", "acme", "globex")]
    assert states == ["succeeded", "pending", "succeeded"]


def test_grants_and_denials_stay_in_their_tenant(gate, run, member):
    ana = member("acme")
    with ana.scope(tenant="acme"):
        waiting = run("globex")
        ana.grant(run("acme").request.id, by="ana", scope="any", pending=True)
        assert [run(tenant).state for tenant in TENANTS] == ["succeeded", "pending"]
        for _ in range(3):
            ana.deny(run("acme", 7000).request.id, by="ana")
    assert run("acme", 7000).state == "blocked"
    assert run("globex", 7000).request.earlier == ()
    assert waiting.request in gate.pending(tenant="globex")


def test_a_tenant_pauses_itself_and_the_operator_pauses_all(run, member, operator):
    ana = member("acme")
    ana.pause(tenant="acme", by="ana")
    assert [run(tenant, 5).state for tenant in (*TENANTS, None)] == [
        *("approved", "succeeded", "succeeded")
    ]
    assert operator.within("globex").pauses.list() == []
    operator.pauses.begin(None, None, None, None)
    ana.unpause(tenant="acme", by="ana")
    with pytest.raises(sayso.Forbidden, match="operator"):
        ana.unpause(tenant="acme", by="ana")
    assert [run(tenant, 5).state for tenant in TENANTS] == ["approved"] * 2


def test_one_tenant_s_export_verifies_alone(ledger, gate, run, member, operator):
    calls = {tenant: run(tenant) for tenant in TENANTS}
    for tenant, outcome in calls.items():
        approve(member(tenant), outcome)
        gate.resume(outcome.call_id)
    lines = [json.loads(line) for line in operator.within("acme").audit.export(Period())]
    keys = TrustedKeys(ledger.keys())
    findings = verify_export(lines, keys)
    assert (findings.ok, findings.receipts, findings.changes) == (True, 1, 2)
    signed = [keys.signed_bytes(e["jws"], CHECKPOINT) for e in _of(lines, "checkpoint")]
    assert "globex" not in str(lines + signed)
    assert calls["globex"].call_id not in str(lines + signed)
    [theirs] = [each for each in _of(ledger.export(), "receipt") if each["tenant"] == "globex"]
    assert not verify_export([theirs if e["type"] == "receipt" else e for e in lines], keys).ok
    assert ledger.verify().ok


def _of(lines, kind):
    return [line for line in lines if line["type"] == kind]


def test_the_operator_erases_one_tenant(ledger, gate, run, cli):
    acme, globex = (run(tenant, 5) for tenant in TENANTS)
    url = getattr(ledger, "database", ledger.url)
    assert cli("erase", "--url", url, "--tenant", "acme", "--before", "0s", "--json")["calls"] == 1
    assert gate.receipt(acme.call_id)["arguments"] is None
    assert gate.receipt(globex.call_id)["arguments"]["amount"] == 5
    assert ledger.verify().ok


def test_insights_count_one_tenant_s_calls(ledger, run, cli):
    for tenant in (*TENANTS, "globex"):
        run(tenant)
    url = getattr(ledger, "database", ledger.url)
    assert cli("insights", "--url", url, "--tenant", "acme", "--json")["calls"] == 1
