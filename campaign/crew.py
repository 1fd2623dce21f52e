"""Who takes part in a run, and how each reaches the ledger."""

import json
import sys
import time
import types
from contextlib import closing
from functools import partial

import sayso
from sayso._connect import connect
from sayso.cli import main as command

from . import agents, approvers, shop
from .board import Board
from .log import note
from .processes import Child, reserve_port
from .relay import Relay
from .traps import IN_A_TOOL, IN_THE_LEDGER


class Crew:
    def __init__(self, folder, seed, url, postgres):
        self._folder, self._seed, self._url = folder, seed, url
        self._policy = folder / "policy.toml"
        self._policy.write_text(shop.POLICY)
        self.board = Board(agents.LANES)
        self._ports = [reserve_port(), reserve_port()]
        self.relays = [Relay("a replica", self._ports, b"POST /")]
        self._served = f"http://127.0.0.1:{self.relays[0].port}"
        self._relayed = url
        if postgres:
            self.relays.append(Relay("PostgreSQL", [postgres.port], b"INSERT 0 1"))
            self._relayed = postgres.url(self.relays[1].port)

    def members(self):
        direct, relayed, served = self._url, self._relayed, self._served
        members = [self._child("relay", relay.serve) for relay in self.relays]
        for url, port in zip((direct, relayed), self._ports, strict=True):
            members.append(self._child("replica", partial(self._serve, url, port), IN_THE_LEDGER))
        for index, url in enumerate((direct, relayed, served, served)):
            members.append(self._client("agent", url, IN_A_TOOL, self._act, index))
        for url in (relayed, served):
            members.append(self._client("worker", url, IN_A_TOOL, self._work))
        for name, url in zip(approvers.PEOPLE, (direct, served, relayed), strict=True):
            members.append(self._client("approver", url, (), self._decide, name))
        return members

    def founder(self):
        return self._child("founder", self._found)

    def auditor(self):
        return self._child("auditor", self._audit)

    def _child(self, role, main, points=()):
        return Child(role, main, self._folder / "output.log", points)

    def _client(self, role, url, points, main, *arguments):
        def run():
            note("started", role=role, served=url == self._served)
            return main(url, *arguments)

        return self._child(role, run, points + (() if url == self._served else IN_THE_LEDGER))

    def _found(self):
        roles = {shop.KIOSK: "agent"} | dict.fromkeys(approvers.PEOPLE, "approver")
        with closing(connect(self._url, judges=False)) as service:
            tokens = {
                name: service.tokens.create(name, role, None, "token").token
                for name, role in roles.items()
            }
            (self._folder / "tokens.json").write_text(json.dumps(tokens))
            (self._folder / "keys.json").write_text(json.dumps(service.public_keys()))

    def _token(self, url, name):
        tokens = json.loads((self._folder / "tokens.json").read_text())
        return tokens[name] if url == self._served else None

    def _shop(self, url, agent):
        return _patiently(shop.open_gate, url, agent, self._token(url, agent), self._policy)

    def _serve(self, url, port):
        return command(["serve", "--url", url, "--port", str(port), "--policy", str(self._policy)])

    def _act(self, url, index):
        with self._shop(url, agents.AGENTS[index][0]) as gate:
            agents.work(gate, self.board, self._seed, index)

    def _work(self, url):
        sys.modules["app"] = types.SimpleNamespace(gate=self._shop(url, shop.KIOSK))
        return command(["worker", "app:gate"])

    def _decide(self, url, name):
        with _patiently(sayso.Gate, url, token=self._token(url, name)) as gate:
            approvers.decide(gate, self.board, self._seed, name)

    def _audit(self):
        with sayso.Gate(self._url) as gate:
            approvers.tidy_up(gate)
        note("verified", status=command(["verify", "--url", self._url]))


def _patiently(function, *arguments, **options):
    while True:
        try:
            return function(*arguments, **options)
        except sayso.LedgerError as error:
            note("error", text=str(error)[:300])
            time.sleep(0.2)
