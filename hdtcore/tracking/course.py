"""Where a plate has been, and where it is heading. Distances are in its own widths."""

import math
from dataclasses import replace
from typing import NamedTuple

from hdtcore.geometry import Corners, box_centre
from hdtcore.results import Plate

CONTINUOUS_SECONDS = 0.5
"""Two sightings further apart than this have a gap between them."""
MOMENTUM_SECONDS = 1.5
"""How long a hidden plate is taken to keep its speed."""

_SAME_PLACE, _SAME_SIZE = 0.3, 1.2
_STILL_SECONDS = 1.0
_TOP_SPEED, _LONGEST_JUMP = 25.0, 3.0
_RECEDING = -0.1  # of its width, a second


class Place(NamedTuple):
    """A plate's centre as x + iy, and its width, in pixels."""

    centre: complex
    width: float

    @classmethod
    def of(cls, plate: Plate) -> "Place":
        """Return a read's place."""
        return cls(complex(*box_centre(plate.box)), max(plate.box[2], 1.0))

    def distance(self, other: "Place") -> float:
        """Return how far apart two places are."""
        return abs(self.centre - other.centre) / max(self.width, other.width)

    def growth(self, other: "Place") -> float:
        """Return the larger width over the smaller."""
        return max(self.width / other.width, other.width / self.width)

    def same_view(self, other: "Place") -> bool:
        """Say whether a plate would look the same in both, and so be misread in the same way."""
        return self.distance(other) < _SAME_PLACE and self.growth(other) < _SAME_SIZE


class Course:
    """One plate's way through the frame, on the stream's clock.

    Attributes:
        has_moved: Whether it has ever left the view in which it was first seen.
    """

    def __init__(self, plate: Plate, time: float) -> None:
        self.plate, self.place = plate, Place.of(plate)
        self.last_seen = self._read_at = self._stopped_at = time
        self.has_moved = False
        self._stop = self.place
        self._stood: Place | None = None
        self._velocity: complex | None = None
        self._growth_rate = 0.0

    @property
    def is_still(self) -> bool:
        """Whether it had stood for a while when it was last seen."""
        return self.last_seen - self._stopped_at >= _STILL_SECONDS

    @property
    def is_waiting(self) -> bool:
        """Whether it is about where it last stood. What comes to hide a plate shifts its box."""
        return self.is_still or (self._stood is not None and self._stood.distance(self.place) < 1)

    def move(self, plate: Plate, time: float) -> bool:
        """Take a sighting, and say whether it is a new view."""
        place, elapsed = Place.of(plate), time - self._read_at
        self._note_standing()
        if elapsed > MOMENTUM_SECONDS:
            self._velocity = None
        elif elapsed > 0:
            self._velocity = (place.centre - self.place.centre) / elapsed
        self.plate, self.place = plate, place
        self.last_seen = self._read_at = time
        if place.same_view(self._stop):
            self._stopped_at = time if self._stopped_at == -math.inf else self._stopped_at
            return False
        if time > self._stopped_at and plate.whole:
            self._growth_rate = math.log(place.width / self._stop.width) / (time - self._stopped_at)
        self._stop, self._stopped_at, self.has_moved = place, time, True
        return True

    def hold(self, time: float) -> None:
        """Note that the picture has not changed. Cameras repeat frames, so one is not a stop."""
        self.last_seen = time
        if time - self._read_at > CONTINUOUS_SECONDS / 2:
            self._velocity, self._read_at = 0j, time

    def forget_time(self) -> None:
        """Keep the place alone, as the clock starts anew."""
        self._note_standing()
        self.last_seen = self._read_at = self._stopped_at = -math.inf
        self._velocity = None

    def expected(self, time: float) -> Corners:
        """Return where the corners should be, at the plate's last speed."""
        shift = self._shift(time)
        a, b, c, d = ((x + shift.real, y + shift.imag) for x, y in self.plate.corners)
        return a, b, c, d

    def carried(self, time: float) -> Plate:
        """Return the last read, moved to where it should be."""
        if not (shift := self._shift(time)):
            return self.plate
        x, y, width, height = self.plate.box
        a, b, c, d = ((round(x, 2), round(y, 2)) for x, y in self.expected(time))
        box = round(x + shift.real, 2), round(y + shift.imag, 2), width, height
        return replace(self.plate, box=box, corners=(a, b, c, d))

    def seconds_to_move(self, widths: float) -> float:
        """Return how long it takes to go so far, or 0 until it has a speed."""
        if self._velocity is None:
            return 0.0
        return widths * self.place.width / (abs(self._velocity) + 1e-9)

    def distance(self, place: Place, time: float) -> float:
        """Return how far a place is from where the plate should be."""
        return place.distance(Place(self.place.centre + self._shift(time), self.place.width))

    def reach(self, time: float) -> float:
        """Return how far from there it may be: perspective speeds it up, and brakes slow it."""
        if self._velocity is None:
            return min(0.5 + _TOP_SPEED * (time - self._read_at), _LONGEST_JUMP)
        return min(0.5 + 0.6 * abs(self._shift(time)) / self.place.width, _LONGEST_JUMP)

    def destination(self, seconds: float) -> complex | None:
        """Return where it will be so long after it was seen, or None if far in the distance."""
        if self._growth_rate < _RECEDING:
            return None
        return self.place.centre + (self._velocity or 0j) * seconds

    def _note_standing(self) -> None:
        if self.is_still:
            self._stood = self._stop

    def _shift(self, time: float) -> complex:
        if self._velocity is None or self.is_still:  # the speed of what stands is mere noise
            return 0j
        return self._velocity * min(time - self._read_at, MOMENTUM_SECONDS)
