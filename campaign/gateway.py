"""`sayso mcp`, with its client on a thread. A successor of the two retries what they left."""

import itertools
import json
import os
import sys
import threading
from functools import partial
from pathlib import Path

from sayso.cli import main as command
from sayso.cli._commands import mcp

from . import log, traps
from .agents import note_asking
from .log import note
from .processes import redirect
from .shop import LEASE, order_numbered

_SERVER = Path(__file__).with_name("mcp_server.py")
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "campaign", "version": "1"},
}
_MOST_TRIES = 10


def serve(flags, board, seed, lanes, tenant):
    (from_client, to_gateway), (from_gateway, to_client) = os.pipe(), os.pipe()
    redirect(from_client, to_client)
    client = _Client(to_gateway, from_gateway)
    threading.Thread(target=_work, args=(client, board, seed, lanes, tenant)).start()
    mcp.GateRuntime = partial(mcp.GateRuntime, lease=LEASE)  # it has no flag for that
    flags = [*flags, "--name", "shop", "--wait", "1", "--user", "uma"]
    flags += ["--tenant", tenant] if tenant else []
    server = [sys.executable, "-IS", str(_SERVER), str(log.pipe_path), tenant or ""]
    return command(["mcp", *flags, "--", *server])


class _Client:
    def __init__(self, output, replies):
        self._output, self._replies = output, os.fdopen(replies)
        self._ids = itertools.count()

    def send(self, **message):
        os.write(self._output, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def ask(self, method, all_params):
        """Send these requests at once, and give their results in the same order."""
        asked = {next(self._ids): params for params in all_params}
        for number, params in asked.items():
            self.send(id=number, method=method, params=params)
        results = {}
        while len(results) < len(asked):
            if "id" in (reply := json.loads(self._replies.readline())):
                results[reply["id"]] = reply["result"]
        return [results[number] for number in asked]

    def close(self):
        os.close(self._output)


def _work(client, board, seed, lanes, tenant):
    def order(number):
        return order_numbered(seed, "gateway", number).within(tenant, user="uma")

    client.ask("initialize", [_HELLO])
    client.send(method="notifications/initialized")
    _see_through(client, board, [order(board.latest(n)) for n in lanes if board.is_open(n)])
    while not board.is_closing:
        _see_through(client, board, [order(board.begin(lane)) for lane in lanes])
        for lane in lanes:
            board.end(lane)
        board.rest("gateway", 6, until=traps.is_set)
    client.close()


def _see_through(client, board, orders):
    for _ in range(_MOST_TRIES):
        if board.is_closing:
            return
        for order in orders:
            note_asking(order, order.args)
        calls = [{"name": order.tool, "arguments": order.args} for order in orders]
        held = []
        for order, result in zip(orders, client.ask("tools/call", calls), strict=True):
            text = result["content"][0]["text"]
            if not result.get("isError"):
                note("replied", order=order.number, amount=int(text))
                note("round", way="gateway")
            elif "Call again" in text:
                held.append(order)
        orders = held
