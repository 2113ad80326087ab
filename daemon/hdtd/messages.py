"""The published messages. The daemon and `hdtd parse` both make theirs here."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter

from hdtcore import Face, Object, Plate, Region, Update, Vehicle
from hdtd.wire import Stamp, State

SCHEMA = 1

Message = dict[str, Any]
Sink = Callable[[str, Message], None]
"""Takes a topic and its message."""

_RESULTS: dict[str, TypeAdapter[Any]] = {
    "plates": TypeAdapter(list[Plate]),
    "faces": TypeAdapter(list[Face]),
    "objects": TypeAdapter(list[Object]),
    "regions": TypeAdapter(list[Region]),
}
_VEHICLE = TypeAdapter(Vehicle)


class Reporter:
    """Makes and numbers the messages of one camera."""

    run_id = uuid.uuid4().hex

    def __init__(self, camera: str, sink: Sink, *, replay: bool) -> None:
        self._camera, self._sink, self._replay = camera, sink, replay
        self._sent: Counter[str] = Counter()
        self._pts_origin = 0.0

    def frame(self, stamp: Stamp, updates: Mapping[str, Update[Any]]) -> None:
        """Report a frame, given each kind of parser's update, and then its events."""
        self._pts_origin = stamp.captured_at - stamp.pts
        self._send(
            "frame",
            frame=stamp.frame,
            pts=stamp.pts,
            captured_at=stamp.captured_at,
            width=stamp.width,
            height=stamp.height,
            **{
                kind: _RESULTS[kind].dump_python(update.results) for kind, update in updates.items()
            },
        )
        for update in updates.values():
            self.vehicles(update.events)

    def vehicles(self, events: Sequence[Vehicle]) -> None:
        """Report events whose times are on the same clock as the last frame's pts."""
        for event in events:
            fields = _VEHICLE.dump_python(event)
            fields["first_seen"] += self._pts_origin
            fields["last_seen"] += self._pts_origin
            self._send("vehicle", **fields, direction=None, zones=[], match=None, snapshot=None)

    def status(self, state: State, reason: str | None) -> None:
        """Report the source's state."""
        self._send("status", state=state, reason=reason)

    def _send(self, kind: str, **fields: object) -> None:
        envelope = {
            "schema": SCHEMA,
            "type": kind,
            "run_id": self.run_id,
            "seq": self._sent[kind],
            "published_at": time.time(),
            "camera": self._camera,
            "replay": self._replay,
        }
        self._sent[kind] += 1
        self._sink(f"{kind}/{self._camera}/", envelope | fields)
