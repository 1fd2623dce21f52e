"""One person, whatever they are called, and only for as long as they are let in."""

import json

import pytest

import sayso
from sayso._core.errors import PolicyError
from sayso._ledger.tables import eligibility
from sayso.cli import main
from sayso.server._auth import caller
from tests.support import eventually
from tests.support.internals import Profile, parse_policy
from tests.support.teams import rule

ANA = Profile(groups=("finance",), email="ana@example.com", slack_id="U0ANA")
SPELLINGS = ("Ana", "ana ", "ANA@example.com", "U0ANA")
behind_a_server = pytest.mark.parametrize("ledger", ["server"], indirect=True)


@pytest.fixture
def ledger(request, open_ledger):
    return open_ledger(getattr(request, "param", "sqlite"))


@pytest.mark.parametrize("ledger", ["sqlite", "postgres"], indirect=True)
def test_another_spelling_is_no_second_vote(ledger, team, hold):
    ledger.set_policy(rule("quorum = 3"))
    team.people.add("ana", ANA)
    held = hold()
    for by in ("ana", "stranger"):
        ledger.approve(held, by)
    for by in (*SPELLINGS, "Stranger"):
        with pytest.raises(sayso.Conflict, match="already approved"):
            ledger.approve(held, by)
    assert ledger.approve(held, "ben").state == "approved"


def test_another_spelling_has_a_persons_limits_and_none_of_their_rights(ledger, team, gate, hold):
    team.people.add("ana", ANA)
    approved = hold("before")
    ledger.approve(approved, "ana@example.com")
    ledger.set_policy(rule("when = \"args.to == 'own'\"", "self_approve = false"))
    own, plain = hold("own", user="ana"), hold()
    ledger.set_policy(rule("when = \"args.to == 'bank'\"", 'approvers = "group:finance"'))
    restricted = hold("bank")

    def is_refused(held, why):
        for by in SPELLINGS:
            with pytest.raises(sayso.Forbidden, match=why):
                ledger.approve(held, by)

    is_refused(own, "the agent acts for them")
    is_refused(restricted, "from group finance")
    team.people.remove("ana")
    is_refused(plain, "was removed")
    assert gate.resume(approved.call_id).state == "pending"


def test_changing_an_address_does_not_lift_the_bar(ledger, team, hold):
    ledger.set_policy(rule("self_approve = false"))
    team.people.add("ana", ANA)
    held = [hold(user=user) for user in ("ana@example.com", "U0ANA")]
    team.people.change("ana", Profile(email="other@example.com", slack_id=None))
    for each in held:
        with pytest.raises(sayso.Forbidden, match="the agent acts for them"):
            ledger.approve(each, "ana")


def test_the_barred_and_the_removed_cannot_say_whether_a_call_ran(ledger, team, gate):
    @gate.tool
    def transfer():
        raise sayso.OutcomeUnknown("the bank hung up")

    ledger.set_policy(rule("self_approve = false"))
    team.add(cy="")
    team.people.remove("cy")
    held = gate.run("transfer", {}, user="ana")
    ledger.approve(held, "ben")
    assert gate.resume(held.call_id).state == "unknown"
    for by in ("ana", "cy"):
        with pytest.raises(sayso.Forbidden, match="may not settle"):
            ledger.settle(held, by, ran=False)
    ledger.settle(held, "ben", ran=True)
    assert team.refusals() == [("settlement", "ana"), ("settlement", "cy")]


def test_a_token_makes_no_lookalike_of_a_person(team):
    team.add(ana="")
    for name in ("ana ", "a\u200bna", "ANA"):
        with pytest.raises((sayso.InvalidInput, sayso.Conflict)):
            team.opened.tokens.create(name, "approver", None, "token")


