"""A video stream's logic, once, for the daemon, `hdtd parse` and library users alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from hdtcore.arrays import Image
from hdtcore.errors import ParameterError
from hdtcore.geometry import Box, grow, merge_boxes
from hdtcore.images import check_image, to_grey
from hdtcore.parsers import COLOUR_KINDS, Hints, Parser
from hdtcore.plates.formats import Format
from hdtcore.results import Crossing, Presence, Result, Vehicle
from hdtcore.tracking.changes import ChangeGate
from hdtcore.tracking.contract import Tracker
from hdtcore.tracking.faces import FaceTracker
from hdtcore.tracking.objects import ObjectTracker
from hdtcore.tracking.plates import PlateTracker
from hdtcore.tracking.regions import RegionKeeper
from hdtcore.tracking.track import Camera
from hdtcore.tracking.zones import Layout

_REGION_MARGIN = 48
_PATIENCE_WHEN_STILL = 2.5  # between full searches, if nothing has changed since the last


@dataclass(frozen=True)
class Update(Generic[Result]):
    """What one frame shows, and what it caused.

    Attributes:
        results: Best first, and with track numbers.
        events: The vehicles confirmed or ended.
        crossings: The lines that plates have just crossed.
        present: The vehicles in view that a gate may act on.
    """

    results: list[Result]
    events: list[Vehicle]
    crossings: list[Crossing] = field(default_factory=list)
    present: list[Presence] = field(default_factory=list)


class Stream(Generic[Result]):
    """Tracks and events over the frames of one camera or file. It owns no socket and no clock.

    Give it each frame with its time in seconds:

        stream = hdtcore.Stream(hdtcore.load("plates"))
        for pts, image in frames:
            update = stream.process(image, pts)
        last_events = stream.end()

    Where frames are compared and parsed in other processes, make it with the parser's kind alone.
    For a frame that changed, call `plan`, parse with its hints, and call `observe`; for any other,
    and for those within `pause` of the last one compared, `tick`.

    Args:
        parser: A parser, or its `kind`.
        smoothing: Whether to steady faces' landmarks and all that is measured from them.
        formats: The usual formats of this camera's plates.
        layout: Its zones and lines, which apply to plates.
        first_track: The number of the first track.

    Attributes:
        origin: Added to a frame's time, as that frame is taken, for every time in an event.
        pause: The seconds after one frame in which the next need not even be looked at.
    """

    _size: tuple[int, int]
    pause: float
    _pts: float
    _changed_at: float
    _search_at: float
    _full_search_at: float
    _unseen_until: float
    _unsearched: list[Box]

    def __init__(
        self,
        parser: Parser[Result] | str,
        *,
        smoothing: bool = True,
        formats: Sequence[Format] = (),
        layout: Layout | None = None,
        first_track: int = 1,
    ) -> None:
        self.origin = 0.0
        self._camera = Camera(layout or Layout(), tuple(formats))
        self._plates = PlateTracker(self._camera, first_track)
        self._parser = None if isinstance(parser, str) else parser
        self.kind = kind = parser if isinstance(parser, str) else parser.kind
        trackers: dict[str, Tracker[Any]] = {
            "plates": self._plates,
            "faces": FaceTracker(first_track, smoothing=smoothing),
            "objects": ObjectTracker(first_track),
            "regions": RegionKeeper(),
        }
        if kind not in trackers:
            raise ParameterError(f"expected a parser or one of {', '.join(trackers)}, got {kind!r}")
        self._tracker: Tracker[Result] = trackers[kind]
        self._begin()

    @property
    def needs_pixels(self) -> bool:
        """Whether even an unchanged frame is worth parsing, for a track or for a search put off."""
        return self._tracker.needs_pixels or bool(self._unsearched)

    def wants(self, pts: float) -> bool:
        """Say whether `process` would look at this frame. If not, `tick` does the same for less."""
        return self._gate.is_due(pts, self.pause)

    def process(self, image: Image, pts: float) -> Update[Result]:
        """Take the next uint8 BGR or grey frame, and parse as little of it as is safe."""
        if self._parser is None:
            raise ParameterError(
                "expected a Stream made with a parser, as in Stream(load('plates'))"
            )
        check_image(image)
        self._advance(pts)
        if not self.wants(pts):
            return self.tick(pts)
        grey = to_grey(image)
        changes = self._changes(grey, pts)
        if changes is None:
            return self.tick(pts)
        hints = self.plan(pts, (grey.shape[1], grey.shape[0]), changes)
        pixels = image if self.kind in COLOUR_KINDS else grey
        return self.observe(pts, self._parser.parse(pixels, hints))

    def plan(self, pts: float, size: tuple[int, int], changes: Sequence[Box]) -> Hints:
        """Say where to look in a frame of this width and height, in which these boxes changed."""
        self._advance(pts)
        if size != self._size:  # the old places mean nothing now
            self._size, self._full_search_at, changes = size, -math.inf, [(0, 0, *size)]
        margins = [grow(box, _REGION_MARGIN, _REGION_MARGIN) for box in changes]
        self._unsearched = merge_boxes(self._unsearched + margins)
        tracker = self._tracker
        expected, formats = tracker.expected(pts, self._unsearched), tuple(self._camera.formats)
        if changes:
            self._changed_at = pts
        patience = 1 if self._changed_at >= self._full_search_at else _PATIENCE_WHEN_STILL
        full_search_due = pts - self._full_search_at >= patience * tracker.full_search_seconds
        # A search that is put off on a clock that stands still might never come.
        can_wait = 0 < pts - self._search_at < tracker.region_search_seconds
        if can_wait and tracker.follows_all(pts) and not full_search_due:
            return Hints((), expected, formats)
        regions, self._unsearched, self._search_at = tuple(self._unsearched), [], pts
        if full_search_due or sum(box[2] * box[3] for box in regions) > 0.7 * size[0] * size[1]:
            self._full_search_at = pts
            return Hints(None, expected, formats)
        return Hints(regions, expected, formats)

    def observe(self, pts: float, results: Sequence[Result]) -> Update[Result]:
        """Take what the parser found in the frame that was planned last."""
        self._advance(pts)
        events = self._tracker.expire(pts) + self._tracker.update(results, pts, self._size)
        update = self._update(events)
        self._unseen_until = pts + self.pause
        return update

    def tick(self, pts: float) -> Update[Result]:
        """Take a frame that was not parsed: what the last one showed is still there."""
        self._advance(pts)
        if pts < self._unseen_until:
            self._tracker.carry(pts)
            return self._update([])
        self._tracker.hold(pts)
        return self._update(self._tracker.expire(pts))

    def adjust(self, *, formats: Sequence[Format], layout: Layout) -> None:
        """Take other formats, zones and lines between two frames, and keep every track."""
        self._camera.formats, self._camera.layout = tuple(formats), layout
        self._plates.redraw()
        self._gate = ChangeGate()  # so that all of the next frame is searched

    def end(self) -> list[Vehicle]:
        """End every track. The next frame may have any time; track numbers are not reused."""
        events = self._tracker.expire(math.inf)
        self._begin()
        return events

    def interrupt(self) -> list[Vehicle]:
        """Note that the camera was lost, and return the events of the tracks that are not sure yet.

        The next frame may have any time. Confirmed vehicles stay open, as after `resume`.
        """
        if self.kind != "plates":
            return self.end()
        events = self._plates.interrupt()
        self._begin()
        return events

    def resume(self, vehicles: Sequence[Vehicle]) -> None:
        """Take the `confirmed` events of the vehicles that an earlier run left open.

        One that is seen within 30 s of the next frame keeps its id; any other ends then.
        """
        if vehicles and self.kind != "plates":
            raise ParameterError(f"expected a stream of plates to resume vehicles, not {self.kind}")
        self._plates.resume(vehicles)

    def _changes(self, grey: Image, pts: float) -> list[Box] | None:
        tracker = self._tracker
        only_following = tracker.region_search_seconds == math.inf and tracker.follows_all(pts)
        if only_following and tracker.needs_pixels:
            # Changes matter only once a track is lost, and then all of the frame will count as one.
            self._gate = ChangeGate()
            return [(0, 0, grey.shape[1], grey.shape[0])]
        return self._gate.check(grey, pts, insist=self.needs_pixels)

    def _begin(self) -> None:
        self._gate = ChangeGate()
        self._size = (0, 0)
        self.pause = self._tracker.pause(math.inf)
        self._pts = self._search_at = self._full_search_at = self._unseen_until = -math.inf
        self._unsearched, self._changed_at = [], -math.inf

    def _advance(self, pts: float) -> None:
        if pts is None or not (math.isfinite(pts) and pts >= self._pts):
            raise ParameterError(
                f"expected times in seconds that never go back, got {pts} after {self._pts}; "
                "call end() before starting again"
            )
        self._pts, self._camera.origin = pts, self.origin

    def _update(self, events: list[Vehicle]) -> Update[Result]:
        self.pause, plates = self._tracker.pause(self._pts), self._plates
        return Update(list(self._tracker.visible), events, plates.take_crossings(), plates.present)
