"""The open tracks of a camera's plates, and the events in their lives."""

import math
from collections.abc import Sequence
from dataclasses import replace

from hdtcore.errors import ParameterError
from hdtcore.geometry import Box, Corners, shared_area
from hdtcore.results import Crossing, Plate, Presence, Vehicle
from hdtcore.tracking.alignment import similarity
from hdtcore.tracking.contract import Tracker, pair_up
from hdtcore.tracking.course import Place
from hdtcore.tracking.fusion import SURE
from hdtcore.tracking.matching import ALIKE, find_host, is_same_plate, mismatch
from hdtcore.tracking.passage import Step, unit_point
from hdtcore.tracking.track import Camera, Track
from hdtcore.tracking.zones import Layout

FORGET_SECONDS = 3.0
"""A track ends this long after its plate was seen leaving."""
HIDDEN_SECONDS = 60.0
"""A plate that vanished while it stood, or well inside the picture, is awaited this long."""
RESUME_SECONDS = 30.0
"""And one that was open when the camera or the last run stopped, this long from the next frame."""
MAX_TRACKS = 256
"""Beyond this many, those unseen for longest end early."""

_FIRST_READS, _PATIENCE_READS = 3, 5
_STEP = 0.03
_REREAD_SECONDS = 0.9  # for a plate that stands, while nothing near it changes
# The plate widths between two reads: fewer until it is confirmed, then enough to follow it.
_STRIDES = {False: 0.5, True: 0.7}


def is_admitted(plate: Plate, layout: Layout, size: tuple[int, int]) -> bool:
    """Say whether a camera's zones let a plate count, in a frame of this width and height."""
    return layout.admits(Step(*Place.of(plate), size, time=0).point)


