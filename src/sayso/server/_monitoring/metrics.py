"""Prometheus metrics. No label holds anything that an agent or a stranger can choose."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

import msgspec
from prometheus_client import CollectorRegistry, Counter, Histogram, Info, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sayso._core.errors import LedgerError
from sayso._core.lifecycle.change import Change
from sayso._core.model.call import RequestState, State
from sayso._ledger.database import Database
from sayso._ledger.maintenance.stats import stats

_HUMAN_TIMES = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 86400)
_MACHINE_TIMES = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
# These start at zero, so that Prometheus can compute a rate from their first event.
_MAIN_EVENTS = (
    *("proposed", "allowed", "blocked", "requested", "approved", "denied", "expired"),
    *("cancelled", "claimed", "succeeded", "failed", "lost"),
)


class Metrics:
    """The server's metrics. Counters cover this process, and gauges cover the whole ledger."""

    def __init__(self, database: Database) -> None:
        self.registry = registry = CollectorRegistry()
        registry.register(_LedgerGauges(database))
        ProcessCollector(registry=registry)
        Info("sayso_build", "The version.", registry=registry).info({"version": version("sayso")})
        self._events = Counter(
            "sayso_call_events", "Events of calls, by type.", ["event"], registry=registry
        )
        for event in _MAIN_EVENTS:
            self._events.labels(event)
        self._waits = Histogram(
            "sayso_request_wait_seconds",
            "How long requests waited, by how they ended.",
            ["outcome"],
            buckets=_HUMAN_TIMES,
            registry=registry,
        )
        self._requests = Counter(
            "sayso_http_requests",
            "HTTP requests.",
            ["method", "route", "status"],
            registry=registry,
        )
        self._latency = Histogram(
            "sayso_http_response_seconds",
            "Time until a response began.",
            ["method", "route"],
            buckets=_MACHINE_TIMES,
            registry=registry,
        )

    def count_changes(self, changes: Sequence[Change]) -> None:
        for change in changes:
            for text in change.events:
                self._events.labels(msgspec.json.decode(text)["type"]).inc()
            asked = change.before.request
            if asked and change.before.state is State.PENDING:
                outcome = change.requests.get(asked.id, asked).state
                if outcome is not RequestState.PENDING:
                    waited = min(change.now, asked.expires_at) - asked.created_at
                    self._waits.labels(outcome.value).observe(waited.total_seconds())

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._latency.labels(method, route).observe(seconds)


def tenant_registry(database: Database) -> CollectorRegistry:
    """One tenant's gauges. The counters cover every tenant, so they are left out."""
    registry = CollectorRegistry()
    registry.register(_LedgerGauges(database))
    return registry


class _LedgerGauges(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[Metric]:
        try:
            now = stats(self._database)
        except LedgerError:
            now = None
        yield GaugeMetricFamily("sayso_ledger_up", "Whether the ledger answers.", int(bool(now)))
        if now is None:
            return
        calls = GaugeMetricFamily(
            "sayso_open_calls", "Calls that have not ended.", labels=["state"]
        )
        for state, count in now.calls.items():
            calls.add_metric([state], count)
        yield calls
        yield GaugeMetricFamily(
            "sayso_oldest_pending_seconds", "The age of the oldest request.", now.oldest_pending
        )
        if self._database.sees_all:
            yield GaugeMetricFamily(
                "sayso_unsigned_entries",
                "Commits that no checkpoint lists yet.",
                now.unsigned_entries,
            )
        yield GaugeMetricFamily("sayso_pauses", "Pauses in force.", now.pauses)
        notices = GaugeMetricFamily(
            "sayso_notices", "Notices that were not delivered.", labels=["channel", "state"]
        )
        for channel, (waiting, failed) in now.notices.items():
            notices.add_metric([channel, "waiting"], waiting)
            notices.add_metric([channel, "failed"], failed)
        yield notices
