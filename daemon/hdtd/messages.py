"""The published messages. The daemon and `hdtd parse` both make theirs here."""

import time
import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import TypeAdapter

from hdtcore import Face, Object, Plate, Region, Update, Vehicle
from hdtd.wire import Stamp, State

SCHEMA = 1

Message = dict[str, Any]
Sink = Callable[[str, Message], object]
"""Takes a topic and its message."""

_RESULTS: dict[str, TypeAdapter[Any]] = {
    "plates": TypeAdapter(list[Plate]),
    "faces": TypeAdapter(list[Face]),
    "objects": TypeAdapter(list[Object]),
    "regions": TypeAdapter(list[Region]),
}
_VEHICLE = TypeAdapter(Vehicle)


class Reporter:
    """Makes and numbers the messages of one camera, or of one link."""

    run_id = uuid.uuid4().hex

    def __init__(self, name: str, sink: Sink, *, replay: bool) -> None:
        self._name, self._sink, self.replay = name, sink, replay
        self._sent: Counter[str] = Counter()

    def frame(self, stamp: Stamp, updates: Mapping[str, Update[Any]]) -> object:
        """Report a frame, given each kind of parser's update. Return what the sink does."""
        return self.send(
            "frame",
            frame=stamp.frame,
            pts=stamp.pts,
            captured_at=stamp.captured_at,
            width=stamp.width,
            height=stamp.height,
            **{
                kind: _RESULTS[kind].dump_python(own.results) if own.results else []
                for kind, own in updates.items()
            },
        )

    def vehicle(
        self, event: Vehicle, *, match: Message | None = None, crop: bytes | None = None
    ) -> None:
        """Report an event. The store turns a crop into the address of a snapshot."""
        self.send("vehicle", **_VEHICLE.dump_python(event), match=match, snapshot=crop)

    def status(self, state: State, reason: str | None) -> None:
        """Report the source's state."""
        self.send("status", state=state, reason=reason)

    def send(self, kind: str, **fields: object) -> object:
        """Report anything, in the envelope that all messages have."""
        return self._sink(f"{kind}/{self._name}/", self.make(kind, fields))

    def make(self, kind: str, fields: Mapping[str, object]) -> Message:
        """Return the next message of a type, for a caller that sends it another way."""
        envelope = {
            "schema": SCHEMA,
            "type": kind,
            "run_id": self.run_id,
            "seq": self._sent[kind],
            "published_at": time.time(),
            "link" if kind == "travel" else "camera": self._name,
            "replay": self.replay,
        }
        self._sent[kind] += 1
        return {**envelope, **fields, **envelope}
