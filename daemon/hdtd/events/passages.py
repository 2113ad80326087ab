"""One camera's vehicles: their crops, their lists, their counts, and the gate."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from hdtcore import Plate, Stream, Update, Vehicle
from hdtcore.results import Presence
from hdtd import wire
from hdtd.camera import Camera
from hdtd.events.office import Office
from hdtd.messages import Reporter
from hdtd.metrics import CameraMetrics

ACCESS_SECONDS = 10.0

_RESUME_SECONDS = 30.0
_MOST_CROPS = 256
_VEHICLE = TypeAdapter(Vehicle)


@dataclass(frozen=True, slots=True)
class _Crop:
    merit: float
    jpeg: bytes


class Passages:
    """Turns a stream's updates into `vehicle` and `access` messages.

    Attributes:
        counts: Crossings in this run, by line and direction.
    """

    def __init__(
        self,
        name: str,
        camera: Camera,
        stream: Stream[Any] | None,
        office: Office,
        reporter: Reporter,
        metrics: CameraMetrics,
    ) -> None:
        self._name, self._stream = name, stream
        self._office, self._reporter, self._metrics = office, reporter, metrics
        self.wants_crops = stream is not None and office.pseudonyms is None
        self.counts: Counter[tuple[str, str]] = Counter()
        self.adopt(camera)
        self._new_crops: dict[object, bytes] = {}
        self._crops: dict[int, _Crop] = {}
        self._spellings: dict[int, frozenset[str]] = {}
        self._open = office.open_vehicles[name]
        self._unclaimed = [vehicle.confirmed for vehicle in self._open.values()]
        self._first_frame_at: float | None = None
        # A recording starts again from its beginning, so what it left open is not coming back.
        if stream is None or not camera.source.live:
            self.give_up_on_unclaimed()
        elif office.pseudonyms is None:
            clear = [event for event in self._unclaimed if "key_id" not in event]
            stream.resume(list(map(_VEHICLE.validate_python, clear)))
            self._unclaimed = [event for event in self._unclaimed if "key_id" in event]

    def adopt(self, camera: Camera) -> None:
        """Take the camera's settings. The lines that it had before keep their counts."""
        self._rule, layout = camera.access, camera.layout
        if self._stream is not None:
            self._stream.adjust(formats=camera.formats, layout=layout)
        ways = [(line.name, way) for line in layout.lines for way in (line.forward, line.backward)]
        for way in self.counts.keys() - ways:
            self._metrics.forget_way(*way)
        for way in ways:
            self._metrics.crossings(*way)
        self.counts = Counter({way: self.counts[way] for way in ways})

    def give_up_on_unclaimed(self) -> None:
        """End the vehicles of an earlier run that the stream has not taken up."""
        self._office.abandon(self._reporter, self._unclaimed)
        self._unclaimed = []

    def prepare(self, stamp: wire.Stamp, parsed: wire.Parsed | None) -> None:
        """Take a frame, and its results unless it is a tick, before the stream does."""
        if self._stream is None:
            return
        self._stream.origin = stamp.captured_at - stamp.pts
        self._new_crops = dict(parsed.crops) if parsed else {}
        if parsed and any(own and isinstance(own[0], Plate) for own in parsed.results.values()):
            self._metrics.last_read().set_to_current_time()
        if self._unclaimed:
            self._first_frame_at = self._first_frame_at or time.monotonic()
            for found in parsed.results.values() if parsed else ():
                self._claim([own for own in found if isinstance(own, Plate)])
            if time.monotonic() - self._first_frame_at > _RESUME_SECONDS:
                self.give_up_on_unclaimed()

    def take(self, update: Update[Any], latency: float) -> None:
        """Take what the stream made of that frame, which was captured so many seconds ago."""
        for found in update.results:
            if isinstance(found, Plate):
                self._consider_crop(found)
        for crossing in update.crossings:
            self.counts[crossing.line, crossing.direction] += 1
            self._metrics.crossings(crossing.line, crossing.direction).inc()
        self._spellings |= {presence.id: presence.spellings for presence in update.present}
        self.report(update.events)
        for presence in update.present:
            self._consider_access(presence, latency)

    def report(self, events: Sequence[Vehicle]) -> None:
        """Publish some events."""
        for event in events:
            crop, spellings = self._crops.get(event.id), self._spellings.get(event.id, frozenset())
            # Only a plate that was seen whole and surely is matched, and only by its final text.
            known = spellings if event.text in spellings else ()
            listed = self._office.lists.find(self._office.lists.in_force, known, event.last_seen)
            match = listed and {"list": listed[0], "name": listed[1].name}
            self._reporter.vehicle(event, match=match, crop=crop.jpeg if crop else None)
            if event.state == "confirmed":
                self._metrics.vehicles.inc()
            else:
                self._crops.pop(event.id, None)
                self._spellings.pop(event.id, None)

    def _consider_crop(self, plate: Plate) -> None:
        if plate.track is None or (jpeg := self._new_crops.get(plate.corners)) is None:
            return
        new = _Crop((plate.confidence + plate.whole) ** 4 * plate.box[2], jpeg)
        self._crops[plate.track] = max(
            self._crops.pop(plate.track, new), new, key=lambda own: own.merit
        )
        if len(self._crops) > _MOST_CROPS:  # of tracks that were never confirmed, and so never end
            del self._crops[next(iter(self._crops))]

    def _consider_access(self, presence: Presence, latency: float) -> None:
        rule, vehicle = self._rule, self._open.get(presence.id)
        if (
            rule is None
            or vehicle is None
            or not vehicle.may_be_granted
            or latency >= ACCESS_SECONDS
        ):
            return
        in_place = rule.zone in (None, *presence.zones) and rule.direction in (
            None,
            presence.direction,
        )
        if in_place and (
            listed := self._office.lists.find(rule.lists, presence.spellings, time.time())
        ):
            self._metrics.access.inc()
            self._reporter.send(
                "access",
                vehicle=presence.id,
                text=listed[1].text,
                list=listed[0],
                name=listed[1].name,
                expires_at=time.time() + ACCESS_SECONDS - latency,
            )

    def _claim(self, plates: list[Plate]) -> None:
        """Resume the vehicles that the store knows only by a pseudonym, now that they show."""
        pseudonyms = self._office.pseudonyms
        if pseudonyms is not None and self._stream is not None:
            texts = {pseudonyms.plate(plate.text): plate.text for plate in plates}
            back = [event for event in self._unclaimed if event["text"] in texts]
            self._unclaimed = [event for event in self._unclaimed if event not in back]
            if back:
                self._stream.resume(
                    [
                        replace(_VEHICLE.validate_python(own), text=texts[own["text"]])
                        for own in back
                    ]
                )
