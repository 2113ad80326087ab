"""Following faces, and steadying what is said of them."""

import cmath
import itertools
from dataclasses import replace

import numpy as np

from hdtcore.faces import rotations
from hdtcore.faces.markup import framing
from hdtcore.faces.measures import describe
from hdtcore.geometry import Corners
from hdtcore.results import Face
from hdtcore.tracking.motion import Motion, MotionTracker
from hdtcore.tracking.smoothing import smooth_points, smooth_rotation

# Of the many searches in a video, a few mistake clutter for a face, but seldom for long.
_PLAINLY_A_FACE, _TRIAL_SECONDS = 0.97, 0.13


class _Sighting:
    """A parser's result, with its points and rotation as arrays, and the square round them."""

    def __init__(self, face: Face) -> None:
        self.face = face
        self.points = np.fromiter(itertools.chain(*face.landmarks), float).reshape(-1, 2)
        self.rotation = rotations.from_angles(face.yaw, face.pitch, face.roll)
        x, y, self.size, _ = framing(self.points)
        self.centre = complex(x, y)


class _Track:
    def __init__(self, number: int, sighting: _Sighting, time: float, *, smoothing: bool) -> None:
        self.motion, self.result = Motion(sighting, time), replace(sighting.face, track=number)
        self._points, self._rotation = sighting.points, sighting.rotation
        self._smoothing, self._born = smoothing, time
        self.established = sighting.face.confidence >= _PLAINLY_A_FACE

    def add(self, sighting: _Sighting, time: float, size: tuple[int, int]) -> None:
        elapsed, face = time - self.motion.last_seen, sighting.face
        self.motion.move(sighting, time)
        self.established |= time - self._born >= _TRIAL_SECONDS
        if not (self._smoothing and self.motion.visible and elapsed > 0):
            self.result = replace(face, track=self.result.track)
            self._points, self._rotation = sighting.points, sighting.rotation
            return
        rotation = smooth_rotation(self._rotation, sighting.rotation, elapsed)
        self._rotation = rotations.nearest(rotation)
        self._points = smooth_points(self._points, sighting.points, sighting.size, elapsed)
        self.result = describe(
            self._points,
            self._rotation,
            size,
            confidence=face.confidence,
            visible=face.visible,
            view=face.view,
            track=self.result.track,
        )

    def expected(self, time: float) -> Corners:
        # From the smoothed points, or the head's noise would shake its own next crop.
        x, y, size, angle = framing(self._points)
        centre, arm = (
            complex(x, y) + self.motion.shift(time),
            cmath.rect(size / 2, angle) * (-1 - 1j),
        )
        a, b, c, d = ((z.real, z.imag) for z in (centre + arm * 1j**turn for turn in range(4)))
        return a, b, c, d


class FaceTracker(MotionTracker[Face, _Sighting]):
    """Tracks faces, with smoothing or without."""

    def __init__(self, first_track: int, *, smoothing: bool) -> None:
        super().__init__(first_track)
        self._smoothing = smoothing

    @property
    def needs_pixels(self) -> bool:
        """Whether a face is in view: a blink changes too little for the gate to notice."""
        return any(track.motion.visible for track in self._tracks)

    def _sight(self, result: Face) -> _Sighting:
        return _Sighting(result)

    def _begin(self, number: int, sighting: _Sighting, time: float) -> _Track:
        return _Track(number, sighting, time, smoothing=self._smoothing)
