"""A small MCP server on standard streams. It writes each effect to the campaign's log."""

import json
import os
import sys
import time

_TYPES = {"order": "integer", "amount": "integer", "to": "string", "memo": "string"}
_SCHEMA = {"type": "object", "properties": {name: {"type": kind} for name, kind in _TYPES.items()}}


def _result(method, params, log, tenant):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
        return {"protocolVersion": params["protocolVersion"], **about}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": _SCHEMA} for name in ("pay", "restock")]}
    args = params["arguments"]
    effect = {"is": "effect", "pid": os.getppid(), "call": None, "tool": params["name"]}
    effect |= {"step": "act", "args": args, "payload": None, "tenant": tenant}
    os.write(log, json.dumps(effect, separators=(",", ":")).encode() + b"\n")
    time.sleep(0.05)  # so that some faults come between the effect and its reply
    return {"content": [{"type": "text", "text": str(args["amount"])}]}


def main(log_path, tenant):
    log = os.open(log_path, os.O_WRONLY)
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = _result(message["method"], message.get("params"), log, tenant or None)
            reply = {"jsonrpc": "2.0", "id": message["id"], "result": result}
            try:
                os.write(1, json.dumps(reply).encode() + b"\n")
            except BrokenPipeError:  # the gateway was killed
                return


if __name__ == "__main__":
    main(*sys.argv[1:])
