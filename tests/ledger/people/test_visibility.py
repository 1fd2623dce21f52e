"""People see only what concerns them."""

import json

import pytest

from tests.support.internals import Profile
from tests.support.teams import rule

FINANCE = rule("when = \"args.to == 'zurich'\"", 'approvers = "group:finance"')


@pytest.fixture(params=["server", "server on postgres"])
def ledger(request, open_ledger):
    return open_ledger(request.param)


def pending(client, **query):
    return [each["arguments"]["to"] for each in client.get("/api/v1/requests", params=query).json()]


def requests_in(lines):
    lines = iter(lines)
    return (json.loads(next(lines)[6:]) for line in lines if line == "event: request")


def test_no_route_shows_an_outsider_anything(ledger, team, hold, site):
    ledger.set_policy(FINANCE)
    team.add(ana="finance", ben="sales")
    ana, ben = site("ana"), site("ben")
    waiting, approved = hold("zurich", chat="merger"), hold("zurich", chat="shared")
    ledger.approve(approved, "ana")
    hold("zurich", chat="shared")
    hold("bob", chat="shared")
    ids = {"call_id": waiting.call_id, "request_id": waiting.request.id, "chat_id": "merger"}

    # Every page and route that there is, so that one added later is covered too.
    paths = [path for path in routes_of(ledger.app) if not path.endswith("/events")]
    assert {"/history", "/api/v1/calls/{call_id}/receipt", "/api/v1/export"} <= set(paths)
    urls = [path.format_map(Ids(ids)) for path in paths]
    urls += ["/history?q=transfer", "/?chat=merger", "/?mine=1"]
    urls += ["/api/v1/requests?state=all", f"/api/v1/requests/{ids['request_id'][:6]}"]
    for url in urls:
        reply = ben.get(url)
        assert reply.status_code < 500, url
        assert "zurich" not in reply.text, url
        assert "merger" in url or "merger" not in reply.text, url
    for person, sees in ((ana, True), (ben, False)):
        tables = person.post("/review/tables", json={"ids": [ids["request_id"]]})
        assert (tables.status_code, "zurich" in tables.text) == (200, sees)
    assert sum("zurich" in ana.get(url).text for url in urls) > 12

    counts = {chat["id"]: chat["pendingApprovalCount"] for chat in ben.get("/api/v1/chats").json()}
    assert counts == {"shared": 1}
    assert ana.get("/api/v1/chats/shared").json()["pendingApprovalCount"] == 2
    assert 'data-pending="1"' in ben.get("/").text
    assert pending(ben, limit=1) == ["bob"]
    for path, body in [
        ("/api/v1/calls/{call_id}/cancel", {}),
        ("/api/v1/calls/{call_id}/settle", {"ran": True}),
        ("/api/v1/chats/shared/reject/{request_id}", {}),
        ("/requests/{request_id}/answer", {"verdict": "deny"}),
        ("/requests/{request_id}/challenge", {"verdict": "approve"}),
    ]:
        assert ben.post(path.format_map(ids), json=body).status_code == 404
    assert pending(site("root", "admin")) == ["zurich", "zurich", "bob"]


class Ids(dict):
    def __missing__(self, key):
        return "0"


def routes_of(app):
    from fastapi.routing import iter_route_contexts

    routes = iter_route_contexts(app.routes)
    return [route.path_format for route in routes if "GET" in (route.methods or ())]


def test_waiting_for_me_is_what_my_yes_would_bring_closer(ledger, team, hold, site):
    ledger.set_policy(rule("quorum = { finance = 1, security = 1 }", "self_approve = false"))
    team.add(ana="finance", ben="finance", cy="security")
    ledger.approve(hold("bob"), "ana")
    hold("zoe", user="cy")
    hold("yan", user="dan")
    mine = {name: pending(site(name), mine=True) for name in ("ana", "ben", "cy", "dan")}
    assert mine == {"ana": ["zoe", "yan"], "ben": ["zoe", "yan"], "cy": ["bob", "yan"], "dan": []}
    assert pending(site("ana"), mine=True, limit=1) == ["zoe"]
    assert pending(site("dan")) == ["yan"]
    assert pending(site("root", "admin"), mine=True) == []


def test_a_stream_follows_groups_and_escalation_as_they_change(ledger, team, hold, site):
    team.add(ana="finance", ben="finance")
    ben = site("ben")
    ledger.set_policy(FINANCE + 'escalate = { after = "1h", to = "ben" }')
    with ben.stream("GET", "/api/v1/events") as stream:
        heard = requests_in(stream.iter_lines())
        first = hold("zurich")
        assert next(heard)["id"] == first.request.id
        team.people.change("ben", Profile(leave=("finance",)))
        ledger.deny(first, "ana")
        hold("zurich")
        hold("bob")
        assert next(heard)["arguments"]["to"] == "bob"
        ledger.set_policy(FINANCE + 'escalate = { after = 1, to = "ben" }')
        escalated = hold("zurich")
        assert next(heard)["id"] == escalated.request.id
    assert pending(ben, state="all") == ["bob", "zurich"]
