"""The hub: hands frames from capture processes to idle workers, and keeps both alive."""

import logging
import math
import time
from dataclasses import dataclass

import zmq

from hdtd import wire
from hdtd.config import Config
from hdtd.errors import CommandError
from hdtd.events.office import Office
from hdtd.lanes import Lane
from hdtd.metrics import CameraMetrics, Metrics
from hdtd.supervision import Child, stop_all
from hdtd.web.audience import Audience

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 2.0
_WARM_UP_SECONDS = 300.0  # compiling the kernels, on a slow and busy machine
_JOB_SECONDS = 4.0
_CAPTURE_SILENCE_SECONDS = 30.0  # longer than a source's timeout and the pause before a retry
_PERMISSION_SECONDS = 300.0  # opening a webcam blocks while the system asks its user
_FAILED_STARTS = 3
_POLL_MILLISECONDS = 50
_NO_WISHES = wire.Insist(pixels=False, previews=False)


@dataclass(slots=True)
class _Worker:
    child: Child
    ready: bool = False
    busy_with: Lane | None = None


@dataclass(slots=True)
class _Feed:
    child: Child
    lane: Lane
    wishes: wire.Insist = _NO_WISHES
    ended: bool = False
    deaths_since_frame: int = 0


class Hub:
    """Owns the children, the cameras' lanes and the ROUTER socket between them.

    A worker is sent a frame only after it has answered the last, so no frame queues behind one.
    """

    def __init__(
        self,
        config: Config,
        router: zmq.Socket[bytes],
        office: Office,
        audience: Audience,
        metrics: Metrics,
    ) -> None:
        self._router, self._office, self._audience = router, office, audience
        self._metrics = metrics
        endpoint = router.getsockopt_string(zmq.LAST_ENDPOINT)
        self.lanes = [
            Lane(
                name,
                camera,
                office,
                audience.show_preview,
                CameraMetrics(metrics, name, reads_plates=camera.reads_plates),
            )
            for name, camera in config.cameras.items()
        ]
        kinds = {parser: kind for lane in self.lanes for parser, kind in lane.camera.kinds.items()}
        self._timers = {
            parser: metrics.parse_duration.labels(kind) for parser, kind in kinds.items()
        }
        orders = wire.WorkerOrders(tuple(kinds))
        self._workers = [
            _Worker(Child("hdtd.worker", endpoint, lambda: orders)) for _ in range(config.workers)
        ]
        self._feeds = [
            _Feed(Child("hdtd.capture", endpoint, lane.capture_orders), lane) for lane in self.lanes
        ]
        self._cache_is_warm = self._playing = False
        self._failed_starts = 0
        self._heartbeat_at = self._supervised_at = -math.inf
        self.turned_at = time.monotonic()
        metrics.workers_ready.set_function(lambda: self.workers_ready)

    @property
    def workers_ready(self) -> int:
        """How many workers are warm."""
        return sum(worker.ready for worker in self._workers)

    @property
    def finished(self) -> bool:
        """Whether every source has ended and all its frames are published."""
        return all(lane.status.state == "ended" for lane in self.lanes)

    def wait(self) -> None:
        """Sleep until a child has spoken, or it is time to look at them anyway."""
        self._router.poll(_POLL_MILLISECONDS)

    def turn(self) -> None:
        """Take the messages that have come, hand out frames, and look after the children."""
        now = time.monotonic()
        if now - self.turned_at > _JOB_SECONDS / 2:  # it was the hub that stood still, not they
            self._supervised_at = now
        self.turned_at = now
        for _ in range(64):
            try:
                identity, header, *pixels = self._router.recv_multipart(zmq.NOBLOCK, copy=False)
            except zmq.Again:
                break
            self._receive(identity.bytes, wire.decode(header.bytes), pixels[0] if pixels else None)
            self._dispatch()
        if now - self._supervised_at >= _POLL_MILLISECONDS / 1000:
            self._supervised_at = now
            self._office.turn()
            self._supervise_workers()
            self._supervise_feeds()
            self._dispatch()
        if now - self._heartbeat_at >= HEARTBEAT_SECONDS:
            self._heartbeat_at = now
            for lane in self.lanes:
                lane.heartbeat()

    def close(self) -> None:
        """Publish the last events and end every child."""
        for lane in self.lanes:
            lane.close()
        stop_all([feed.child for feed in self._feeds] + [worker.child for worker in self._workers])

    def _receive(self, identity: bytes, message: wire.Message, pixels: zmq.Frame | None) -> None:
        for feed in self._feeds:
            if feed.child.identity == identity:
                self._hear_capture(feed, message, pixels)
        for worker in self._workers:
            if worker.child.identity == identity:
                self._hear_worker(worker, message)

    def _hear_capture(self, feed: _Feed, message: wire.Message, pixels: zmq.Frame | None) -> None:
        feed.child.expect_answer(_CAPTURE_SILENCE_SECONDS)
        if isinstance(message, wire.Captured):
            feed.deaths_since_frame = 0
            feed.lane.receive_frame(message, pixels)
        elif isinstance(message, wire.SourceState):
            feed.lane.receive_state(message)
            if message.state == "connecting" and feed.lane.camera.source.kind == "webcam":
                feed.child.expect_answer(_PERMISSION_SECONDS)
            if message.state == "ended":
                feed.ended = True
                feed.child.retire()

    def _hear_worker(self, worker: _Worker, message: wire.Message) -> None:
        worker.child.expect_answer(math.inf)
        if isinstance(message, wire.Ready):
            if message.fault and not self._playing:
                raise CommandError(message.fault)
            if message.fault:
                log.error("a worker cannot start: %s", message.fault)
                worker.child.expect_answer(0)
            else:
                worker.ready = self._cache_is_warm = True
        elif isinstance(message, wire.Parsed) and worker.busy_with is not None:
            for parser, seconds in message.seconds.items():
                self._timers[parser].observe(seconds)
            worker.busy_with.finish_job(message)
            worker.busy_with = None

    def _dispatch(self) -> None:
        for feed in self._feeds:
            wishes = wire.Insist(feed.lane.needs_pixels, self._audience.wants_previews)
            if feed.child.identity and feed.wishes != wishes:
                feed.wishes = wishes
                self._router.send_multipart([feed.child.identity, wire.encode(wishes)])
        idle = [worker for worker in self._workers if worker.ready and worker.busy_with is None]
        waiting = sorted(
            (lane for lane in self.lanes if lane.has_job), key=lambda lane: lane.served_at
        )
        for worker, lane in zip(idle, waiting, strict=False):
            job, pixels = lane.take_job()
            self._router.send_multipart(
                [worker.child.identity, wire.encode(job), pixels], copy=False
            )
            worker.busy_with = lane
            worker.child.expect_answer(_JOB_SECONDS)

    def _supervise_workers(self) -> None:
        for worker in self._workers:
            if death := worker.child.reap():
                self._failed_starts += not worker.ready
                if not self._playing and self._failed_starts >= _FAILED_STARTS:
                    raise CommandError(f"workers cannot start: the last one {death}")
                log.warning("a worker %s; restarting it", death)
                self._metrics.worker_restarts.inc()
                if worker.busy_with is not None:
                    worker.busy_with.finish_job(None)
                worker.ready, worker.busy_with = False, None
            # The first worker fills numba's cache alone; the rest then only read it.
            if self._cache_is_warm or worker is self._workers[0]:
                worker.child.start_if_due(answer_within=_WARM_UP_SECONDS)
        if not self._playing and self.workers_ready == len(self._workers):
            self._playing = True
            log.info("ready; workers: %d", len(self._workers))

    def _supervise_feeds(self) -> None:
        for feed in self._feeds:
            if (death := feed.child.reap()) and not feed.ended:
                feed.wishes = _NO_WISHES
                feed.deaths_since_frame += 1
                # A camera may mend itself. A file that kills its decoder will do so every time.
                feed.ended = (
                    feed.deaths_since_frame >= _FAILED_STARTS and not feed.lane.camera.source.live
                )
                state: wire.State = "ended" if feed.ended else "lost"
                feed.lane.receive_state(wire.SourceState(state, f"its capture process {death}"))
            if self._playing and not feed.ended:
                feed.child.start_if_due(answer_within=_CAPTURE_SILENCE_SECONDS)
