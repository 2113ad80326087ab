"""Following the objects that a user taught."""

import math
from dataclasses import replace

from hdtcore.geometry import Corners, box_centre, box_corners
from hdtcore.results import Object
from hdtcore.tracking.motion import Motion, MotionTracker

# A camera mostly watches an empty scene, and an object that passes has many frames to be sure in.
_LIKELY = 0.5


class _Sighting:
    def __init__(self, found: Object) -> None:
        self.found, self.centre = found, complex(*box_centre(found.box))
        self.size = max(math.sqrt(found.box[2] * found.box[3]), 1.0)


class _Track:
    def __init__(self, number: int, sighting: _Sighting, time: float) -> None:
        self.motion, self.result = Motion(sighting, time), replace(sighting.found, track=number)
        self.established = sighting.found.confidence >= _LIKELY

    def add(self, sighting: _Sighting, time: float, size: tuple[int, int]) -> None:
        self.motion.move(sighting, time)
        self.result = replace(sighting.found, track=self.result.track)
        self.established |= sighting.found.confidence >= _LIKELY

    def expected(self, time: float) -> Corners:
        shift = self.motion.shift(time)
        a, b, c, d = (
            (x + shift.real, y + shift.imag) for x, y in box_corners(self.result.box).tolist()
        )
        return a, b, c, d


class ObjectTracker(MotionTracker[Object, _Sighting]):
    """Tracks the objects of one model by their boxes."""

    def _sight(self, result: Object) -> _Sighting:
        return _Sighting(result)

    def _begin(self, number: int, sighting: _Sighting, time: float) -> _Track:
        return _Track(number, sighting, time)
