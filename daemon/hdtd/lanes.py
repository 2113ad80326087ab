"""One camera inside the hub: its frames in order, its streams, and its messages. No sockets."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import zmq

from hdtcore import Stream, Update
from hdtcore.geometry import Box, merge_boxes
from hdtcore.parsers import COLOUR_KINDS
from hdtcore.results import Found
from hdtd import wire
from hdtd.camera import Camera
from hdtd.events.office import Office
from hdtd.events.passages import Passages
from hdtd.messages import Reporter
from hdtd.metrics import CameraMetrics, Pace

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Waiting:
    """A frame, or with no pixels a tick. The hub only passes pixels on, and never reads them."""

    header: wire.Captured
    pixels: zmq.Frame | None


class Lane:
    """Keeps one frame in flight and the newest waiting, so that latency cannot build up.

    Ticks and changes of state queue behind the frames before them, so messages keep their order.
    """

    def __init__(
        self,
        name: str,
        camera: Camera,
        office: Office,
        show_preview: Callable[[bytes, object], None],
        metrics: CameraMetrics,
    ) -> None:
        self.name, self.camera = name, camera
        self.status = wire.SourceState("connecting")
        self.served_at = 0.0
        self.pace = Pace()
        self._show_preview, self._metrics = show_preview, metrics
        self._reporter = Reporter(name, office.publish, replay=not camera.source.live)
        self._streams = {
            parser: Stream[Found](
                kind,
                smoothing=camera.smoothing,
                formats=camera.formats,
                layout=camera.layout,
                first_track=office.first_tracks[name],
            )
            for parser, kind in camera.kinds.items()
        }
        plates = next((own for own in self._streams.values() if own.kind == "plates"), None)
        self.passages = Passages(name, camera, plates, office, self._reporter, metrics)
        self._queue: deque[_Waiting | wire.SourceState] = deque()
        self._in_flight: wire.Captured | None = None
        self._next_frame = self._attempts = 0
        self._last_frame = -1
        self._behind = False  # a frame was lost, so a tick would repeat stale results
        metrics.in_flight.set_function(self._count_in_flight)

    @property
    def has_job(self) -> bool:
        """Whether a frame waits for a worker and none is in flight."""
        return self._in_flight is None and bool(self._queue)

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
        return wire.CaptureOrders(camera.feed, camera.loop, start_time, self._next_frame, colour)

    def receive_frame(self, header: wire.Captured, pixels: zmq.Frame | None) -> None:
        """Take a frame or a tick from capture."""
        self._metrics.captured.inc()
        self._next_frame = header.stamp.frame + 1
        if header.changes is not None:
            header = replace(
                header, changes=tuple(merge_boxes([*header.changes, *self._drop_waiting()]))
            )
        self._queue.append(_Waiting(header, pixels))
        self._advance()

    def receive_state(self, state: wire.SourceState) -> None:
        """Take news of the source."""
        if state.state == "connecting":
            self._metrics.reconnects.inc(min(self._attempts, 1))
            self._attempts += 1
        self._metrics.source_up.set(state.state == "live")
        self._queue.append(state)
        self._advance()

    def take_job(self) -> tuple[wire.Job, zmq.Frame]:
        """Plan the waiting frame, and return it with its pixels."""
        waiting = self._queue.popleft()
        assert isinstance(waiting, _Waiting)
        assert waiting.pixels is not None
        self._in_flight, self.served_at = waiting.header, time.monotonic()
        stamp, changes = waiting.header.stamp, waiting.header.changes or ()
        if stamp.frame <= self._last_frame:  # a file has looped
            self.end_tracks()
        self._last_frame = stamp.frame
        hints = {
            parser: stream.plan(stamp.pts, (stamp.width, stamp.height), changes)
            for parser, stream in self._streams.items()
        }
        return wire.Job(stamp.width, stamp.height, hints, self.passages.wants_crops), waiting.pixels

    def finish_job(self, parsed: wire.Parsed | None) -> None:
        """Take the results of the frame in flight, or None if its worker died."""
        header, self._in_flight = self._in_flight, None
        assert header is not None
        self._behind = parsed is None
        if parsed is None:
            self._metrics.dropped["worker_died"].inc()
        else:
            self._metrics.parsed.inc()
            pts, streams = header.stamp.pts, self._streams
            self.passages.prepare(header.stamp, parsed)
            self._report(
                header,
                {name: streams[name].observe(pts, found) for name, found in parsed.results.items()},
            )
        self._advance()

    def end_tracks(self, *, for_good: bool = True) -> None:
        """End every track, or if the camera may come back, all but the confirmed vehicles."""
        self._last_frame = -1
        for stream in self._streams.values():
            self.passages.report(stream.end() if for_good else stream.interrupt())

    def close(self) -> None:
        """Say goodbye, as the daemon stops. A camera's vehicles stay open for the next run."""
        if self.status.state != "ended":
            self.end_tracks(for_good=not self.camera.source.live)
            self._reporter.status("ended", "the daemon stopped")

    def heartbeat(self) -> None:
        """Publish the source's state."""
        self._reporter.status(self.status.state, self.status.reason)

    def _advance(self) -> None:
        """Deal with all that needs no worker, up to the next frame that does."""
        while self._in_flight is None and self._queue:
            item = self._queue[0]
            if isinstance(item, wire.SourceState):
                self._change_state(item)
            elif item.pixels is None:
                self._metrics.skipped.inc()
                stamp = item.header.stamp
                if 0 <= self._last_frame < stamp.frame and not self._behind:
                    self._last_frame = stamp.frame
                    self.passages.prepare(stamp, None)
                    self._report(
                        item.header,
                        {name: stream.tick(stamp.pts) for name, stream in self._streams.items()},
                    )
            else:
                return
            self._queue.popleft()

    def _change_state(self, state: wire.SourceState) -> None:
        # A file resumes where it was, so a new capture process does not interrupt its tracks.
        if state.state == "ended" or (state.state != "live" and self.camera.source.live):
            self.end_tracks(for_good=state.state == "ended")
        retrying = state.state == "connecting" and self.status.state == "lost"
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
                self._metrics.dropped["overload"].inc()
            elif isinstance(item, _Waiting) and changes is not None:
                self._metrics.skipped.inc()
            else:
                kept.append(item)
        self._queue = kept
        return changes or []

    def _report(self, header: wire.Captured, updates: dict[str, Update[Found]]) -> None:
        by_kind = {kind: Update[Found]([], []) for kind in self.camera.kinds.values()}
        for name, update in updates.items():  # several models of objects share one list
            by_kind[self.camera.kinds[name]].results.extend(update.results)
        shown = self._reporter.frame(header.stamp, by_kind)
        latency = time.monotonic() - header.due
        self._metrics.latency.observe(latency)
        self.pace.add(header.stamp, latency)
        for update in updates.values():
            self.passages.take(update, latency)
        if header.preview is not None:
            self._show_preview(header.preview, shown)

    def _count_in_flight(self) -> int:
        return sum(isinstance(item, _Waiting) for item in self._queue) + (
            self._in_flight is not None
        )
