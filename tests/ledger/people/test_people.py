"""Managing people, and invitations."""

import json

import pytest

from sayso.cli import main
from tests.support import eventually


@pytest.fixture
def ledger(request, open_ledger):
    return open_ledger(getattr(request, "param", "server"))


@pytest.mark.parametrize("ledger", ["sqlite", "server on postgres"], indirect=True)
def test_the_commands_work_alike_here_and_behind_a_server(ledger, team, monkeypatch, capsys):
    if hasattr(ledger, "token"):
        monkeypatch.setenv("SAYSO_TOKEN", ledger.token("boss", "admin"))

    def people(*words):
        main(["people", *words])
        printed = capsys.readouterr()
        return printed.out + printed.err

    name = "ops/ana?.."
    assert "/join?code=sayso_" in people("invite", name, "--group", "finance", "--slack", "U0ANA")
    people("set", name, "--group", "security", "--leave", "finance", "--email", "ana@example.com")
    assert json.loads(people("groups", "--json")) == {"security": [name]}
    assert "ana@example.com  U0ANA" in people("list")
    assert "already belongs to" in people("add", "ben", "--slack", "U0ANA")
    for twin in (name.upper(), "Ana@example.com"):
        assert "One person counts once" in people("add", twin)
    assert "not a mail address" in people("add", "ben", "--email", "b@example.com\nBcc: x@y.z")
    assert "not a Slack member ID" in people("add", "ben", "--slack", "@ben")
    assert "marks a group" in people("add", "group:finance")
    assert "Did you mean 'security'" in people("set", name, "--leave", "securty")
    assert "removed" in people("remove", name)
    assert "was removed" in people("set", name, "--role", "admin")
    assert json.loads(people("add", name, "--json"))["groups"] == []
    assert [entry.kind for entry in team.logged() if entry.data.get("name") == name] == [
        "person_added",
        "token_created",
        "person_changed",
        "token_revoked",
        "person_removed",
        "person_added",
    ]


def test_an_invitation_survives_a_mail_scanner_and_works_once(team, site):
    team.add(ana="finance")
    replaced, code = (team.people.invite("ana", None).token for _ in range(2))
    scanner, ana = site(), site()
    assert scanner.get(f"/join?code={code}").status_code == 200
    assert scanner.get(f"/signin?code={code}").status_code == 401
    assert not scanner.cookies
    forged = {"Sec-Fetch-Site": "cross-site"}
    assert scanner.post("/join", data={"code": code}, headers=forged).status_code == 403
    assert ana.post("/join", data={"code": code}).headers["location"] == "/account"
    assert ana.get("/api/v1/session").json()["name"] == "ana"
    for spent in (code, replaced):
        assert scanner.post("/join", data={"code": spent}).status_code == 401
    brief = team.people.invite("ana", 0.01).token
    eventually(lambda: "has expired" in scanner.get(f"/join?code={brief}").text)
    assert team.refusals() == [("sign-in", None)] * 4
    assert code not in str(team.logged())


def test_a_lost_role_or_a_removal_takes_effect_at_once(ledger, team, site):
    boss, ana, bot = site("boss", "admin"), site("ana", "admin"), site("ana", "agent")
    assert boss.patch("/api/v1/people/ana", json={"role": "approver"}).status_code == 200
    assert [ana.get(path).status_code for path in ("/", "/admin", "/api/v1/people")] == [
        200,
        403,
        403,
    ]
    assert "lock you out" in boss.delete("/api/v1/people/boss").text
    boss.delete("/api/v1/people/ana")
    assert [each.get("/api/v1/requests").status_code for each in (ana, bot)] == [401, 200]
    assert boss.post("/api/v1/tokens", json={"name": "ana", "role": "approver"}).status_code == 403
    assert team.refusals() == [("credential", "ana"), ("credential", "ana"), ("credential", None)]
    assert team.logged("person_removed")[0].by == "boss"
