"""Following faces from frame to frame, by place, size and motion. No pixels are kept."""

import cmath
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.faces import rotations
from hdtcore.faces.markup import framing
from hdtcore.faces.measures import describe
from hdtcore.geometry import Corners
from hdtcore.results import Face, Vehicle
from hdtcore.tracking.contract import pair_up
from hdtcore.tracking.smoothing import smooth_points, smooth_rotation

FORGET_SECONDS = 2.0
"""A face that comes back within this long keeps its track."""

_MOMENTUM_SECONDS = 1.0
_SPEED_SECONDS = 0.12
_SEARCH_ON_SECONDS = 0.4


class _Sighting:
    """A parser's result, with its points as an array and the square round them."""

    def __init__(self, face: Face) -> None:
        self.face = face
        self.points = np.fromiter(itertools.chain(*face.landmarks), float).reshape(-1, 2)
        x, y, self.size, self.angle = framing(self.points)
        self.centre = complex(x, y)


class _Track:
    """One face through time."""

    _points: Floats
    _rotation: Floats

    def __init__(self, number: int, sighting: _Sighting, time: float) -> None:
        self.number, self.last_seen, self.visible = number, time, True
        self._last, self._velocity = sighting, 0j
        self._show(sighting)

    def add(self, sighting: _Sighting, time: float, size: tuple[int, int] | None) -> None:
        """Take a new sighting, and smooth it if the frame's size is given."""
        elapsed, face = time - self.last_seen, sighting.face
        if elapsed > 0:
            speed = (sighting.centre - self._last.centre) / elapsed
            self._velocity -= (speed - self._velocity) * math.expm1(-elapsed / _SPEED_SECONDS)
        self._last, self.last_seen = sighting, time
        if size is None or not self.visible or elapsed <= 0:
            self._show(sighting)
            return
        rotation = rotations.from_angles(face.yaw, face.pitch, face.roll)
        rotation = smooth_rotation(self._rotation, rotation, elapsed)
        self._rotation = rotations.from_axes(rotation[:, 0], rotation[:, 2])
        self._points = smooth_points(self._points, sighting.points, sighting.size, elapsed)
        self.face = describe(
            self._points,
            self._rotation,
            size,
            confidence=face.confidence,
            visible=face.visible,
            view=face.view,
            track=self.number,
        )

    def hold(self, time: float) -> None:
        """Note that the face is still where it was."""
        self.last_seen, self._velocity = time, 0j

    def expected(self, time: float) -> Corners:
        """Return the square in which to parse it next."""
        # From the smoothed points, or the head's noise would shake its own next crop.
        x, y, size, angle = framing(self._points)
        shift = self._velocity * min(time - self.last_seen, _SPEED_SECONDS)
        centre = complex(x, y) + (shift if abs(shift) > 0.02 * size else 0)
        arm = cmath.rect(size / 2, angle) * (-1 - 1j)
        a, b, c, d = ((z.real, z.imag) for z in (centre + arm * 1j**turn for turn in range(4)))
        return a, b, c, d

    def mismatch(self, sighting: _Sighting, time: float) -> float:
        """Return the cost of taking a sighting for this track's, or infinity if it cannot be."""
        gone, last = time - self.last_seen, self._last
        moved = (sighting.centre - last.centre) / last.size
        path = self._velocity * min(gone, _MOMENTUM_SECONDS) / last.size
        # A hidden face may have stopped anywhere along its way.
        along = (moved * path.conjugate()).real / max(abs(path) ** 2, 1e-9)
        distance = abs(moved - path * (1 if self.visible else min(max(along, 0), 1.3)))
        growth = abs(math.log(sighting.size / last.size))
        if distance > 0.9 + gone or growth > 0.4 + 0.25 * gone:
            return math.inf
        turned = abs(sighting.face.yaw - last.face.yaw) / 90 if self.visible else 0.0
        return distance + 2 * growth + turned + (0 if self.visible else 0.5)

    def _show(self, sighting: _Sighting) -> None:
        face = sighting.face
        self.face, self._points = replace(face, track=self.number), sighting.points
        self._rotation = rotations.from_angles(face.yaw, face.pitch, face.roll)


class FaceTracker:
    """See `contract.Tracker`. Faces cause no events."""

    full_search_seconds = 0.28
    region_search_seconds = math.inf  # a tracked face's own movement is most of what changes

    def __init__(self, *, smoothing: bool) -> None:
        self._smoothing = smoothing
        self._tracks: list[_Track] = []
        self._numbers = itertools.count(1)

    @property
    def needs_pixels(self) -> bool:
        """Whether a face is in view: a blink changes too little for the gate to notice."""
        return any(track.visible for track in self._tracks)

    @property
    def visible(self) -> list[Face]:
        """The faces of the last frame."""
        return [track.face for track in self._tracks if track.visible]

    def expected(self, time: float) -> tuple[Corners, ...]:
        """Return the squares of the faces in view. A lost one has to be found afresh."""
        return tuple(track.expected(time) for track in self._tracks if track.visible)

    def follows_all(self, time: float) -> bool:
        """Say whether no face was lost a moment ago."""
        lost = (track for track in self._tracks if not track.visible)
        return all(time - track.last_seen > _SEARCH_ON_SECONDS for track in lost)

    def update(self, results: Sequence[Face], time: float, size: tuple[int, int]) -> list[Vehicle]:
        """Give each face to a track."""
        sightings = list(map(_Sighting, results))
        pairs = pair_up(self._tracks, sightings, lambda track, new: track.mismatch(new, time))
        seen = []
        for track, sighting in pairs:
            if track is None:
                self._tracks.append(track := _Track(next(self._numbers), sighting, time))
            else:
                track.add(sighting, time, size if self._smoothing else None)
            seen.append(track)
        for track in self._tracks:
            track.visible = track in seen
        return []

    def hold(self, time: float) -> None:
        """Keep the faces in view where they are."""
        for track in self._tracks:
            if track.visible:
                track.hold(time)

    def expire(self, time: float) -> list[Vehicle]:
        """Forget the faces not seen for FORGET_SECONDS."""
        self._tracks = [
            track
            for track in self._tracks
            if time - track.last_seen <= FORGET_SECONDS or (track.visible and time < math.inf)
        ]
        return []
