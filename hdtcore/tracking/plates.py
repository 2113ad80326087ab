"""Following plates from frame to frame, by place and text, and agreeing on what each says."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Literal

from hdtcore.geometry import Corners, box_centre
from hdtcore.plates.alphabet import fold
from hdtcore.results import Plate, Vehicle
from hdtcore.tracking.contract import pair_up

FORGET_SECONDS = 3.0
"""A track ends when its plate has not been seen for this long."""

_SURE = 0.9
_CONTINUOUS_SECONDS = 0.5
_MAX_TEXTS = 16
_PATIENCE_READS = 5


@dataclass(slots=True)
class _Tally:
    """The support for one text: its summed weight, its best read, and how many were sure."""

    weight: float
    best: Plate
    sure_reads: int = 0


class Track:
    """One plate through time."""

    def __init__(self, number: int, plate: Plate, time: float) -> None:
        self.number = number
        self.plate = plate
        self.first_seen = self.last_seen = time
        self.reads = 0
        self.visible = True
        self.confirmed = False
        self._velocity = 0j
        self._unbroken = True
        self._tallies: dict[str, _Tally] = {}

    def add(self, plate: Plate, time: float) -> None:
        """Take a new read."""
        in_sight, elapsed = self._in_sight(plate, time), time - self.last_seen
        moved = _centre(plate) - _centre(self.plate)
        self._velocity = moved / elapsed if 0 < elapsed <= _CONTINUOUS_SECONDS else 0j
        self.plate, self.last_seen, self.visible = replace(plate, track=self.number), time, True
        self.reads += 1
        tally = self._tallies.setdefault(fold(plate.text), _Tally(0.0, plate))
        # Odds, not probabilities: a few close reads must outvote many distant ones.
        tally.weight += plate.confidence / (1.02 - plate.confidence)
        tally.best = max(tally.best, plate, key=lambda read: read.confidence)
        tally.sure_reads += plate.confidence >= _SURE
        self._unbroken = in_sight or tally is self._leading()
        if len(self._tallies) > _MAX_TEXTS:
            del self._tallies[min(self._tallies, key=lambda text: self._tallies[text].weight)]

    def hold(self, time: float) -> None:
        """Note that the picture has not changed, so the plate is still where it was."""
        self.last_seen, self._velocity = time, 0j

    def expected(self, time: float) -> Corners:
        """Return where the corners should be, at the plate's last speed."""
        shift = self._shift(time)
        a, b, c, d = ((x + shift.real, y + shift.imag) for x, y in self.plate.corners)
        return a, b, c, d

    def mismatch(self, plate: Plate, time: float) -> float:
        """Return the cost of taking a read for this track's, or infinity if it cannot be."""
        leading, distance = self._leading().best, self._distance(plate, time)
        alike, like_last = _similarity(plate, leading), _similarity(plate, self.plate)
        recent = time - self.last_seen <= _CONTINUOUS_SECONDS
        if min(plate.confidence, leading.confidence) >= _SURE:
            # Two sure reads that differ are two vehicles, unless the plate never left our sight.
            possible = alike == 1 or (self._in_sight(plate, time) and alike >= 0.6)
        else:
            closest = max(alike, like_last)
            possible = closest >= 0.7 or (recent and distance < (1.5 if closest >= 0.4 else 0.5))
        return 2 * (2 - alike - like_last) + min(distance, 3) if possible else math.inf

    def is_sure(self, *, reads: int) -> bool:
        """Say whether this many sure reads agree, and few others disagree."""
        return self._leading().sure_reads >= reads and self._agreement() >= 0.8

    def event(self, state: Literal["confirmed", "ended"]) -> Vehicle:
        """Return the track's event."""
        best = self._leading().best
        confidence = round(best.confidence * self._agreement(), 4)
        return Vehicle(
            self.number, state, best.text, confidence, self.first_seen, self.last_seen, self.reads
        )

    def _distance(self, plate: Plate, time: float) -> float:
        """Return how far a read is from where this plate should be, in plate widths."""
        width = max(plate.box[2], self.plate.box[2])
        return abs(_centre(plate) - _centre(self.plate) - self._shift(time)) / width

    def _in_sight(self, plate: Plate, time: float) -> bool:
        """Say whether a read goes on, with no gap or jump, from one of the leading text."""
        recent = time - self.last_seen <= _CONTINUOUS_SECONDS
        return self._unbroken and recent and self._distance(plate, time) < 0.5

    def _shift(self, time: float) -> complex:
        return self._velocity * min(time - self.last_seen, _CONTINUOUS_SECONDS)

    def _leading(self) -> _Tally:
        return max(self._tallies.values(), key=lambda tally: tally.weight)

    def _agreement(self) -> float:
        total = sum(tally.weight for tally in self._tallies.values())
        return self._leading().weight / total if total else 0.0


class PlateTracker:
    """See `contract.Tracker`. Its events are vehicles."""

    full_search_seconds, region_search_seconds = 0.35, 0.09

    def __init__(self, first_track: int) -> None:
        self.tracks: list[Track] = []
        self._numbers = itertools.count(first_track)

    @property
    def needs_pixels(self) -> bool:
        """Whether another read may confirm a plate."""
        return any(
            track.visible and not track.confirmed and track.reads < _PATIENCE_READS
            for track in self.tracks
        )

    @property
    def visible(self) -> list[Plate]:
        """The plates of the last frame."""
        shown = (track.plate for track in self.tracks if track.visible)
        return sorted(shown, key=lambda plate: -plate.confidence)

    def expected(self, time: float) -> tuple[Corners, ...]:
        """Return the corners of the plates seen lately."""
        return tuple(track.expected(time) for track in self._recent(time))

    def follows_all(self, time: float) -> bool:
        """Say whether each is in view and has a speed, which takes two reads."""
        return all(track.visible and track.reads > 1 for track in self._recent(time))

    def hold(self, time: float) -> None:
        """Keep the plates in view where they are."""
        for track in self.tracks:
            if track.visible:
                track.hold(time)

    def update(self, results: Sequence[Plate], time: float, size: tuple[int, int]) -> list[Vehicle]:
        """Give each read to a track, and return the vehicles confirmed."""
        pairs = pair_up(self.tracks, results, lambda track, plate: track.mismatch(plate, time))
        for track in self.tracks:
            track.visible = False
        for owner, plate in pairs:
            if owner is None:
                self.tracks.append(owner := Track(next(self._numbers), plate, time))
            owner.add(plate, time)
        ready = [track for track in self.tracks if not track.confirmed and track.is_sure(reads=2)]
        for track in ready:
            track.confirmed = True
        return [track.event("confirmed") for track in ready]

    def expire(self, time: float) -> list[Vehicle]:
        """End the tracks not seen for FORGET_SECONDS before `time`, and return their events."""
        events, kept = [], []
        for track in self.tracks:
            if time - track.last_seen <= FORGET_SECONDS or (track.visible and time < math.inf):
                kept.append(track)
            elif track.confirmed:
                events.append(track.event("ended"))
            elif track.is_sure(reads=1):  # a fast car's only good read: no second one will come
                events += [track.event("confirmed"), track.event("ended")]
        self.tracks = kept
        return events

    def _recent(self, time: float) -> list[Track]:
        return [track for track in self.tracks if time - track.last_seen < 0.3 or track.visible]


def _similarity(first: Plate, second: Plate) -> float:
    return SequenceMatcher(None, fold(first.text), fold(second.text)).ratio()


def _centre(plate: Plate) -> complex:
    return complex(*box_centre(plate.box))
