"""Who takes part in a run, and how each reaches the ledger."""

import asyncio
import json
import sys
import time
import types
from contextlib import closing
from functools import partial

import sayso
from sayso._connect import connect
from sayso.cli import main as command

from . import agents, approvers, gateway, hooks, parking, shop, tenants, typescript
from .board import Board
from .log import note, note_error
from .migration import Migrations
from .processes import Child, reserve_port
from .relay import Relay
from .traps import IN_A_TOOL, IN_THE_LEDGER

_STALL = "stall"  # the agent behind the gateways, the hooks and the TypeScript client


class Crew:
    def __init__(self, folder, seed, url, postgres, ways):
        self.ways, self._has_postgres = ways, bool(postgres)
        self._folder, self._seed, self._url = folder, seed, url
        self._policy = folder / "policy.toml"
        self._policy.write_text(shop.POLICY)
        self.board = Board()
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
        return members + [child for way in self.ways for child in getattr(self, f"_{way}")()]

    def _tenants(self):
        def decide(url):
            tokens = {name: self._token(url, name) for name in shop.TENANTS}
            gates = {name: _patiently(sayso.Gate, url, token=tokens[name]) for name in tokens}
            tenants.decide(gates, self.board, self._seed)

        yield self._client("approver", self._served, (), decide)

    def _parking(self):
        def park(url):
            with self._shop(url, shop.KIOSK) as own, self._shop(self._served, shop.KIOSK) as served:
                parking.park_runs((own, served), self.board, self._seed, lane=32)

        yield self._client("parker", self._relayed, (), park)

    def _hooks(self):
        def work():
            flags = [self._flags(url) for url in (self._served, self._relayed)]
            hooks.work(flags, self._folder, self.board, self._seed, lane=33)

        yield self._child("coding agent", work)

    def _gateway(self):
        def serve(url, lanes, tenant):
            return gateway.serve(self._flags(url), self.board, self._seed, lanes, tenant)

        yield self._client("gateway", self._relayed, (), serve, range(34, 37), None)
        yield self._client("gateway", self._served, (), serve, range(37, 39), shop.TENANTS[0])

    def _typescript(self):
        def act(url):
            token = self._token(url, _STALL)
            typescript.become_agent(url, token, self._folder, self._seed, range(39, 42))

        typescript.build(self._folder)
        yield self._client("TypeScript agent", self._served, (), act)

    def _migration(self):
        def work():
            cluster = self._relayed if self._has_postgres else None
            Migrations(self._folder, cluster, self.board).work(self._seed, lane=42)

        yield self._child("migrator", work)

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
        roles = {shop.KIOSK: "agent", _STALL: "agent"} | dict.fromkeys(approvers.PEOPLE, "approver")
        with closing(connect(self._url, judges=False)) as service:
            tokens = {
                name: service.tokens.create(name, role, None, "token").token
                for name, role in roles.items()
            }
            for tenant in shop.TENANTS:
                create = service.within(tenant).tokens.create
                tokens[tenant] = create(approvers.OF_A_TENANT, "approver", None, "token").token
            for name, token in tokens.items():
                (self._folder / f"{name}.token").write_text(token)
            (self._folder / "keys.json").write_text(json.dumps(service.public_keys()))

    def _token(self, url, name):
        return (self._folder / f"{name}.token").read_text() if url == self._served else None

    def _flags(self, url):
        if url == self._served:
            return ["--url", url, "--token-file", str(self._folder / f"{_STALL}.token")]
        return ["--url", url, "--agent", _STALL, "--policy", str(self._policy)]

    def _shop(self, url, agent):
        return _patiently(shop.open_gate, url, agent, self._token(url, agent), self._policy)

    def _kiosk(self, url):
        gate = self._shop(url, shop.KIOSK)
        parking.set_handler(gate, self._seed)
        return gate

    def _serve(self, url, port):
        return command(["serve", "--url", url, "--port", str(port), "--policy", str(self._policy)])

    def _act(self, url, index):
        with self._shop(url, agents.AGENTS[index][0]) as gate:
            agents.work(gate, self.board, self._seed, index)

    def _work(self, url):
        sys.modules["app"] = types.SimpleNamespace(gate=self._kiosk(url))
        return command(["worker", "app:gate"])

    def _decide(self, url, name):
        with _patiently(sayso.Gate, url, token=self._token(url, name)) as gate:
            approvers.decide(gate, self.board, self._seed, name)

    def _audit(self):
        with sayso.Gate(self._url) as gate:
            approvers.tidy_up(gate)
        with self._kiosk(self._url) as gate:
            asyncio.run(parking.go_on_with_the_rest(gate, approvers.PEOPLE[-1]))
        note("verified", status=command(["verify", "--url", self._url]))


def _patiently(function, *arguments, **options):
    while True:
        try:
            return function(*arguments, **options)
        except sayso.LedgerError as error:
            note_error(error)
            time.sleep(0.2)
