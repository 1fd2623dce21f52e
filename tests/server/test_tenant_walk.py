"""Every route and page, tried by one tenant's admin and agent against another tenant's things.

Routes are found in the app itself, so a new one is walked without being listed here.
"""

import re
from contextlib import closing

import httpx2
import pytest
from fastapi import Request

from sayso._ledger.tables.tenancy import TABLES
from sayso.server._auth.caller import Anyone
from tests.notifications.support import SECRET
from tests.support.endpoints import Endpoint
from tests.support.tenants import Tenants, hold

THEM, MARK = "zzother", "zz"  # every text of the other tenant starts with the mark
API = "/api/v1"
PAGE = "https://app.example.com"

# The value for each parameter of a path. `{call}` and the like are the other tenant's ids.
PARAMETERS = {
    "call_id": "{call}",
    "request_id": "{request}",
    "grant_id": "{grant}",
    "name_or_id": "{token}",
    "chat_id": "{chat}",
    "name": "{name}",
    "worker_id": "{worker}",
    "passkey_id": "{token}",
    "device": "{device}",
    "action": "forget",
    "file": "inbox.js",
    "parked_id": "{parked}",
}
RUN = {"runId": "{run}"}
CALL = {"name": "refund", "key": "k1", "chatId": "t1", "arguments": {"amount": 5}}
DRAFT = {"text": "# no rules"}
# A valid body for each route that needs one. It names the other tenant's things where it can.
BODIES = {
    f"POST {API}/calls": CALL,
    f"POST {API}/calls/find": CALL,
    f"POST {API}/calls/judge": CALL,
    f"POST {API}/calls/{{call_id}}/renew": RUN,
    f"POST {API}/calls/{{call_id}}/ask": RUN | {"question": {"message": "Sure?"}},
    f"POST {API}/calls/{{call_id}}/steps": RUN | {"name": "step"},
    f"POST {API}/calls/{{call_id}}/finish": RUN,
    f"POST {API}/calls/{{call_id}}/collect": {"waiter": "w"},
    f"POST {API}/calls/{{call_id}}/settle": {"ran": True},
    f"POST {API}/requests/{{request_id}}/decision": {"verdict": "approve"},
    f"POST {API}/decisions": {"decisions": [{"requestId": "{request}", "verdict": "approve"}]},
    f"POST {API}/parked": {"chatId": "{chat}"},
    f"POST {API}/parked/take": RUN,
    f"POST {API}/parked/{{parked_id}}/renew": RUN,
    f"POST {API}/parked/{{parked_id}}/finish": RUN,
    f"POST {API}/invitations": {"name": "{name}"},
    f"POST {API}/tokens": {"name": "{name}", "role": "approver"},
    f"POST {API}/grants/offer": {"origin": "{request}"},
    f"POST {API}/grants": {"origin": "{call}", "also": "all"},
    f"POST {API}/pauses/lift": {"tool": "wipe*", "madeBy": "ana"},
    f"POST {API}/policy/explain": DRAFT | {"callId": "{call}"},
    f"POST {API}/policy/test": DRAFT,
    f"POST {API}/policy/replay": DRAFT,
    f"PUT {API}/workers/{{worker_id}}": {"tools": {"refund": "1"}},
    f"PUT {API}/channels/{{name}}": {"type": "webhook", "url": "{hook}", "secret": SECRET},
    "POST /requests/{request_id}/answer": {"verdict": "approve"},
    "POST /requests/{request_id}/draft": {"fields": []},
    "POST /requests/{request_id}/challenge": {"verdict": "approve"},
    f"POST {API}/embed-tokens": {"name": "{name}", "origin": PAGE},
    "POST /embed/queue": {"cards": ["{request}"]},
    "POST /embed/requests/{request_id}/answer": {"verdict": "approve"},
    "POST /embed/requests/{request_id}/draft": {"fields": []},
    "POST /review/tables": {"ids": ["{request}"]},
    "POST /review": {"verdict": "deny", "ids": ["{request}"]},
    "POST /grants/reach": {"origin": "{request}", "expires": 60, "uses": "", "scope": "any"}
    | {"when": "", "arguments": []},
    "POST /policy/try": DRAFT,
    "POST /policy/explain": DRAFT | {"tool": "refund", "args": ""},
    "POST /calls/{call_id}/undo": {"fingerprint": "f"},
}
# More queries to try, besides none at all.
QUERIES = {
    f"GET {API}/calls": ["chatId={chat}", "chatId=t1", "before={call}", "state=unknown"],
    f"GET {API}/requests": ["state=all", "after={request}", "mine=true", "chatId=t1"],
    f"GET {API}/grants": ["ended=true", "before={grant}"],
    f"GET {API}/export": ["format=csv", "format=csv&sheet=changes"],
    f"GET {API}/events": ["cursor=0"],
    "GET /": ["chat=t1", "after={request}"],
    "GET /history": ["q=refund", "q={call}"],
    "GET /queue/ids": ["chat=t1", "after={request}"],
}
# These must refuse every tenant.
OPERATOR_ONLY = {
    *(f"GET {API}/policy", f"GET {API}/policy/suggestions"),
    *("GET /policy", "GET /insights/suggestions"),
}
# These take no token, so they must answer with nothing of any tenant.
PUBLIC = {
    *(f"GET {API}/health", f"GET {API}/ready", f"GET {API}/openapi.json"),
    *("GET /.well-known/jwks.json", "GET /manifest.webmanifest", "GET /worker.js"),
    *("GET /signin", "POST /signin", "GET /join", "POST /join"),
    *("GET /signin/oidc", "GET /signin/oidc/callback", "POST /slack/{name}"),
    "GET /embed/{file}",
}
# These act only on the caller's own account, and need an answer that only a browser can make.
OWN_ACCOUNT = {
    *("POST /account/passkeys", "POST /account/passkeys/challenge"),
    *("DELETE /account/passkeys/{passkey_id}", "POST /notifications/devices"),
}
HOW = """
To guard a route, give it a `caller: Agent | Person | Admin | Anyone` parameter, and read and write
only through `caller.ledger`, never through `state_of(request).ledger`. Give a new table a `tenant`
column, and list it in TABLES in sayso/_ledger/tables/tenancy.py. Then, in this file:
- add a new parameter of a path to PARAMETERS, and make the thing that it names in `populate`
- add a valid body to BODIES, if the route needs one
- add the route to OPERATOR_ONLY if it calls `require_operator`, or to PUBLIC if it takes no token
"""
POLICY = f"""
[[rule]]
name = "zz-rule"
tenant = "{THEM}"
effect = "ask"
approvers = ["ana", "group:zz-group"]
"""


