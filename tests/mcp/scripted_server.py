"""A server that logs each line it gets, and misbehaves on request."""

import json
import sys
from pathlib import Path

log = Path(sys.argv[1])
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
QUESTION = {"method": "elicitation/create", "params": {"message": "Who?"}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def list_tools(params):
    chosen = log.with_suffix(".cursors")
    first, last = json.loads(chosen.read_text()) if chosen.exists() else ("2", None)
    if "cursor" in params:
        read_only = {"inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}
        tools = [{"name": name, **read_only} for name in ("read", "fail", "die", "slow")]
        return {"tools": [*tools, {"name": "ask"}, {"name": "job"}], "nextCursor": last}
    changes = log.with_suffix(".json")
    write = {"name": "write", "inputSchema": SCHEMA}
    write |= json.loads(changes.read_text()) if changes.exists() else {}
    return {"tools": [write], "nextCursor": first}


def call_tool(id, name, params):
    if name == "die":
        sys.exit(3)
    if name == "fail":
        send(id=id, error={"code": -1, "message": "no such row", "data": 2**70})
    elif name == "ask" and "who" not in params.get("inputResponses", {}):
        asking = {"inputRequests": {"who": QUESTION}, "requestState": "s1"}
        send(id=id, result={"resultType": "input_required", **asking})
    elif name == "job":
        send(id=id, result={"resultType": "task", **job(taskId="j1")})
    elif name != "slow":
        if token := params.get("_meta", {}).get("progressToken"):
            send(method="notifications/progress", params={"progressToken": token, "progress": 0})
        send(id=id, result={"content": [], "got": params.get("arguments")})


def job(**named):
    """A task that needs one answer."""
    if "tasks/update" in log.read_text():
        return named | {"status": "completed", "result": {"content": [], "done": True}}
    return named | {
        "status": "input_required",
        "inputRequests": {"who": QUESTION},
        "pollIntervalMs": 1,
    }


print("Welcome to the scripted server!", flush=True)
for line in sys.stdin:  # like many servers, it also ends a line at a carriage return
    with log.open("a") as file:
        file.write(line)
    message = json.loads(line)
    id, method, params = message.get("id"), message.get("method"), message.get("params", {})
    if method == "initialize":
        agreed = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
        send(id=id, result=agreed | {"serverInfo": {"name": "scripted", "version": "1"}})
    elif method == "server/discover":
        send(id=id, result={"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
    elif method == "tools/list":
        send(id=id, result=list_tools(params))
    elif method == "tools/call":
        call_tool(id, params["name"], params)
    elif method in ("tasks/get", "tasks/update"):
        send(id=id, result=job(taskId=params["taskId"]))
    elif method == "tasks/list":
        send(id=id, result={"tasks": []})
    elif method == "test/say":
        print(params["line"] * params.get("times", 1), flush=True)
    elif id is not None and method:
        send(id=id, result={})
