"""One camera inside the hub: its frames in order, its streams, and its messages. No sockets."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import zmq

from hdtcore import Stream, Update
from hdtcore.geometry import Box, merge_boxes
from hdtcore.parsers import COLOUR_KINDS
from hdtcore.results import Found, Region
from hdtd import wire
from hdtd.camera import Camera
from hdtd.events.office import Office
from hdtd.events.passages import Passages
from hdtd.logs import Throttle
from hdtd.messages import Reporter
from hdtd.metrics import CameraMetrics, Pace
from hdtd.models import Models

log = logging.getLogger(__name__)

_STALE_SECONDS = 5.0
_LEAST_PATIENCE_SECONDS, _MOST_PATIENCE_SECONDS = 3.0, 30.0
_STRIKES = 3
_FIRST_REST_SECONDS, _LONGEST_REST_SECONDS = 10.0, 300.0
_FORGETTING = 0.999  # a frame; a slow full search is remembered through the quick frames after it


@dataclass(frozen=True, slots=True)
class _Waiting:
    """A frame, or with no pixels a tick. The hub only passes pixels on, and never reads them."""

    header: wire.Captured
    pixels: zmq.Frame | None
    since: float


class Lane:
    """Keeps one frame in flight and the newest waiting, so that latency cannot build up.

    Ticks and changes of state queue behind the frames before them, so messages keep their order.

    Attributes:
        held: Whether its frames must wait, because it is about to be changed.
        patience: How many seconds a worker may spend on one of them.
    """

    def __init__(
        self,
        name: str,
        camera: Camera,
        models: Models,
        office: Office,
        show_preview: Callable[[bytes, object], None],
        metrics: CameraMetrics,
    ) -> None:
        self.name, self.camera, self.models, self.metrics = name, camera, models, metrics
        self.status = wire.SourceState("connecting")
        self.served_at, self.held, self.patience = 0.0, False, _LEAST_PATIENCE_SECONDS
        self.pace = Pace()
        self._office, self._show_preview = office, show_preview
        self._reporter = Reporter(name, office.publish, replay=not camera.source.live)
        self._queue: deque[_Waiting | wire.SourceState] = deque()
        self._in_flight: wire.Captured | None = None
        self._refusal: wire.Refusal | None = None
        self._next_frame = self._attempts = self._strikes = 0
        self._last_frame, self._size = -1, (0, 0)
        self._resting_until, self._throttle, self._slowest = -math.inf, Throttle(), 0.0
        self._behind = False  # a frame and its changes were lost, so the results are stale
        self._make_streams(plates=None)
        self._begin_passages()
        metrics.in_flight.set_function(self._count_in_flight)

    @property
    def busy(self) -> bool:
        """Whether a worker holds one of its frames."""
        return self._in_flight is not None

    @property
    def has_job(self) -> bool:
        """Whether a frame waits for a worker and none is in flight."""
        return self._in_flight is None and bool(self._queue) and not self.held

    @property
    def needs_pixels(self) -> bool:
        """Whether capture should send unchanged frames too."""
        return self._behind or any(stream.needs_pixels for stream in self._streams.values())

    @property
    def pause(self) -> float:
        """How long capture may go without looking at a frame."""
        return min(stream.pause for stream in self._streams.values())

    def capture_orders(self) -> wire.CaptureOrders:
        """Return the orders for a new capture process. A file carries on where the last stopped."""
        camera = self.camera
        start_time = camera.start_time.timestamp() if camera.start_time else None
        colour = not COLOUR_KINDS.isdisjoint(self.camera.kinds.values())
        return wire.CaptureOrders(
            camera.feed, camera.loop, start_time, self._next_frame, colour, self._refusal
        )

    def reconfigure(self, camera: Camera, models: Models) -> bool:
        """Take new settings while no frame is in flight. Say whether capture must start again.

        Its plates keep their tracks, or through a new connection its confirmed vehicles do.
        """
        old, orders = self.camera, self.capture_orders()
        moved = camera.feed != old.feed
        if camera.source.live != old.source.live or camera.reads_plates != old.reads_plates:
            self.end_tracks()
        other_parsers = (models, camera.smoothing) != (self.models, old.smoothing)
        self.camera, self.models, self.held, self._behind = camera, models, False, True
        self._reporter.replay = not camera.source.live
        self.passages.adopt(camera)
        if other_parsers:
            self._make_streams(plates=self._plates)
        if camera.reads_plates != old.reads_plates:
            self._begin_passages()
        if self.capture_orders() == orders:
            return False
        if moved:
            self._next_frame, self._refusal = 0, None
            self._strikes, self._resting_until = 0, -math.inf
        self._drop_waiting()
        self._advance()
        self.end_tracks(for_good=not camera.source.live)
        self.status = wire.SourceState("connecting")
        self.metrics.source_up.set(0)
        return True

    def receive_frame(self, header: wire.Captured, pixels: zmq.Frame | None) -> None:
        """Take a frame or a tick from capture."""
        self.metrics.captured.inc()
        self._next_frame = header.stamp.frame + 1
        if header.changes is not None:
            header = replace(
                header, changes=tuple(merge_boxes([*header.changes, *self._drop_waiting()]))
            )
        self._queue.append(_Waiting(header, pixels, time.monotonic()))
        self._advance()

    def receive_state(self, state: wire.SourceState) -> None:
        """Take news of the source."""
        if state == wire.SourceState("connecting"):
            self.metrics.reconnects.inc(min(self._attempts, 1))
            self._attempts += 1
        self.metrics.source_up.set(state.state == "live")
        self._queue.append(state)
        self._advance()

    def receive_pulse(self, pulse: wire.Pulse) -> None:
        """Take what capture says twice a second."""
        self.metrics.frozen.set(pulse.frozen_seconds)
        self.metrics.damaged.inc(pulse.damaged)
        self._refusal = pulse.refusal

    def shed_stale_frame(self) -> None:
        """Drop a frame that no worker has come for, so that the news behind it can go out."""
        if self.has_job:
            waiting = self._queue[0]
            assert isinstance(waiting, _Waiting)
            if time.monotonic() - waiting.since > _STALE_SECONDS:
                self._drop_waiting()
                self._behind = True
                self._advance()

    def take_job(self) -> tuple[wire.Job, zmq.Frame]:
        """Plan the waiting frame, and return it with its pixels."""
        waiting = self._queue.popleft()
        assert isinstance(waiting, _Waiting)
        assert waiting.pixels is not None
        self._in_flight, self.served_at = waiting.header, time.monotonic()
        stamp, changes = waiting.header.stamp, waiting.header.changes or ()
        if self._behind:
            changes = ((0, 0, stamp.width, stamp.height),)
        if stamp.frame <= self._last_frame:  # a file has looped
            self.end_tracks()
        elif self._last_frame >= 0 and self._size != (stamp.width, stamp.height):
            self.end_tracks(for_good=False)  # their places mean nothing now
        self._last_frame, self._size = stamp.frame, (stamp.width, stamp.height)
        hints = {
            parser: stream.plan(stamp.pts, (stamp.width, stamp.height), changes)
            for parser, stream in self._streams.items()
        }
        return wire.Job(stamp.width, stamp.height, hints, self.passages.wants_crops), waiting.pixels

    def finish_job(self, answer: wire.Parsed | wire.Failed | None) -> None:
        """Take what came of the frame in flight, or None if its worker was lost."""
        header, self._in_flight = self._in_flight, None
        assert header is not None
        self._behind = not isinstance(answer, wire.Parsed)
        if isinstance(answer, wire.Parsed):
            self._observe(header, answer)
        else:
            self._strike(answer)
        self._advance()

    def end_tracks(self, *, for_good: bool = True) -> None:
        """End every track, or if the camera may come back, all but the confirmed vehicles."""
        self._last_frame = -1
        for stream in self._streams.values():
            self.passages.report(stream.end() if for_good else stream.interrupt())
        if for_good:
            self.passages.give_up_on_unclaimed()

    def close(self, reason: str, *, for_good: bool) -> None:
        """Say goodbye. Unless it is for good, confirmed vehicles stay open for the next run."""
        if self.status.state != "ended":
            self.end_tracks(for_good=for_good)
            self._reporter.status("ended", reason)

    def heartbeat(self) -> None:
        """Publish the source's state."""
        self._reporter.status(self.status.state, self.status.reason)

    @property
    def _plates(self) -> Stream[Found] | None:
        return next((own for own in self._streams.values() if own.kind == "plates"), None)

    def _make_streams(self, *, plates: Stream[Found] | None) -> None:
        """Make one for each parser, but keep that of the plates if it is given."""
        smoothing, first_track = self.camera.smoothing, self._office.first_tracks[self.name]
        self._streams: dict[str, Stream[Found]] = {
            parser: plates
            if plates and kind == "plates"
            else Stream(kind, smoothing=smoothing, first_track=first_track)
            for parser, kind in self.camera.kinds.items()
        }

    def _begin_passages(self) -> None:
        self.passages = Passages(
            self.name, self.camera, self._plates, self._office, self._reporter, self.metrics
        )
        self.metrics.expect_reads(self.camera.reads_plates)

    def _observe(self, header: wire.Captured, parsed: wire.Parsed) -> None:
        self.metrics.parsed.inc()
        self._strikes = 0
        self._slowest = max(_FORGETTING * self._slowest, time.monotonic() - self.served_at)
        self._set_patience(4 * self._slowest)
        self.passages.prepare(header.stamp, parsed)
        updates = {
            name: self._streams[name].observe(header.stamp.pts, found)
            for name, found in parsed.results.items()
        }
        self._report(header, updates)
        first_tracks = self._office.first_tracks
        for found in (own for update in updates.values() for own in update.results):
            if not isinstance(found, Region):
                first_tracks[self.name] = max(first_tracks[self.name], (found.track or 0) + 1)

    def _strike(self, failure: wire.Failed | None) -> None:
        """Count a lost frame. A camera that loses several in a row rests, to spare the workers."""
        if failure is None:
            self.metrics.dropped["worker_died"].inc()
            self._set_patience(2 * self.patience)  # it may only have been slow
        else:
            self.metrics.dropped["parser_failed"].inc()
            if self._throttle.allows():
                log.error("%s: a parser failed: %.200r", self.name, failure.cause)
        self._strikes += 1
        if (excess := self._strikes - _STRIKES) >= 0:
            rest = min(_FIRST_REST_SECONDS * 2 ** min(excess, 8), _LONGEST_REST_SECONDS)
            self._resting_until = time.monotonic() + rest
            log.error(
                "%s: %d frames in a row killed a worker or made it fail; none is parsed for %.0f s",
                *(self.name, self._strikes, rest),
            )

    def _set_patience(self, seconds: float) -> None:
        self.patience = min(max(seconds, _LEAST_PATIENCE_SECONDS), _MOST_PATIENCE_SECONDS)

    def _advance(self) -> None:
        """Deal with all that needs no worker, up to the next frame that does."""
        while self._in_flight is None and self._queue:
            item = self._queue[0]
            if isinstance(item, wire.SourceState):
                self._change_state(item)
            elif item.pixels is None:
                self.metrics.skipped.inc()
                stamp = item.header.stamp
                if 0 <= self._last_frame < stamp.frame and not self._behind:
                    self._last_frame = stamp.frame
                    self.passages.prepare(stamp, None)
                    self._report(
                        item.header,
                        {name: stream.tick(stamp.pts) for name, stream in self._streams.items()},
                    )
            elif item.since < self._resting_until:
                self.metrics.dropped["quarantined"].inc()
            else:
                return
            self._queue.popleft()

    def _change_state(self, state: wire.SourceState) -> None:
        # A file resumes where it was, so a new capture process does not interrupt its tracks.
        if state.state == "ended" or (state.state != "live" and self.camera.source.live):
            self.end_tracks(for_good=state.state == "ended")
        retrying = state == wire.SourceState("connecting") and self.status.state == "lost"
        if state != self.status and not retrying:
            self.status = state
            if state.reason:
                log.warning("%s: %s: %s", self.name, state.state, state.reason)
            else:
                log.info("%s: %s", self.name, state.state)
            self.heartbeat()

    def _drop_waiting(self) -> list[Box]:
        """Drop the frame that waits, with the ticks that refer to it; return its changed boxes."""
        kept: deque[_Waiting | wire.SourceState] = deque()
        changes = None
        for item in self._queue:
            if isinstance(item, _Waiting) and item.header.changes is not None:
                changes = list(item.header.changes)
                self.metrics.dropped["overload"].inc()
            elif isinstance(item, _Waiting) and changes is not None:
                self.metrics.skipped.inc()
            else:
                kept.append(item)
        self._queue = kept
        return changes or []

    def _report(self, header: wire.Captured, updates: dict[str, Update[Found]]) -> None:
        by_kind: dict[str, Update[Found]] = {}
        for name, update in updates.items():
            kind = self.camera.kinds[name]
            other = by_kind.get(kind)  # several models of objects share one list
            by_kind[kind] = update if other is None else Update(other.results + update.results, [])
        shown = self._reporter.frame(header.stamp, by_kind)
        latency = time.monotonic() - header.due
        self.metrics.latency.observe(latency)
        self.pace.add(header.stamp, latency)
        for update in updates.values():
            self.passages.take(update, latency)
        if header.preview is not None:
            self._show_preview(header.preview, shown)

    def _count_in_flight(self) -> int:
        return sum(isinstance(item, _Waiting) for item in self._queue) + (
            self._in_flight is not None
        )
