"""One run on one database: keep the crew alive, deal faults as calls are made, and wind down."""

import json
import os
import signal
import time
from collections import Counter, deque
from contextlib import ExitStack

from .crew import Crew
from .disks import SizeLimit, Tmpfs
from .faults import Faults
from .log import Scribe
from .postgres import USER, Postgres

_MOST_AT_ONCE = 5
_STALL = 90.0  # seconds without a new call, after which the system has not recovered
_FORKING = ("coding agent", "migrator")
_AUDIT = 0.1  # the seconds that the audit may take for each call


class Stage(ExitStack):
    def __init__(self, folder, seed):
        super().__init__()
        self.folder, self.seed = folder, seed
        self.postgres = None
        self.members = []
        self.expected = {}  # the status that a fault is about to give a child
        self.faults = Counter()
        self.errors = deque(maxlen=200)
        self._calls = set()
        self._effective = set()  # the processes that have run a tool
        self._scribe = Scribe(folder / "log.jsonl")
        self._restart_at = {}

    def build(self, database, ways, *, may_mount):
        storage = self.folder / "disk"
        storage.mkdir()
        self.disk = Tmpfs(storage)
        if not (may_mount and self.disk.mount()):
            self.disk = SizeLimit(self._writers)
        self.callback(self.disk.close)
        self.url = f"sqlite:///{storage}/ledger.db"
        if database == "postgres":
            self.postgres = Postgres(storage, self.folder / "postgres.log")
            self.callback(self.postgres.close)
            self.url = self.postgres.url()
            self._until(lambda: self.postgres.is_ready, "PostgreSQL to start")
        os.environ["SAYSO_KEY_FILE"] = str(self.folder / "ledger.key")
        self.crew = Crew(self.folder, self.seed, self.url, self.postgres, ways)
        self._see_out(self.crew.founder(), "the ledger to be made")

    def play(self, calls, faults, is_cut_short, report):
        self.members = self.crew.members()
        for child in self.members:
            self.callback(child.start().end)
        deck, active, dealt = Faults(self, self.seed), [], 0
        faults = faults and max(faults, deck.kinds)
        made, moved_at, board = 0, time.monotonic(), self.crew.board
        while made < calls or dealt < faults or active:
            self._tick()
            if is_cut_short():
                break
            if len(self._calls) > made:
                made, moved_at = len(self._calls), time.monotonic()
            elif time.monotonic() - moved_at > _STALL:
                self._scribe.write("crash", text=f"no call was made for {_STALL:.0f} seconds")
                break
            if made >= calls:
                board.slow_the_agents(8)
            is_due = dealt < faults and made * (faults + 1) >= (dealt + 1) * calls
            if is_due and len(active) < _MOST_AT_ONCE:
                active.append(deck.draw())
                dealt += 1
            active = [fault for fault in active if next(fault, "over") != "over"]
            report(made, self.faults.total())
        else:  # the processes that are left must work again, with no restart
            self._effective.clear()
            for way in self.crew.ways:
                board.set_awaited(way, True)
            if faults:
                self._until(self._has_recovered, "every agent and a worker to run a tool again")
            for way in self.crew.ways:
                if not board.awaits("tenants"):  # the other ways don't need the agents
                    board.slow_the_agents(1000)
                self._until(lambda way=way: not board.awaits(way), f"a round of {way}", 300)

    def wind_down(self):
        self.disk.free()
        self.crew.board.close()
        for child in self.members:
            child.trap.clear()
            child.signal(signal.SIGCONT)
        # A tool that waits for an answer will now get none, so stragglers are killed.
        give_up = time.monotonic() + 1.5
        for child in self.members:
            if child.role in ("worker", "TypeScript agent"):
                child.signal(signal.SIGTERM)
        clients = [each for each in self.members if each.role not in ("replica", "relay")]
        while any(child.pid for child in clients) and time.monotonic() < give_up:
            self._tick()
        forking = [each for each in clients if each.role in _FORKING]
        for child in set(clients) - set(forking):
            child.end()
        self._until(lambda: not any(each.pid for each in forking), "the last hooks to end")
        for child in self.members:
            child.end()
        if self.postgres:
            self._until(lambda: self.postgres.is_ready, "PostgreSQL to recover")
        self._see_out(self.crew.auditor(), "the audit", patience=600 + _AUDIT * len(self._calls))

    def count(self, kind, **details):
        self.faults[kind] += 1
        self._scribe.write("fault", kind=kind, **details)

    def _has_recovered(self):
        agents, workers = (
            {child.pid in self._effective for child in self.members if child.role == role}
            for role in ("agent", "worker")
        )
        return all(agents) and any(workers)

    def _writers(self):
        if self.postgres:
            return self.postgres.pids(), USER
        # These write files that are not the ledger's, and would pass the limit on to children.
        spared = (*_FORKING, "TypeScript agent")
        return [each.pid for each in self.members if each.pid and each.role not in spared], None

    def _see_out(self, child, what, patience=_STALL):
        self.callback(child.start().end)
        self._until(lambda: child.poll() is not None, what, patience)
        self._tick()

    def _until(self, condition, what, patience=_STALL):
        give_up = time.monotonic() + patience
        while not condition():
            if time.monotonic() > give_up:
                self._scribe.write("crash", text=f"waited in vain for {what}")
                return
            self._tick()

    def _tick(self):
        time.sleep(0.02)
        if self.postgres:
            self.postgres.keep_up()
        for line in self._scribe.read():
            if line.startswith(b'{"is":"told"'):
                self._calls.add(json.loads(line)["call"])
            elif line.startswith(b'{"is":"effect"'):
                self._effective.add(json.loads(line)["pid"])
            elif line.startswith(b'{"is":"error"'):
                self.errors.append(line)
            elif line.startswith(b'{"is":"round"'):
                self.crew.board.set_awaited(json.loads(line)["way"], False)
            elif line.startswith(b'{"is":"fault"'):
                self.faults[json.loads(line)["kind"]] += 1
        for child in self.members:
            self._look_after(child)

    def _look_after(self, child):
        if (status := child.poll()) is not None:
            if status == self.expected.get(child):
                del self.expected[child]
            elif status == -signal.SIGSTOP:  # its trap sprang just as the conductor gave up on it
                child.signal(signal.SIGCONT)
            elif status < 0 and not self.crew.board.is_closing:
                self._scribe.write("crash", text=f"{child.role} died of signal {-status}")
            elif status:  # as `sayso serve` does if it starts while the ledger is away
                self._scribe.write("exit", role=child.role, status=status)
                self._restart_at[child] = time.monotonic() + 0.3
        is_due = time.monotonic() > self._restart_at.get(child, 0)
        if status is None and is_due and not (child.pid or self.crew.board.is_closing):
            child.start()
