"""Prometheus metrics read from the database, so that every replica reports the same ones."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from steadygraph.errors import UnavailableError
from steadygraph.store.figures import Buckets
from steadygraph.store.store import Store


class JobMetrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        try:
            metrics = list(self._from_store())
        except UnavailableError:
            metrics = []
        yield _gauge("database_up", "Whether the database answered this scrape.", bool(metrics))
        yield from metrics

    def _from_store(self) -> Iterator[Metric]:
        jobs = self._store.figures()
        states = Counter(
            "busy" if worker.job_id else "idle" for worker in self._store.workers.list()
        )
        yield _gauge("queue_depth", "Jobs waiting for a worker.", jobs.by_status["queued"])
        yield _gauge(
            "queue_oldest_seconds", "Age of the oldest waiting job.", jobs.longest_wait_seconds
        )
        yield _gauges("jobs", "Stored jobs.", "status", jobs.by_status)
        yield _gauges("workers", "Live workers.", "state", {"idle": 0, "busy": 0, **states})
        yield _histograms("job_wait_seconds", "From submission to start.", jobs.wait_seconds)
        yield _histograms("job_run_seconds", "From start to success.", jobs.run_seconds)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"steadygraph_{name}", meaning, float(value))


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, int]) -> Metric:
    family = GaugeMetricFamily(f"steadygraph_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _histograms(name: str, meaning: str, by_kind: Mapping[str, Buckets]) -> Metric:
    family = HistogramMetricFamily(f"steadygraph_{name}", meaning, labels=["kind"])
    for kind, histogram in by_kind.items():
        family.add_metric([kind], histogram.buckets, histogram.total_seconds)
    return family
