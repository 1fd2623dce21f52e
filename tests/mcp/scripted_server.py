"""A server that logs each line it gets, and misbehaves on request."""

import json
import sys
from pathlib import Path

log = Path(sys.argv[1])
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


print("Welcome to the scripted server!", flush=True)
for line in sys.stdin:  # like many servers, it also ends a line at a carriage return
    with log.open("a") as file:
        file.write(line)
    message = json.loads(line)
    method, params = message.get("method"), message.get("params", {})
    if method == "tools/list" and "cursor" not in params:
        description = "v2" if log.with_suffix(".v2").exists() else "v1"
        tools = [{"name": "write", "inputSchema": SCHEMA, "description": description}]
        send(id=message["id"], result={"tools": tools, "nextCursor": "2"})
    elif method == "tools/list":
        read_only = {"inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}
        names = ("read", "fail", "die", "slow")
        send(id=message["id"], result={"tools": [{"name": name, **read_only} for name in names]})
    elif method == "tools/call" and params["name"] == "die":
        sys.exit(3)
    elif method == "tools/call" and params["name"] == "fail":
        send(id=message["id"], error={"code": -1, "message": "no such row", "data": 2**70})
    elif method == "tools/call" and params["name"] != "slow":
        send(id=message["id"], result={"content": [], "got": params.get("arguments")})
    elif method == "test/say":
        print(params["line"], flush=True)