def test_a_rule_that_counts_someone_twice_or_misnames_them_is_reported(team):
    with pytest.raises(PolicyError, match="can't be met by 1"):
        parse_policy(rule('approvers = ["ana", "Ana"]', "quorum = 2"), "policy.toml")
    team.people.add("ana", ANA)
    policy = parse_policy(rule('approvers = "ana@example.com"') + rule("quorum = 2"), "policy.toml")
    with team.store.read() as reading:
        misnamed, *short = eligibility.shortfalls(reading, policy)
    assert 'Write "ana"' in misnamed
    assert ["1 person too few" in each for each in short] == [True, True]


@pytest.mark.parametrize("ledger", ["sqlite", "server"], indirect=True)
def test_list_mine(ledger, team, hold, monkeypatch, capsys):
    ledger.set_policy(
        rule("when = \"args.to == 'theirs'\"", 'approvers = "ben"')
        + rule("when = \"args.to != 'theirs'\"", 'approvers = "group:finance"', "quorum = 2")
    )
    team.add(ana="finance", ben="finance")
    hold("theirs"), hold("mine"), ledger.approve(hold("signed"), "ana")
    who = ["--by", "ana"]
    if hasattr(ledger, "token"):
        monkeypatch.setenv("SAYSO_TOKEN", ledger.token("ana", "admin"))
        assert main(["list", "--mine", "--by", "ben"]) != 0
        who = []
    capsys.readouterr()
    main(["list", "--mine", "--json", *who])
    assert [each["arguments"]["to"] for each in json.loads(capsys.readouterr().out)] == ["mine"]


@behind_a_server
def test_a_request_held_open_does_not_outlive_its_token(ledger, team, hold, site, monkeypatch):
    held, ana, admitted = hold(), site("ana"), []
    admit = caller._admitted
    monkeypatch.setattr("sayso.server._auth.body.PROMPT_BODY", 0)
    monkeypatch.setattr(caller, "_admitted", lambda *given: admitted.append(1) or admit(*given))

    def slowly():
        yield b'{"verdict": '
        eventually(lambda: admitted)
        team.opened.tokens.revoke("ana")
        yield b'"approve"}'

    reply = ana.post(f"/api/v1/requests/{held.request.id}/decision", content=slowly())
    assert reply.status_code == 401
    assert [each.id for each in ledger.person("ben").pending()] == [held.request.id]


@behind_a_server
def test_an_outsiders_refusal_says_nothing_of_the_request(ledger, team, hold, site):
    ledger.set_policy(rule('approvers = "group:mergers"', "self_approve = false"))
    path = f"/api/v1/requests/{hold(user='uma').request.id}/decision"
    reply = site("ben").post(path, json={"verdict": "deny"})
    assert (reply.status_code, "mergers" in reply.text, "uma" in reply.text) == (403, False, False)
    assert team.refusals() == [("decision", "ben")]


@behind_a_server
def test_a_sign_in_link_that_is_sent_survives_a_mail_scanner(ledger, site, monkeypatch, capsys):
    monkeypatch.setenv("SAYSO_TOKEN", ledger.token("boss", "admin"))
    main(["token", "link", "ana"])
    link, scanner, ana = capsys.readouterr().out.strip(), site(), site()
    assert (scanner.get(link).status_code, bool(scanner.cookies)) == (200, False)
    code = {"code": link.partition("=")[2]}
    assert ana.post("/join", data=code).headers["location"] == "/"
    assert ana.get("/api/v1/session").json()["name"] == "ana"
    assert scanner.post("/join", data=code).status_code == 401


@behind_a_server
def test_a_host_with_a_bad_port_is_refused(site):
    for host in ("localhost:99999", "localhost:x"):
        assert site("ana").get("/account", headers={"Host": host}).status_code == 400


def test_devices_go_with_a_revoked_token_or_a_removal(team):
    team.add(ana="", ben="", cy="")
    with team.store.write() as writing:
        for name in ("ana", "ben", "cy"):
            writing.change("INSERT INTO devices VALUES (?, ?, '{}', '')", (name, name))
    team.opened.tokens.create("ana", "approver", None, "token")
    team.opened.tokens.revoke("ana")
    team.people.remove("ben")
    with team.store.read() as reading:
        assert reading.select("SELECT person FROM devices") == [("cy",)]
