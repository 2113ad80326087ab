"""Following things from frame to frame by place, size and motion. No pixels are kept."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

from hdtcore.geometry import Box, Corners
from hdtcore.results import Face, Object, Vehicle
from hdtcore.tracking.contract import Tracker, pair_up

FORGET_SECONDS = 2.0
"""What comes back within this long keeps its track."""

# With the time between full searches and a doubtful face's trial, this must fit in half a second.
_IDLE_PAUSE = 0.075
_MOMENTUM_SECONDS = 1.0
_SPEED_SECONDS = 0.12
_OVERSHOOT = 1.3  # how much further than its speed says a hidden thing may have gone

Thing = TypeVar("Thing", Face, Object)


class Spot(Protocol):
    """Where something is, as x + iy, and how large."""

    centre: complex
    size: float


class Motion:
    """One track's place through time."""

    def __init__(self, spot: Spot, time: float) -> None:
        self.last_seen, self.visible = time, True
        self._last, self._velocity = spot, 0j

    def move(self, spot: Spot, time: float) -> None:
        """Take a new sighting."""
        if (elapsed := time - self.last_seen) > 0:
            speed = (spot.centre - self._last.centre) / elapsed
            self._velocity -= (speed - self._velocity) * math.expm1(-elapsed / _SPEED_SECONDS)
        self._last, self.last_seen = spot, time

    def hold(self, time: float) -> None:
        """Note that it is still where it was."""
        self.last_seen, self._velocity = time, 0j

    def shift(self, time: float) -> complex:
        """Return how far it should have moved since it was seen, or 0 if that is mere noise."""
        shift = self._velocity * min(time - self.last_seen, _SPEED_SECONDS)
        return shift if abs(shift) > 0.02 * self._last.size else 0j

    def mismatch(self, spot: Spot, time: float) -> float:
        """Return the cost of taking a sighting for this track's, or infinity if it cannot be."""
        gone, last = time - self.last_seen, self._last
        moved = (spot.centre - last.centre) / last.size
        path = self._velocity * min(gone, _MOMENTUM_SECONDS) / last.size
        reach = 0.9 + gone
        if abs(moved) > reach + _OVERSHOOT * abs(path):  # as most pairs in a crowd are
            return math.inf
        # While hidden, it may have stopped anywhere along its way.
        along = (moved * path.conjugate()).real / max(abs(path) ** 2, 1e-9)
        distance = abs(moved - path * (1 if self.visible else min(max(along, 0), _OVERSHOOT)))
        growth = abs(math.log(spot.size / last.size))
        if distance > reach or growth > 0.4 + 0.25 * gone:
            return math.inf
        return distance + 2 * growth + (0 if self.visible else 0.5)


Sighting = TypeVar("Sighting", bound=Spot)
Sighting_contra = TypeVar("Sighting_contra", bound=Spot, contravariant=True)


class Track(Protocol[Thing, Sighting_contra]):
    """What a tracker keeps for one thing: its motion, and its latest result with its number."""

    motion: Motion
    result: Thing
    established: bool
    """Until it is, it is followed but not shown, and is forgotten as soon as it is lost."""

    def add(self, sighting: Sighting_contra, time: float, size: tuple[int, int]) -> None:
        """Take a new sighting, in a frame of this width and height."""

    def expected(self, time: float) -> Corners:
        """Return where to parse it next."""


class MotionTracker(Tracker[Thing], Generic[Thing, Sighting]):
    """Tracks things that cause no events."""

    full_search_seconds = 0.28
    region_search_seconds = math.inf  # what is tracked makes most of the changes itself

    def __init__(self, first_track: int) -> None:
        self._tracks: list[Track[Thing, Sighting]] = []
        self._numbers = itertools.count(first_track)

    @property
    def visible(self) -> list[Thing]:
        """What the last frame showed."""
        shown = (
            track.result for track in self._tracks if track.motion.visible and track.established
        )
        return sorted(shown, key=lambda result: -result.confidence)

    def pause(self, time: float) -> float:
        """Return how long the next look can wait. Any track needs every frame."""
        return 0.0 if self._tracks else _IDLE_PAUSE

    def expected(self, time: float, changes: Sequence[Box]) -> tuple[Corners, ...]:
        """Return the places of what is in view. What was lost has to be found afresh."""
        return tuple(track.expected(time) for track in self._tracks if track.motion.visible)

    def follows_all(self, time: float) -> bool:
        """Say whether nothing was lost a moment ago."""
        motions = (track.motion for track in self._tracks)
        return all(motion.visible or time - motion.last_seen > 0.4 for motion in motions)

    def update(self, results: Sequence[Thing], time: float, size: tuple[int, int]) -> list[Vehicle]:
        """Give each result to a track."""
        sightings, seen = list(map(self._sight, results)), []
        for track, sighting in pair_up(
            self._tracks, sightings, lambda a, b: a.motion.mismatch(b, time)
        ):
            if track is None:
                self._tracks.append(track := self._begin(next(self._numbers), sighting, time))
            else:
                track.add(sighting, time, size)
            seen.append(track)
        for track in self._tracks:
            track.motion.visible = track in seen
        self._tracks = [track for track in self._tracks if track.established or track in seen]
        return []

    def hold(self, time: float) -> None:
        """Keep what is in view where it is."""
        for track in self._tracks:
            if track.motion.visible:
                track.motion.hold(time)

    def expire(self, time: float) -> list[Vehicle]:
        """Forget what has not been seen for FORGET_SECONDS."""
        self._tracks = [
            track
            for track in self._tracks
            if time - track.motion.last_seen <= FORGET_SECONDS
            or (track.motion.visible and time < math.inf)
        ]
        return []

    @abstractmethod
    def _sight(self, result: Thing) -> Sighting: ...

    @abstractmethod
    def _begin(self, number: int, sighting: Sighting, time: float) -> Track[Thing, Sighting]: ...
