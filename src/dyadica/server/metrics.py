"""Prometheus metrics. Several workers add theirs up through prometheus_client's own files."""

import os
from functools import cache
from pathlib import Path

import psutil
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
BUCKETS = 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10


class Metrics:
    def __init__(self) -> None:
        own = self._registry = CollectorRegistry()
        requests = Counter("dyadica_requests", "Requests.", ["route", "status"], registry=own)
        seconds = Histogram(
            "dyadica_request_seconds", "Time to reply.", ["route"], buckets=BUCKETS, registry=own
        )
        fallbacks = Counter(
            "dyadica_fallbacks", "Replies that hold a fallback.", ["route"], registry=own
        )
        # Looking a label up takes longer than counting does.
        self._requests = cache(requests.labels)
        self._seconds = cache(seconds.labels)
        self.fallbacks = cache(fallbacks.labels)
        self._loads = Counter(
            "dyadica_model_loads", "Loads of the model, by each worker.", ["outcome"], registry=own
        )
        self.pending = Gauge(
            "dyadica_pending_requests",
            "Requests that hold or wait for a thread.",
            multiprocess_mode="livesum",
            registry=own,
        )
        self._stale = Gauge(
            "dyadica_model_stale",
            "1 if some worker could not load the file as it is now.",
            multiprocess_mode="livemax",
            registry=own,
        )
        self._loaded = Gauge(
            "dyadica_model_loaded_timestamp_seconds",
            "When a model was last put into service.",
            multiprocess_mode="livemax",
            registry=own,
        )

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def count_load(self, succeeded: bool) -> None:
        self._loads.labels("ok" if succeeded else "failed").inc()
        self._stale.set(not succeeded)
        if succeeded:
            self._loaded.set_to_current_time()

    def text(self) -> bytes:
        folder = os.environ.get(FOLDER_VARIABLE)
        if folder is None:
            return generate_latest(self._registry)
        for file in Path(folder).glob("gauge_live*.db"):
            pid = file.stem.rpartition("_")[2]
            if pid.isdecimal() and not psutil.pid_exists(int(pid)):
                mark_process_dead(int(pid), folder)
        MultiProcessCollector(registry := CollectorRegistry(), folder)
        return generate_latest(registry)