def populate(tenants, tenant, mark, endpoint):
    """Give a tenant one of everything, and return what names each."""
    admin, agent = tenants.client(tenant), tenants.agent(tenant)

    def done(reply):
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def call(label, **fields):
        given = {"arguments": {"note": f"{mark}-{label}"}, "user": f"{mark}-user"}
        return hold(agent, **given | fields)

    def decide(held, verdict):
        body = {"verdict": verdict, "reason": f"{mark}-reason"}
        done(admin.post(f"/requests/{held['request']['id']}/decision", json=body))
        return held

    name = f"{mark}-name"
    done(admin.put(f"/people/{name}", json={"groups": [f"{mark}-group"]}))
    token = done(admin.post("/tokens", json={"name": name, "role": "approver"}))
    hook = {"type": "webhook", "url": f"{endpoint.url}/{mark}", "secret": SECRET, "tools": ["none"]}
    done(admin.put(f"/channels/{name}", json=hook))
    pending = call("pending", chatId=f"{mark}-chat")
    hold(agent, **CALL)
    decide(call("denied"), "deny")
    running = decide(call("running"), "approve")
    done(agent.post(f"/calls/{running['id']}/claim", json={"runId": f"{mark}-run", "lease": 900}))
    done(agent.put(f"/workers/{mark}-worker", json={"tools": {"refund": "1"}, "lease": 900}))
    decide(call("submitted", submitted=True), "approve")
    grant = done(admin.post("/grants", json={"origin": call("granted")["request"]["id"]}))
    done(admin.post("/pauses", json={"tool": "wipe*", "reason": f"{mark}-pause"}))
    parked = []
    for chat in ("stuck", "taken", "ready"):
        saved = {"chatId": f"{mark}-{chat}", "state": f"{mark}-state"}
        parked.append(done(agent.post("/parked", json=saved))["id"])
    done(agent.post("/parked/take", json={"runId": f"{mark}-run", "lease": 900, "limit": 2}))
    done(agent.post(f"/parked/{parked[0]}/finish", json={"runId": f"{mark}-run", "error": "no"}))
    done(agent.post("/parked", json={"chatId": f"{mark}-chat"}))
    with tenants.local(tenant) as ledger, ledger.database.write() as writing:
        writing.change(
            "INSERT INTO devices (tenant, id, person, record) VALUES (?, ?, 'nobody', '{}')",
            (tenant, f"{mark}device"),
        )
    names = {"name": name, "chat": f"{mark}-chat", "worker": f"{mark}-worker", "run": f"{mark}-run"}
    names |= {"device": f"{mark}device", "grant": grant["grant"]["id"], "token": token["id"]}
    names["hook"] = endpoint.url
    ids = [
        {"call": each["id"], "request": each["request"]["id"], "parked": run} | names
        for each, run in zip((pending, running), parked, strict=False)
    ]
    return [*ids, ids[0] | {key: ids[0][key][:10] for key in ("call", "request", "grant", "token")}]


