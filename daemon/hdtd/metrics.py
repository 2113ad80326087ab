"""The one Prometheus registry. Every series exists from the start, and every label is bounded."""

import functools
import platform
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from importlib.metadata import version
from statistics import median
from typing import TypeVar

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.metrics import MetricWrapperBase

from hdtd.wire import Stamp

DROP_REASONS = ("overload", "worker_died", "parser_failed", "quarantined")
RELOAD_OUTCOMES = ("applied", "needs_restart", "refused")
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)

Family = TypeVar("Family", bound=MetricWrapperBase)


class Metrics:
    """The daemon's series."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        build = {"version": version("hdtd"), "python": platform.python_version()}
        Info("hdtd_build", "The running version.", registry=registry).info(build)
        self._labelled: defaultdict[str, list[MetricWrapperBase]] = defaultdict(list)

        def register(family: Family, labels: Sequence[str]) -> Family:
            registry.register(family)
            for label in labels:
                self._labelled[label].append(family)
            return family

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return register(Counter(f"hdtd_{name}_total", meaning, labels, registry=None), labels)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return register(Gauge(f"hdtd_{name}", meaning, labels, registry=None), labels)

        def timer(name: str, meaning: str, *labels: str) -> Histogram:
            name = f"hdtd_{name}_seconds"
            return register(
                Histogram(name, meaning, labels, registry=None, buckets=_SECONDS), labels
            )

        self.captured = counter("frames_captured", "Frames decoded.", "camera")
        self.parsed = counter("frames_parsed", "Frames that a worker parsed.", "camera")
        self.skipped = counter("frames_skipped", "Frames with nothing new to see.", "camera")
        self.dropped = counter("frames_dropped", "Frames wanted but lost.", "camera", "reason")
        self.in_flight = gauge("frames_in_flight", "Frames waiting or being parsed.", "camera")
        self.latency = timer("frame_latency", "From capture to publication.", "camera")
        self.source_up = gauge("source_up", "1 while the source gives frames.", "camera")
        self.reconnects = counter(
            "source_reconnects", "Attempts to connect after the first.", "camera"
        )
        self.frozen = gauge(
            "source_frozen_seconds", "How long the picture has been exactly the same.", "camera"
        )
        self.damaged = counter(
            "source_damaged_frames", "Frames left out between damage and a keyframe.", "camera"
        )
        self.capture_restarts = counter(
            "capture_restarts", "Capture processes that died or hung.", "camera"
        )
        self.vehicles = counter("vehicles", "Vehicles confirmed.", "camera")
        self.last_read = gauge(
            "last_read_timestamp_seconds", "When a plate was last read, or the start.", "camera"
        )
        self.parse_duration = timer("parse_duration", "One parser's time on one frame.", "parser")
        self.workers_ready = gauge("workers_ready", "Workers that are warm, local and remote.")
        self.workers_remote = gauge("workers_remote", "Remote workers that have joined.")
        self.workers_busy = counter("workers_busy_seconds", "Time that workers spent on frames.")
        self.workers_refused = counter("workers_refused", "Remote workers turned away.")
        self.worker_restarts = counter("worker_restarts", "Workers that died or hung.")
        self.reload_ok = gauge("config_reload_ok", "1 while the file last read is wholly in force.")
        self.reload_ok.set(1)
        reloads = counter("config_reloads", "Reloads, by result.", "outcome")
        self.reloads = {outcome: reloads.labels(outcome) for outcome in RELOAD_OUTCOMES}
        self.crossings = counter(
            "crossings", "Plates across a line.", "camera", "line", "direction"
        )
        self.access = counter("access", "Vehicles given access.", "camera")
        self.unstored = counter("events_unstored", "Events that went out with stored: false.")
        self.store_errors = counter("store_errors", "Writes to the store that failed.")
        self.store_bytes = gauge("store_bytes", "The size of what the store holds.")
        self.deliveries = counter("sink_deliveries", "Attempts, by result.", "sink", "outcome")
        self.backlog = gauge("sink_backlog", "Stored events that a sink has yet to pass.", "sink")
        self.list_entries = gauge("list_entries", "Plates in force.", "list")
        self.list_problems = gauge("list_problems", "Rows left out or in doubt.", "list")
        self.list_ok = gauge("list_ok", "0 while its file is broken.", "list")
        self.travel = {
            field: gauge(f"travel_{field}", meaning, "link")
            for field, meaning in {
                "median_seconds": "The median travel time, or NaN when stale.",
                "p85_seconds": "Its 85th percentile, likewise.",
                "samples": "Journeys behind those.",
                "match_rate": "The share of arrivals that were seen to depart.",
                "key_mismatch": "1 if another site hashes its plates differently.",
            }.items()
        }

    def forget(self, label: str, value: str) -> None:
        """Remove every series of a camera or a list that has left the configuration."""
        for family in self._labelled[label]:
            family.remove_by_labels({label: value})


class CameraMetrics:
    """One camera's series."""

    def __init__(self, metrics: Metrics, camera: str) -> None:
        self._metrics, self._labels = metrics, {"camera": camera}
        self.captured = metrics.captured.labels(camera)
        self.parsed = metrics.parsed.labels(camera)
        self.skipped = metrics.skipped.labels(camera)
        self.dropped = {reason: metrics.dropped.labels(camera, reason) for reason in DROP_REASONS}
        self.in_flight = metrics.in_flight.labels(camera)
        self.latency = metrics.latency.labels(camera)
        self.source_up = metrics.source_up.labels(camera)
        self.reconnects = metrics.reconnects.labels(camera)
        self.frozen = metrics.frozen.labels(camera)
        self.damaged = metrics.damaged.labels(camera)
        self.capture_restarts = metrics.capture_restarts.labels(camera)
        self.last_read = functools.partial(metrics.last_read.labels, camera)
        self.vehicles = metrics.vehicles.labels(camera)
        self.access = metrics.access.labels(camera)
        self.crossings = functools.partial(metrics.crossings.labels, camera)

    def expect_reads(self, expected: bool) -> None:
        """Start the clock of the last read, or for a camera without plates, have none."""
        if expected:
            self.last_read().set_to_current_time()
        else:
            self._metrics.last_read.remove_by_labels(self._labels)

    def forget_way(self, line: str, direction: str) -> None:
        """Remove the count of a way across a line that has left the configuration."""
        way = {"line": line, "direction": direction}
        self._metrics.crossings.remove_by_labels(self._labels | way)


class Pace:
    """A camera's latest size, rate and latency, for the live page."""

    def __init__(self) -> None:
        self._size: tuple[int, int] | None = None
        self._frames: deque[tuple[float, float]] = deque(maxlen=60)

    def add(self, stamp: Stamp, latency: float) -> None:
        """Take a frame that has been published."""
        self._size = stamp.width, stamp.height
        self._frames.append((time.monotonic(), latency))

    def figures(self) -> dict[str, object]:
        """Return them. The last two are None unless frames came in the last five seconds."""
        recent = [frame for frame in self._frames.copy() if time.monotonic() - frame[0] < 5]
        if len(recent) < 2:
            return {"size": self._size, "fps": None, "latency_seconds": None}
        times, latencies = zip(*recent, strict=True)
        fps = round((len(times) - 1) / max(times[-1] - times[0], 1e-3), 1)
        return {"size": self._size, "fps": fps, "latency_seconds": round(median(latencies), 4)}
