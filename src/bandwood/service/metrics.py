"""One replica's Prometheus metrics."""

from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self.decisions = self._counter("decisions", "Decisions that this replica made.")
        recorded = self._counter("rewards", "Rewards that this replica recorded.")
        self._rewards = {
            "recorded": recorded,
            "learned": recorded,
            "late": self._counter("late_rewards", "Rewards that came after their decision ended."),
            "duplicate": self._counter("duplicate_rewards", "Rewards no higher than an earlier one."),
        }
        self.events = self._counter("observed_events", "Events of users that this replica took.")
        self.finished_early = self._counter("finished_early", "Decisions cut short by --max-pending.")
        self.commits = self._histogram("commit_seconds", "The time that a batch took to commit.")
        self.snapshots = self._counter("snapshots", "Snapshots that this replica wrote and verified.")
        latency = self._histogram("request_seconds", "The time to answer a request.", "route", "status")
        self._latency = cache(latency.labels)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._latency(route, status).observe(seconds)

    def rewarded(self, status: str, count: int) -> None:
        self._rewards[status].inc(count)

    def watch(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        Gauge(name, meaning, namespace="bandwood", registry=self._registry).set_function(read)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def _counter(self, name: str, meaning: str) -> Counter:
        return Counter(name, meaning, namespace="bandwood", registry=self._registry)

    def _histogram(self, name: str, meaning: str, *labels: str) -> Histogram:
        return Histogram(name, meaning, labels, "bandwood", registry=self._registry, buckets=LATENCY_BUCKETS)