class Walk:
    def __init__(self, served, endpoint):
        served.set_policy(POLICY)
        self.served, self.tenants = served, Tenants(served)
        populate(self.tenants, "acme", "own", endpoint)
        self.theirs = populate(self.tenants, THEM, MARK, endpoint)
        self.client = httpx2.Client(base_url=served.url, timeout=60, verify=False)
        self.database = served.app.state.shared.ledger.database
        self.before = self.their_rows()
        # The mark alone is so short that it would turn up in a signature by chance.
        self.secrets = {THEM, f"{MARK}device", f"{MARK}-rule", f"{MARK}-state"}
        self.secrets.update(re.findall(f"{MARK}-[a-z]{{3,}}", str(self.before)))
        for table in ("calls", "requests", "grants", "tokens", "parked"):
            self.secrets.update(re.findall(r"\b[0-9a-f]{24}\b", str(self.before[table])))

    def close(self):
        self.client.close()
        self.tenants.close()

    def their_rows(self):
        with self.database.read() as reading:
            rows = {
                table: reading.select(f"SELECT {columns} FROM {table} WHERE tenant = ?", (THEM,))
                for table in TABLES
                if (columns := {"changelog": "record", "outbox": None}.get(table, "*"))
            }
            rows["denials"] = reading.select(
                "SELECT * FROM denials WHERE call_id IN (SELECT id FROM calls WHERE tenant = ?)",
                (THEM,),
            )
        return {table: sorted(map(repr, found)) for table, found in rows.items()}

    def routes(self):
        def walk(routes, prefix=""):
            for route in routes:
                if inner := getattr(route, "original_router", None):
                    yield from walk(inner.routes, prefix + route.include_context.prefix)
                for method in (getattr(route, "methods", None) or set()) - {"HEAD"}:
                    yield f"{method} {prefix}{route.path.replace(':path', '')}"

        found = list(walk(self.served.app.routes))
        paths = self.served.app.openapi()["paths"].items()
        assert {f"{m.upper()} {path}" for path, methods in paths for m in methods} <= set(found)
        # Lists come first, as the walker's own change log will quote the paths that it tried.
        return sorted(found, key=lambda route: ("{" in route, not route.startswith("GET")))

    def send(self, route, query, names, token):
        """The status and text of a reply, without the names that the request itself gave."""
        method, path = route.split()
        path = re.sub(r"{(\w+)}", lambda found: PARAMETERS[found[1]], path)
        url = f"{path}?{query}".format(**names)
        body = None if method == "GET" else _filled(BODIES.get(route, {}), names)
        headers = {"Authorization": f"Bearer {token}", "Origin": PAGE} if token else {}
        with self.client.stream(method, url, json=body, headers=headers) as reply:
            if "event-stream" in reply.headers.get("content-type", ""):
                return reply.status_code, self.events(reply) if query else ""
            text = reply.read().decode()
        for name in sorted(names.values(), key=len, reverse=True):
            if name in f"{url} {body}":
                text = text.replace(name, "NAME")
        return reply.status_code, text

    def events(self, reply):
        """The stream up to a new call of the walker's own, which comes after all the others."""
        last, text = hold(self.tenants.agent("acme"), "marker")["id"], ""
        for chunk in reply.iter_text():
            if last in (text := text + chunk):
                break
        return text

    def problems(self, route):
        if unknown := set(re.findall(r"{(\w+)}", route)) - PARAMETERS.keys():
            yield f"its parameter {min(unknown)} is not in PARAMETERS"
            return
        status, _ = self.send(route, "", self.theirs[0], None)
        if route not in PUBLIC and status != 401:
            yield f"it answers {status} without a token"
        statuses = set()
        for name, role in (("ana", "admin"), ("bot", "agent")):
            token = self.tenants.token("acme", name, role)
            if route.startswith("POST /embed/"):
                with self.tenants.local("acme") as ledger:
                    token = ledger.tokens.embed(name, (), PAGE, 900).token
            for query in ("", *QUERIES.get(route, ())):
                takes_names = "{" in f"{route} {query} {list(BODIES.get(route, {}).values())}"
                for names in self.theirs if takes_names else self.theirs[:1]:
                    status, text = self.send(route, query, names, token)
                    statuses.add(status)
                    if leak := next((each for each in self.secrets if each in text), None):
                        yield f"it shows {leak!r} of another tenant to an {role}"
                    if takes_names:
                        missing = {key: _unknown(value) for key, value in names.items()}
                        other = self.send(route, query, missing, token)
                        if other[0] != status or (status >= 400 and other[1] != text):
                            yield f"it tells another tenant's id from an unknown one: {text[:200]}"
            status, _ = self.send(route, f"tenant={THEM}", self.theirs[0], token)
            if route not in PUBLIC and status != 403:
                yield f"it answers {status} to an {role} who names another tenant"
        if (after := self.their_rows()) != self.before:
            yield f"it changes another tenant's {[t for t in after if after[t] != self.before[t]]}"
            self.before = after
        if max(statuses) >= 500:
            yield "it fails with a server error"
        elif route in OPERATOR_ONLY:
            if statuses != {403}:
                yield "it is in OPERATOR_ONLY, but does not refuse a tenant"
        elif route not in PUBLIC | OWN_ACCOUNT and statuses <= {400, 401, 403, 422}:
            yield f"the walk never got past its checks (it answered {sorted(statuses)})"


