"""A worker's Prometheus metrics. The supervisor keeps them, so they outlive a job process."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

lazy from prometheus_client import Metric, generate_latest
lazy from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

from towline.worker.tally import BUCKETS, Tally


class Metrics:
    def __init__(self, crashes: Callable[[], int]) -> None:
        self.timeouts = 0
        self._crashes = crashes
        self._lock = threading.Lock()
        self._outcomes: Counter[tuple[str, str, str]] = Counter()
        self._within: defaultdict[tuple[str, str], Counter[float]] = defaultdict(Counter)
        self._seconds: defaultdict[tuple[str, str], float] = defaultdict(float)

    def add(self, tallies: Iterable[Tally]) -> None:
        with self._lock:
            for queue, job, outcomes, within, seconds, *_ in tallies:
                self._outcomes.update({(queue, job, word): count for word, count in outcomes.items()})
                self._within[queue, job].update(dict(zip(BUCKETS, within, strict=True)))
                self._seconds[queue, job] += seconds

    def text(self) -> bytes:
        with self._lock:
            return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        labels = ["queue", "job_name"]  # Prometheus keeps the label `job` for itself
        jobs = CounterMetricFamily(
            "towline_jobs", "Attempts, by how they ended.", labels=[*labels, "outcome"]
        )
        for values, count in self._outcomes.items():
            jobs.add_metric(values, count)
        durations = HistogramMetricFamily(
            "towline_job_duration_seconds", "How long attempts ran.", labels=labels
        )
        for series, within in self._within.items():
            buckets = [(str(float(bound)).replace("inf", "+Inf"), within[bound]) for bound in BUCKETS]
            durations.add_metric(series, buckets, self._seconds[series])
        yield from (jobs, durations)
        yield CounterMetricFamily(
            "towline_worker_crashes", "Deaths of a job process or of the container.", self._crashes()
        )
        yield CounterMetricFamily(
            "towline_worker_timeouts", "Jobs that were stopped at their timeout.", self.timeouts
        )
