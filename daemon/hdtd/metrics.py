"""The one Prometheus registry. Every series exists from the start, and every label is bounded."""

import platform
from importlib.metadata import version

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
)

DROP_REASONS = ("overload", "worker_died")
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)


class Metrics:
    """The daemon's series."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        build = {"version": version("hdtd"), "python": platform.python_version()}
        Info("hdtd_build", "The running version.", registry=registry).info(build)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"hdtd_{name}_total", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"hdtd_{name}", meaning, labels, registry=registry)

        def timer(name: str, meaning: str, label: str) -> Histogram:
            return Histogram(
                f"hdtd_{name}_seconds", meaning, [label], registry=registry, buckets=_SECONDS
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
        self.vehicles = counter("vehicles", "Vehicles confirmed.", "camera")
        self.parse_duration = timer("parse_duration", "One parser's time on one frame.", "parser")
        self.workers_ready = gauge("workers_ready", "Workers that are warm.")
        self.worker_restarts = counter("worker_restarts", "Workers that died or hung.")


class CameraMetrics:
    """One camera's series."""

    def __init__(self, metrics: Metrics, camera: str) -> None:
        self.captured = metrics.captured.labels(camera)
        self.parsed = metrics.parsed.labels(camera)
        self.skipped = metrics.skipped.labels(camera)
        self.dropped = {reason: metrics.dropped.labels(camera, reason) for reason in DROP_REASONS}
        self.in_flight = metrics.in_flight.labels(camera)
        self.latency = metrics.latency.labels(camera)
        self.source_up = metrics.source_up.labels(camera)
        self.reconnects = metrics.reconnects.labels(camera)
        self.vehicles = metrics.vehicles.labels(camera)
