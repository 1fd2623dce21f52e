"""The faults. Each is a generator that yields while it waits, and counts only once it has hit."""

import itertools
import random
import signal
import time
from functools import partial

from .shop import LEASE
from .traps import ANYWHERE, AT_RANDOM, IN_A_MIGRATION, IN_AN_UNDO, IN_THE_LEDGER

_ROLES = ("agent", "worker", "approver", "replica")
_FURTHER_ROLES = ("parker", "gateway", "TypeScript agent")
_SIGNALS = (signal.SIGKILL, signal.SIGSTOP)
# Each kind of short process, the role that forks it, and where it can be hit.
_JOBS = (
    ("hook", "coding agent", (AT_RANDOM, *IN_THE_LEDGER)),
    ("undo", "coding agent", (IN_AN_UNDO,)),
    ("migration", "migrator", (IN_A_MIGRATION,)),
)
_SIGNS_OF_A_FULL_DISK = (b"disk is full", b"disk I/O error", b"No space left", b"File too large")


def _wait(seconds, until=lambda: False):
    give_up = time.monotonic() + seconds
    while not until() and time.monotonic() < give_up:
        yield


class Faults:
    def __init__(self, stage, seed):
        self._stage = stage
        self._dice = random.Random(f"{seed} faults")
        self._busy = set()
        kills = [partial(self._signal, signal.SIGKILL, role) for role in _ROLES]
        stops = [partial(self._signal, signal.SIGSTOP, role) for role in _ROLES]
        drops = [partial(self._drop, relay) for relay in stage.crew.relays]
        rare = [self._fill_the_disk, *([self._restart_postgres] if stage.postgres else [])]
        roles = {child.role for child in stage.members}
        further = [(self._signal, role) for role in _FURTHER_ROLES if role in roles]
        further += [(self._signal_a_job, job) for job in _JOBS if job[1] in roles]
        further = [partial(fault, number, of) for fault, of in further for number in _SIGNALS]
        one_of_each = kills + stops + drops + rare + further
        self.kinds = len(one_of_each)
        usual = one_of_each + 2 * kills + 3 * kills[:2] + 4 * drops
        decks = itertools.chain([one_of_each], itertools.repeat(usual))
        self._deck = (fault for deck in decks for fault in self._dice.sample(deck, len(deck)))

    def draw(self):
        return next(self._deck)(random.Random(self._dice.random()))

    def _alone(self, subject, fault):
        """One fault at a time for each process, and for the storage. Any others may overlap."""
        while subject in self._busy:
            yield
        self._busy.add(subject)
        while not (yield from fault()):
            yield
        self._busy.remove(subject)

    def _signal(self, number, role, dice):
        child = dice.choice([each for each in self._stage.members if each.role == role])
        point = dice.choice((ANYWHERE, *child.points))

        def fault():
            yield from _wait(60, lambda: child.pid)
            pid = child.pid

            def is_over():
                return child.pid != pid or child.is_frozen

            self._stage.expected[child] = -number
            if point != ANYWHERE:
                child.trap.set(point, number)
                yield from _wait(3, is_over)
            if not is_over():
                child.signal(number)
                yield from _wait(60, is_over)
            where, has_hit = child.trap.clear(), self._stage.expected.pop(child, None) is None
            if child.is_frozen:
                yield from _wait(LEASE * dice.uniform(1.2, 2))
                child.signal(signal.SIGCONT)
            if has_hit:
                self._stage.count(f"{number.name} of {role}", where=where)
            return has_hit

        return self._alone(child, fault)

    def _signal_a_job(self, number, job, dice):
        (name, role, points), hits = job, self._stage.faults
        [child] = [each for each in self._stage.members if each.role == role]
        kind = f"{number.name} of {name}"

        def fault():
            before = hits[kind]
            child.trap.set(dice.choice(points), number)
            yield from _wait(2, lambda: hits[kind] > before)
            if child.trap.point in IN_THE_LEDGER:  # a hook behind the replicas makes no commit
                child.trap.set(AT_RANDOM, number)
            yield from _wait(60, lambda: hits[kind] > before)
            child.trap.clear()
            return hits[kind] > before

        return self._alone(child, fault)

    def _drop(self, relay, _):
        kind, hits = f"dropped reply from {relay.name}", self._stage.faults

        def fault():
            before = hits[kind]
            relay.drop_a_reply()
            yield from _wait(60, lambda: hits[kind] > before)
            return True

        return self._alone(relay, fault)

    def _restart_postgres(self, dice):
        postgres, cleanly = self._stage.postgres, dice.random() < 0.3

        def fault():
            yield from _wait(60, lambda: postgres.is_ready)
            postgres.stop(cleanly=cleanly)
            yield from _wait(60, lambda: not postgres.is_ready)
            yield from _wait(60, lambda: postgres.is_ready)
            self._stage.count("PostgreSQL restart", where="clean" if cleanly else "crash")
            return True

        return self._alone("storage", fault)

    def _fill_the_disk(self, dice):
        stage = self._stage

        def has_hit():
            if stage.postgres and not stage.postgres.is_ready:
                return True  # it panics when it can't write its WAL
            return any(sign in line for line in stage.errors for sign in _SIGNS_OF_A_FULL_DISK)

        def fault():
            if stage.postgres:
                yield from _wait(60, lambda: stage.postgres.is_ready)
            stage.errors.clear()
            stage.disk.fill()
            yield from _wait(20, has_hit)  # files have room inside them, for a while
            if counts := has_hit():
                stage.count("full disk")
                yield from _wait(LEASE * dice.uniform(0.2, 1.5))
            stage.disk.free()
            return counts

        return self._alone("storage", fault)
