"""Which track a read belongs to, and which tracks are pieces of one."""

import math
from collections.abc import Iterable

from hdtcore.results import Plate
from hdtcore.tracking.alignment import is_fragment, similarity
from hdtcore.tracking.course import MOMENTUM_SECONDS, Place
from hdtcore.tracking.fusion import LEGIBLE, SURE
from hdtcore.tracking.track import Track

ALIKE = 0.7
"""The similarity of texts that may be two reads of one plate: two edits in seven characters."""

_RELATED = 0.4
_NEAR, _FAR = 1.0, 3.0  # plate widths
_MAX_GROWTH = 1.7


def mismatch(track: Track, plate: Plate, time: float) -> float:
    """Return the cost of taking a read for a track's, or infinity if it cannot be."""
    course, place = track.course, Place.of(plate)
    alike = similarity(plate.text, track.reading.text)
    named = alike == 1 and min(plate.confidence, track.reading.confidence) >= LEGIBLE
    if course is None:
        return _FAR if named else math.inf
    like_last, distance = similarity(plate.text, course.plate.text), course.distance(place, time)
    on_course = distance < course.reach(time) and place.growth(course.place) < _MAX_GROWTH
    lower, higher = sorted((plate.confidence, track.reading.confidence))
    # One garbled read must not be the bridge by which the next car takes over a track.
    closest = alike if lower >= LEGIBLE else max(alike, like_last)
    part = not plate.whole and (alike == 1 or is_fragment(plate.text, track.reading.text))
    if named or (part and distance < _NEAR):
        possible = True
    elif not track.is_continuous(time):
        # Only its place can bring back a plate that nobody can read.
        awaited = on_course and time - track.last_seen <= MOMENTUM_SECONDS
        possible = higher < LEGIBLE and (awaited or place.same_view(course.place))
    elif lower >= SURE:
        # Two sure reads that differ are two vehicles, unless the plate never left our sight.
        possible = track.vouched and distance < 0.5 and closest > _RELATED
    elif closest >= ALIKE:
        possible = distance < 2 * _FAR or not course.is_still
    elif closest >= _RELATED:
        possible = on_course or distance < _NEAR
    else:
        possible = on_course and (lower < LEGIBLE or not plate.whole)
    return 2 * (2 - alike - like_last) + min(distance, _FAR) if possible else math.inf


def find_host(track: Track, others: Iterable[Track]) -> Track | None:
    """Return the hidden track that an unconfirmed one most likely continues, if any."""
    hosts = [other for other in others if other is not track and _may_continue(track, other)]
    text = track.reading.text
    return max(hosts, key=lambda host: similarity(text, host.reading.text), default=None)


def is_same_plate(track: Track, host: Track) -> bool:
    """Say whether a track that may continue a host has shown that it does."""
    ours, theirs = track.reading.text, host.reading.text
    if ours == theirs:
        return track.reading.confidence >= LEGIBLE
    return _is_near(track, host) and (is_fragment(ours, theirs) or is_fragment(theirs, ours))


def _may_continue(track: Track, host: Track) -> bool:
    ours, theirs = track.reading.text, host.reading.text
    if host.visible or not ours or not (host.confirmed or host.began < track.began):
        return False
    if ours == theirs:
        return True
    if host.last_seen >= track.began:  # seen together, so they are neighbours
        return False
    suspended = host.last_seen == -math.inf
    alike = similarity(ours, theirs) >= ALIKE
    return is_same_plate(track, host) or (alike and (suspended or _is_near(track, host)))


def _is_near(track: Track, host: Track) -> bool:
    if track.course is None or host.course is None:
        return True
    return host.course.distance(track.course.place, track.last_seen) < _NEAR