class PlateTracker(Tracker[Plate]):
    """Tracks plates. Its events are vehicles."""

    full_search_seconds, region_search_seconds = 1.9, 0.09

    def __init__(self, camera: Camera, first_track: int) -> None:
        self._camera, self._next_number = camera, first_track
        self._tracks: list[Track] = []
        # An unconfirmed track that may be a hidden one, back with a slightly different read.
        self._hosts: dict[Track, Track] = {}
        self._crossings: list[Crossing] = []
        self._resting: list[Track] = []
        self._carried_to: float | None = None

    @property
    def needs_pixels(self) -> bool:
        """Whether another read may confirm a plate."""
        return self._has_unsure(_PATIENCE_READS)

    def pause(self, time: float) -> float:
        """Return how long the next look can wait. A new or fast plate needs every frame."""
        if self._has_unsure(_FIRST_READS):
            return 0.0
        # A plate may be in view for only one frame beyond a line, so look as it gets there.
        waits = [
            track.course.seconds_to_move(min(_STRIDES[track.confirmed], track.passage.clearance))
            for track in self._recent(time)
            if track.course
        ]
        # In few steps, since each change is sent to whoever decodes.
        return _STEP * math.floor(min([self.region_search_seconds, *waits]) / _STEP + 1e-6)

    @property
    def visible(self) -> list[Plate]:
        """The plates of the last frame."""
        shown = (
            track.shown(self._shown_as(track).number, self._carried_to)
            for track in self._tracks
            if track.visible
        )
        return sorted(shown, key=lambda plate: -plate.confidence)

    @property
    def present(self) -> list[Presence]:
        """The vehicles that a gate may act on."""
        return [presence for track in self._tracks if (presence := track.presence())]

    def take_crossings(self) -> list[Crossing]:
        """Return the crossings since the last call."""
        crossings, self._crossings = self._crossings, []
        return crossings

    def redraw(self) -> None:
        """Take the camera's new zones and lines."""
        for track in self._tracks:
            track.passage.redraw(self._camera.layout)

    def expected(self, time: float, changes: Sequence[Box]) -> tuple[Corners, ...]:
        """Return the corners of the plates seen lately. Those that stand may rest.

        One that a change touches may not: a search would find part of it, and read it less well.
        """
        self._resting = [
            track
            for track in self._tracks
            if track.visible
            and track.is_still
            and track.course
            and time - track.read_at < _REREAD_SECONDS
            and not any(shared_area(track.course.plate.box, box) for box in changes)
        ]
        return tuple(
            track.course.expected(time)
            for track in self._recent(time)
            if track.course and track not in self._resting
        )

    def follows_all(self, time: float) -> bool:
        """Say whether each is in view and has a speed, which takes two reads."""
        return all(track.visible and track.reads > 1 for track in self._recent(time))

    def carry(self, time: float) -> None:
        """Show the plates in view where their speed takes them, in a frame that nobody saw."""
        self._carried_to = time

    def hold(self, time: float) -> None:
        """Keep the plates in view where they are."""
        self._carried_to = None
        for track in self._tracks:
            if track.visible:
                track.hold(time)

    def update(self, results: Sequence[Plate], time: float, size: tuple[int, int]) -> list[Vehicle]:
        """Give each read to a track, and return the vehicles confirmed."""
        layout, self._camera.size = self._camera.layout, size
        if (layout.zones or layout.lines) and not all(size):
            raise ParameterError("expected plan() before observe(): zones need the frame's size")
        plates = [plate for plate in results if is_admitted(plate, layout, size)]
        pairs = pair_up(self._tracks, plates, lambda track, plate: mismatch(track, plate, time))
        owners = {owner for owner, _ in pairs}
        for guest in [guest for guest in self._hosts if guest not in owners]:
            if self._hosts.get(guest) in owners:  # it was the host, misread for a moment
                self._merge(guest)
        self._hosts = {guest: host for guest, host in self._hosts.items() if guest not in owners}
        seen: dict[Track, list[Crossing]] = {}
        for owner, plate in pairs:
            track = owner or self._begin(time)
            seen[track] = track.add(plate, time)
        for track in self._tracks:
            if track.visible and track not in seen:
                if track in self._resting:
                    track.hold(time)
                else:
                    track.visible, track.deadline = False, track.last_seen + self._patience(track)
        self._resting, self._carried_to = [], None
        for track, crossings in seen.items():
            self._settle(track, crossings)
        return self._confirm_sure(time)

    def expire(self, time: float) -> list[Vehicle]:
        """Settle the tracks that have gone by `time`, and return their events."""
        events = self._confirm_sure(time) if time < math.inf else []
        for track in list(self._tracks):
            gone = not track.visible and time - track.last_seen > FORGET_SECONDS
            if not track.confirmed and (gone or time == math.inf):
                events += self._last_call(track)
        for track in self._tracks:
            if track.deadline is None and not track.visible:
                track.deadline = time + RESUME_SECONDS
        hidden = [track for track in self._tracks if not track.visible or time == math.inf]
        hidden.sort(key=lambda track: track.last_seen)
        surplus, awaited = len(self._tracks) - MAX_TRACKS, set(self._hosts.values())
        for rank, track in enumerate(hidden):
            due = track.deadline is not None and time > track.deadline and track not in awaited
            if due or rank < surplus or time == math.inf:
                events += self._end(track)
        if time == math.inf:
            self._crossings.clear()
        return events

    def interrupt(self) -> list[Vehicle]:
        """End the tracks that are not confirmed, and await the others on a new clock."""
        events = []
        for track in [track for track in self._tracks if not track.confirmed]:
            events += self._last_call(track)
            if track in self._tracks and not (track.confirmed and track.is_still):
                events += self._end(track)
        for track in self._tracks:
            track.suspend()
        return events

    def resume(self, vehicles: Sequence[Vehicle]) -> None:
        """Await the vehicles of an earlier run."""
        for vehicle in vehicles:
            if all(track.number != vehicle.id for track in self._tracks):
                self._tracks.append(Track.resumed(vehicle, self._camera))
                self._next_number = max(self._next_number, vehicle.id + 1)

    def _has_unsure(self, reads: int) -> bool:
        """Say whether a plate in view is unconfirmed, after fewer than so many reads."""
        return any(own.visible and not own.confirmed and own.reads < reads for own in self._tracks)

    def _begin(self, time: float) -> Track:
        self._tracks.append(track := Track(self._next_number, self._camera, time))
        self._next_number += 1
        return track

    def _settle(self, track: Track, crossings: list[Crossing]) -> None:
        """Look for the hidden track that one in view continues, and pass on its crossings."""
        taken = {host for guest, host in self._hosts.items() if guest.visible}
        free = (other for other in self._tracks if other not in taken)
        host = None if track.confirmed else find_host(track, free)
        if host is None:
            self._crossings += crossings
            return
        self._hosts[track] = host
        crossings = [crossing for crossing in crossings if not host.passage.repeats(crossing)]
        number = (
            self._merge(track) if is_same_plate(track, host) else self._shown_as(track)
        ).number
        self._crossings += [replace(crossing, track=number) for crossing in crossings]

    def _patience(self, track: Track) -> float:
        """Return how long to wait for a plate that has just vanished."""
        if track.course is None or track.course.is_waiting:
            return HIDDEN_SECONDS
        destination = track.course.destination(FORGET_SECONDS)
        if destination is None or not track.confirmed:
            return FORGET_SECONDS
        point = unit_point(destination, self._camera.size)
        inside = min(point) >= 0 and max(point) <= 1 and self._camera.layout.admits(point)
        return HIDDEN_SECONDS if inside else FORGET_SECONDS

    def _shown_as(self, track: Track) -> Track:
        """Return a track, or its host while no sure read says that they differ."""
        return self._hosts.get(track, track) if track.reading.confidence < SURE else track

    def _merge(self, guest: Track) -> Track:
        host = self._hosts[guest]
        self._crossings += host.absorb(guest)
        self._remove(guest)
        # A host is one plate, so its other guests were someone else.
        self._hosts = {other: its for other, its in self._hosts.items() if its is not host}
        return host

    def _confirm_sure(self, time: float) -> list[Vehicle]:
        events = []
        for track in self._tracks:
            if not track.confirmed and track.is_sure(time):
                events += self._confirm(track, unless_alike=1.0)
        return events

    def _last_call(self, track: Track) -> list[Vehicle]:
        """Decide about an unconfirmed track of which no more reads are expected."""
        doubtful = track.reading.confidence < SURE
        if track in self._hosts and (doubtful or track.reads == 1):
            self._merge(track)
            return []
        if not track.is_likely():
            return []
        # Were a refused track kept, it would be confirmed as soon as its rival had ended.
        return self._confirm(track, unless_alike=ALIKE if doubtful else 1.0) or self._end(track)

    def _confirm(self, track: Track, *, unless_alike: float) -> list[Vehicle]:
        """Confirm a track, unless an open vehicle explains it: a trailer, say, or a misreading."""
        texts = (other.reading.text for other in self._tracks if other.confirmed)
        if any(similarity(track.reading.text, text) >= unless_alike for text in texts):
            return []
        track.confirmed = True
        self._hosts.pop(track, None)
        return [track.event("confirmed")]

    def _end(self, track: Track) -> list[Vehicle]:
        self._remove(track)
        return [track.event("ended")] if track.confirmed else []

    def _remove(self, track: Track) -> None:
        self._tracks.remove(track)
        self._hosts = {a: b for a, b in self._hosts.items() if track not in (a, b)}

    def _recent(self, time: float) -> list[Track]:
        return [track for track in self._tracks if time - track.last_seen < 0.3 or track.visible]
