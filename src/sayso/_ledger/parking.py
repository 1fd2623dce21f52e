"""Parked runs: keeping a paused run, and handing it to one handler once its chat can go on."""

import re

import msgspec
from msgspec.structs import replace

from sayso._contract.parking import Holder, ParkedRun, SavedRun, Status, TakenRun, check_saved
from sayso._core import credentials
from sayso._core.errors import Conflict, InvalidInput, LedgerError
from sayso._core.values import check_name, truncate
from sayso._store.transaction import Transaction
from sayso._system.ids import new_id

from .access import AGENTS, DECIDERS, Part
from .tables import changelog, parked
from .tables.sql import not_found
from .tables.tenancy import within

_SPARE = 20  # how many more ready runs to read, since other workers take some of them


class LocalParking(Part):
    # An agent's commands

    def park(self, agent: str, saved: SavedRun, holder: Holder | None) -> ParkedRun:
        self.actor.require(AGENTS)
        agent = self.actor.agent or agent
        saved = replace(check_saved(saved), tenant=self.actor.within(saved.tenant).tenant)
        parked_id = holder.id if holder else new_id()
        sealed = self.database.keys.seal(parked_id, msgspec.to_builtins(saved))
        with self.database.write() as writing:
            writing.lock(parked.lock_name(agent, saved.chat_id))
            if holder is None:
                parked.add(writing, parked_id, agent, saved, sealed)
                return self._get(writing, parked_id)
            found = parked.find(writing, self.actor.viewer, prefix=parked_id, limit=1)
            chat = (saved.tenant, saved.user, saved.chat_id)
            is_same_chat = found and (found[0].tenant, found[0].user, found[0].chat_id) == chat
            if not (is_same_chat and parked.park_again(writing, holder, sealed)):
                raise Conflict(
                    f"This handler no longer has the parked run of chat {saved.chat_id}, so it "
                    "can't park it again. A person may have retried or discarded it."
                )
            return self._get(writing, parked_id)

    def take(self, agent: str, run_id: str, lease: float, limit: int) -> list[TakenRun]:
        self.actor.require(AGENTS)
        agent = self.actor.agent or agent
        self.database.sweep()  # an expired request is no longer pending
        with self.database.read() as reading:
            rows = parked.taken_by(reading, agent, run_id)  # if an earlier reply was lost
            ready = [] if rows else parked.ready(reading, agent, limit + _SPARE)
        if ready:
            with self.database.write() as writing:
                for each in ready:
                    if limit and writing.try_lock(parked.lock_name(agent, each.chat_id)):
                        limit -= parked.take(writing, Holder(id=each.id, run_id=run_id), lease)
                rows = parked.taken_by(writing, agent, run_id)
        opened = (self._open(Holder(id=each, run_id=run_id), sealed) for each, sealed in rows)
        return [each for each in opened if each]

    def renew(self, holder: Holder, lease: float) -> None:
        self.actor.require(AGENTS)
        with self.database.write() as writing:
            self._lock(writing, holder.id)
            parked.renew(writing, holder, lease)

    def finish(self, holder: Holder, error: str | None) -> None:
        self.actor.require(AGENTS)
        if error is not None:
            error = credentials.masked({"": truncate(error, 500).replace("\0", " ")})[""]
        with self.database.write() as writing:
            self._lock(writing, holder.id)
            parked.finish(writing, holder, error)

    # A person's commands

    def retry(self, parked_id: str, by: str | None) -> ParkedRun:
        self.actor.require(DECIDERS)
        with self.database.write() as writing:
            run = self._lock(writing, parked_id)
            if run.status != "stuck":
                raise Conflict(f"The parked run {run.id} is {run.status}, not stuck.")
            parked.retry(writing, run.id)
            self._log(writing, "parked_run_retried", by, run)
        return replace(run, status="waiting", reason=None)

    def discard(self, parked_id: str, by: str | None) -> ParkedRun:
        self.actor.require(DECIDERS)
        with self.database.write() as writing:
            run = self._lock(writing, parked_id)
            if run.status == "running":
                raise Conflict(f"The parked run {run.id} is going on now.")
            parked.delete(writing, run.id)
            self._log(writing, "parked_run_discarded", by, run)
        return run

    def _open(self, holder: Holder, sealed: str) -> TakenRun | None:
        """Decrypt a run. One that can't be read becomes stuck, so that it stops no other."""
        try:
            saved = msgspec.convert(self.database.keys.unseal(holder.id, sealed), SavedRun)
        except LedgerError:
            self.finish(holder, "its state was not encrypted with this ledger's key")
            return None
        return TakenRun(id=holder.id, saved=saved)

    def _lock(self, writing: Transaction, prefix: str) -> ParkedRun:
        run = self._get(writing, prefix)
        writing.lock(parked.lock_name(run.agent, run.chat_id))
        return self._get(writing, run.id)

    def _get(self, transaction: Transaction, prefix: str) -> ParkedRun:
        viewer = self.actor.viewer
        is_id = re.fullmatch("[0-9a-f]+", check_name(prefix, "A parked run's id"))
        found = parked.find(transaction, viewer, prefix=prefix, limit=2) if is_id else []
        if not found:
            raise not_found("parked run", prefix, viewer)
        if len(found) > 1:
            raise InvalidInput(f"Several parked runs start with {prefix!r}. Give more of the id.")
        return found[0]

    def _log(self, writing: Transaction, kind: str, by: str | None, run: ParkedRun) -> None:
        name = self.actor.identify(by, tenant=run.tenant).name
        facts = {"parkedId": run.id, "agent": run.agent, "chatId": run.chat_id}
        changelog.record(within(writing, run.tenant), kind, name, **facts)

    def list(self, *, status: Status | None = None, limit: int = 500) -> list[ParkedRun]:
        with self.database.read() as reading:
            return parked.find(reading, self.actor.viewer, status=status, limit=limit)
