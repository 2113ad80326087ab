"""One plate through time: its course, its reads, and how sure they are."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from hdtcore.plates.alphabet import fold
from hdtcore.plates.edges import is_at_edge
from hdtcore.plates.formats import Format, format_of
from hdtcore.results import Crossing, Plate, Presence, Reading, Vehicle
from hdtcore.tracking.alignment import is_fragment
from hdtcore.tracking.course import CONTINUOUS_SECONDS, Course
from hdtcore.tracking.fusion import CERTAIN, LEGIBLE, LIKELY, SURE, Fusion, chance_of
from hdtcore.tracking.overlay import TextChanges
from hdtcore.tracking.passage import Passage, Step
from hdtcore.tracking.spelling import spellings_of
from hdtcore.tracking.zones import Layout

_SURE_READS_KEPT = 3
_CLOCK_SECONDS = 1.5


@dataclass(slots=True)
class Camera:
    """What the tracks of one stream share. `origin` turns the stream's times into those told."""

    layout: Layout
    formats: Sequence[Format]
    size: tuple[int, int] = (0, 0)
    origin: float = 0.0


class Track:
    """A plate that is being followed, or a vehicle that is expected back.

    Attributes:
        course: None for a vehicle of an earlier run, until it is seen.
        began: When it was first seen, on the stream's clock.
        read_at: When it was last read, likewise.
        deadline: When it ends unless it is seen, or None until the stream has a clock again.
        reading: Its text with O as 0: the fused verdict, or the last one that was likely.
        vouched: Whether the plate now in sight has surely shown that text since the last gap.
    """

    def __init__(self, number: int, camera: Camera, time: float) -> None:
        self.number, self.began, self.read_at = number, time, time
        self.course: Course | None = None
        self.deadline: float | None = None
        self.reading = Reading("", 0.0)
        self.reads = 0
        self.visible = self.confirmed = self.vouched = False
        self._camera = camera
        self._first_seen = self._last_seen = camera.origin + time
        self._fusion, self.passage = Fusion(), Passage(camera.layout)
        self._changes = TextChanges(time)
        self._sure_texts: deque[str] = deque(maxlen=_SURE_READS_KEPT)
        self._unbroken = True
        self._spellings: list[str] = []

    @classmethod
    def resumed(cls, vehicle: Vehicle, camera: Camera) -> "Track":
        """Return the track of a vehicle that an earlier run confirmed."""
        track = cls(vehicle.id, camera, -math.inf)
        track._first_seen, track._last_seen = vehicle.first_seen, vehicle.last_seen
        track.reading = Reading(fold(vehicle.text), vehicle.confidence)
        track._fusion = Fusion(track.reading)
        track._spellings = [vehicle.text]
        track.passage = Passage(camera.layout, vehicle.zones, vehicle.crossings)
        track.reads, track.confirmed, track._unbroken = vehicle.reads, True, False
        return track

    @property
    def last_seen(self) -> float:
        """On the stream's clock; minus infinity if it has not been seen since that started."""
        return self.course.last_seen if self.course else -math.inf

    @property
    def is_still(self) -> bool:
        """Whether it had stood for a while when it was last seen."""
        return self.course is not None and self.course.is_still

    def is_continuous(self, time: float) -> bool:
        """Say whether a sighting now follows the last with no gap, even at a frame a second."""
        return time - self.last_seen <= CONTINUOUS_SECONDS * (2.5 if self.visible else 1)

    def add(self, plate: Plate, time: float) -> list[Crossing]:
        """Take a read, and return the crossings that it shows."""
        if self.reads and not self.is_continuous(time):
            self.vouched = self._unbroken = False
        if self.course is None:
            self.course = Course(plate, time)
        elif self.course.move(plate, time):
            self._changes = TextChanges(time)
        self.visible, self._last_seen = True, self._camera.origin + time
        self.reads, self.read_at = self.reads + 1, time
        if plate.whole and not self._is_part_hidden(plate):
            self._changes.add(plate, time)
            self._fuse([plate])
            self._vouch(plate)
        step = Step(*self.course.place, self._camera.size, self._last_seen)
        return self.passage.step(self.number, step)

    def hold(self, time: float) -> None:
        """Note that the picture has not changed, so the plate is still where it was."""
        if self.course is not None:
            self.course.hold(time)
        self._last_seen = self._camera.origin + time
        self.passage.hold(self._last_seen)

    def absorb(self, later: "Track") -> list[Crossing]:
        """Go on as a later piece of this track did, and return the crossings between the two."""
        if not is_fragment(later.reading.text, self.reading.text):
            self._fuse(later._fusion.reads)
            self._sure_texts += later._sure_texts
        self.vouched = later.vouched and later.reading.text == self.reading.text
        self.course, self.visible, self.deadline = later.course, later.visible, later.deadline
        self._last_seen, self._unbroken = later._last_seen, False
        self.reads, self.read_at = self.reads + later.reads, later.read_at
        return self.passage.join(self.number, later.passage)

    def suspend(self) -> None:
        """Note that the camera was lost, and the stream's clock with it."""
        self.visible, self.deadline = False, None
        self.began = self.read_at = -math.inf
        if self.course is not None:
            self.course.forget_time()

    def is_sure(self, time: float) -> bool:
        """Say whether to confirm it now. While better views may come, more is asked."""
        confidence = self._fusion.verdict.confidence
        if confidence < SURE or self.reads < 2 or self._may_be_a_clock(patient=True):
            return False
        settled = self.is_still or not self.is_continuous(time)
        return settled or confidence >= CERTAIN or self._sure_texts.count(self.reading.text) > 1

    def is_likely(self) -> bool:
        """Say whether to confirm it although it has gone, when the other choice is to miss it."""
        verdict = self._fusion.verdict
        # Doubtful views that add up to no more than likely may all share one error.
        least = LIKELY if self.reads > 1 and self._fusion.best_view >= LIKELY else SURE
        # Poorer frames of one view lower its mean, but do not unsay sure reads that all agree.
        unanimous = len(self._sure_texts) > 1 and set(self._sure_texts) == {verdict.text}
        enough = verdict.confidence >= (LEGIBLE if unanimous and self.is_still else least)
        return enough and not self._may_be_a_clock(patient=False)

    def event(self, state: Literal["confirmed", "ended"]) -> Vehicle:
        """Return the track's event."""
        text, crossings = self._spell()[0], tuple(self.passage.crossings)
        return Vehicle(
            id=self.number,
            state=state,
            text=text,
            confidence=round(self.reading.confidence, 4),
            first_seen=self._first_seen,
            last_seen=self._last_seen,
            reads=self.reads,
            format=format_of(text, self._camera.formats),
            direction=crossings[-1].direction if crossings else None,
            zones=tuple(self.passage.zones),
            crossings=crossings,
        )

    def presence(self) -> Presence | None:
        """Return the vehicle, if all that it shows now is good enough for a gate."""
        if not (self.confirmed and self.visible and self.vouched and self.course):
            return None
        plate, verdict = self.course.plate, self._fusion.verdict
        clear = plate.whole and chance_of(plate) >= LIKELY and verdict.confidence >= SURE
        # Near the frame's edge, a plate that seems whole is good for an event but not for a gate.
        clear = clear and not is_at_edge(plate.box, self._camera.size)
        agreed = {fold(plate.text), *self._sure_texts} == {verdict.text}
        if not (clear and agreed) or self._changes.is_restless:
            return None
        spellings, zones, heading = self._spell(), self.passage.zones_now, self.passage.heading
        return Presence(self.number, spellings[0], frozenset(spellings), zones, heading)

    def shown(self, number: int, time: float | None = None) -> Plate:
        """Return the latest read under a track number, carried on to a time if one is given."""
        assert self.course is not None
        plate = self.course.plate if time is None else self.course.carried(time)
        return replace(plate, track=number)

    def _fuse(self, plates: Sequence[Plate]) -> None:
        self._fusion.add(plates)
        # A parked car keeps the text that it had by day, when all that night shows is noise.
        if not self.confirmed or self._fusion.verdict.confidence >= LIKELY:
            self.reading, self._spellings = self._fusion.verdict, []

    def _vouch(self, plate: Plate) -> None:
        if chance_of(plate) >= SURE:
            self._sure_texts.append(fold(plate.text))
        certain = self._unbroken and self._fusion.verdict.confidence >= CERTAIN
        if fold(plate.text) == self.reading.text and (chance_of(plate) >= SURE or certain):
            self.vouched = True

    def _is_part_hidden(self, plate: Plate) -> bool:
        """Say whether a read is one end of the confirmed text, in a box too short for the rest."""
        if not (self.confirmed and is_fragment(plate.text, self.reading.text)):
            return False
        return all(plate.box[2] < 0.9 * read.box[2] for read in self._fusion.reads[-1:])

    def _may_be_a_clock(self, *, patient: bool) -> bool:
        """Say whether its text keeps changing, or is digits in a fixed box that may yet tick."""
        if self._changes.is_restless:
            return True
        fixed_digits = self.course and not self.course.has_moved and self.reading.text.isdigit()
        fresh = self.last_seen - self._changes.since < _CLOCK_SECONDS
        return bool(fixed_digits) and fresh and (patient or self._changes.has_changed)

    def _spell(self) -> list[str]:
        if not self._spellings:
            reads, formats = self._fusion.reads, self._camera.formats
            self._spellings = spellings_of(self.reading.text, reads, formats)
        return self._spellings
