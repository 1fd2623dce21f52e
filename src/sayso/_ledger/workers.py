"""A worker's side of the ledger: reporting which tools it has, and taking calls to run."""

from collections.abc import Mapping

from .access import AGENTS, Part
from .tables import calls, queue

# How long other workers leave a taken call alone. If it is still unclaimed, it is offered again.
_RESERVATION = 5.0


class LocalWorkers(Part):
    roles = AGENTS

    def heartbeat(self, agent: str, worker: str, tools: Mapping[str, str], lease: float) -> None:
        agent = self.actor.agent or agent
        with self.database.write() as writing:
            queue.heartbeat(writing, agent, worker, tools, lease)
        if not tools:
            with self.database.write() as writing:
                queue.prune(writing, agent)

    def take(self, agent: str, worker: str, limit: int) -> list[str]:
        agent = self.actor.agent or agent
        self.database.sweep()  # an idempotent call whose worker died is offered again
        with self.database.read() as reading:
            if not queue.open_to(reading, agent, worker, 1):
                return []
        with self.database.write() as writing:
            taken = queue.take(writing, agent, worker, limit, _RESERVATION)
            return [call_id for call_id in taken if calls.find_if_readable(writing, call_id)]