def _unknown(name):
    """A name of the same form that nothing has."""
    return name[::-1] if re.fullmatch("[0-9a-f]+", name) else name.replace(MARK, "yy")


def _filled(value, names):
    if isinstance(value, dict):
        return {key: _filled(each, names) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, names) for each in value]
    return value.format(**names) if isinstance(value, str) else value


@pytest.fixture
def walk(request, open_ledger, monkeypatch):
    monkeypatch.setenv("SAYSO_TENANT_NETWORKS", "127.0.0.1/32")
    served = open_ledger(getattr(request, "param", "server"))
    with Endpoint() as endpoint, closing(Walk(served, endpoint)) as walk:
        yield walk


@pytest.mark.parametrize("walk", ["server", "server-postgres"], indirect=True)
def test_no_route_shows_or_changes_anything_of_another_tenant(walk):
    routes = walk.routes()
    problems = {f"{route}: {problem}" for route in routes for problem in walk.problems(route)}
    assert not problems, "\n".join(sorted(problems)) + HOW
    assert {*BODIES, *QUERIES, *OPERATOR_ONLY, *PUBLIC, *OWN_ACCOUNT} <= set(routes)


def test_the_walk_catches_routes_that_are_not_guarded(walk):
    app, whole = walk.served.app, walk.served.app.state.shared.ledger

    @app.get("/open")
    def takes_no_token(request: Request):
        return {}

    @app.get("/leaks")
    def leaks(caller: Anyone):
        return [call.arguments for call in whole.calls.list()]

    @app.post("/changes/{call_id}")
    def changes(caller: Anyone, call_id: str):
        whole.calls.cancel(call_id)

    assert {"GET /open", "GET /leaks", "POST /changes/{call_id}"} <= set(walk.routes())
    assert "without a token" in " ".join(walk.problems("GET /open"))
    assert "of another tenant" in " ".join(walk.problems("GET /leaks"))
    found = " ".join(walk.problems("POST /changes/{call_id}"))
    assert "from an unknown one" in found
    assert "changes another tenant's" in found


def test_every_table_with_a_tenant_is_confined(walk):
    with walk.database.read() as reading:
        rows = reading.select(
            "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c"
            " WHERE t.type = 'table' AND c.name = 'tenant'"
        )
    assert {name for (name,) in rows} == set(TABLES), HOW
