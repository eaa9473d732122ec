"""Prometheus metrics read from the database, so that every replica reports the same ones."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from steadygraph.errors import UnavailableError
from steadygraph.schemas.streams import Stream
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
        yield from _of_streams(self._store.stream_view.all())


def _of_streams(streams: Sequence[Stream]) -> Iterator[Metric]:
    for name in ("events", "alerts"):
        family = CounterMetricFamily(
            f"steadygraph_stream_{name}", f"A stream's {name}.", labels=["stream"]
        )
        for stream in streams:
            family.add_metric([stream.name], getattr(stream, name))
        yield family
    gauges: dict[str, tuple[str, Callable[[Stream], float | None]]] = {
        "alert_rate": ("On its latest day.", lambda s: s.days[-1].alert_rate if s.days else None),
        "precision": ("Of its alerts whose outcome is known.", lambda s: s.precision),
        "drifted_features": ("Among its latest events.", lambda s: len(s.drift)),
        "threshold": ("The lowest risk of an alert.", lambda s: s.threshold),
    }
    for name, (meaning, figure) in gauges.items():
        values = {each.name: value for each in streams if (value := figure(each)) is not None}
        yield _gauges(f"stream_{name}", meaning, "stream", values)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"steadygraph_{name}", meaning, float(value))


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"steadygraph_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _histograms(name: str, meaning: str, by_kind: Mapping[str, Buckets]) -> Metric:
    family = HistogramMetricFamily(f"steadygraph_{name}", meaning, labels=["kind"])
    for kind, histogram in by_kind.items():
        family.add_metric([kind], histogram.buckets, histogram.total_seconds)
    return family
